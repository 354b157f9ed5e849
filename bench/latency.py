"""Times one CLINC150 query at a time through all six layers of MiniLM: turnout against ONNX Runtime.

turnout's time is a whole decision: tokenizing, the model and the head. ONNX Runtime's is tokenizing, the
model and mean pooling. Each contender is a process that times itself. They take turns in short rounds on the
same texts, so that a noisy machine slows all alike, and those that wait are suspended, so that none spins.
"""

import argparse
import contextlib
import platform
import random
import re
import signal
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from common import driver, read_rows, train_on_minilm

OURS = "turnout int8"
RIVALS = {"ONNX Runtime f32": "onnx/model.onnx", "ONNX Runtime int8": "onnx/model_quantized.onnx"}
# Untimed queries that open each turn, to wake the threads and refill the caches.
WARM_UP = 5

Command = Sequence[str | Path]


@contextlib.contextmanager
def start(command: Command) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def take_turn(process: subprocess.Popen[str], rows: list[int]) -> list[float]:
    """The milliseconds that each row took. Leaves the process suspended."""
    assert process.stdin
    assert process.stdout
    process.send_signal(signal.SIGCONT)
    print(*rows, file=process.stdin, flush=True)
    times = [int(nanoseconds) / 1e6 for nanoseconds in process.stdout.readline().split()]
    if len(times) != len(rows):
        sys.exit(f"{process.args!r} failed; see its message above")
    process.send_signal(signal.SIGSTOP)
    return times


def race(commands: dict[str, Command], rounds: list[list[int]]) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in commands}
    order = random.Random(0)
    with contextlib.ExitStack() as stack:
        processes = {}
        for name, command in commands.items():
            processes[name] = stack.enter_context(start(command))
            take_turn(processes[name], rounds[-1])
        for rows in rounds:
            for name in order.sample(list(commands), len(commands)):
                times[name] += take_turn(processes[name], rows)[WARM_UP:]
    return times


def report(threads: int, times: dict[str, list[float]]) -> None:
    heading = f"{threads} thread{'s' if threads > 1 else ''}, ms"
    print(f"\n{heading:20}{'median':>8}{'mean':>8}{'p99':>8}")
    for name, values in times.items():
        p99 = statistics.quantiles(values, n=100)[-1]
        print(f"{name:20}{statistics.median(values):8.3f}{statistics.mean(values):8.3f}{p99:8.3f}")
    by_median, by_mean = (
        min(average(times[name]) for name in RIVALS) / average(times[OURS])
        for average in (statistics.median, statistics.mean)
    )
    print(f"{'better rival / ours':20}{by_median:8.2f}{by_mean:8.2f}", flush=True)


def processor() -> str:
    info = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "model name" not in info:
        return platform.machine()
    sets = [flag for flag in ("avx2", "avx_vnni", "avx512_vnni") if flag in info.get("flags", "").split()]
    return (
        f"{info['model name']} (family {info.get('cpu family')}, model {info.get('model')}; {' '.join(sets)})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds clinc150/")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--queries", type=int, default=25, help="timed queries in a round")
    parser.add_argument("--router", type=Path, help="a six-layer MiniLM router; by default one is trained")
    args = parser.parse_args()

    test = args.data / "clinc150" / "test.jsonl"
    rows = range(len(read_rows(test)))
    draw = random.Random(0)
    rounds = [draw.sample(rows, WARM_UP + args.queries) for _ in range(args.rounds)]
    onnx = Path(__file__).with_name("latency_onnx.py")

    print(f"{processor()}; ONNX Runtime {version('onnxruntime')}; {args.rounds * args.queries} queries")
    with tempfile.TemporaryDirectory() as folder:
        router = args.router or train_on_minilm(args.data, Path(folder) / "clinc150.turnout")
        for threads in args.threads:
            commands: dict[str, Command] = {OURS: [driver("latency"), router, test, str(threads)]}
            for name, model_file in RIVALS.items():
                commands[name] = [sys.executable, onnx, model_file, test, str(threads)]
            report(threads, race(commands, rounds))


if __name__ == "__main__":
    main()
