"""A part's result, as Markdown and as JSON."""

import json
import platform
import re
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from common import turnout

PEERS = ("onnxruntime", "openvino", "nncf", "tokenizers", "semantic-router", "llama-cpp-python")


@dataclass
class Target:
    work: str
    value: float
    must: float
    aim: float | None = None
    unit: str = "×"
    at_most: bool = False

    def verdict(self) -> str:
        sign = -1 if self.at_most else 1
        if self.aim is not None and sign * self.value >= sign * self.aim:
            return "aim met"
        return "met" if sign * self.value >= sign * self.must else "**missed**"

    def cells(self) -> list[str]:
        bound = "≤ " if self.at_most else ""
        must, aim = ("" if each is None else f"{bound}{each:g}{self.unit}" for each in (self.must, self.aim))
        return [self.work, number(self.value) + self.unit, must, aim, self.verdict()]


@dataclass
class Result:
    title: str
    columns: list[str]
    rows: list[list[Any]] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def markdown(self) -> str:
        blocks = [f"## {self.title}", table(self.columns, self.rows)]
        if self.targets:
            blocks.append(table(["Work", "Result", "Must", "Aim", ""], [t.cells() for t in self.targets]))
        return "\n\n".join(blocks + self.notes)

    def save(self, file: Path, machine: str) -> None:
        file.write_text(json.dumps({"machine": machine} | asdict(self), indent=1) + "\n")


def kept_rows(file: Path) -> list[dict[str, Any]]:
    if not file.exists():
        raise SystemExit(f"{file}: is missing; run the part '{file.stem}' first, with the same --out")
    kept = json.loads(file.read_text())
    return [dict(zip(kept["columns"], row, strict=True)) for row in kept["rows"]]


def number(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def table(columns: list[str], rows: list[list[Any]]) -> str:
    head, *body = ["| " + " | ".join(map(number, row)) + " |" for row in [columns, *rows]]
    return "\n".join([head, "|" + "---|" * len(columns), *body])


def on(threads: int) -> str:
    return f"{threads} thread{'s' if threads > 1 else ''}"


def processor() -> str:
    info = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "model name" not in info:
        return platform.machine()
    known = ("avx2", "avx_vnni", "avx512_vnni", "amx_int8")
    sets = " ".join(flag for flag in known if flag in info.get("flags", "").split())
    return f"{info['model name']} (family {info.get('cpu family')}, model {info.get('model')}; {sets})"


def machine() -> str:
    peers = ", ".join(f"{name} {version(name)}" for name in PEERS)
    return f"{processor()}; {turnout('--version').splitlines()[0]}; {peers}"
