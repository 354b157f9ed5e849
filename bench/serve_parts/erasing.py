"""How long an erasure of a large decision log takes, and what chats and routing feel of it."""

import json
import random
import socket
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import BUILD
from serve_parts.durability import ROUTER
from serve_parts.gateway import chat, first_byte_ms, request, upstream
from serve_parts.servers import Server, check, running

DECISIONS = 20_000
BATCH = 200
NAME = "Zoë Roe"


def fill(server: Server) -> None:
    """One batch in ten has the name."""
    words = random.Random(0)
    for batch in range(DECISIONS // BATCH):
        texts = ["".join(words.choices("abcdefghijklmnopqrstuvwxyz", k=4000)) for _ in range(BATCH)]
        if batch % 10 == 0:
            texts[0] += f" for {NAME}"
        status, reply = server.call("/v1/route", {"texts": texts})
        if status != 200:
            raise SystemExit(f"Routing was refused: {reply}")


def latencies(server: Server, goes_on: Callable[[], bool]) -> tuple[list[float], list[float]]:
    """Each chat is of a new conversation, so its pin is looked up in the store."""
    chats, routes = [], []
    with socket.create_connection(("127.0.0.1", server.port), 60) as connection:
        while goes_on():
            header = f"X-Turnout-Conversation: {time.monotonic_ns()}\r\n"
            chats.append(first_byte_ms(connection, chat("auto", "b c d f", header)))
            routes.append(first_byte_ms(connection, request("/v1/route", {"text": "b c d f"})))
            time.sleep(0.002)
    return chats, routes


def erasing(scratch: Path) -> bool:
    config = scratch / "turnout.yaml"
    config.write_text(json.dumps({"routers": [{"file": str(ROUTER)}], "log": {"texts": "all"}}))
    command: list[str | Path] = [BUILD / "turnout", "serve", "--config", config, "--store", scratch / "store"]
    with (
        upstream() as port,
        running(
            [*command, "--port", 0, "--upstream", f"http://127.0.0.1:{port}/v1"], scratch / "log"
        ) as server,
        ThreadPoolExecutor(1) as pool,
    ):
        fill(server)
        end = time.monotonic() + 2
        idle = latencies(server, lambda: time.monotonic() < end)
        megabytes = (scratch / "store-decisions").stat().st_size / 1e6
        start = time.perf_counter()
        erasure = pool.submit(server.call, "/v1/erase", {"text": NAME.upper()})
        busy = latencies(server, lambda: not erasure.done())
        seconds = time.perf_counter() - start
        left = [file.name for file in scratch.glob("store*") if NAME.encode() in file.read_bytes()]
    print(
        f"Erasing from {DECISIONS} decisions in {megabytes:.0f} MB took {seconds:.1f} s: {erasure.result()}\n"
    )
    print("| ms | Idle, median | While erasing, median | Slowest |\n|---|---|---|---|")
    for name, before, during in zip(
        ["A chat with a conversation header", "/v1/route"], idle, busy, strict=True
    ):
        usual, slowed = statistics.median(before), statistics.median(during)
        print(f"| {name} | {usual:.2f} | {slowed:.2f} | {max(during):.1f} |")
    print()
    return all(
        [
            check("The name has left the store's files", erasure.result()[0] == 200 and not left),
            check("Nothing waited for a tenth of the erasure", max(busy[0] + busy[1]) < 100 * seconds),
        ]
    )
