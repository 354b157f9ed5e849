"""Reproduces the accuracy of LatentGate, NormStat and VecStat through the command line.

The reference figures were measured without turnout: PyTorch in float32, transformers and scikit-learn, on the
same rows. Exits with 1 if one of ours is more than 1.5 points away (3 for NormStat, and for test sets under
200 rows), or, when both precisions are run, if int8 is more than 0.5 from f32 on CLINC150.
"""

import argparse
import itertools
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from common import SMOLLM2, first_of_each_label, turnout

MAX_INT8_DIFFERENCE = 0.5

# Row: model, layer, and the reference on CLINC150 for each k.
LATENTGATE = {
    "smollm2-2": (SMOLLM2, 2, {16: 47.5, 256: 92.0}),
    "smollm2-7": (SMOLLM2, 7, {16: 63.3, 256: 92.5}),
    "smollm2-12": (SMOLLM2, 12, {16: 57.7, 256: 91.6}),
    "smollm2-24": (SMOLLM2, 24, {16: 66.5, 256: 91.6}),
    "minilm-6": ("small", 6, {16: 85.4, 256: 94.0}),
}

# Folder: how many rows of each label are taken for training and for testing, and the test files.
STATISTICS_SETS = {
    "level1": (
        150,
        150,
        ["test_gsm8k", "test_humaneval", "test_code_mix", "test_math500", "test_mmlu_history"],
    ),
    "level2_code": (60, 60, ["test"]),
    "level2_math": (200, 100, ["test"]),
    "level2_lang": (40, 40, ["test"]),
}
# Row: options, and the reference for each test file above, in order.
STATISTICS = {
    "normstat": ("--method normstat", [96.7, 72.0, 96.0, 64.0, 100, 56.3, 36.3, 100]),
    "normstat-normalised": (
        "--method normstat --set normalised=true",
        [98.0, 70.0, 96.7, 72.0, 100, 58.7, 35.7, 100],
    ),
    "vecstat-kl": ("--method vecstat-kl", [100, 98.7, 100, 54.7, 100, 92.2, 52.9, 100]),
    "vecstat-cos": ("--method vecstat-cos", [100, 99.3, 100, 60.0, 100, 94.4, 54.1, 100]),
}


@dataclass(frozen=True)
class Cell:
    column: str
    test: Path
    reference: float


@dataclass(frozen=True)
class Experiment:
    """One router, and the cells of the table that it fills."""

    table: str
    row: str
    train: Path
    options: list[str]
    cells: list[Cell]


def latentgate_experiments(data: Path, sizes: list[int]) -> Iterator[Experiment]:
    for (row, (model, layer, references)), k in itertools.product(LATENTGATE.items(), sizes):
        options = ["--method", "latentgate", "--model", model, "--set", f"layer={layer},k={k}"]
        cell = Cell(f"clinc150, k={k}", data / "clinc150" / "test.jsonl", references[k])
        yield Experiment("latentgate", row, data / "clinc150" / "train.jsonl", options, [cell])


def statistics_experiments(data: Path, folders: list[str], scratch: Path) -> Iterator[Experiment]:
    columns = [(folder, file) for folder, (_, _, files) in STATISTICS_SETS.items() for file in files]
    for folder in folders:
        train_count, test_count, files = STATISTICS_SETS[folder]
        train = first_of_each_label(data / folder / "train.jsonl", train_count, scratch)
        tests = [first_of_each_label(data / folder / f"{file}.jsonl", test_count, scratch) for file in files]
        for row, (options, references) in STATISTICS.items():
            cells = [
                Cell(file.partition("_")[2] or folder, test, references[columns.index((folder, file))])
                for file, test in zip(files, tests, strict=True)
            ]
            yield Experiment("statistics", row, train, options.split(), cells)


def report(row: str, column: str, precision: str, ours: float, reference: float, tolerance: float) -> bool:
    close = abs(round(ours - reference, 2)) <= tolerance
    note = "" if close else f"  more than {tolerance} away"
    print(f"{row:21}{column:17}{precision:10}{ours:6.1f}{reference:11.1f}{ours - reference:+12.1f}{note}")
    sys.stdout.flush()
    return close


def run(experiment: Experiment, precisions: list[str], router: Path) -> list[bool]:
    """Prints each comparison as it is made, and returns whether each was close enough."""
    results = []
    ours = {}
    for precision in precisions:
        turnout("train", experiment.train, "-o", router, "--precision", precision, *experiment.options)
        for cell in experiment.cells:
            evaluation = json.loads(turnout("eval", router, cell.test, "--json"))
            accuracy = ours[cell, precision] = 100 * evaluation["accuracy"]
            tolerance = 3.0 if "normstat" in experiment.options or evaluation["examples"] < 200 else 1.5
            results.append(
                report(experiment.row, cell.column, precision, accuracy, cell.reference, tolerance)
            )
    if experiment.table == "latentgate" and len(set(precisions)) == 2:
        for cell in experiment.cells:
            int8, f32 = ours[cell, "int8"], ours[cell, "f32"]
            results.append(report(experiment.row, cell.column, "int8:f32", int8, f32, MAX_INT8_DIFFERENCE))
    return results


def main() -> int:
    tables, rows, folders = ["latentgate", "statistics"], [*LATENTGATE, *STATISTICS], list(STATISTICS_SETS)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds clinc150/, level1/ and level2_*/")
    parser.add_argument("--precision", nargs="+", choices=["int8", "f32"], default=["int8"])
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--rows", nargs="+", choices=rows, default=rows)
    parser.add_argument(
        "--k", nargs="+", type=int, choices=[16, 256], default=[16, 256], help="for latentgate"
    )
    parser.add_argument("--sets", nargs="+", choices=folders, default=folders, help="for statistics")
    args = parser.parse_args()

    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        experiments: list[Experiment] = []
        if "latentgate" in args.tables:
            experiments += latentgate_experiments(args.data, args.k)
        if "statistics" in args.tables:
            experiments += statistics_experiments(args.data, args.sets, scratch)
        experiments = [experiment for experiment in experiments if experiment.row in args.rows]
        if not experiments:
            parser.error("none of those rows is in those tables")

        print(f"{'row':21}{'test set':17}{'precision':10}{'ours':>6}{'reference':>11}{'difference':>12}")
        results = []
        for experiment in experiments:
            results += run(experiment, args.precision, scratch / "router.turnout")
    print(f"{sum(results)} of {len(results)} within tolerance, in {time.monotonic() - start:.0f} s")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
