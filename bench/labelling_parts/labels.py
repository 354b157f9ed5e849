"""What labels gain, and whether the error that they measure is true. The set's own labels fill them in."""

import re
from pathlib import Path
from statistics import fmean

from common import Row, read_rows
from labelling_parts.bench import FIGURES, Bench, cells, print_row, start_table

SET = "near_banking77"
COUNTS = (50, 100, 200, 400)
LOG_SIZE = 2000
MAX_ERROR = 0.15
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
    """The guide's steps from the routes' names, with a new draw each time. Other traffic gives the truth."""
    traffic = bench.rows(f"{SET}/traffic")
    log, rest = bench.log(traffic[:LOG_SIZE]), bench.file("rest", traffic[LOG_SIZE : 2 * LOG_SIZE])
    names = sorted({row["label"] for row in bench.rows(f"{SET}/train_10shot")})
    data: list[str | Path] = [
        bench.file("names", ({"label": name} for name in names)),
        "--traffic",
        log,
        "--model",
        "small",
    ]
    first, router = bench.train("first", *data), bench.scratch / "router.turnout"
    start_table("Labels", "Budget", "Interval covers the truth", "Measured less true", "Promises kept")
    for count, budget in ((200, []), (400, ["--max-error", str(MAX_ERROR)])):
        covered, gaps, kept = [], [], []
        for seed in range(bench.seeds):
            file = bench.file("labels", labelled(bench, first, log, "-n", count, "--seed", seed))
            report = bench.run("train", file, *data, *budget, "-o", router, "--overwrite")
            true = 100 * bench.scores(router, rest)["wrong_among_routed_rate"]
            if budget and "not promised" not in report:
                kept.append(true <= 100 * MAX_ERROR)
            if found := MEASURED.search(report):
                error, low, high = map(float, found.groups())
                covered.append(low <= true <= high)
                gaps.append(error - true)
        promises = [f"{MAX_ERROR:.0%}", f"{sum(kept)} of {len(kept)}"] if budget else ["", ""]
        print_row(count, promises[0], f"{sum(covered)} of {len(covered)}", f"{fmean(gaps):+.1f}", promises[1])
