"""The most memory that callers can make the server hold, against the bound that docs/serving.md states."""

import json
import re
import resource
import selectors
import socket
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from common import BUILD, read_rows
from serve_parts.gateway import request
from serve_parts.servers import Server, check, running
from serve_parts.turns import KEYS, connect, exchange, post

MIB = 1 << 20
BUDGET = 256 * MIB
WORKERS = 2
SCREENED = "Chats of 60,000 short strings, with a restriction"


def bound(connections: int) -> int:
    """The last term is for the passes of the default model."""
    return BUDGET + connections * MIB // 2 + 32 * MIB + 2 * (WORKERS + 1) * 16 * MIB


def bytes_in_status(server: Server, field: str) -> int:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", status)[0])


def flood(server: Server, message: bytes, connections: int, seconds: float, stack: ExitStack) -> str:
    """Sends on all at once, and takes no reply. Returns how many got which status."""
    sockets = [stack.enter_context(connect(server)) for _ in range(connections)]
    statuses: dict[socket.socket, str] = {}
    unsent = dict.fromkeys(sockets, memoryview(message))
    end = time.monotonic() + seconds
    with selectors.DefaultSelector() as selector:
        for one in sockets:
            one.setblocking(False)
            selector.register(one, selectors.EVENT_READ | selectors.EVENT_WRITE)
        while time.monotonic() < end and len(statuses) < connections:
            for key, events in selector.select(0.1):
                assert isinstance(key.fileobj, socket.socket)
                one = key.fileobj
                if events & selectors.EVENT_READ:
                    statuses[one] = one.recv(12)[9:].decode() or "closed"
                    selector.unregister(one)
                    continue
                unsent[one] = unsent[one][one.send(unsent[one][:MIB]) :]
                if not unsent[one]:
                    selector.modify(one, selectors.EVENT_READ)
    counts = Counter(statuses.get(one, "waiting") for one in sockets)
    return ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))


def floods(queries: list[str]) -> dict[str, tuple[bytes, int]]:
    def chat(messages: list[dict[str, str]]) -> bytes:
        return post("long", {"model": "m", "messages": messages}, "/v1/chat/completions")

    many_strings = {"model": "auto", "messages": [], "k" * 60: {"k" * 60: ["a b"] * 60_000}}
    text = {"text": "a " * 1_000_000}
    lines = "".join(f"X-{i}: {'a' * 50}\r\n" for i in range(250))
    return {
        "Unfinished bodies of 2 MB without a key": (request("/v1/route", text)[:-1], 400),
        "The same with a key": (post("long", text)[:-1], 400),
        "Long headers": (request("/v1/route", {}, f"X-Turnout-Key: {KEYS['long']}\r\n{lines}")[:-1], 2000),
        "Bodies of 500,000 empty items": (post("long", {"texts": [{}] * 500_000}), 400),
        "Replies of 2 MB that are not read": (post("long", {"texts": queries[:256], "top_k": 150}), 400),
        "Chats of 30 MB for a silent upstream": (chat([{"role": "user", "content": "a" * 30_000_000}]), 100),
        "Chats of 900,000 messages": (chat([{"role": "user", "content": ""}] * 900_000), 100),
        SCREENED: (post("long", many_strings, "/v1/chat/completions"), 100),
        "Chats of 200 kB": (chat([{"role": "system", "content": "a" * 200_000}]), 2000),
    }


def memory(router: Path, data: Path, scratch: Path, seconds: float) -> bool:
    max_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (max_files, max_files))
    queries = [row["text"] for row in read_rows(data / "clinc150" / "test.jsonl")]
    keys = [{"name": name, "kind": "routing", "secret": secret} for name, secret in KEYS.items()]
    config = {"keys": keys, "workers": WORKERS, "limits": {"memory_bytes": BUDGET, "drain_seconds": 1}}
    restriction = {"gateway": {"default": "cloud", "restrictive": {"route": "balance", "to": "local"}}}
    command: list[str | Path] = [BUILD / "turnout", "serve", router, "--config", scratch / "config.yaml"]
    command += ["--port", "0", "--store", scratch / "store", "--threads", str(WORKERS)]
    short, is_within, is_served = post("short", {"text": queries[0]}), True, True
    print(
        "| Sent at once | Connections | Replies | Peak over idle, MiB | Bound, MiB |\n|---|---|---|---|---|"
    )
    for name, (message, connections) in floods(queries).items():
        (scratch / "config.yaml").write_text(json.dumps(config | restriction if name == SCREENED else config))
        with ExitStack() as stack:
            silent = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=4096))
            upstream = ["--upstream", f"http://127.0.0.1:{silent.getsockname()[1]}/v1"]
            server = stack.enter_context(running([*command, *upstream], scratch / "log"))
            other = stack.enter_context(connect(server))
            exchange(other, short)
            idle, cap = (
                bytes_in_status(server, "VmRSS"),
                bytes_in_status(server, "VmData") + bound(connections),
            )
            resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, cap))
            Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")  # resets the peak
            replies = flood(server, message, connections, seconds, stack)
            is_served &= exchange(other, short) == 200 and "bad_alloc" not in (scratch / "log").read_text()
            is_served &= not re.search(r" (5\d\d|closed)\b(,|$)", replies)
            peak = bytes_in_status(server, "VmHWM") - idle
        is_within &= peak <= bound(connections)
        print(
            f"| {name} | {connections} | {replies} | {peak // MIB} | {bound(connections) // MIB} |",
            flush=True,
        )
    print()
    passed = [
        check("Memory kept to its bound", is_within),
        check("With that bound as a cap, nothing failed, and another key was served", is_served),
    ]
    return all(passed)
