"""Prints tables a row at a time, and counts the targets that were missed."""

from dataclasses import dataclass, replace

LABEL_WIDTH = 34
CELL_WIDTH = 21
# Far below one row of any set: it only forgives the rounding of floats.
SLACK = 1e-9


@dataclass(frozen=True)
class Figure:
    value: float
    least: float | None = None
    most: float | None = None
    digits: int = 2

    @property
    def has_target(self) -> bool:
        return self.least is not None or self.most is not None

    @property
    def met(self) -> bool:
        return (self.least is None or self.value >= self.least - SLACK) and (
            self.most is None or self.value <= self.most + SLACK
        )

    def __str__(self) -> str:
        text = f"{self.value:6.{self.digits}f}"
        for sign, target in ((">=", self.least), ("<=", self.most)):
            if target is not None:
                text += f" {sign} {round(target, self.digits):g}"
        return text


class Report:
    def __init__(self, margin: float = 0) -> None:
        """A figure within `margin` below its least value is shown as missed, but is no failure."""
        self.margin = margin
        self.failed = False
        self.rows = 0
        self.targets = 0
        self.misses: list[str] = []
        self._title = ""
        self._columns: tuple[str, ...] = ()
        self._heading = ""

    def table(self, title: str, *columns: str, note: str = "") -> None:
        """The heading waits for a row, so that a table with nothing selected prints nothing."""
        self._title, self._columns = title, columns
        self._heading = f"\n{title}{f' ({note})' if note else ''}\n{line('', list(columns))}\n"

    def row(self, label: str, *values: Figure | float | None) -> None:
        cells = []
        for column, value in zip(self._columns, values, strict=True):
            if value is None:
                cells.append("")
                continue
            figure = value if isinstance(value, Figure) else Figure(value)
            self.targets += figure.has_target
            if not figure.met:
                self.misses.append(f"{self._title}: {label}: {column}: {figure}")
                self.failed |= (
                    figure.least is None or not replace(figure, least=figure.least - self.margin).met
                )
            cells.append(f"{figure}{'' if figure.met else ' MISS'}")
        print(self._heading + line(label, cells), flush=True)
        self._heading = ""
        self.rows += 1


def line(label: str, cells: list[str]) -> str:
    return " ".join([label.ljust(LABEL_WIDTH), *(cell.ljust(CELL_WIDTH) for cell in cells)]).rstrip()
