"""What a call from Python costs over the same call from C++. docs/benchmarks.md has the results.

The two are processes that take turns on the same texts, on one thread each. Python's time includes reading
the decision's route, and freeing the decision.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from common import BUILD, driver, read_rows, turnout
from speed_parts import race

ROUND = 50
TARGET_MICROSECONDS = 10


def contend(file: Path, data: Path, early_exit: bool) -> None:
    """The twin of speed_route.cpp."""
    sys.path.insert(0, str(BUILD / "python"))
    from turnout import Router

    router = Router.load(file, threads=1)
    texts = [row["text"] for row in read_rows(data)]
    print("Python", flush=True)
    for line in sys.stdin:
        times = []
        for job in line.split():
            text = texts[int(job.removeprefix("row:"))]
            start = time.perf_counter_ns()
            _ = router.route(text, early_exit=early_exit).route
            times.append(time.perf_counter_ns() - start)
        print(*times, flush=True)


def measure(router: Path, data: Path, exits: str, rows: int) -> None:
    commands: dict[tuple[str, int], race.Command] = {
        ("C++", 1): [driver("speed_route"), router, data, 1, exits],
        ("Python", 1): [sys.executable, __file__, data, "--router", router, "--contend", exits],
    }
    times: dict[str, list[float]] = {"C++": [], "Python": []}
    with race.start_all(commands) as contenders:
        turns = list(contenders.items())
        for first in range(0, rows, ROUND):
            jobs = [f"row:{row}" for row in range(first, min(first + ROUND, rows))]
            warm_up = [f"row:{(first + rows - back) % rows}" for back in range(1, 11)]
            turns.reverse()
            for (name, _), contender in turns:
                times[name] += (1000 * milliseconds for milliseconds in contender.time(jobs, warm_up))
    more = statistics.median(ours - base for ours, base in zip(times["Python"], times["C++"], strict=True))
    medians = " | ".join(f"{statistics.median(each):.1f}" for each in times.values())
    print(f"| {exits} | {medians} | {more:.1f} | {'yes' if more < TARGET_MICROSECONDS else 'no'} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds clinc150/")
    parser.add_argument("--router", type=Path, help="one for CLINC150; by default it is trained")
    parser.add_argument("--rows", type=int, default=4500)
    parser.add_argument("--contend", choices=["early", "full"], help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.contend:
        contend(args.router, args.data, args.contend == "early")
        return
    test = args.data / "clinc150" / "test.jsonl"
    with tempfile.TemporaryDirectory() as scratch:
        router = args.router or Path(scratch, "clinc150.turnout")
        if not args.router:
            turnout("train", args.data / "clinc150" / "train.jsonl", "-o", router, "--model", "small")
        print(f"| Layers | C++, µs | Python, µs | Median difference | Under {TARGET_MICROSECONDS} |")
        print("|---|---|---|---|---|")
        for exits in ("early", "full"):
            measure(router, test, exits, min(args.rows, len(read_rows(test))))


if __name__ == "__main__":
    main()
