"""Runs the program, and keeps each result so that an interrupted study goes on where it stopped."""

import argparse
import hashlib
import json
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import BUILD, SMOLLM2, Row, turnout

Argument = str | int | Path


@dataclass(frozen=True)
class Study:
    data: Path
    model: str
    out: Path
    options: argparse.Namespace

    def kept(self, name: str, arguments: Sequence[Argument], compute: Callable[[], Any]) -> Any:
        """Files count by their contents. The program does not count: after changing it, delete the folder."""
        key = hashlib.sha256()
        for argument in arguments:
            key.update(argument.read_bytes() if isinstance(argument, Path) else f"{argument}\0".encode())
        file = self.out / f"{name}-{key.hexdigest()[:12]}.json"
        if not file.exists():
            start = time.monotonic()
            partial = file.with_suffix(".partial")
            partial.write_text(json.dumps(compute()), encoding="utf-8")
            partial.replace(file)
            print(f"{name}: {time.monotonic() - start:.0f} s", file=sys.stderr)
        return json.loads(file.read_text(encoding="utf-8"))

    def compare(self, name: str, train: Path, tests: Iterable[Path], *flags: Argument) -> list[Row]:
        """The contenders of `turnout compare`, whose page goes to NAME.html. It is timed only if asked."""
        arguments: list[Argument] = [train, *flags]
        for test in tests:
            arguments += ["--test", test]
        if "--timed" not in flags:
            arguments += ["--timed", 0]
        page = self.out / f"{name}.html"
        result = self.kept(
            name, arguments, lambda: json.loads(turnout("compare", *arguments, "--json", "--report", page))
        )
        return list(result["contenders"])

    def using(self, name: str, training: Sequence[Argument], command: str, *flags: Argument) -> Any:
        """Trains a router, and gives the JSON lines that a command prints for it."""

        def compute() -> list[Any]:
            router = self.out / f"{name}.turnout"
            turnout("train", *training, "-o", router)
            lines = turnout(command, router, *flags, "--json").split("\n")
            router.unlink()
            return [json.loads(line) for line in lines if line]

        return self.kept(name, [*training, command, *flags], compute)


def find(contenders: Iterable[Row], **labels: object) -> Row:
    """The one contender with these labels. None stands for a label that it must not have."""
    wanted = {key.replace("_", "-"): None if value is None else str(value) for key, value in labels.items()}
    (found,) = (row for row in contenders if all(row["labels"].get(k) == v for k, v in wanted.items()))
    return found


def cell(spread: Mapping[str, float] | None, *, deviation: bool = True) -> str:
    if spread is None:
        return ""
    mean = f"{100 * spread['mean']:.1f}"
    return f"{mean} ± {100 * spread['deviation']:.1f}" if deviation else mean


def print_table(title: str, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    sys.stdout.flush()


def run_parts(parser: argparse.ArgumentParser, parts: Mapping[str, Callable[[Study], None]]) -> None:
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--model", default=SMOLLM2, help="the decoder (default: %(default)s)")
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--out", type=Path, default=BUILD / "tables", help="for results, pages and figures")
    options = parser.parse_args()
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a folder")
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.parts:
        parts[name](Study(options.data, options.model, options.out, options))
