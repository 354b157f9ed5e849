"""Pairs of queries that share their words and differ in their order.

pairs.json is model-written. Its routes join CLINC150's, because a small router may never leave early.
"""

import json
from dataclasses import replace
from pathlib import Path

from quality import metrics
from quality.lab import Outcome
from quality.report import Figure
from quality.study import Study, title

# Early exit may lose one pair, as it may lose a few of any queries.
MAX_PAIRS_LOST = 1


def pairs_right(outcomes: list[Outcome]) -> int:
    right = [outcome.first == outcome.label for outcome in outcomes]
    return sum(first and second for first, second in zip(right[::2], right[1::2], strict=True))


def wrongly_routed(outcomes: list[Outcome]) -> int:
    return sum(outcome.verdict == "routed" and outcome.first != outcome.label for outcome in outcomes)


def pairs_table(study: Study) -> None:
    content = json.loads(Path(__file__).with_suffix(".json").read_text(encoding="utf-8"))
    examples = [
        {"text": text, "label": route} for route, texts in content["examples"].items() for text in texts
    ]
    columns = (
        "both right, off",
        "both right, on",
        "wrongly routed, off",
        "wrongly routed, on",
        "leave at layer 0",
    )
    study.report.table("Pairs", *columns, note="counts, with early exit off and on")
    queries = [{"text": text, "label": route} for pair in content["pairs"] for route, text in pair.items()]
    for name, shots in study.selected(["clinc150"]):
        training = study.training(name, shots)
        training = replace(training, rows=training.rows + examples)
        on, off = (study.lab.route(training, queries, early_exit=early) for early in (True, False))
        study.report.row(
            f"{title(name, shots)}, {len(content['pairs'])} pairs",
            Figure(pairs_right(off), digits=0),
            Figure(pairs_right(on), least=pairs_right(off) - MAX_PAIRS_LOST, digits=0),
            Figure(wrongly_routed(off), digits=0),
            Figure(wrongly_routed(on), digits=0),
            metrics.left_at_layer_0(on),
        )
