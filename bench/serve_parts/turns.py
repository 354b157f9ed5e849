"""A short request's time while another caller's longest request is served, and what a stop waits for."""

import json
import multiprocessing
import os
import random
import socket
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from common import BUILD, read_rows, turnout
from serve_parts.gateway import request, upstream
from serve_parts.servers import Server, check, running

KEYS = {"short": "the-key-of-the-short-caller", "long": "the-key-of-the-long-caller"}
MAX_TIMES_IDLE = 20
FRESH = "#####"  # in a long request, it stands for a number that is new each time
ROUTES = Path(__file__).resolve().parents[2] / "examples/routes.yaml"


def post(caller: str, body: object, path: str = "/v1/route") -> bytes:
    return request(path, body, f"X-Turnout-Key: {KEYS[caller]}\r\n")


def exchange(connection: socket.socket, message: bytes) -> int:
    """Returns the status. It parses little, so that its own time hides nothing."""
    connection.sendall(message)
    head, _, body = connection.recv(1 << 16).partition(b"\r\n\r\n")
    if b"Content-Length:" not in head:
        while not body.endswith(b"0\r\n\r\n") and (more := connection.recv(1 << 16)):
            body += more
        return int(head.split()[1])
    left = int(head.partition(b"Content-Length:")[2].split()[0]) - len(body)
    while left > 0 and (more := connection.recv(1 << 20)):
        left -= len(more)
    return int(head.split()[1])


def connect(server: Server) -> socket.socket:
    return socket.create_connection(("127.0.0.1", server.port), timeout=600)


