"""Contenders are processes that time themselves; speed_turns.h has the protocol.

They take turns in short rounds on the same texts, so that a noisy machine slows all alike, and those that
wait are suspended, so that none spins.
"""

import contextlib
import os
import random
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

Command = Sequence[str | int | Path]
Name = TypeVar("Name")

BENCH = Path(__file__).resolve().parents[1]


def python(module: str, *arguments: str | int | Path) -> Command:
    return [sys.executable, "-m", f"speed_parts.{module}", *arguments]


def environment(threads: int) -> dict[str, str]:
    """Keeps the libraries around a peer to its threads."""
    counts = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), str(threads))
    return os.environ | counts | {"PYTHONPATH": str(BENCH)}


def run(command: Command, threads: int) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, stdout=subprocess.PIPE, text=True, env=environment(threads), check=False)
    if result.returncode != 0:
        sys.exit(f"{' '.join(words)} failed; see its message above")
    return result.stdout


class Contender:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.description = self.reply()

    def reply(self) -> str:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"{self.process.args!r} failed; see its message above")
        self.process.send_signal(signal.SIGSTOP)
        return line.strip()

    def ask(self, jobs: Iterable[str]) -> list[float]:
        self.process.send_signal(signal.SIGCONT)
        print(*jobs, file=self.process.stdin, flush=True)
        return [float(word) for word in self.reply().split()]

    def time(self, jobs: Sequence[str], warm_up: Sequence[str] = ()) -> list[float]:
        """The milliseconds of each job. The warm-up wakes the threads and refills the caches."""
        return [nanoseconds / 1e6 for nanoseconds in self.ask([*warm_up, *jobs])[len(warm_up) :]]


@contextlib.contextmanager
def start(command: Command, threads: int) -> Iterator[Contender]:
    words, pipe = [str(word) for word in command], subprocess.PIPE
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True, env=environment(threads)) as process:
        try:
            yield Contender(process)
        finally:
            process.kill()


@contextlib.contextmanager
def start_all(commands: Mapping[tuple[str, int], Command]) -> Iterator[dict[tuple[str, int], Contender]]:
    """The keys are a name and a number of threads."""
    with contextlib.ExitStack() as stack:
        yield {key: stack.enter_context(start(command, key[1])) for key, command in commands.items()}


def race(
    names: Iterable[Name], rounds: int, turn: Callable[[Name, int], list[float]]
) -> dict[Name, list[float]]:
    """Calls turn(name, round) for all the names, in a new order each round, and joins the results."""
    times: dict[Name, list[float]] = {name: [] for name in names}
    order = random.Random(0)
    for index in range(rounds):
        for name in order.sample(list(times), len(times)):
            times[name] += turn(name, index)
    return times


def race_rows(
    contenders: Mapping[Name, Contender], rows: int, rounds: int, queries: int, warm_up: int = 10
) -> dict[Name, list[float]]:
    """One row at a time. The timed rows are drawn without repeats until all have been used."""
    draw = random.Random(0)
    order = [f"row:{row}" for row in draw.sample(range(rows), rows)]
    timed = [[order[(index * queries + i) % rows] for i in range(queries)] for index in range(rounds)]
    untimed = [draw.choices(order, k=warm_up) for _ in range(rounds)]
    # OpenVINO prepares its kernels for each length when it first meets it.
    opening = draw.choices(order, k=2 * queries)
    for contender in contenders.values():
        contender.ask(opening)
    return race(contenders, rounds, lambda name, index: contenders[name].time(timed[index], untimed[index]))


def take_turns(description: str, work: Callable[[str, int], Iterable[float]]) -> None:
    """The contender's side."""
    print(description, flush=True)
    for line in sys.stdin:
        jobs = [job.split(":") for job in line.split()]
        print(*[result for kind, number in jobs for result in work(kind, int(number))], flush=True)
