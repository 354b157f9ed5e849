"""A small model answers everyday prompts, and finds in its own prefill which to pass to a larger one.

python examples/python/prefill_cascade.py ["a prompt" ...]

Here "hard" means mathematics, code, and whatever the router is unsure of. It needs turnout[torch], and
downloads a gigabyte of models.
"""

import argparse
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from turnout.torch import TorchBackbone

PROMPTS = [
    "Suggest a name for a ginger cat.",
    "Solve 3x + 7 = 22 for x.",
    "Write a Python function that reverses a string.",
]


def load(name: str) -> tuple[Any, Any]:
    device = torch.accelerator.current_accelerator(check_available=True)
    model = AutoModelForCausalLM.from_pretrained(name, dtype="auto" if device else torch.float32)
    return model.to(device or "cpu"), AutoTokenizer.from_pretrained(name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prompts", nargs="*", default=PROMPTS)
    parser.add_argument("--small", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--large", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--layers", type=int, default=6, help="the most that a prompt runs before it leaves")
    parser.add_argument("--max-new-tokens", type=int, default=40)
    options = parser.parse_args()

    small = TorchBackbone(*load(options.small))
    large, tokenizer = load(options.large)
    router = small.train(Path(__file__).parents[1] / "domains.jsonl", layers=options.layers)

    for prompt in options.prompts:
        result = small.generate(router, prompt, stay="text", max_new_tokens=options.max_new_tokens)
        name, answer, decision = options.small, result.text, result.decision
        if not result.stayed:
            messages = [{"role": "user", "content": prompt}]
            inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
            output = large.generate(**inputs.to(large.device), max_new_tokens=options.max_new_tokens)
            name = options.large
            answer = tokenizer.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        print(f"> {prompt}")
        print(
            f"[{decision.route or decision.verdict} at layer {decision.layers}; {name} answers]\n{answer}\n"
        )


if __name__ == "__main__":
    main()