def long_requests(queries: list[str]) -> dict[str, list[bytes]]:
    """For each case, one request for each connection."""

    def clauses(start: int, size: int) -> str:
        plain = [query.translate(dict.fromkeys(map(ord, ".,;?!"))).replace(" and ", " ") for query in queries]
        return ", ".join(" ".join(plain[start + 4 * i :][:4])[: size // 16 - 2] for i in range(16))

    prose = " ".join(queries) * 12
    turns = [{"role": ("user", "assistant")[i % 2], "content": prose[i : i + 50_000]} for i in range(36)]
    full = {"texts": [prose[i : i + 7000] for i in range(256)]}
    chat = {"model": "auto", "messages": [{"role": "user", "content": prose[:900]}] * 32_000}
    bodies: dict[str, object] = {
        "256 texts with `multi`": {"texts": [clauses(i, 570) for i in range(256)], "multi": True},
        "The costliest text for `multi`": {"text": clauses(0, 2000), "multi": True},
        "A text of 2 MB with `explain`": {"text": prose[:2_000_000], "multi": True, "explain": True},
        "A conversation of 1.8 MB": {"messages": [*turns, {"role": "user", "content": "yes"}], "multi": True},
        "256 full-length texts": full,
        "A body of 500,000 empty items": {"texts": [{}] * 500_000},
        "256 texts for an LLM router": {"router": "llm", "texts": queries[:256]},
    }
    return {name: [post("long", body)] for name, body in bodies.items()} | {
        "A chat of 32,000 messages and 30 MB to the gateway": [post("long", chat, "/v1/chat/completions")],
        "16 connections of full-length texts": [post("long", {"text": prose[:7000]})] * 16,
        "16 connections of short texts": [post("long", {"text": query}) for query in queries[:16]],
    }


@contextmanager
def load(server: Server, messages: list[bytes]) -> Iterator[None]:
    """Sends each again and again, from a process of its own."""

    def repeat(message: bytes) -> None:
        with connect(server) as connection:
            has_mark, status = FRESH.encode() in message, 200
            while status in (200, 400):
                fresh = (
                    message.replace(FRESH.encode(), b"%d" % random.randrange(10_000, 100_000))
                    if has_mark
                    else message
                )
                status = exchange(connection, fresh)
        print(f"The long request got {status}.")

    def repeat_all() -> None:
        threads = [threading.Thread(target=repeat, args=[message]) for message in messages]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    process = multiprocessing.get_context("fork").Process(target=repeat_all)
    process.start()
    try:
        yield
        if not process.is_alive():
            raise SystemExit("The load ended early.")
    finally:
        process.kill()
        process.join()


def short_times(server: Server, messages: list[bytes], seconds: float) -> list[tuple[float, float]]:
    """Sends them in turn. For each, the median and the 99th percentile, in milliseconds."""
    end = time.monotonic() + seconds
    times: list[list[float]] = [[] for _ in messages]
    with connect(server) as connection:
        while time.monotonic() < end or len(times[0]) < 2:
            for message, own in zip(messages, times, strict=True):
                start = time.perf_counter()
                if (status := exchange(connection, message)) != 200:
                    raise SystemExit(f"The short request got {status}.")
                own.append(1000 * (time.perf_counter() - start))
                time.sleep(0.002)
    return [
        (statistics.median(own), statistics.quantiles(own, n=100, method="inclusive")[98]) for own in times
    ]


def table(
    title: str, server: Server, shorts: dict[str, bytes], cases: dict[str, list[bytes]], seconds: float
) -> bool:
    """Prints the short requests' times beside each case. Returns whether they keep to the limit."""

    def row(case: str, times: list[tuple[float, float]]) -> float:
        ratios = [p99 / median for (_, p99), (median, _) in zip(times, idle, strict=True)]
        cells = (
            f"{one[0]:.2f} | {one[1]:.2f} | {ratio:.1f}" for one, ratio in zip(times, ratios, strict=True)
        )
        print(f"| {case} | {' | '.join(cells)} |", flush=True)
        return max(ratios)

    columns = "".join(f" {name}: median, ms | p99, ms | p99 over the idle median |" for name in shorts)
    print(f"| With {title}, beside |{columns}\n|---|{'---|' * 3 * len(shorts)}")
    idle = short_times(server, list(shorts.values()), seconds)
    row("Nothing", idle)
    worst = 0.0
    for case, messages in cases.items():
        with load(server, messages):
            ratio = row(case, short_times(server, list(shorts.values()), seconds))
        worst = max(worst, ratio if len(messages) == 1 else 0)
    print()
    return check(f"No one request makes it {MAX_TIMES_IDLE} times", worst <= MAX_TIMES_IDLE)


def setups(config: dict[str, object], upstream_port: int, scratch: Path) -> dict[str, list[str | Path]]:
    """The commands of the servers that are measured."""
    keys = [{"name": name, "kind": "admin", "secret": secret} for name, secret in KEYS.items()]
    (scratch / "config.yaml").write_text(json.dumps(config | {"keys": keys, "limits": {"drain_seconds": 1}}))
    command: list[str | Path] = [
        BUILD / "turnout",
        "serve",
        "--config",
        scratch / "config.yaml",
        "--port",
        "0",
    ]
    command += ["--upstream", f"http://127.0.0.1:{upstream_port}/v1", "--store", scratch / "store"]
    return {
        "all threads": command,
        "one thread": [*command, "--threads", "1"],
        "one core": ["taskset", "-c", str(max(os.sched_getaffinity(0))), *command],
    }


class SlowLlm(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(2)
        with suppress(ConnectionError):  # the server may have stopped
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"choices":[{"message":{"content":"none"}}]}')

    def log_message(self, *arguments: object) -> None:
        pass


@contextmanager
def slow_llm() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), SlowLlm) as llm:
        process = multiprocessing.get_context("fork").Process(target=llm.serve_forever)
        process.start()
        try:
            yield f"http://127.0.0.1:{llm.server_port}/v1"
        finally:
            process.kill()


def seconds_to_stop(server: Server, messages: list[bytes]) -> float:
    with closing(connect(server)) as first, closing(connect(server)) as second:
        first.sendall(messages[0])
        second.sendall(messages[1])
        time.sleep(0.3)
        start = time.monotonic()
        server.process.terminate()
        server.process.wait()
        return time.monotonic() - start


def turns(router: Path, data: Path, scratch: Path, seconds: float) -> bool:
    queries = [row["text"] for row in read_rows(data / "clinc150" / "test.jsonl")]
    cases, passed = long_requests(queries), []
    with slow_llm() as llm, upstream() as port:
        llm_router, settings = scratch / "llm.turnout", f"url={llm},model=m"
        turnout("train", ROUTES, "-o", llm_router, "--method", "llm", "--set", settings)
        routers = [str(router), {"file": str(llm_router), "llm_url": llm}]
        for name, setup in setups({"routers": routers}, port, scratch).items():
            with running(setup, scratch / "log") as server:
                passed.append(
                    table(name, server, {"Route": post("short", {"text": queries[0]})}, cases, seconds)
                )
                stop = seconds_to_stop(
                    server, cases["256 texts with `multi`"] + cases["256 texts for an LLM router"]
                )
            passed.append(check(f"With a drain of 1 s it stopped in {stop:.2f} s", stop < 1.75))
            print()
    return all(passed)
