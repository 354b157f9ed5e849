"""ONNX Runtime's side of latency.py: latency_onnx.py MODEL_FILE DATA THREADS. It speaks like latency.cpp."""

import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime as ort
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from common import read_rows

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


def open_session(model_file: str, threads: int) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    return ort.InferenceSession(hf_hub_download(REPOSITORY, model_file), options, ["CPUExecutionProvider"])


def main() -> None:
    model_file, data, threads = sys.argv[1:]
    texts = [row["text"] for row in read_rows(Path(data))]
    session = open_session(model_file, int(threads))
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.no_padding()

    def time_embedding(text: str) -> int:
        start = time.perf_counter_ns()
        ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        session.run(["last_hidden_state"], inputs)[0][0].mean(axis=0)
        return time.perf_counter_ns() - start

    for line in sys.stdin:
        times = [time_embedding(texts[int(row)]) for row in line.split()]
        print(*times, flush=True)


if __name__ == "__main__":
    main()
