"""The tables on the rules for messy text, and on examples that are longer than the rest."""

import itertools
import random
from dataclasses import replace
from pathlib import Path

from common import Row, read_rows
from quality import metrics, noise
from quality.data import by_label
from quality.lab import Outcome, Training
from quality.report import Figure
from quality.study import Study, title

REALISTIC = Path(__file__).resolve().parents[1] / "realistic"
BUSINESSES = ("mattress", "fantasy_sports", "pharmacy")
PADDED_ROUTES = 5
LONGER_QUERIES = 1000
# Any refit moves a few queries that were on a boundary.
MAX_NEWLY_DRAWN = 3


def with_courtesy(text: str, courtesy: Row) -> str:
    before, after = courtesy["before"], courtesy["after"]
    opening = before if before.endswith("\n") else f"{before} "
    closing = after if after.startswith("\n") else f" {after}"
    return f"{opening}{text}{closing}".strip()


def messy_table(study: Study) -> None:
    """Each rule on and off, on texts that were written without sight of it."""
    half = "val" if study.data.validation else "test"
    typed = {name: read_rows(REALISTIC / name / f"traffic_{half}.jsonl") for name in BUSINESSES}
    courtesies = itertools.cycle(read_rows(REALISTIC / f"courtesies_{half}.jsonl"))
    courteous = {
        name: [row | {"text": with_courtesy(row["text"], next(courtesies))} for row in rows]
        for name, rows in typed.items()
    }
    study.report.table("Messy text", "accuracy", "routed right", "stopped", "balanced")
    for label, traffic, options in (
        ("as typed", typed, ()),
        ("as typed, spelling off", typed, ("--set", "spelling=false")),
        ("courteous", courteous, ()),
        ("courteous, courtesies off", courteous, ("--set", "courtesies=false")),
    ):
        outcomes: list[Outcome] = []
        for name, rows in traffic.items():
            training = Training(read_rows(REALISTIC / name / "train.jsonl"), study.model, options)
            outcomes += study.lab.route(training, rows)
        inside = [each for each in outcomes if each.label != "oos"]
        right = metrics.percent(each.verdict == "routed" and each.first == each.label for each in inside)
        stopped = 100 - metrics.routed([each for each in outcomes if each.label == "oos"])
        study.report.row(label, metrics.accuracy(inside), right, stopped, (right + stopped) / 2)


def drawn_to(route: str, outcomes: list[Outcome]) -> int:
    return sum(outcome.first == route != outcome.label for outcome in outcomes)


def longer_table(study: Study) -> None:
    name = "clinc150"
    if name not in study.sets:
        return
    training, queries = study.training(name, "10"), study.data.queries(name)
    rng = random.Random("longer")
    short = rng.sample(queries, min(LONGER_QUERIES, len(queries)))
    long = [row | {"text": noise.padded(row["text"], noise.QUERY_FILLER, rng)} for row in short]
    study.report.table(
        "Longer examples",
        *("short, before", "short, after", "padded, before", "padded, after"),
        note=f"{title(name, '10')}: how many of {len(short)} queries wrongly go to the route that is padded",
    )
    for route in rng.sample(sorted(by_label(training.rows)), PADDED_ROUTES):
        rows = [
            row | {"text": noise.padded(row["text"], noise.EXAMPLE_FILLER, rng)}
            if row["label"] == route
            else row
            for row in training.rows
        ]
        figures = []
        for texts in (short, long):
            before = drawn_to(route, study.lab.route(training, texts))
            after = drawn_to(route, study.lab.route(replace(training, rows=rows), texts))
            figures += [Figure(before, digits=0), Figure(after, most=before + MAX_NEWLY_DRAWN, digits=0)]
        study.report.row(route, *figures)
