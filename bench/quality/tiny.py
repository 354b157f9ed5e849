"""Routers of a few routes and examples, drawn from CLINC150, against cosine to the centroid."""

import operator
import random
from dataclasses import dataclass
from statistics import fmean

from common import Row
from quality import metrics
from quality.data import by_label
from quality.lab import Outcome, Training, Vector, unit
from quality.report import Figure
from quality.study import Study

# The number of examples of each route.
SHAPES = {
    **{f"{routes} routes of {size}": [size] * routes for routes in (2, 5, 10) for size in (1, 2, 3, 5, 10)},
    "routes of 1, 1, 1, 20, 20, 20": [1, 1, 1, 20, 20, 20],
}
QUERIES_A_ROUTE = 10
NEGATIVES = 30
MAX_LOSS = 0.5


@dataclass(frozen=True)
class Draw:
    examples: list[Row]
    inside: list[Row]
    outside: list[Row]  # queries of the routes that were not drawn

    @property
    def queries(self) -> list[Row]:
        return self.inside + self.outside

    def split(self, outcomes: list[Outcome]) -> tuple[list[Outcome], list[Outcome]]:
        return outcomes[: len(self.inside)], outcomes[len(self.inside) :]


def draw(
    rng: random.Random,
    sizes: list[int],
    examples: dict[str, list[Row]],
    queries: dict[str, list[Row]],
    anonymous: bool,
) -> Draw:
    names = sorted(examples)
    routes = rng.sample(names, len(sizes))

    def take(rows: dict[str, list[Row]], route: str, count: int) -> list[Row]:
        label = f"r{names.index(route)}" if anonymous else route
        return [row | {"label": label} for row in rng.sample(rows[route], count)]

    return Draw(
        [row for route, size in zip(routes, sizes, strict=True) for row in take(examples, route, size)],
        [row for route in routes for row in take(queries, route, QUERIES_A_ROUTE)],
        rng.sample([row for route in names if route not in routes for row in queries[route]], NEGATIVES),
    )


def nearest_centroid(case: Draw, vectors: dict[str, Vector]) -> list[Outcome]:
    centroids = {
        route: unit([sum(column) for column in zip(*(vectors[row["text"]] for row in rows), strict=True)])
        for route, rows in by_label(case.examples).items()
    }
    outcomes = []
    for row in case.queries:
        vector = vectors[row["text"]]
        cosine, route = max(
            (sum(map(operator.mul, vector, mean)), route) for route, mean in centroids.items()
        )
        outcomes.append(Outcome(row["label"], route, cosine))
    return outcomes


def tiny_table(study: Study) -> None:
    if "clinc150" not in study.sets:
        return
    columns = "accuracy", "centroid's", "AUROC", "centroid's"
    verdicts = "routed right", "in scope, rejected", "out of scope, routed"
    names = "meaningless" if study.anonymous else "real"
    study.report.table(
        "Tiny routers", *columns, *verdicts, note=f"means of {study.draws} draws, {names} route names"
    )
    examples, queries = by_label(study.data.train("clinc150")), by_label(study.data.queries("clinc150"))
    for shape, sizes in SHAPES.items():
        rng = random.Random(shape)
        cases = [draw(rng, sizes, examples, queries, study.anonymous) for _ in range(study.draws)]
        vectors = study.lab.embed(
            study.model, [row for case in cases for row in case.examples + case.queries]
        )
        ours = [
            case.split(study.lab.route(Training(case.examples, study.model), case.queries, keep_router=False))
            for case in cases
        ]
        theirs = [case.split(nearest_centroid(case, vectors)) for case in cases]
        accuracy = fmean(metrics.accuracy(inside) for inside, _ in theirs)
        auroc = fmean(metrics.auroc(*pair) for pair in theirs)
        study.report.row(
            shape,
            Figure(fmean(metrics.accuracy(inside) for inside, _ in ours), least=accuracy - MAX_LOSS),
            accuracy,
            Figure(fmean(metrics.auroc(*pair) for pair in ours), least=auroc - MAX_LOSS),
            auroc,
            fmean(metrics.routed_right(inside) for inside, _ in ours),
            fmean(metrics.rejected(inside) for inside, _ in ours),
            fmean(metrics.routed(outside) for _, outside in ours),
        )
