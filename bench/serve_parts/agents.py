"""What the gateway adds to each protocol, and what a restriction costs in a coding agent's long session."""

import json
import socket
import statistics
from pathlib import Path

from coding_agents import held_out_requests
from coding_agents.sessions import Agent, ClaudeCode, Codex, turns
from common import Row
from serve_parts.gateway import END, EVENT, HEAD, chunk, first_byte_ms, request, upstream
from serve_parts.servers import Server, check, relaying

PROTOCOLS = ["chat", "responses", "messages", "embeddings", "completions"]
AGENTS: dict[str, type[Agent]] = {"responses": Codex, "messages": ClaudeCode}
LARGE_BYTES = 100_000
REPEATS = 500
SESSIONS = 20


class Script:
    """Makes requests, and the replies that the upstream is to give them."""

    def __init__(self) -> None:
        self.replies: list[bytes] = []

    def add(self, path: str, body: Row, reply: bytes, headers: dict[str, str] | None = None) -> bytes:
        lines = (headers or {}) | {"X-Canned": str(len(self.replies))}
        head = HEAD if body.get("stream") else HEAD.replace(b"text/event-stream", b"application/json")
        self.replies.append(head + chunk(reply) + END)
        return request(path, body, "".join(f"{name}: {value}\r\n" for name, value in lines.items()))

    def session(self, agent: Agent) -> list[bytes]:
        return [self.add(agent.path, body, reply, agent.headers()) for body, reply in agent.replay()]


def long_chat() -> Row:
    requests = held_out_requests()
    body: Row = requests[0] | {"model": "named", "stream": True}
    while len(json.dumps(body)) < LARGE_BYTES:
        body["messages"] = body["messages"] + requests[len(body["messages"]) % len(requests)]["messages"][1:]
    return body


def cases(script: Script) -> dict[str, tuple[list[bytes], list[bytes]]]:
    """For each protocol, small requests, and requests of which only the large ones count."""
    text = turns()[0].text
    head = {"model": "named", "stream": True}
    messages = {"messages": [{"role": "user", "content": text}]}
    texts = [text] * (LARGE_BYTES // len(text))
    vector = json.dumps({"data": [{"embedding": [0.125] * 384}], "usage": {"prompt_tokens": 9}}).encode()

    def repeated(path: str, body: Row, reply: bytes) -> list[bytes]:
        return [script.add(path, body, reply)] * REPEATS

    def of_agent(kind: type[Agent], small: Row) -> tuple[list[bytes], list[bytes]]:
        return (
            [script.add(kind.path, small, kind().make_up_reply(calls=False)) for _ in range(REPEATS)],
            [one for _ in range(SESSIONS) for one in script.session(kind("named"))],
        )

    return {
        "chat": (
            repeated("/v1/chat/completions", head | messages, EVENT),
            repeated("/v1/chat/completions", long_chat(), EVENT),
        ),
        "responses": of_agent(Codex, head | {"input": text}),
        "messages": of_agent(ClaudeCode, head | messages | {"max_tokens": 100}),
        "embeddings": (
            repeated("/v1/embeddings", {"model": "named", "input": text}, vector),
            repeated("/v1/embeddings", {"model": "named", "input": texts}, vector),
        ),
        "completions": (
            repeated("/v1/completions", head | {"prompt": text}, EVENT),
            repeated("/v1/completions", head | {"prompt": " ".join(texts)}, EVENT),
        ),
    }


def two_upstreams(port: int) -> list[Row]:
    """With one, the gateway would not need to know who made what."""
    settings = {"url": f"http://127.0.0.1:{port}/v1", "protocols": PROTOCOLS, "tools": True}
    return [settings | {"name": model, "models": [model]} for model in ("named", "local")]


def added_ms(server: Server, port: int, requests: list[bytes], least_bytes: int) -> float:
    with (
        socket.create_connection(("127.0.0.1", port), 60) as direct,
        socket.create_connection(("127.0.0.1", server.port), 60) as through,
    ):
        added = [(len(one), first_byte_ms(through, one) - first_byte_ms(direct, one)) for one in requests]
    return statistics.median(ms for size, ms in added if size >= least_bytes)


def protocols(scratch: Path) -> bool:
    script = Script()
    table = cases(script)
    added = []
    print(
        "| Added to a named model's first byte, median ms | A short request | One of 100 kB |\n|---|---|---|"
    )
    with (
        upstream(script.replies) as port,
        relaying("domains.jsonl", "small", {"upstreams": two_upstreams(port)}, scratch) as server,
    ):
        for name, (small, large) in table.items():
            added.append((added_ms(server, port, small, 0), added_ms(server, port, large, LARGE_BYTES)))
            print(f"| {name} | {added[-1][0]:.2f} | {added[-1][1]:.2f} |", flush=True)
    print()
    return check("It adds under 0.5 ms to a short request", max(small for small, _ in added) < 0.5)


def screened_sessions(scratch: Path, model: str) -> bool:
    script = Script()
    sessions = {name: script.session(kind("named")) for name, kind in AGENTS.items()}
    restriction = {"restrictive": {"route": "private", "to": {"upstream": "local", "model": "local"}}}
    print("| Under a restriction | First request, kB | ms | Last 20, median kB | ms | The last again, ms |")
    print("|---|---|---|---|---|---|")
    shares = []
    with upstream(script.replies) as port:
        for name, requests in sessions.items():
            # A new server, since both sessions have the same texts. A false match would be a refusal.
            with (
                relaying(
                    "privacy.jsonl", model, {"upstreams": two_upstreams(port)} | restriction, scratch
                ) as server,
                socket.create_connection(("127.0.0.1", server.port), 600) as connection,
            ):
                first, *later, again = (first_byte_ms(connection, one) for one in [*requests, requests[-1]])
            late, size = statistics.median(later[-20:]), statistics.median(map(len, requests[-20:]))
            cells = (
                f"{len(requests[0]) / 1000:.0f} | {first:.0f} | {size / 1000:.0f} | {late:.1f} | {again:.1f}"
            )
            print(f"| {name} | {cells} |", flush=True)
            shares.append(late / first)
    print()
    return check("A late request takes under a tenth of the first's time", max(shares) < 0.1)
