"""What learning.py and conversations.py share: their options, and routers in a scratch folder."""

import argparse
import itertools
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from common import Row, TurnoutError, parse_rows, turnout, write_rows
from quality.data import INTENT_SETS, Data
from quality.report import Report


@dataclass
class Desk:
    data: Data
    sets: list[str]
    scratch: Path
    out: Path
    report: Report = field(default_factory=Report)
    _numbers: "itertools.count[int]" = field(default_factory=itertools.count)
    _trained: dict[tuple[str, str], Path] = field(default_factory=dict)

    def path(self, suffix: str) -> Path:
        return self.scratch / f"{next(self._numbers)}{suffix}"

    def file(self, rows: list[Row]) -> Path:
        return write_rows(self.path(".jsonl"), rows)

    def train(self, rows: list[Row]) -> Path:
        router = self.path(".turnout")
        turnout("train", self.file(rows), "-o", router, "--model", "small")
        return router

    def trained(self, name: str, shots: str = "full") -> Path:
        if (name, shots) not in self._trained:
            self._trained[name, shots] = self.train(self.data.train(name, shots))
        return self._trained[name, shots]

    def learn(self, router: Path, rows: list[Row], *options: str) -> Path:
        learned = self.path(".turnout")
        turnout("learn", router, *([self.file(rows)] if rows else []), "-o", learned, *options)
        return learned

    def route(self, router: Path, rows: list[Row], *options: str) -> list[Row]:
        return parse_rows(turnout("route", router, "--input", self.file(rows), "--json", *options))

    def accuracy(self, router: Path, rows: list[Row]) -> float:
        """Of the first candidate, in percent."""
        pairs = zip(self.route(router, rows), rows, strict=True)
        return 100 * fmean(decision["candidates"][0]["route"] == row["label"] for decision, row in pairs)

    def routed_right(self, router: Path, rows: list[Row]) -> float:
        pairs = zip(self.route(router, rows), rows, strict=True)
        return 100 * fmean(decision["route"] == row["label"] for decision, row in pairs)


def run_parts(description: str | None, parts: Mapping[str, Callable[[Desk], None]], out: Path) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds clinc150/ and the other sets")
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--sets", nargs="+", choices=INTENT_SETS, default=list(INTENT_SETS))
    parser.add_argument("--split", choices=["test", "validation"], default="test", help="the rows to score")
    parser.add_argument("--out", type=Path, default=out, help="for plots (default: %(default)s)")
    args = parser.parse_args()
    if not (args.data / "clinc150").is_dir():
        parser.error(f"{args.data} has no folder clinc150")
    with tempfile.TemporaryDirectory() as scratch:
        desk = Desk(Data(args.data, args.split == "validation"), args.sets, Path(scratch), args.out)
        try:
            for name in args.parts:
                parts[name](desk)
        except TurnoutError as error:
            sys.exit(str(error))
    if desk.report.failed:
        sys.exit("\nMissed:\n" + "\n".join(desk.report.misses))
