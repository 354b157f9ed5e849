"""What a log adds to names or descriptions, and what it costs."""

import os
import random
import subprocess
from pathlib import Path

from common import Row, TurnoutError
from labelling_parts.bench import FIGURES, Bench, cells, known_only, print_row, start_table

LOG_SIZE = 5000


def routes_and_log(bench: Bench, name: str) -> tuple[list[Row], list[Row]]:
    if name == "toole":
        return bench.rows("toole/routes"), bench.rows("toole/traffic")
    rows = bench.rows(f"{name}/train")
    names = sorted({row["label"] for row in rows})
    return [{"label": route} for route in names], random.Random(1).sample(rows, LOG_SIZE)


def traffic(bench: Bench) -> None:
    """With half of the routes, the other half's requests are in the log and the test, and have no route."""
    start_table("Set", "Routes", "Log", *FIGURES)
    for name in ("toole", "clinc150", "banking77", "hwu64"):
        routes, requests = routes_and_log(bench, name)
        log = bench.log(requests)
        for share, kept in (("all", routes), ("half", random.Random(2).sample(routes, len(routes) // 2))):
            data = bench.file("routes", kept)
            test = bench.file("test", known_only(bench.rows(f"{name}/test"), {row["label"] for row in kept}))
            print_row(name, share, "no", *cells(bench.scores(bench.train("router", data), test)))
            print_row(
                name, share, "yes", *cells(bench.scores(bench.train("router", data, "--traffic", log), test))
            )


def growth(bench: Bench) -> None:
    start_table("Requests in the log", "Processor seconds", "Peak memory, MB")
    texts = [row["text"] for row in bench.rows("clinc150/train")]
    routes = bench.file("routes", routes_and_log(bench, "clinc150")[0])
    for size in (1000, 10_000, 100_000, 1_000_000):
        draw = random.Random(size)
        log = bench.log({"text": f"{draw.choice(texts)} {i}"} for i in range(size))
        command: list[str | Path] = [
            bench.program,
            "train",
            routes,
            "--traffic",
            log,
            "--model",
            "small",
            "--quiet",
            "--overwrite",
        ]
        with subprocess.Popen(
            [*command, "-o", bench.scratch / "router"], stdout=subprocess.DEVNULL
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise TurnoutError(f"training on {size} requests failed", status)
        print_row(f"{size:,}", f"{usage.ru_utime + usage.ru_stime:.1f}", usage.ru_maxrss // 1000)
