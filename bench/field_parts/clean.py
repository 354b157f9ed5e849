"""Traffic that is like the examples, on which caution must cost little; and traffic that is reworded."""

from collections.abc import Iterator
from statistics import fmean

from common import Row, read_rows
from field_parts import scores
from field_parts.study import BENCH, TITLES, Study
from quality.data import INTENT_SETS
from quality.lab import Outcome, Training
from tables.study import print_table


def agents(file: str) -> list[Row]:
    return [row for path in sorted(BENCH.glob(f"agents100/*/{file}.jsonl")) for row in read_rows(path)]


def cases(study: Study) -> Iterator[tuple[str, Training, list[Row]]]:
    for name in INTENT_SETS:
        negatives = study.data.negatives() if name == "clinc150" else []
        yield f"{TITLES[name]}, full", study.public(name), study.data.queries(name) + negatives
    # These two have no validation rows.
    if not study.data.validation:
        yield "100 agents, reworded, model-written", study.training(agents("train")), agents("reworded")
        if study.inputs:
            sheet = Training([], study.model, files=(study.inputs / "support/intents.csv",))
            yield "`support`", sheet, read_rows(study.inputs / "support/test.jsonl")


def mean_confidence(outcomes: list[Outcome], *, right: bool) -> float:
    values = [outcome.confidence for outcome in outcomes if (outcome.first == outcome.label) == right]
    return 100 * fmean(values) if values else float("nan")


def table_row(study: Study, title: str, training: Training, requests: list[Row]) -> list[str]:
    outcomes = study.lab.route(training, requests)
    result, inside = scores.score(outcomes), scores.with_a_route(outcomes)
    gap = mean_confidence(inside, right=True) - mean_confidence(inside, right=False)
    figures = result.accuracy, result.routed_right, result.stopped, result.wrong_among_routed, gap
    return [title, study.model_cell(training), *scores.cells(figures)]


def clean(study: Study) -> None:
    gap = "Confidence when right, less when wrong"
    print_table(
        "Clean and reworded traffic",
        ["Set", "Model", "Accuracy", "Routed right", "Stopped", "Wrong among routed", gap],
        (table_row(study, *case) for case in cases(study)),
    )
