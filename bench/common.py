"""What the benchmarks share: the built programs, and JSON Lines."""

import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[1] / os.environ.get("TURNOUT_BUILD_DIR", "build")

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

Row = dict[str, Any]


class TurnoutError(Exception):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def driver(name: str) -> Path:
    return BUILD / "bench" / name


def turnout(*arguments: str | int | Path, isa: str | None = None, program: Path = BUILD / "turnout") -> str:
    """Runs the program and returns its standard output. Its progress is shown only if it fails."""
    environment = os.environ | ({"TURNOUT_ISA": isa} if isa else {})
    command = [str(program), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", env=environment, check=False)
    if result.returncode != 0:
        raise TurnoutError(result.stderr.strip(), result.returncode)
    return result.stdout


def train_on_minilm(data: Path, router: Path) -> Path:
    """A CLINC150 router that runs all six layers of MiniLM for every query."""
    print("Training on CLINC150", file=sys.stderr)
    options = ["--method", "latentgate", "--model", "small", "--set", "layer=6,k=256"]
    turnout("train", data / "clinc150" / "train.jsonl", "-o", router, *options)
    return router


def parse_rows(text: str) -> list[Any]:
    # splitlines() would also cut at the Unicode separators that JSON strings may hold.
    return [json.loads(line) for line in text.split("\n") if line]


def read_rows(file: Path) -> list[Row]:
    return parse_rows(file.read_text(encoding="utf-8"))


def write_rows(file: Path, rows: Iterable[Row]) -> Path:
    file.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return file


def first_of_each_label(file: Path, count: int, scratch: Path) -> Path:
    seen: Counter[str] = Counter()
    rows = []
    for row in read_rows(file):
        seen[row["label"]] += 1
        if seen[row["label"]] <= count:
            rows.append(row)
    return write_rows(scratch / f"{file.parent.name}_{count}_{file.name}", rows)
