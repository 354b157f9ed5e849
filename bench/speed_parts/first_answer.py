"""The least that a Python program does to embed a text: first_answer.py MODEL TOKENIZER THREADS TEXT."""

import sys

import numpy as np
import onnxruntime as ort
from tokenizers import Tokenizer

model, tokenizer, threads, text = sys.argv[1:]
options = ort.SessionOptions()
options.intra_op_num_threads = int(threads)
# For one text, optimising the graph costs more than it saves.
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
ids = np.array([Tokenizer.from_file(tokenizer).encode(text).ids])
inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
print(session.run(["last_hidden_state"], inputs)[0][0].mean(axis=0).argmax(), flush=True)
