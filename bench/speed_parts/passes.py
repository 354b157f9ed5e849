"""The parts that time one pass of a decoder: against llama.cpp, against the machine, and with taps."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np

from common import SMOLLM2, driver
from speed_parts.race import Command, Contender, python, race, run, start, start_all
from speed_parts.report import Result, Target, on
from speed_parts.setup import OURS, Setup, say

LENGTHS = (12, 32, 128, 512)
TAPS = ("vecstat", "vecstat-normalised", "normstat", "normstat-normalised")
MIN_COSINE = 0.99


@dataclass(frozen=True)
class Decoder:
    name: str
    id: str
    layers: int
    rounds: int  # by default, at the longest length; shorter ones get more

    def __str__(self) -> str:
        return f"{self.name}, {self.layers} layers"

    def command(self, threads: int) -> Command:
        return [driver("speed_engine"), self.id, self.layers, threads]


DECODERS = (
    Decoder("SmolLM2-135M", SMOLLM2, 12, 7),
    Decoder("SmolLM2-1.7B", "HuggingFaceTB/SmolLM2-1.7B-Instruct", 4, 3),
)


def race_passes(
    setup: Setup, decoder: Decoder, tokens: int, entries: Mapping[str, tuple[Contender, str]]
) -> dict[str, list[float]]:
    """Each entry is a contender and a kind of job. Short passes are warmed up by one of their own."""

    def turn(name: str, _: int) -> list[float]:
        contender, kind = entries[name]
        return contender.time([f"{kind}:{tokens}"], [f"{kind}:{tokens if tokens <= 32 else LENGTHS[0]}"])

    return race(entries, setup.rounds(decoder.rounds * min(LENGTHS[-1] // tokens, 3)), turn)


def gguf(setup: Setup, decoder: Decoder) -> Path:
    file = setup.cache / f"{decoder.name}-{decoder.layers}.gguf"
    if not file.exists():
        say(f"Converting {decoder} for llama.cpp")
        export = setup.scratch / "export.safetensors"
        run([*decoder.command(setup.threads), export], setup.threads)
        run(python("llama", file, export), setup.threads)
        export.unlink()
    return file


def agreement(first: Contender, second: Contender) -> float:
    """The cosine, since llama.cpp gives its states only after a norm."""
    a, b = (np.array(contender.ask(["state:12"])) for contender in (first, second))
    return float(a @ b / np.linalg.norm(a) / np.linalg.norm(b))


def decoders(setup: Setup) -> Result:
    threads, modes = setup.threads, ("flash", "plain")
    columns = ["Model", "Tokens", "turnout, ms", "llama.cpp, flash attention", "llama.cpp, without"]
    result = Result(f"Decoders against llama.cpp in Q8_0, {on(threads)}", columns)
    for decoder in DECODERS:
        commands = {(OURS, threads): decoder.command(threads)}
        commands |= {(mode, threads): python("llama", gguf(setup, decoder), threads, mode) for mode in modes}
        with start_all(commands) as started:
            entries = {name: (contender, "pass") for (name, _), contender in started.items()}
            cosine = min(agreement(started[OURS, threads], started[mode, threads]) for mode in modes)
            if not cosine >= MIN_COSINE:
                sys.exit(f"{decoder}: llama.cpp's hidden state has a cosine of {cosine:.4f} to ours")
            result.notes.append(f"{decoder}: the last hidden states agree to a cosine of {cosine:.5f}.")
            for tokens in LENGTHS:
                mine, *theirs = map(median, race_passes(setup, decoder, tokens, entries).values())
                result.rows.append([str(decoder), tokens, mine, *theirs])
                result.targets.append(Target(f"{decoder.name}, {tokens} tokens", min(theirs) / mine, 1.5, 3))
    kernels, features = (started[name, threads].description for name in (OURS, modes[0]))
    result.notes.append(f"Medians. Our kernels: {kernels}. llama.cpp was built with: {features}.")
    return result


def limit(setup: Setup) -> Result:
    columns = ["Model", "Tokens", "Pass, ms", "Products, ms", "Streaming, ms", "At peak, ms"]
    columns += ["Streaming, GB/s", "Peak, G multiply-adds/s"]
    result = Result(f"The int8 products against the machine's limit, {on(setup.threads)}", columns)
    for decoder in DECODERS:
        with start(decoder.command(setup.threads), setup.threads) as engine:
            entries = {kind: (engine, kind) for kind in ("pass", "products", "stream", "stream-4", "peak")}
            megabytes = engine.ask(["bytes:1"])[0] / 1e6
            for tokens in LENGTHS:
                times = race_passes(setup, decoder, tokens, entries)
                whole, products, *streams, peak = map(median, times.values())
                stream = min(streams)
                rates = megabytes / stream, tokens * megabytes / peak
                result.rows.append([str(decoder), tokens, whole, products, stream, peak, *rates])
                work = f"{decoder.name}, {tokens} tokens ({'memory' if stream > peak else 'arithmetic'})"
                result.targets.append(Target(work, 100 * max(stream, peak) / products, 70, 90, "%"))
    result.notes.append(f"Medians. Our kernels: {engine.description}.")
    return result


def taps(setup: Setup) -> Result:
    columns = ["Model", "Tokens", "Pass, ms", *(f"{kind}, % more" for kind in TAPS)]
    result = Result(f"Taps on every projection, {on(setup.threads)}", columns)
    for decoder in DECODERS:
        added: dict[str, list[float]] = {kind: [] for kind in TAPS}
        with start(decoder.command(setup.threads), setup.threads) as engine:
            for tokens in LENGTHS:
                times = race_passes(
                    setup, decoder, tokens, {kind: (engine, kind) for kind in ("pass", *TAPS)}
                )
                for kind in TAPS:
                    pairs = zip(times[kind], times["pass"], strict=True)
                    added[kind].append(100 * median(tapped / bare - 1 for tapped, bare in pairs))
                result.rows.append(
                    [str(decoder), tokens, median(times["pass"]), *(added[k][-1] for k in TAPS)]
                )
        for kind in TAPS:
            result.targets.append(
                Target(f"{decoder.name}, {kind}", median(added[kind]), 5, 2, "%", at_most=True)
            )
    result.notes.append(
        "A cell is the median of the rounds' ratios, and a result the median over the lengths."
    )
    return result
