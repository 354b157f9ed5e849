"""Runs the program, and keeps what it made so that parts and later runs share it."""

import hashlib
import json
import math
import os
import shutil
import sqlite3
import tempfile
from array import array
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from common import BUILD, Row, parse_rows, turnout, write_rows

Vector = Sequence[float]


class Outcome(NamedTuple):
    """A decision, with the label of its query."""

    label: str
    first: str
    in_scope: float
    confidence: float = 0
    verdict: str = "routed"
    layers: int = 0


@dataclass(frozen=True)
class Training:
    rows: list[Row]
    model: str
    options: tuple[str, ...] = ()
    validation: list[Row] = field(default_factory=list)


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:20]


def remembered(file: Path, compute: Callable[[], list[Outcome]]) -> list[Outcome]:
    if not file.exists():
        partial = file.with_suffix(f".{os.getpid()}")
        partial.write_text(json.dumps(compute()), encoding="utf-8")
        partial.replace(file)
    return [Outcome(*values) for values in json.loads(file.read_text(encoding="utf-8"))]


class Lab:
    def __init__(self, cache: Path, threads: int, settings: str | None) -> None:
        built = BUILD / "turnout"
        self.cache = cache.resolve()
        self._folder = self.cache / hashlib.sha256(built.read_bytes()).hexdigest()[:20]
        self._folder.mkdir(parents=True, exist_ok=True)
        self._threads = threads
        self._settings = ("--set", settings) if settings else ()
        # A copy, so that a rebuild during the run cannot file its results under the old hash.
        self._program = self._folder / "turnout"
        if not self._program.exists():
            Path(shutil.copy(built, self._folder / f"turnout.{os.getpid()}")).replace(self._program)

    def route(
        self, training: Training, queries: list[Row], *, early_exit: bool = True, keep_router: bool = True
    ) -> list[Outcome]:
        key = digest(training.rows, training.model, training.options, training.validation, self._settings)

        def compute() -> list[Outcome]:
            with tempfile.TemporaryDirectory() as folder:
                scratch = Path(folder)
                router = (self._folder if keep_router else scratch) / f"{key}.turnout"
                if not router.exists():
                    self._train(training, router, scratch)
                options = [] if early_exit else ["--no-early-exit"]
                texts = [row["text"] for row in queries]
                decisions = self._run_on(texts, "route", router, "--json", *options)
            return [
                Outcome(
                    label=row["label"],
                    first=decision["candidates"][0]["route"],
                    **{name: decision[name] for name in ("in_scope", "confidence", "verdict", "layers")},
                )
                for row, decision in zip(queries, decisions, strict=True)
            ]

        return remembered(self._folder / f"{digest(key, queries, early_exit)}.json", compute)

    def embed(self, model: str, rows: list[Row]) -> dict[str, Vector]:
        """Each text's mean over the last layer, at unit length.

        In f32 these are the model's own vectors, so they are kept across versions of the program.
        """
        texts = list(dict.fromkeys(row["text"] for row in rows))
        with closing(sqlite3.connect(self.cache / f"vectors-{model}.sqlite", timeout=60)) as store, store:
            store.execute("CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB)")
            select = "SELECT vector FROM vectors WHERE text = ?"
            if missing := [text for text in texts if not store.execute(select, (text,)).fetchone()]:
                vectors = self._run_on(missing, "embed", "--model", model, "--precision", "f32")
                blobs = (array("f", unit(vector)).tobytes() for vector in vectors)
                store.executemany("REPLACE INTO vectors VALUES (?, ?)", zip(missing, blobs, strict=True))
            return {text: array("f", store.execute(select, (text,)).fetchone()[0]) for text in texts}

    def _train(self, training: Training, router: Path, scratch: Path) -> None:
        options: list[str | Path] = ["--model", training.model, *training.options, *self._settings]
        if training.validation:
            options += ["--validate", write_rows(scratch / "validation.jsonl", training.validation)]
        self._run("train", write_rows(scratch / "train.jsonl", training.rows), "-o", router, *options)

    def _run_on(self, texts: list[str], *arguments: str | Path) -> list[Any]:
        with tempfile.TemporaryDirectory() as folder:
            file = write_rows(Path(folder) / "input.jsonl", ({"text": text} for text in texts))
            return parse_rows(self._run(*arguments, "--input", file))

    def _run(self, *arguments: str | Path) -> str:
        return turnout(*arguments, "--threads", self._threads, program=self._program)


def unit(vector: Vector) -> list[float]:
    length = math.hypot(*vector)
    return [value / length for value in vector]
