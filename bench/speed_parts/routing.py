"""The parts that race the default CLINC150 router against embedding engines and semantic-router."""

import random
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median, quantiles
from typing import Any

from tokenizers import Tokenizer

from common import BUILD, Row, parse_rows, turnout
from speed_parts.race import Command, environment, race, race_rows, start, start_all
from speed_parts.report import Result, Target, on
from speed_parts.setup import OURS, OURS_FULL, PEERS, REFERENCE, Setup, ours, seconds_to_train

Times = dict[tuple[str, int], list[float]]

PACKAGE = "semantic-router"
LONG_TOKENS = 256
TIME_COLUMNS = ["Contender", "Threads", "Median, ms", "Mean, ms", "p99, ms"]


def p99(times: list[float]) -> float:
    return quantiles(times, n=100, method="inclusive")[-1]


def time_rows(times: Times) -> list[list[Any]]:
    return [[*key, median(values), mean(values), p99(values)] for key, values in times.items()]


def lead(times: Times, name: str, threads: int, average: Callable[[list[float]], float]) -> float:
    """The fastest peer's time over ours."""
    return min(average(times[peer, threads]) for peer in PEERS) / average(times[name, threads])


def lineup(setup: Setup, mode: str, data: Path, peer_threads: list[int]) -> dict[tuple[str, int], Command]:
    commands = {
        (name, threads): ours(setup.router, data, threads, name)
        for threads in setup.thread_counts
        for name in (OURS, OURS_FULL)
    }
    return commands | {(name, n): setup.peer(name, mode, data, n) for n in peer_threads for name in PEERS}


