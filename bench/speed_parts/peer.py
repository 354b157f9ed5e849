"""An embedding engine as a contender: peer MODE ENGINE MODEL DATA THREADS [FILE...].

The modes: `row` and `batch` take the jobs of those names, as speed_route.cpp does. `package` takes rows
through semantic-router, given its examples and their vectors. `save` writes the vectors of DATA to FILE.
"""

import itertools
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import local
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from common import read_rows
from quality.data import by_label
from speed_parts.race import take_turns

Array = Any
Forward = Callable[[Array], Array]

BATCH_SIZES = (8, 32, 128)


def inputs_of(ids: Array) -> dict[str, Array]:
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def open_onnxruntime(model: Path, threads: int, lanes: int, mode: str) -> Forward:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads // lanes
    # Spinning would take a core from the package's own search.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0" if mode == "package" else "1")
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
    return lambda ids: session.run(["last_hidden_state"], inputs_of(ids))[0]


def open_openvino(model: Path, threads: int, lanes: int, mode: str) -> Forward:
    import openvino as ov

    hint = "LATENCY" if lanes == 1 else "THROUGHPUT"
    settings = {"PERFORMANCE_HINT": hint, "NUM_STREAMS": str(lanes), "INFERENCE_NUM_THREADS": str(threads)}
    if "int8" not in model.name:
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    core = ov.Core()
    graph = core.read_model(model)
    if mode == "row":
        graph.reshape({port.any_name: [1, -1] for port in graph.inputs})
    compiled = core.compile_model(graph, "CPU", settings)
    lane = local()

    def forward(ids: Array) -> Array:
        if not hasattr(lane, "request"):
            lane.request = compiled.create_infer_request()
        return lane.request.infer(inputs_of(ids), share_inputs=True, share_outputs=True)[0]

    return forward


class Embedder:
    """Tokenizes, runs the model and takes the mean. The threads are divided among `lanes` batches."""

    def __init__(self, engine: str, model: Path, threads: int, mode: str, lanes: int = 1) -> None:
        self.tokenizer = Tokenizer.from_file(str(model.with_name("tokenizer.json")))
        opener = open_onnxruntime if engine == "onnxruntime" else open_openvino
        self.forward = opener(model, threads, lanes, mode)
        self.lanes = lanes
        self.map: Callable[..., Any] = map if lanes == 1 else ThreadPoolExecutor(lanes).map

    def one(self, text: str) -> Array:
        return self.forward(np.array([self.tokenizer.encode(text).ids]))[0].mean(axis=0)

    def many(self, texts: list[str], size: int) -> Array:
        """A batch holds texts of one length, so that nothing is spent on padding."""
        ids = [encoding.ids for encoding in self.tokenizer.encode_batch_fast(texts)]
        order = sorted(range(len(texts)), key=lambda row: len(ids[row]))
        batches = []
        for _, group in itertools.groupby(order, key=lambda row: len(ids[row])):
            rows = [ids[row] for row in group]
            batches += [np.array(rows[first : first + size]) for first in range(0, len(rows), size)]
        vectors = np.concatenate(list(self.map(lambda batch: self.forward(batch).mean(axis=1), batches)))
        return vectors[np.argsort(order)]


def time_of(work: Callable[[], object]) -> int:
    start = time.perf_counter_ns()
    work()
    return time.perf_counter_ns() - start


def tune(embedders: list[Embedder], texts: list[str]) -> tuple[Embedder, int]:
    """The fastest way to batch. The trial's texts are of one length, so that its batches are full."""
    trial = [sorted(texts, key=len)[len(texts) // 2]] * min(len(texts), 256)
    times: dict[tuple[Embedder, int], int] = {}
    for embedder in embedders:
        for size in BATCH_SIZES:
            embedder.many(trial[: size * embedder.lanes], size)
            times[embedder, size] = time_of(partial(embedder.many, trial, size))
    return min(times, key=times.__getitem__)


def open_package(embedder: Embedder, examples_file: Path, vectors_file: Path) -> Callable[[str], object]:
    from semantic_router import IndexedRouter, Route
    from semantic_router.encoders import DenseEncoder

    examples = read_rows(examples_file)
    stored = dict(zip((row["text"] for row in examples), np.load(vectors_file), strict=True))

    class Encoder(DenseEncoder):  # type: ignore[misc]
        def __call__(self, docs: list[str]) -> list[list[float]]:
            return [(stored[text] if stored else embedder.one(text)).tolist() for text in docs]

    labelled = by_label(examples).items()
    routes = [Route(name=name, utterances=[row["text"] for row in rows]) for name, rows in labelled]
    router: Callable[[str], object] = IndexedRouter(Encoder(name="MiniLM"), routes)
    stored.clear()
    return router


def main() -> None:
    mode, engine, model, data, count, *files = sys.argv[1:]
    texts, threads = [row["text"] for row in read_rows(Path(data))], int(count)
    embedder = partial(Embedder, engine, Path(model), threads, mode)
    if mode == "save":
        vectors = embedder(threads).many(texts, 32)
        np.save(files[0], vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    elif mode == "batch":
        best, size = tune([embedder(lanes) for lanes in {1, threads}], texts)
        description = f"batches of {size}, {best.lanes} at a time"
        take_turns(description, lambda _, rows: [time_of(lambda: best.many(texts[:rows], size))])
    else:
        answer = open_package(embedder(), *map(Path, files)) if mode == "package" else embedder().one
        take_turns(engine, lambda _, row: [time_of(lambda: answer(texts[row]))])


if __name__ == "__main__":
    main()
