"""Requests that name a route's action in order to refuse it, and requests that only sound like those."""

from collections import Counter

from common import Row
from field_parts.scores import cells
from field_parts.study import REALISTIC, TITLES, Study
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


def declining(study: Study) -> None:
    negations_table(study)
    model_written_table(study)
