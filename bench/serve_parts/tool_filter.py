"""How often the right tool gets through the gateway's filter, against what it saves. BM25 is the baseline."""

import json
import math
import random
import re
import statistics
import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import NamedTuple

from common import Row, read_rows
from serve_parts.servers import Server, relaying

ROWS = 1000
POOLED_TOOLS = 50


class Case(NamedTuple):
    text: str
    tools: list[Row]
    right: str


def sample(rows: list[Row]) -> list[Row]:
    return random.Random(0).sample(rows, min(ROWS, len(rows)))


def suites(data: Path, split: str) -> Iterator[tuple[str, list[Case], list[int]]]:
    """With the values of `keep` to try."""
    tools = [
        {"name": row["label"], "description": row["description"], "input_schema": {"type": "object"}}
        for row in read_rows(data / "toole/routes.jsonl")
    ]
    rows = sample(read_rows(data / f"toole/{split}.jsonl"))
    yield (
        f"ToolE, {len(tools)} tools",
        [Case(row["text"], tools, row["label"]) for row in rows],
        [5, 10, 20, 40],
    )

    rows = read_rows(data / f"bfcl/{split}.jsonl")
    own = [Case(row["text"], row["routes"], row["label"]) for row in rows if row["label"] != "oos"][:ROWS]
    yield "BFCL, each request's own tools", own, [1, 2, 5]

    pool = {tool["name"]: tool for row in rows for tool in row["routes"]}
    draw = random.Random(0)
    pooled = []
    for case in own:
        others = sorted(pool.keys() - {tool["name"] for tool in case.tools})
        tools = case.tools + [pool[name] for name in draw.sample(others, POOLED_TOOLS - len(case.tools))]
        pooled.append(case._replace(tools=draw.sample(tools, len(tools))))
    yield f"BFCL, filled up to {POOLED_TOOLS} tools", pooled, [5, 10, 20]


@cache
def words(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))


def bm25(case: Case, k1: float = 1.2, b: float = 0.75) -> list[str]:
    """The tools' names, the best first."""
    documents = {}
    for tool in case.tools:
        parameters = tool["input_schema"].get("properties", {})
        described = " ".join(f"{name} {one.get('description', '')}" for name, one in parameters.items())
        documents[tool["name"]] = words(f"{tool['name']} {tool['description']} {described}")
    mean_length = statistics.mean(document.total() for document in documents.values())
    scores = dict.fromkeys(documents, 0.0)
    for word in words(case.text):
        holders = {name: document for name, document in documents.items() if word in document}
        rarity = math.log(1 + (len(documents) - len(holders) + 0.5) / (len(holders) + 0.5))
        for name, document in holders.items():
            damping = k1 * (1 - b + b * document.total() / mean_length)
            scores[name] += rarity * document[word] / (document[word] + damping)
    return sorted(scores, key=lambda name: -scores[name])


class NameTheTools(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps({"received": [tool["name"] for tool in request["tools"]]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Keeps the tables clear."""


@contextmanager
def filtering(keep: int, model: str, scratch: Path) -> Iterator[Server]:
    with HTTPServer(("127.0.0.1", 0), NameTheTools) as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{mock.server_port}/v1"
        upstream = {"name": "mock", "url": url, "models": ["any"], "protocols": ["messages"], "tools": True}
        settings = {"upstreams": [upstream], "default": "any", "tool_filter": {"keep": keep}}
        try:
            with relaying("domains.jsonl", model, settings, scratch) as server:
                yield server
        finally:
            mock.shutdown()


def passed_on(server: Server, case: Case) -> list[str]:
    messages = [{"role": "user", "content": case.text}]
    body = {"model": "auto", "max_tokens": 100, "messages": messages, "tools": case.tools}
    # Or requests with the same words would count as one conversation, whose tools only grow.
    status, reply = server.call("/v1/messages", body, conversation=str(uuid.uuid4()))
    if status != 200:
        raise SystemExit(f"The gateway answered {status}: {reply}")
    return list(reply["received"])


def cells(cases: list[Case], kept: list[list[str]]) -> str:
    survived = statistics.mean(case.right in names for case, names in zip(cases, kept, strict=True))
    sizes = [
        (len(json.dumps(tool)), tool["name"] in names)
        for case, names in zip(cases, kept, strict=True)
        for tool in case.tools
    ]
    saved = sum(size for size, stays in sizes if not stays) / sum(size for size, _ in sizes)
    return f"{100 * survived:.1f} | {100 * saved:.1f}"


def tool_filter(data: Path, scratch: Path, split: str, model: str) -> None:
    print("| Requests | `keep` | The right tool survives | Saved | BM25: survives | Saved |")
    print("|---|---|---|---|---|---|")
    for name, cases, keeps in suites(data, split):
        rankings = [bm25(case) for case in cases]
        for keep in keeps:
            with filtering(keep, model, scratch) as server:
                ours = cells(cases, [passed_on(server, case) for case in cases])
            baseline = cells(cases, [ranking[:keep] for ranking in rankings])
            print(f"| {name} ({len(cases)}) | {keep} | {ours} | {baseline} |", flush=True)
