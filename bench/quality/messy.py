"""The tables on text that is messier than the examples, and on examples that are longer than the rest."""

import random
from dataclasses import replace

from quality import metrics, noise
from quality.data import by_label
from quality.lab import Outcome
from quality.report import Figure
from quality.study import Study, title

# The change to each query, and the points that it may cost the full CLINC150 and BANKING77 routers.
NOISES = {"typo": (noise.with_typo, 2.5), "greeting": (noise.with_greeting, 3.0)}
PADDED_ROUTES = 5
LONGER_QUERIES = 1000
# Any refit moves a few queries that were on a boundary.
MAX_NEWLY_DRAWN = 3


def messy_table(study: Study) -> None:
    columns = "accuracy, clean", "accuracy, messy", "points lost", "rejected, clean", "rejected, messy"
    study.report.table("Messy text", *columns)
    for name, shots in study.selected():
        training, queries = study.training(name, shots), study.data.queries(name)
        clean = study.lab.route(training, queries)
        judged = shots == "full" and name != "hwu64"
        for kind, (change, most_loss) in NOISES.items():
            rng = random.Random(kind)
            messy = study.lab.route(training, [row | {"text": change(row["text"], rng)} for row in queries])
            study.report.row(
                f"{title(name, shots)}, {kind}",
                metrics.accuracy(clean),
                metrics.accuracy(messy),
                Figure(metrics.accuracy(clean) - metrics.accuracy(messy), most=most_loss if judged else None),
                metrics.rejected(clean),
                metrics.rejected(messy),
            )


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