def long_prompts(setup: Setup, count: int) -> list[Row]:
    """Queries joined as sentences, and cut where the model's window ends."""
    tokenizer = Tokenizer.from_file(str(setup.minilm / "tokenizer.json"))
    texts, draw = [row["text"] for row in setup.clinc("test")], random.Random(0)
    prompts = [". ".join(draw.choices(texts, k=LONG_TOKENS // 4)) for _ in range(count)]
    return [{"text": text[: tokenizer.encode(text).offsets[-2][1]], "label": "long"} for text in prompts]


def reading(setup: Setup, data: Path) -> str:
    decisions = parse_rows(turnout("route", setup.router, "--input", data, "--json"))
    tokens, layers = (mean(decision[key] for decision in decisions) for key in ("tokens", "layers"))
    early = mean(decision["layers"] == 0 for decision in decisions)
    return (
        f"On average we read {tokens:.1f} tokens and run {layers:.2f} layers; {early:.1%} leave at layer 0."
    )


def query(setup: Setup) -> Result:
    data, rounds = setup.clinc_file("test"), setup.rounds(10)
    with start_all(lineup(setup, "row", data, setup.thread_counts)) as contenders:
        times = race_rows(contenders, len(setup.clinc("test")), rounds, setup.queries)
        depth = contenders[OURS, setup.threads].description
    result = Result("One CLINC150 query", TIME_COLUMNS, time_rows(times))
    for n in setup.thread_counts:
        result.targets += [
            Target(f"Median, {on(n)}", lead(times, OURS, n, median), 40, 100),
            Target(f"Mean, {on(n)}", lead(times, OURS, n, mean), 6, 12),
            Target(f"No early exit, median, {on(n)}", lead(times, OURS_FULL, n, median), 1.8, 3),
            Target(f"No early exit, mean, {on(n)}", lead(times, OURS_FULL, n, mean), 1.8, 3),
        ]
    result.notes.append(
        f"{rounds * setup.queries:,} queries. Ours is a whole decision, in at most {depth}; the peers only "
        f"tokenize and embed. Ratios are to the fastest peer. {reading(setup, data)}"
    )
    if {1, 2} <= set(setup.thread_counts):
        for name in (OURS, OURS_FULL):
            gains = [one / two for one, two in zip(times[name, 1], times[name, 2], strict=True)]
            result.targets.append(Target(f"Two threads against one, {name}", median(gains), 0.97))
            slower = mean(gain < 1 / 1.25 for gain in gains)
            faster = mean(gain > 1.25 for gain in gains)
            result.notes.append(
                f"{name}: {slower:.1%} of queries took a quarter longer on two threads than on one, "
                f"and {faster:.1%} a quarter longer on one."
            )
        result.notes.append(
            "Two threads against one is the median of each query's ratio; 3% is left for noise."
        )
    return result


def long(setup: Setup) -> Result:
    rounds, each = setup.rounds(6), 3
    data = setup.file("long", long_prompts(setup, rounds * each))
    with start_all(lineup(setup, "row", data, setup.thread_counts)) as contenders:
        times = race_rows(contenders, rounds * each, rounds, each, warm_up=1)
    result = Result(f"A prompt of {LONG_TOKENS} tokens", TIME_COLUMNS, time_rows(times))
    for n in setup.thread_counts:
        for name in (OURS, OURS_FULL):
            result.targets.append(Target(f"{name}, median, {on(n)}", lead(times, name, n, median), 1.8, 3))
    result.notes.append(f"{rounds * each} prompts. {reading(setup, data)}")
    return result


def batch(setup: Setup) -> Result:
    data, rows, most = setup.clinc_file("test"), len(setup.clinc("test")), setup.threads
    rounds = setup.rounds(2)
    with start_all(lineup(setup, "batch", data, [most])) as contenders:

        def turn(key: tuple[str, int], _: int) -> list[float]:
            repeats = 3 if key[0] == OURS else 1
            return contenders[key].time([f"batch:{rows}"] * repeats, ["batch:64"])

        times = race(contenders, rounds, turn)
        ways = {key: contender.description for key, contender in contenders.items()}
    result = Result(
        f"A batch of {rows:,} test rows", ["Contender", "Threads", "Time, ms", "Rows a second", ""]
    )
    result.rows = [[*key, min(each), 1e3 * rows / min(each), ways[key]] for key, each in times.items()]
    result.targets = [
        Target(f"Default, {on(most)}", lead(times, OURS, most, min), 6, 12),
        Target(f"No early exit, {on(most)}", lead(times, OURS_FULL, most, min), 1.8, 3),
    ]
    if {1, 2} <= set(setup.thread_counts):
        for name in (OURS, OURS_FULL):
            gain = min(times[name, 1]) / min(times[name, 2])
            result.targets.append(Target(f"Two threads against one, {name}", gain, 1.8))
    result.notes.append(f"Each contender's best time in {rounds} rounds.")
    return result


def package(setup: Setup) -> Result:
    data, rounds = setup.clinc_file("test"), setup.rounds(3)
    examples = setup.clinc_file("train"), setup.vectors(REFERENCE, "train")
    commands = {}
    for n in setup.thread_counts:
        commands[OURS, n] = ours(setup.router, data, n)
        commands[PACKAGE, n] = setup.peer(REFERENCE, "package", data, n, *examples)
    with start_all(commands) as contenders:
        times = race_rows(contenders, len(setup.clinc("test")), rounds, setup.queries)
    result = Result("One query, against semantic-router", TIME_COLUMNS, time_rows(times))
    for n in setup.thread_counts:
        result.targets.append(
            Target(f"Mean, {on(n)}", mean(times[PACKAGE, n]) / mean(times[OURS, n]), 40, 100)
        )
    result.notes.append(
        f"{rounds * setup.queries:,} queries. The package has its default index and settings, and "
        f"{REFERENCE} as its encoder."
    )
    return result


def train(setup: Setup) -> Result:
    data, rows, threads = setup.clinc_file("train"), len(setup.clinc("train")), setup.threads
    with start(setup.peer(REFERENCE, "batch", data, threads), threads) as peer:

        def turn(name: str, _: int) -> list[float]:
            if name == OURS:
                return [seconds_to_train(data, setup.trained_router, threads)]
            return [peer.time([f"batch:{rows}"])[0] / 1e3]

        times = {name: median(each) for name, each in race([OURS, REFERENCE], setup.rounds(1), turn).items()}
    return Result(
        f"Training on {rows:,} rows, {on(threads)}",
        ["Work", "Seconds"],
        [
            ["`turnout train`", times[OURS]],
            [f"{REFERENCE} embeds them: {peer.description}", times[REFERENCE]],
        ],
        [Target("Our time over the peer's", times[OURS] / times[REFERENCE], 2, 1, at_most=True)],
        ["Ours is the whole command. The peer's start is not counted."],
    )


def time_to_first_line(command: Command, threads: int) -> float:
    words, variables = [str(word) for word in command], environment(threads)
    begin = time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=variables) as process:
        assert process.stdout
        process.stdout.readline()
        end = time.perf_counter()
        process.communicate()
    if process.returncode != 0:
        sys.exit(f"{' '.join(words)} failed; see its message above")
    return 1e3 * (end - begin)


def first_decision(setup: Setup) -> Result:
    rounds, threads = setup.rounds(9), setup.threads
    route: Command = [BUILD / "turnout", "route", setup.router, "--quiet", "--threads", threads]
    commands = {OURS: [*route, "--"], OURS_FULL: [*route, "--no-early-exit", "--"]}
    peers = [name for name, (engine, _) in PEERS.items() if engine == "onnxruntime"]
    for name in peers:
        files = setup.minilm / PEERS[name][1], setup.minilm / "tokenizer.json"
        # -P keeps this folder's modules from hiding the packages'.
        commands[name] = [sys.executable, "-P", Path(__file__).with_name("first_answer.py"), *files, threads]
    texts = [row["text"] for row in random.Random(0).choices(setup.clinc("test"), k=rounds + 1)]
    raced = race(
        commands, rounds + 1, lambda name, i: [time_to_first_line([*commands[name], texts[i]], threads)]
    )
    # The first round fills the page cache.
    times = {name: median(each[1:]) for name, each in raced.items()}
    best = min(times[name] for name in peers)
    return Result(
        f"A new process to its first decision, {on(threads)}",
        ["Contender", "Median, ms"],
        [list(item) for item in times.items()],
        [Target(name, best / times[name], 10, 30) for name in (OURS, OURS_FULL)],
        ["Up to the first line of output. The peer is a Python script that only embeds the text."],
    )
