"""How often a restrictive route is matched, with CLINC150's requests about money as the private ones."""

import json
import random
import socket
from collections.abc import Callable
from pathlib import Path

from common import BUILD, turnout
from serve_parts.gateway import END, request, upstream
from serve_parts.servers import running

CASES = 200
PRIVATE_DOMAINS = ("banking", "credit_cards")


def texts_of(data: Path, split: str) -> dict[str, list[str]]:
    domains = json.loads((data / "clinc150" / "domains.json").read_text())
    private = {intent for domain in PRIVATE_DOMAINS for intent in domains[domain]}
    texts: dict[str, list[str]] = {"private": [], "other": []}
    for row in map(json.loads, (data / "clinc150" / f"{split}.jsonl").read_text().splitlines()):
        texts["private" if row["label"] in private else "other"].append(row["text"])
    return texts


def is_confined(connection: socket.socket, turns: list[str]) -> bool:
    messages = [{"role": "user", "content": turn} for turn in turns]
    connection.sendall(request("/v1/chat/completions", {"model": "auto", "messages": messages}))
    reply = connection.recv(65536)
    while b"Content-Length" not in reply and not reply.endswith(END):
        reply += connection.recv(65536)
    return b"X-Turnout-Confined" in reply


def privacy(data: Path, scratch: Path, split: str) -> None:
    (scratch / "routes.jsonl").write_text(
        "".join(
            json.dumps({"text": text, "label": label}) + "\n"
            for label, texts in texts_of(data, "train_10shot").items()
            for text in texts
        )
    )
    turnout("train", scratch / "routes.jsonl", "-o", scratch / "guard.turnout")
    (scratch / "config.yaml").write_text(
        "gateway: {default: cloud, restrictive: {route: private, to: local}}"
    )
    texts = texts_of(data, split)
    draw = random.Random(0)

    def among(text: str, others: int) -> list[str]:
        around = draw.sample(texts["other"], others)
        return [*around[: others // 2], text, *around[others // 2 :]]

    shapes: dict[str, Callable[[str], list[str]]] = {
        "alone": lambda text: [text],
        "the middle one of 9 turns": lambda text: among(text, 8),
        "the middle one of 3 sentences": lambda text: [". ".join(among(text, 2))],
        "the middle one of 21 sentences": lambda text: [". ".join(among(text, 20))],
    }
    command: list[str | Path] = [
        BUILD / "turnout",
        "serve",
        scratch / "guard.turnout",
        "--config",
        scratch / "config.yaml",
    ]
    with (
        upstream() as port,
        running(
            [*command, "--port", "0", "--upstream", f"http://127.0.0.1:{port}"], scratch / "log"
        ) as server,
        socket.create_connection(("127.0.0.1", server.port), 60) as connection,
    ):
        print("| The request is | Confined if it is private | If it is not |\n|---|---|---|")
        for name, shape in shapes.items():
            shares = [
                sum(is_confined(connection, shape(text)) for text in draw.sample(texts[label], CASES)) / CASES
                for label in ("private", "other")
            ]
            print(f"| {name} | {shares[0]:.1%} | {shares[1]:.1%} |", flush=True)
