"""What the parts share: the program, its files, and the figures that `turnout eval` gives."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from common import Row, read_rows, turnout, write_rows

NO_ROUTE = "oos"
FIGURES = {
    "Accuracy": "accuracy",
    "Routed right": "routed_right_rate",
    "Stopped": "stopped_rate",
    "Balanced": "balanced",
    "Wrong among routed": "wrong_among_routed_rate",
}


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path
    program: Path
    threads: int
    seeds: int
    plot: Path | None

    def run(self, *arguments: str | int | Path) -> str:
        return turnout(*arguments, "--threads", self.threads, "--quiet", program=self.program)

    def rows(self, name: str) -> list[Row]:
        return read_rows(self.data / f"{name}.jsonl")

    def file(self, name: str, rows: Iterable[Row]) -> Path:
        return write_rows(self.scratch / f"{name}.jsonl", rows)

    def log(self, rows: Iterable[Row]) -> Path:
        """The router gets no label of the traffic."""
        return self.file("log", ({"text": row["text"]} for row in rows))

    def train(self, name: str, *arguments: str | int | Path) -> Path:
        router = self.scratch / f"{name}.turnout"
        self.run("train", *arguments, "-o", router, "--overwrite")
        return router

    def scores(self, router: Path, test: Path) -> Row:
        scores: Row = json.loads(self.run("eval", router, test, "--json"))
        return scores


def known_only(rows: Iterable[Row], routes: Collection[str]) -> list[Row]:
    return [row if row["label"] in routes else row | {"label": NO_ROUTE} for row in rows]


def start_table(*headings: str) -> None:
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def cells(scores: Row) -> list[str]:
    return ["" if scores[key] is None else f"{100 * scores[key]:.1f}" for key in FIGURES.values()]
