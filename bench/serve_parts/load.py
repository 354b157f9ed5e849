"""Load from wrk, which shares the machine's processors with the server."""

import json
import os
import random
import re
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from common import read_rows, write_rows
from serve_parts.servers import Server, check, running, serving

HERE = Path(__file__).resolve().parent
PEER = [sys.executable, "-m", "serve_parts.peer"]
PEER_ENVIRONMENT = os.environ | {
    "PYTHONPATH": str(HERE.parent),
    "OMP_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
}
TARGET = 6


@dataclass
class Load:
    served: float  # a second, as is the next
    refused: float
    broken: int  # connections that failed or timed out
    p50: float  # milliseconds
    p99: float


def write_bodies(data: Path, scratch: Path) -> Path:
    """Shuffled, since the file is in the order of its routes and a short turn reads only its start."""
    rows = [{"text": row["text"]} for row in read_rows(data / "clinc150" / "test.jsonl")]
    random.Random(0).shuffle(rows)
    return write_rows(scratch / "bodies.jsonl", rows)


def wrk(server: Server, bodies: Path, connections: int, seconds: int, pause_ms: int = 0) -> Load:
    command = [
        "wrk",
        "-t1",
        f"-c{connections}",
        f"-d{seconds}s",
        "--timeout",
        "10s",
        "-s",
        str(HERE / "queries.lua"),
    ]
    environment = os.environ | {"BODIES": str(bodies), "PAUSE_MS": str(pause_ms)}
    output = subprocess.check_output(
        [*command, f"http://127.0.0.1:{server.port}/v1/route"], env=environment, text=True
    )
    return Load(**json.loads(output.splitlines()[-1]))


def throughput(
    router: Path, data: Path, scratch: Path, seconds: int, rounds: int, connection_counts: list[int]
) -> bool:
    bodies, cpus = write_bodies(data, scratch), len(os.sched_getaffinity(0))
    subprocess.run(
        [*PEER, "fit", str(scratch), str(data / "clinc150" / "train_10shot.jsonl")],
        env=PEER_ENVIRONMENT,
        check=True,
    )

    def peer(setting: tuple[int, int, str]) -> AbstractContextManager[Server]:
        return running([*PEER, "serve", scratch, *setting], scratch / "peer.log", PEER_ENVIRONMENT)

    # Workers, ONNX Runtime's threads in each, and whether the handler runs on the event loop or in a pool.
    settings = [
        (*split, handler) for split in sorted({(cpus, 1), (1, cpus), (1, 1)}) for handler in ("async", "pool")
    ]
    trials: dict[tuple[tuple[int, int, str], int], float] = {}
    for setting in settings:
        with peer(setting) as server:
            for connections in connection_counts:
                trials[setting, connections] = rate = wrk(server, bodies, connections, min(seconds, 3)).served
                print(f"FastAPI {setting}, {connections} connections: {rate:.0f} a second", file=sys.stderr)

    print("| Connections | Server | Requests a second (least to most) | p50, ms | p99, ms |")
    print("|---|---|---|---|---|")
    failures, ratios = 0.0, []
    for connections in connection_counts:
        best = max((trials[setting, connections], setting) for setting in settings)[1]
        with serving(router, scratch) as ours, peer(best) as theirs:
            turns = [
                [wrk(server, bodies, connections, seconds) for server in (ours, theirs)]
                for _ in range(rounds)
            ]
        names = ["turnout", "FastAPI, {} workers of {} threads, {}".format(*best)]
        for name, loads in zip(names, zip(*turns, strict=True), strict=True):
            rates = [load.served for load in loads]
            failures += sum(load.refused + load.broken for load in loads)
            print(
                f"| {connections} | {name} | {median(rates):.0f} ({min(rates):.0f} to {max(rates):.0f}) "
                f"| {median(load.p50 for load in loads):.2f} | {median(load.p99 for load in loads):.2f} |"
            )
        ratios.append(f"{median(a.served / b.served for a, b in turns):.1f} times with {connections}")
    print(f"\nturnout's rate, by connections: {', '.join(ratios)}. The target under load is {TARGET}.\n")
    return check("Every request succeeded", failures == 0)


def resident_megabytes(server: Server) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1000


def soak(router: Path, data: Path, scratch: Path, seconds: int) -> bool:
    max_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (max_files, max_files))
    bodies, memory = write_bodies(data, scratch), []
    with serving(router, scratch) as server, ThreadPoolExecutor(1) as pool:
        capacity = wrk(server, bodies, 64, min(seconds, 10)).served
        # wrk has no set rate. About 600 connections wait on the queue; a pause paces the rest, with a margin.
        connections, waiting = 1000, 600
        pause_ms = max(1, round(1000 * (connections - waiting) / (2.2 * capacity)))
        run = pool.submit(wrk, server, bodies, connections, seconds, pause_ms)
        while not wait([run], timeout=seconds / 100).done:
            memory.append(resident_megabytes(server))
        load = run.result()
    offered, fifth = load.served + load.refused, len(memory) // 5
    fifths = [median(memory[i * fifth : (i + 1) * fifth]) for i in range(5)]
    print(f"Capacity {capacity:.0f} a second.")
    print(f"For {seconds} s, offered {offered:.0f} ({offered / capacity:.1f} times),")
    print(f"served {load.served:.0f} and refused {load.refused:.0f}, with a p99 of {load.p99:.0f} ms.")
    print(f"Resident memory by fifths of the run: {', '.join(f'{size:.1f}' for size in fifths)} MB.\n")
    passed = [
        check("The load was twice the capacity", offered >= 1.9 * capacity),
        check("No connection broke", load.broken == 0),
        check("Memory grew by under 5% after the second fifth", fifths[-1] < 1.05 * fifths[1]),
    ]
    return all(passed)
