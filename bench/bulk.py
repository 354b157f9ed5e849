"""turnout.ray against `turnout route`, in rows for each CPU second. docs/benchmarks.md has the results.

They read the same JSON Lines in turn. Ray's seconds are those of all its processes and of this one, from the
cluster's start until the Parquet is written. Use a quiet machine: Ray's workers run at a low priority, and
its other processes spend seconds however little gets done.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import common
from local_ray import local_cluster

TARGET = 0.8
FILES = 8


def write_inputs(data: Path, rows: int, folder: Path) -> list[Path]:
    texts = [row["text"] for row in common.read_rows(data / "clinc150" / "test.jsonl")]
    ends = [rows * part // FILES for part in range(FILES + 1)]
    return [
        common.write_rows(
            folder / f"{part}.jsonl",
            ({"id": row, "text": texts[row % len(texts)]} for row in range(ends[part], ends[part + 1])),
        )
        for part in range(FILES)
    ]


def route_with_command(router: Path, file: Path) -> float:
    """Returns its CPU seconds."""
    command = [common.BUILD / "turnout", "route", router, "--input", file, "--json", "--threads", "1"]
    with file.with_suffix(".out").open("w") as output, file.with_suffix(".log").open("w") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=log)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode != 0:
        sys.exit(file.with_suffix(".log").read_text())
    return usage.ru_utime + usage.ru_stime


def read_seconds(process: int, seconds: dict[int, float]) -> None:
    """Of a process and its descendants."""
    try:
        status = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2]
        children = " ".join(file.read_text() for file in Path(f"/proc/{process}/task").glob("*/children"))
    except OSError:  # it, or one of its threads, has ended
        return
    seconds[process] = sum(map(int, status.split()[11:13])) / os.sysconf("SC_CLK_TCK")
    for child in children.split():
        read_seconds(int(child), seconds)


@contextmanager
def counting_seconds() -> Iterator[dict[int, float]]:
    """Looks every second, since Ray ends workers and does not collect their times."""
    seconds: dict[int, float] = {}
    done = threading.Event()
    own_before = time.process_time()

    def watch() -> None:
        while not done.wait(1):
            read_seconds(os.getpid(), seconds)
        read_seconds(os.getpid(), seconds)
        seconds[os.getpid()] -= own_before + time.thread_time()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield seconds
    finally:
        done.set()
        watcher.join()


def route_with_ray(router: Path, files: list[Path], output: Path, workers: int) -> float:
    sys.path.insert(0, str(common.BUILD / "python"))
    from turnout.ray import route_json_lines

    # One more CPU is for the tasks that read and write.
    with counting_seconds() as seconds, local_cluster(workers + 1):
        route_json_lines(files, router, workers=workers).write_parquet(str(output))
        read_seconds(os.getpid(), seconds)
    return sum(seconds.values())


def count_equal(files: list[Path], output: Path) -> int:
    import pyarrow.parquet

    table = pyarrow.parquet.read_table(output, columns=["id", "turnout_decision"]).sort_by("id")
    printed = (line for file in files for line in file.with_suffix(".out").read_text().splitlines())
    return sum(ours.as_py() == line for ours, line in zip(table["turnout_decision"], printed, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="the folder that holds clinc150/, whose test texts are repeated"
    )
    parser.add_argument("--router", type=Path, help="one for CLINC150; by default it is trained")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--workers", type=int, default=2, help="and as many runs of the command at a time")
    args = parser.parse_args()
    os.environ["PYTHONPATH"] = str(common.BUILD / "python")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.workers) as pool:
        folder = Path(scratch)
        router = args.router or folder / "clinc150.turnout"
        if not args.router:
            common.turnout("train", args.data / "clinc150" / "train.jsonl", "-o", router, "--model", "small")
        files = write_inputs(args.data, args.rows, folder)
        start = time.monotonic()
        alone = sum(pool.map(lambda file: route_with_command(router, file), files))
        middle = time.monotonic()
        on_ray = route_with_ray(router, files, folder / "routed", args.workers)
        end = time.monotonic()
        equal = count_equal(files, folder / "routed")
    print("| | CPU seconds | Rows for each | Seconds on the clock |\n|---|---|---|---|")
    for name, seconds, clock in (
        ("turnout route", alone, middle - start),
        ("turnout.ray", on_ray, end - middle),
    ):
        print(f"| `{name}` | {seconds:.0f} | {args.rows / seconds:,.0f} | {clock:.0f} |")
    print(f"\nRay has {alone / on_ray:.0%} of the command's speed for each core; the target is {TARGET:.0%}.")
    print(f"{equal:,} of {args.rows:,} decisions are equal.")
    sys.exit(equal != args.rows)


if __name__ == "__main__":
    main()
