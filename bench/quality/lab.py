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

ALIASES = {
    "sentence-transformers/all-MiniLM-L6-v2": "small",
    "sentence-transformers/all-mpnet-base-v2": "accurate",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "multilingual",
}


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
    model: str | None  # None lets the program choose
    options: tuple[str, ...] = ()
    validation: list[Row] = field(default_factory=list)
    files: tuple[Path, ...] = ()  # more examples, in any format that the program reads


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:20]


def remembered(file: Path, compute: Callable[[], list[Outcome]]) -> list[Outcome]:
    if not file.exists():
        partial = file.with_suffix(f".{os.getpid()}")
        partial.write_text(json.dumps(compute()), encoding="utf-8")
        partial.replace(file)
    return [Outcome(*values) for values in json.loads(file.read_text(encoding="utf-8"))]


class Lab:
    def __init__(
        self, cache: Path, threads: int, settings: str | None, built: Path = BUILD / "turnout"
    ) -> None:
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
        def compute() -> list[Outcome]:
            with tempfile.TemporaryDirectory() as scratch:
                router = self._router(training, self._folder if keep_router else Path(scratch))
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

        return remembered(self._folder / f"{digest(self._key(training), queries, early_exit)}.json", compute)

    def model_of(self, training: Training) -> str:
        """The model that the router's file names, as `--model` takes it."""
        with self._router(training, self._folder).open("rb") as file:
            # A safetensors file starts with the length of its JSON header.
            header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        model: str = json.loads(header["__metadata__"]["model"])["id"]
        return ALIASES.get(model, model)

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

    def _key(self, training: Training) -> str:
        files = [file.read_bytes().hex() for file in training.files]
        return digest(
            training.rows, files, training.model, training.options, training.validation, self._settings
        )

    def _router(self, training: Training, folder: Path) -> Path:
        """Trains the router, unless the folder has it."""
        router = folder / f"{self._key(training)}.turnout"
        if router.exists():
            return router
        arguments: list[str | Path] = [*training.files]
        with tempfile.TemporaryDirectory() as scratch:
            if training.rows:
                arguments.append(write_rows(Path(scratch) / "train.jsonl", training.rows))
            if training.validation:
                arguments += ["--validate", write_rows(Path(scratch) / "validate.jsonl", training.validation)]
            if training.model:
                arguments += ["--model", training.model]
            self._run("train", *arguments, *training.options, *self._settings, "-o", router)
        return router

    def _run_on(self, texts: list[str], *arguments: str | Path) -> list[Any]:
        with tempfile.TemporaryDirectory() as folder:
            file = write_rows(Path(folder) / "input.jsonl", ({"text": text} for text in texts))
            return parse_rows(self._run(*arguments, "--input", file))

    def _run(self, *arguments: str | Path) -> str:
        return turnout(*arguments, "--threads", self._threads, program=self._program)


def unit(vector: Vector) -> list[float]:
    length = math.hypot(*vector)
    return [value / length for value in vector]
