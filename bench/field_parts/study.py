"""What a part is given: the data, the program, and the choices on the command line."""

from dataclasses import dataclass
from pathlib import Path

from common import Row, read_rows
from quality.data import Data
from quality.lab import Lab, Training

BENCH = Path(__file__).resolve().parents[1]
REALISTIC = BENCH / "realistic"
TITLES = {"clinc150": "CLINC150", "banking77": "BANKING77", "hwu64": "HWU64"}


@dataclass(frozen=True)
class Study:
    data: Data
    lab: Lab
    model: str | None
    inputs: Path | None

    def training(self, rows: list[Row]) -> Training:
        """Other fields are left out, since the program may give them a meaning."""
        return Training([{"text": row["text"], "label": row["label"]} for row in rows], self.model)

    def public(self, name: str, shots: str = "full") -> Training:
        return self.training(self.data.train(name, shots))

    def scored(self, stem: Path) -> list[Row]:
        """The rows of STEM_val.jsonl or STEM_test.jsonl."""
        return read_rows(Path(f"{stem}_{'val' if self.data.validation else 'test'}.jsonl"))

    def model_cell(self, training: Training) -> str:
        return f"`{self.lab.model_of(training)}`"
