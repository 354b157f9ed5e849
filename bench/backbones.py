"""Whether our engine, PyTorch and llama.cpp make the same decisions, and what PyTorch's hooks cost.

DATA holds level1/ (train.jsonl and test_*.jsonl).
"""

import argparse
import random
import statistics
import time
from collections.abc import Callable
from functools import cache, partial
from itertools import combinations
from pathlib import Path
from typing import Any

from common import BUILD, Row, first_of_each_label, parse_rows, read_rows, turnout, write_rows
from tables.study import Argument, Study, print_table, run_parts

OURS, TORCH, LLAMA = "our engine", "PyTorch", "llama.cpp"
ROWS_A_LABEL = 100  # these two and the normalised form are normstat.py's
MAX_TOKENS = 512
BLOCK = 100  # prompts whose decisions are kept together, so that a larger sample builds on a smaller one
PREFILL_TOKENS = 256
HOOKED: dict[str, dict[str, Any]] = {
    "default method": {},
    "VecStat, 12 layers": {"method": "vecstat-kl"},
    "VecStat, normalised, 12 layers": {"method": "vecstat-kl", "settings": {"normalised": True}},
    "VecStat, normalised, 30 layers": {
        "method": "vecstat-kl",
        "settings": {"normalised": True},
        "layers": 30,
    },
}


@cache
def on_torch(model: str, chat: bool) -> Any:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from turnout.torch import TorchBackbone

    loaded = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    return TorchBackbone(loaded, AutoTokenizer.from_pretrained(model), chat=chat)


def program_of(study: Study, backbone: str) -> Path:
    return Path(study.options.llama if backbone == LLAMA else BUILD / "turnout")


def trained(study: Study, backbone: str) -> Path:
    method, layers = study.options.method, study.options.layers
    model = study.options.gguf if backbone == LLAMA else study.model
    file = study.out / f"{backbone}-{Path(model).name}-{method}-{layers}.turnout".replace(" ", "-")
    if file.exists():
        return file
    data = first_of_each_label(study.data / "level1/train.jsonl", ROWS_A_LABEL, study.out)
    if backbone == TORCH:
        options = {"method": method, "layers": layers, "max_tokens": MAX_TOKENS}
        on_torch(model, chat=False).train(data, settings={"normalised": True}, **options).save(file)
    else:
        flags: list[Argument] = ["--method", method, "--layers", layers, "--max-tokens", MAX_TOKENS]
        flags += ["--model", model, "--set", "normalised=true"]
        turnout("train", data, "-o", file, *flags, program=program_of(study, backbone))
    return file


def decisions(study: Study, backbone: str, router: Path, rows: list[Row]) -> list[Row]:
    def route(prompts: Path) -> list[Row]:
        if backbone == TORCH:
            loaded = on_torch(study.model, chat=False).load(router)
            return [decision.to_dict() for decision in loaded.route_batch(read_rows(prompts))]
        flags = ["--model", study.options.gguf] if backbone == LLAMA else []
        program = program_of(study, backbone)
        return parse_rows(turnout("route", router, "--input", prompts, "--json", *flags, program=program))

    found = []
    for first in range(0, len(rows), BLOCK):
        texts = ({"text": row["text"]} for row in rows[first : first + BLOCK])
        prompts = write_rows(study.out / "backbones.jsonl", texts)
        key: list[Argument] = [router, prompts, study.options.gguf if backbone == LLAMA else ""]
        found += study.kept(backbone.replace(" ", "-"), key, partial(route, prompts))
    return found


def first_choice(decision: Row) -> str:
    return str(decision["candidates"][0]["route"])


def share(hits: list[bool]) -> str:
    return f"{100 * sum(hits) / len(hits):.1f}%" if hits else ""


