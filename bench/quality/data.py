"""The rows to train on and to score, for either split."""

import random
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from common import Row, read_rows

INTENT_SETS = ("clinc150", "banking77", "hwu64")


def by_label(rows: list[Row]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row["label"]].append(row)
    return dict(groups)


@dataclass(frozen=True)
class Data:
    folder: Path
    validation: bool

    def read(self, name: str, file: str) -> list[Row]:
        return read_rows(self.folder / name / f"{file}.jsonl")

    def train(self, name: str, shots: str = "full") -> list[Row]:
        if shots != "full":
            return self.read(name, f"train_{shots}shot")
        if self.validation and not self._has(name, "val"):
            return self._split(name)[0]
        return self.read(name, "train")

    def queries(self, name: str) -> list[Row]:
        if not self.validation:
            return self.read(name, "test")
        return self.read(name, "val") if self._has(name, "val") else self._split(name)[1]

    def negatives(self, *, trained_on_some: bool = False) -> list[Row]:
        """CLINC150's out-of-scope queries."""
        if not self.validation:
            return self.read("clinc150", "oos_test")
        return self.read("clinc150", "oos_val") + (
            [] if trained_on_some else self.read("clinc150", "oos_train")
        )

    def _has(self, name: str, file: str) -> bool:
        return (self.folder / name / f"{file}.jsonl").exists()

    def _split(self, name: str) -> tuple[list[Row], list[Row]]:
        """The training rows that are kept, and the seeded fifth that is held out."""
        rows = self.read(name, "train")
        if name == "xsid":
            # A line holds one sentence in every language's file, and its translations must stay together.
            files = sorted((self.folder / name).glob("train_*.jsonl"))
            group = {row["text"]: line for file in files for line, row in enumerate(read_rows(file))}
        else:
            group = {row["text"]: line for line, row in enumerate(rows)}
        groups = set(group.values())
        few_shot = self.train(name, "10") if self._has(name, "train_10shot") else []
        free = sorted(groups - {group[row["text"]] for row in few_shot})
        held_out = set(random.Random(name).sample(free, len(groups) // 5))
        return (
            [row for row in rows if group[row["text"]] not in held_out],
            [row for row in rows if group[row["text"]] in held_out],
        )
