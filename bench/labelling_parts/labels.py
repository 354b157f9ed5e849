"""What labels gain, and whether the error that they measure is true. The set's own labels fill them in."""

import random
import re
from pathlib import Path
from statistics import fmean

from common import Row, read_rows
from labelling_parts.bench import FIGURES, Bench, cells, print_row, start_table

SET = "near_banking77"
COUNTS = (50, 100, 200, 400)
MAX_ERROR = 0.1
MEASURED = re.compile(r"wrong among routed +([\d.]+)%.*interval ([\d.]+)% to ([\d.]+)%")


def labelled(bench: Bench, router: Path, log: Path, *arguments: str | int) -> list[Row]:
    file = bench.scratch / "to_label.jsonl"
    file.unlink(missing_ok=True)
    bench.run("label", router, "--traffic", log, "-o", file, *arguments)
    truth = {row["text"]: row["label"] for row in bench.rows(f"{SET}/traffic")}
    return [row | {"label": truth[row["text"]]} for row in read_rows(file)]


def labels(bench: Bench) -> None:
    start_table("Labels", "Drawn", *FIGURES)
    examples, test = (bench.data / SET / f"{name}.jsonl" for name in ("train_10shot", "test"))
    log = bench.log(bench.rows(f"{SET}/traffic"))
    print_row("0, and no log", "", *cells(bench.scores(bench.train("first", examples), test)))
    first = bench.train("first", examples, "--traffic", log)
    start = bench.scores(first, test)
    print_row(0, "", *cells(start))
    curves = {}
    for name, arguments in (("by turnout label", []), ("all at random", ["--random", "100%"])):
        # Labelling may stop at any row, so each count takes the first rows of one file.
        rows = labelled(bench, first, log, "-n", max(COUNTS), *arguments)
        curves[name] = [(0, start)]
        for count in COUNTS:
            router = bench.train("router", examples, bench.file("labels", rows[:count]), "--traffic", log)
            curves[name].append((count, bench.scores(router, test)))
            print_row(count, name, *cells(curves[name][-1][1]))
    if bench.plot:
        plot(bench.plot, curves)


def plot(file: Path, curves: dict[str, list[tuple[int, Row]]]) -> None:
    from tables.figures import line_panels

    wrong = {
        name: [(n, 100 * row["wrong_among_routed_rate"]) for n, row in curve]
        for name, curve in curves.items()
    }
    missed = {
        name: [(n, 100 - 100 * row["routed_right_rate"]) for n, row in curve]
        for name, curve in curves.items()
    }
    line_panels(
        file, "requests labelled", "%", {"Wrong among routed": wrong, "Has a route, not routed to it": missed}
    )


def coverage(bench: Bench) -> None:
    """Each draw has the same chosen rows and new random ones. The truth is the rest of the same traffic."""
    examples: list[str | Path] = [bench.data / SET / "train_10shot.jsonl", "--model", "small"]
    traffic = bench.rows(f"{SET}/traffic")
    chosen = labelled(bench, bench.train("first", *examples), bench.log(traffic), "-n", 120, "--random", 0)
    texts = {row["text"] for row in chosen}
    traffic = [row for row in traffic if row["text"] not in texts]
    covered, gaps, kept = [], [], []
    for seed in range(bench.seeds):
        rows = random.Random(seed).sample(traffic, 1700)
        file = bench.file("labels", chosen + [row | {"drawn": "random"} for row in rows[:200]])
        rest, router = bench.file("rest", rows[200:]), bench.scratch / "router.turnout"
        has_budget = seed % 2 == 1
        budget = ["--max-error", str(MAX_ERROR)] if has_budget else []
        report = bench.run("train", *examples, file, *budget, "-o", router, "--overwrite")
        true = 100 * bench.scores(router, rest)["wrong_among_routed_rate"]
        if has_budget and "not promised" not in report:
            kept.append(true <= 100 * MAX_ERROR)
        if not has_budget and (found := MEASURED.search(report)):
            error, low, high = map(float, found.groups())
            covered.append(low <= true <= high)
            gaps.append(error - true)
    start_table("The 95% interval covers the true error", "Measured less true, mean", "Promises of 10% kept")
    print_row(f"{sum(covered)} of {len(covered)}", f"{fmean(gaps):+.1f}", f"{sum(kept)} of {len(kept)}")