def agreement(study: Study) -> None:
    """Of the first candidate, and of the verdict and route. The target is 99%."""
    files = sorted((study.data / "level1").glob("test_*.jsonl"))
    every = [row | {"file": file.stem.removeprefix("test_")} for file in files for row in read_rows(file)]
    random.Random(0).shuffle(every)
    rows = every[: study.options.sample]
    names = sorted({row["file"] for row in rows})
    backbones = [OURS, TORCH, *([LLAMA] if study.options.gguf else [])]
    groups = [*combinations(backbones, 2), *combinations(backbones, 3)]
    for title, maker in (("A router trained by each", None), ("Our engine's router, run by each", OURS)):
        made = {name: decisions(study, name, trained(study, maker or name), rows) for name in backbones}
        table = []
        for group in groups:
            by_row = list(zip(*(made[name] for name in group), strict=True))
            same = [len(set(map(first_choice, row))) == 1 for row in by_row]
            whole = [len({(one["verdict"], one["route"]) for one in row}) == 1 for row in by_row]
            by_file = [[hit for hit, row in zip(same, rows, strict=True) if row["file"] == n] for n in names]
            table.append([", ".join(group), share(same), share(whole), *map(share, by_file)])
        header = ["", "First candidate", "Verdict and route", *names]
        print_table(f"{title}: {len(rows)} of {len(every)} prompts", header, table)
        for name, found in made.items():
            right = [first_choice(one) == row["label"] for one, row in zip(found, rows, strict=True)]
            print(f"Accuracy of {name}: {share(right)}")
    if not study.options.gguf:
        print("llama.cpp was left out; give --gguf, and --llama unless build/turnout has it.")


def hooks(study: Study) -> None:
    """From a text to its first token, with and without a router. The target is under 5%."""
    import torch

    backbone = on_torch(study.model, chat=True)
    model, tokenizer = backbone.model, backbone.tokenizer

    def inputs(text: str) -> Any:
        messages = [{"role": "user", "content": text}]
        return tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")

    room = PREFILL_TOKENS - inputs("")["input_ids"].shape[1]
    rows = read_rows(study.data / "level1/test_mmlu_history.jsonl")
    cut = (tokenizer.decode(tokenizer.encode(row["text"])[:room]).strip() for row in rows)
    text = next(text for text in cut if inputs(text)["input_ids"].shape[1] == PREFILL_TOKENS)

    def plain() -> Any:
        return model.generate(**inputs(text), max_new_tokens=1)

    def hooked(router: Any) -> Any:
        result = backbone.generate(router, text, stay=lambda _: True, max_new_tokens=1)
        assert result.in_prefill
        return result.output

    # Running the plain prefill twice shows the noise.
    runs: dict[str, Callable[[], Any]] = {"no router": plain, "no router, again": plain}
    for place, (name, options) in enumerate(HOOKED.items()):
        file = study.out / f"hooks-{Path(study.model).name}-{place}.turnout"
        if not file.exists():
            backbone.train(Path(__file__).parents[1] / "examples/domains.jsonl", **options).save(file)
        runs[name] = partial(hooked, backbone.load(file))
    assert all(torch.equal(run(), plain()) for run in runs.values())

    times: dict[str, list[float]] = {name: [] for name in runs}
    order = random.Random(0)
    for _ in range(study.options.rounds):
        for name in order.sample(list(runs), len(runs)):
            start = time.perf_counter()
            runs[name]()
            times[name].append(time.perf_counter() - start)
    table = []
    for name, taken in times.items():
        added = [100 * (one / other - 1) for one, other in zip(taken, times["no router"], strict=True)]
        low, middle, high = statistics.quantiles(added)
        table.append(
            [name, f"{1e3 * statistics.median(taken):.0f}", f"{middle:+.1f}%", f"{low:+.1f} to {high:+.1f}%"]
        )
    title = f"A prefill of {PREFILL_TOKENS} tokens in f32, on {torch.get_num_threads()} threads"
    print_table(title, ["", "Median, ms", "Added, median of rounds", "Quartiles"], table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gguf", help="the same model in Q8_0; without it llama.cpp is left out")
    parser.add_argument("--llama", default=BUILD / "turnout", help="a turnout built with TURNOUT_LLAMA")
    parser.add_argument("--method", default="vecstat-kl", choices=["vecstat-kl", "vecstat-cos", "normstat"])
    parser.add_argument("--layers", type=int, default=12)
    parser.add_argument("--sample", type=int, help="so many test prompts, drawn with a seed; by default all")
    parser.add_argument("--rounds", type=int, default=30)
    run_parts(parser, {part.__name__: part for part in (agreement, hooks)})


if __name__ == "__main__":
    main()
