"""What the parts share: the options, the router, and the peers' files."""

import sys
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from common import Row, driver, read_rows, turnout, write_rows
from speed_parts.race import Command, python, run

OURS, OURS_FULL = "turnout", "turnout, no early exit"
# Each with its engine and its file; see minilm.py.
PEERS = {
    "ONNX Runtime f32": ("onnxruntime", "model.onnx"),
    "ONNX Runtime int8": ("onnxruntime", "model_quantized.onnx"),
    "OpenVINO f32": ("openvino", "plain.xml"),
    "OpenVINO int8": ("openvino", "int8.xml"),
}
REFERENCE = "ONNX Runtime f32"


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def seconds_to_train(data: Path, router: Path, threads: int) -> float:
    start = time.perf_counter()
    turnout("train", data, "-o", router, "--model", "small", "--threads", threads)
    return time.perf_counter() - start


def ours(router: Path, data: Path, threads: int, name: str = OURS) -> Command:
    return [driver("speed_route"), router, data, threads, "early" if name == OURS else "full"]


@dataclass
class Setup:
    data: Path
    out: Path
    cache: Path  # for the peers' files, which do not depend on our program
    scratch: Path
    thread_counts: list[int]
    chosen_rounds: int | None
    queries: int
    share: float
    given_router: Path | None

    @property
    def threads(self) -> int:
        return max(self.thread_counts)

    def rounds(self, default: int) -> int:
        return self.chosen_rounds or default

    def clinc(self, split: str) -> list[Row]:
        rows = read_rows(self.data / "clinc150" / f"{split}.jsonl")
        return [rows[int(index / self.share)] for index in range(int(len(rows) * self.share))]

    def file(self, name: str, rows: list[Row]) -> Path:
        return write_rows(self.scratch / f"{name}.jsonl", rows)

    def clinc_file(self, split: str) -> Path:
        return self.file(split, self.clinc(split))

    @property
    def trained_router(self) -> Path:
        return self.scratch / "clinc150.turnout"

    @property
    def router(self) -> Path:
        if not self.given_router and not self.trained_router.exists():
            say("Training on CLINC150")
            seconds_to_train(self.clinc_file("train"), self.trained_router, self.threads)
        return self.given_router or self.trained_router

    @cached_property
    def minilm(self) -> Path:
        folder = self.cache / "minilm"
        if not folder.exists():
            say("Converting MiniLM for the peers")
            unfinished = folder.with_suffix(".unfinished")
            run(python("minilm", unfinished, self.data / "clinc150" / "train.jsonl"), self.threads)
            unfinished.rename(folder)
        return folder

    def peer(self, name: str, mode: str, data: Path, threads: int, *more: Path) -> Command:
        engine, model = PEERS[name]
        return python("peer", mode, engine, self.minilm / model, data, threads, *more)

    def vectors(self, name: str, split: str) -> Path:
        """A peer's embedding of those rows, as a NumPy file."""
        file = self.cache / f"{PEERS[name][1]}-{split}-{self.share:g}.npy"
        if not file.exists():
            say(f"Embedding the {split} rows with {name}")
            unfinished = file.with_suffix(".unfinished.npy")
            run(self.peer(name, "save", self.clinc_file(split), self.threads, unfinished), self.threads)
            unfinished.rename(file)
        return file
