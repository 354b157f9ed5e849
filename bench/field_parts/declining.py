"""Requests that name a route's action in order to refuse it, and requests that only sound like those."""

import random
import re
from collections import Counter
from dataclasses import replace

import coding_agents
from common import Row, read_rows
from field_parts.scores import cells
from field_parts.study import BENCH, REALISTIC, TITLES, Study
from quality import metrics
from quality.lab import Outcome
from tables.study import print_table

OPENING_WORDS = 2
# An opening is a stock phrase if this share of the validation rows start with it.
MIN_STOCK_SHARE = 0.02
KINDS = {
    ("declines", "plain"): "declines it plainly",
    ("declines", "other"): "declines it in other words",
    ("denies", None): "denies its fact",
    ("asks", None): "asks for it with a negation, and should be routed",
}
NEGATION = re.compile(r"(?i)\b(no|not|never|without|cannot|dont|\w+n['’]t)\b")


def opening(row: Row) -> str:
    return " ".join(row["text"].lower().replace("’", "'").split()[:OPENING_WORDS])


def stock_openings(rows: list[Row]) -> list[str]:
    counts = Counter(map(opening, rows))
    return [words for words, count in counts.most_common() if count >= MIN_STOCK_SHARE * len(rows)]


def destinations(outcomes: list[Outcome]) -> list[float]:
    """The shares that are routed to the label, routed elsewhere, and not routed."""
    there = metrics.routed_right(outcomes)
    routed = metrics.routed(outcomes)
    return [there, routed - there, 100 - routed]


def negations_table(study: Study) -> None:
    stock = stock_openings(study.data.read("negation", "clinc150_val"))
    rows = [row | {"label": row["negates"]} for row in study.scored(study.data.folder / "negation/clinc150")]
    training = study.public("clinc150")
    outcomes = study.lab.route(training, rows)
    groups: dict[str, list[Outcome]] = {"all": outcomes, "a stock phrase": [], "other": []}
    for row, outcome in zip(rows, outcomes, strict=True):
        groups["a stock phrase" if opening(row) in stock else "other"].append(outcome)
    phrases = ", ".join(f'"{words}"' for words in stock)
    print_table(
        f"Negations, on the full CLINC150 router ({study.model_cell(training)}). Stock phrases: {phrases}",
        ["Wording", "Requests", "Routed to what it negates", "Elsewhere", "Not routed", "Leave at layer 0"],
        (
            [wording, f"{len(group):,}", *cells([*destinations(group), metrics.left_at_layer_0(group)])]
            for wording, group in groups.items()
        ),
    )


def model_written_table(study: Study) -> None:
    rows = [row | {"label": row["route"]} for row in study.scored(REALISTIC / "declining")]
    groups: dict[str, list[Outcome]] = {kind: [] for kind in KINDS.values()}
    routers = []
    for name in sorted({row["set"] for row in rows}):
        training, requests = study.public(name, "10"), [row for row in rows if row["set"] == name]
        for row, outcome in zip(requests, study.lab.route(training, requests), strict=True):
            groups[KINDS[row["kind"], row.get("wording")]].append(outcome)
        routers.append(f"{TITLES[name]} ({study.model_cell(training)})")
    print_table(
        f"Model-written requests about a route, on the 10-shot routers of {' and '.join(routers)}",
        ["The request", "Requests", "Routed there", "Elsewhere", "Not routed"],
        ([kind, len(group), *cells(destinations(group))] for kind, group in groups.items()),
    )


def with_negation(rows: list[Row], count: int) -> list[str]:
    """A seeded sample of the texts that have a negation, or all of them if they are fewer."""
    texts = [row["text"] for row in rows if NEGATION.search(row["text"])]
    random.Random(1).shuffle(texts)
    return texts[:count]


def agents_turns() -> list[str]:
    bodies = coding_agents.requests() + coding_agents.held_out_requests()
    # The user's turn follows the system prompt.
    tasks = [body["messages"][1]["content"] for body in bodies]
    return tasks + [row["text"] for row in read_rows(coding_agents.FOLDER / "session.jsonl")]


def topic_prompts(study: Study) -> dict[str, list[str]]:
    """Prompts that refuse nothing. Validation takes training rows, which the router has not seen either."""
    read = study.data.read
    if study.data.validation:
        return {
            "problems of MATH": with_negation(read("level2_math", "train"), 200),
            "prompts of `level1`": with_negation(read("level1", "train"), 150),
            "bare programs": with_negation(read("level2_code", "train"), 100),
        }
    return {
        "problems of MATH": with_negation(read("level2_math", "test"), 200),
        "problems of GSM8K": with_negation(read("level1", "test_gsm8k"), 150),
        "history questions of MMLU": with_negation(read("level1", "test_mmlu_history"), 50),
        "HumanEval and bare programs": with_negation(read("level1", "test_humaneval"), 50)
        + with_negation(read("level2_code", "test"), 100),
        "coding agents' user turns": agents_turns(),
    }


def losses(outcomes: list[Outcome], without_probe: list[Outcome]) -> list[float]:
    """The shares that the probe puts out of scope, and that it turns from routed to ambiguous."""
    pairs = [(before.verdict, now.verdict) for before, now in zip(without_probe, outcomes, strict=True)]
    declined = sum(before != "out_of_scope" and now == "out_of_scope" for before, now in pairs)
    return [100 * count / len(pairs) for count in (declined, pairs.count(("routed", "ambiguous")))]


def topics_table(study: Study) -> None:
    training = study.training(read_rows(BENCH.parent / "examples/domains.jsonl"))
    no_probe = replace(training, options=("--set", "declining=false"))
    lines = []
    for name, texts in topic_prompts(study).items():
        rows = [{"text": text, "label": name} for text in texts]
        # Without the probe a negation no longer keeps a text from leaving early, which is no refusal.
        without_probe = study.lab.route(no_probe, rows, early_exit=False)
        lines.append([name, len(rows), *cells(losses(study.lab.route(training, rows), without_probe))])
    print_table(
        f"Prompts that refuse nothing, on a router of topics ({study.model_cell(training)}), "
        "against one with `declining=false`",
        ["Prompts", "Count", "Declined", "Held back as a possible refusal"],
        lines,
    )


def declining(study: Study) -> None:
    negations_table(study)
    model_written_table(study)
    topics_table(study)
