"""Measures routes that start from their names, corrections, the closed loop, and routes that are added."""

import json
import random
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median, quantiles

from common import BUILD, Row, driver, parse_rows, turnout
from quality.data import by_label
from quality.desk import Desk, run_parts
from quality.report import Figure
from tables.figures import line_panels

COSINE_TO_NAME = {"clinc150": 68.4, "banking77": 62.2, "hwu64": 54.0}
LOOP_TARGETS = {"clinc150": 94.3, "banking77": 91.5, "hwu64": 91.0}
TITLES = {"clinc150": "CLINC150", "banking77": "BANKING77", "hwu64": "HWU64"}
SHOTS = (1, 2, 3, 5, 10)
POINTS = 4
REWORDINGS: dict[str, Callable[[list[str]], list[str]]] = {
    "the same text": lambda words: words,
    "capital and full stop": lambda words: [words[0].title(), *words[1:-1], words[-1] + "."][: len(words)],
    "words before it": lambda words: ["I", "was", "wondering,", *words],
    "words after it": lambda words: [*words, "if", "possible"],
    "without its shortest word": lambda words: [w for w in words if w != min(words, key=len)] or words,
}


def train_on_names(desk: Desk, routes: list[str]) -> Path:
    file, router = desk.path(".json"), desk.path(".turnout")
    file.write_text(json.dumps({"routes": [{"name": route} for route in routes]}), encoding="utf-8")
    turnout("train", file, "-o", router, "--model", "small")
    return router


def names(desk: Desk) -> None:
    desk.report.table("Accuracy by examples a route", "names alone", *map(str, SHOTS))
    for name in desk.sets:
        routes, queries = by_label(desk.data.train(name, "10")), desk.data.queries(name)
        cells, least = [], COSINE_TO_NAME[name]
        for shots in (0, *SHOTS):
            rows = [row for route in routes.values() for row in route[:shots]]
            accuracy = desk.accuracy(
                desk.train(rows) if rows else train_on_names(desk, list(routes)), queries
            )
            cells.append(Figure(accuracy, least, digits=1))
            least = accuracy
        desk.report.row(name, *cells)


def stream_through(
    desk: Desk, router: Path, rows: list[Row], test: list[Row], points: int, mistake: str = "first"
) -> tuple[list[Row], Path]:
    learned = desk.path(".turnout")
    files = desk.file(rows), desk.file(test)
    return parse_rows(
        turnout(router, *files, points, learned, mistake, program=driver("closed_loop"))
    ), learned


def corrections(desk: Desk) -> None:
    router, queries = desk.trained("clinc150"), desk.data.queries("clinc150")
    decided = zip(desk.route(router, queries), queries, strict=True)
    mistakes = [row for decision, row in decided if decision["candidates"][0]["route"] != row["label"]]
    points, learned = stream_through(desk, router, mistakes, mistakes, 1)
    last = points[-1]
    desk.report.table(
        "One correction of the CLINC150 router", "count", "median, ms", "p99, ms", "routed at once, %"
    )
    desk.report.row(
        "its mistakes",
        last["corrections"],
        Figure(median(last["milliseconds"]), most=10),
        quantiles(last["milliseconds"], n=100, method="inclusive")[-1],
        Figure(100 * last["holding"] / last["corrections"], least=100),
    )
    desk.report.table("Those mistakes reworded: right first candidate", "before", "after")
    for kind, reword in REWORDINGS.items():
        rows = [row | {"text": " ".join(reword(row["text"].split()))} for row in mistakes]
        desk.report.row(kind, desk.accuracy(router, rows), desk.accuracy(learned, rows))


def remaining_rows(desk: Desk, name: str, draw: random.Random) -> list[Row]:
    known = {row["text"] for row in desk.data.train(name, "10")}
    rest = [row for row in desk.data.train(name) if row["text"] not in known]
    draw.shuffle(rest)
    return rest


def review_loop(desk: Desk) -> None:
    desk.report.table("The closed loop, correcting all that is not routed right", "corrections", "accuracy")
    for name in desk.sets:
        rows, queries = remaining_rows(desk, name, random.Random(0)), desk.data.queries(name)
        last = stream_through(desk, desk.trained(name, "10"), rows, queries, 1, "route")[0][-1]
        desk.report.row(name, last["corrections"], 100 * last["accuracy"])


def loop(desk: Desk) -> None:
    desk.report.table(
        "The closed loop: accuracy", "at the start", "corrections", "at the end", "after a refit"
    )
    panels: dict[str, dict[str, list[tuple[float, float]]]] = {}
    for name in desk.sets:
        draw, few, queries = random.Random(0), desk.data.train(name, "10"), desk.data.queries(name)
        labels, rest = sorted(by_label(few)), remaining_rows(desk, name, draw)
        wrong = [
            row | {"given": draw.choice([label for label in labels if label != row["label"]])}
            if draw.random() < 0.1
            else row
            for row in rest
        ]
        # A fifth of the routes are unknown at first, and each arrives at some time in the first half.
        arrival = {label: draw.uniform(0, 0.5) for label in draw.sample(labels, len(labels) // 5)}
        late = rest + [row for row in few if row["label"] in arrival]
        late.sort(key=lambda row: draw.uniform(arrival.get(row["label"], 0), 1))
        scenarios = {
            "right corrections": (desk.trained(name, "10"), rest),
            "10% of them wrong": (desk.trained(name, "10"), wrong),
            "new routes arriving": (desk.train([row for row in few if row["label"] not in arrival]), late),
        }
        for scenario, (router, rows) in scenarios.items():
            points, learned = stream_through(desk, router, rows, queries, POINTS)
            line = [(point["seen"], 100 * point["accuracy"]) for point in points]
            panels.setdefault(TITLES[name], {})[scenario] = line
            end = Figure(line[-1][1], LOOP_TARGETS[name] if rows is rest else None)
            refitted = desk.accuracy(desk.learn(learned, [], "--refit"), queries)
            desk.report.row(f"{name}, {scenario}", line[0][1], points[-1]["corrections"], end, refitted)
    desk.out.mkdir(parents=True, exist_ok=True)
    line_panels(desk.out / "closed-loop.svg", "requests seen", "accuracy, %", panels)


def new_routes(desk: Desk) -> None:
    columns = "old routes before", "after", "cost", "new routes"
    desk.report.table("A tenth more routes, five examples each", *columns, note="means of the draws")
    for name in desk.sets:
        for shots, draws in (("10", 3), ("full", 1)):
            rows, queries, results = desk.data.train(name, shots), desk.data.queries(name), []
            routes = by_label(desk.data.train(name, "10"))
            for seed in range(draws):
                added = random.Random(seed).sample(sorted(routes), round(len(routes) / 11))
                before = desk.train([row for row in rows if row["label"] not in added])
                after = desk.learn(before, [row for label in added for row in routes[label][:5]])
                old, new = (
                    [row for row in queries if (row["label"] in added) == is_new] for is_new in (False, True)
                )
                results.append(
                    (desk.accuracy(before, old), desk.accuracy(after, old), desk.accuracy(after, new))
                )
            was, now, of_new = map(mean, zip(*results, strict=True))
            desk.report.row(f"{name}, {shots}", was, now, Figure(was - now, most=0.5), of_new)


if __name__ == "__main__":
    PARTS = {
        "names": names,
        "corrections": corrections,
        "loop": loop,
        "review-loop": review_loop,
        "new-routes": new_routes,
    }
    run_parts(__doc__, PARTS, BUILD / "learning")
