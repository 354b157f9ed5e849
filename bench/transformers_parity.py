"""Compares `turnout embed` with transformers at every layer of a model, on short and long texts.

The error of a text at a layer is |ours - theirs| / |theirs|, of the hidden states' means.
Exits with 1 if the worst in f32 is above 1e-4. That of int8 is printed for information.
"""

import argparse
import math
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from transformers import AutoModel
from transformers.utils import cached_file, logging

from common import parse_rows, turnout, write_rows

MODELS = ["sentence-transformers/all-MiniLM-L6-v2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
MAX_ERROR = 1e-4
TEXTS = [
    "hi",
    "reset my password",
    "What is 17 × 23, and why isn't it 381?",
    "Où est la gare ? 東京までの切符を二枚ください。🙂",
    "def mean(xs):\n    total = 0\n    for x in xs:\n        total += x\n    return total / len(xs)\n",
    " ".join(
        f"On day {day} the train left platform {day % 7} with {day * 31} passengers." for day in range(24)
    ),
]


def reference_means(name: str) -> list[list[list[float]]]:
    """By layer, then by text. Hooks are needed because `hidden_states` ends with the final norm applied."""
    model = AutoModel.from_pretrained(name, dtype=torch.float32)
    tokenizer = Tokenizer.from_file(cached_file(name, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(model.config.max_position_embeddings)

    blocks = next(module for module in model.modules() if isinstance(module, torch.nn.ModuleList))
    means: list[list[list[float]]] = [[] for _ in range(len(blocks) + 1)]

    def keep(layer: int, hidden: Any) -> None:
        states = hidden[0] if isinstance(hidden, tuple) else hidden
        means[layer].append(states[0].double().mean(dim=0).tolist())

    blocks[0].register_forward_pre_hook(lambda _block, inputs: keep(0, inputs))
    for index, block in enumerate(blocks, start=1):
        block.register_forward_hook(lambda _block, _inputs, output, layer=index: keep(layer, output))
    with torch.no_grad():
        for text in TEXTS:
            model(input_ids=torch.tensor([tokenizer.encode(text).ids]))
    return means


def worst_error(name: str, precision: str, texts: Path, means: list[list[list[float]]]) -> float:
    errors = {}
    for layer, expected in enumerate(means):
        output = turnout(
            "embed", "--model", name, "--layer", layer, "--precision", precision, "--input", texts
        )
        for text, (ours, theirs) in enumerate(zip(parse_rows(output), expected, strict=True)):
            error = math.dist(ours, theirs) / math.hypot(*theirs)
            errors[layer, text] = math.inf if math.isnan(error) else error
    (layer, text), worst = max(errors.items(), key=lambda item: item[1])
    print(f"{name:60} {precision:6}{worst:.1e} at layer {layer} of {len(means) - 1}, text {text}", flush=True)
    return worst


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", action="append", default=[], help="a further id or folder; may be repeated"
    )
    parser.add_argument("--only", action="store_true", help="leave out MiniLM and SmolLM2")
    args = parser.parse_args()
    if args.only and not args.model:
        parser.error("--only needs a --model")
    logging.disable_progress_bar()

    passed = True
    with tempfile.TemporaryDirectory() as folder:
        texts = write_rows(Path(folder) / "texts.jsonl", ({"text": text} for text in TEXTS))
        for name in args.model if args.only else MODELS + args.model:
            means = reference_means(name)
            passed &= worst_error(name, "f32", texts, means) <= MAX_ERROR
            worst_error(name, "int8", texts, means)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
