"""What a part is given: the data, the program, the report, and the selection on the command line."""

from collections.abc import Iterable
from dataclasses import dataclass

from quality.data import INTENT_SETS, Data
from quality.lab import Lab, Training
from quality.report import Report


@dataclass(frozen=True)
class Study:
    data: Data
    lab: Lab
    report: Report
    models: list[str]
    sets: list[str]
    shots: list[str]
    draws: int
    anonymous: bool

    @property
    def model(self) -> str:
        return self.models[0]

    def selected(self, names: Iterable[str] = INTENT_SETS) -> list[tuple[str, str]]:
        """Each of these sets that was asked for, with each number of shots."""
        return [(name, shots) for shots in self.shots for name in names if name in self.sets]

    def training(self, name: str, shots: str) -> Training:
        return Training(self.data.train(name, shots), self.model)


def title(name: str, shots: str) -> str:
    return f"{name}, {shots if shots == 'full' else f'{shots}-shot'}"
