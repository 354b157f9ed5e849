"""What a restriction confines at its defaults, with CLINC150's requests about money as the private ones."""

import json
import math
import random
import time
from contextlib import closing
from http.client import HTTPConnection
from itertools import cycle
from pathlib import Path

from coding_agents import held_out_requests, requests
from common import BUILD, Row, turnout
from serve_parts.gateway import upstream
from serve_parts.servers import running

PRIVATE_DOMAINS = ("banking", "credit_cards")
SEPARATORS = [". ", "; ", ", ", "\n", "\r", "\t", " | ", "</p><p>", "<br>", "/"]
DECLINING = ["don't share this: {}", "no, i don't want you to {}", "please do not do this, {}"]
CASES = 600  # of each kind


def rows_of(file: Path) -> list[Row]:
    return [json.loads(line) for line in file.read_text().splitlines()]


def texts_of(data: Path, split: str) -> dict[str, list[str]]:
    domains = json.loads((data / "clinc150" / "domains.json").read_text())
    private = {intent for domain in PRIVATE_DOMAINS for intent in domains[domain]}
    texts: dict[str, list[str]] = {"private": [], "other": []}
    for row in rows_of(data / "clinc150" / f"{split}.jsonl"):
        texts["private" if row["label"] in private else "other"].append(row["text"])
    return texts


def chat(*turns: str) -> Row:
    return {"model": "auto", "messages": [{"role": "user", "content": turn} for turn in turns]}


def share_confined(port: int, bodies: list[Row], every: int) -> str:
    """Sends one body in `every`, drawn with a fixed seed."""
    confined = []
    with closing(HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
        for body in random.Random(0).sample(bodies, math.ceil(len(bodies) / every)):
            connection.request(
                "POST", "/v1/chat/completions", json.dumps(body), {"Content-Type": "application/json"}
            )
            reply = connection.getresponse()
            answer = reply.read()
            if reply.status != 200:
                raise SystemExit(f"The gateway answered {reply.status}: {answer!r}")
            confined.append(reply.getheader("X-Turnout-Confined") is not None)
    return f"{sum(confined) / len(confined):.1%} of {len(confined)}"


def clinc_table(port: int, texts: dict[str, list[str]], every: int) -> None:
    draw = random.Random(0)

    def among(label: str, others: int) -> list[list[str]]:
        cases = [(text, draw.sample(texts["other"], others)) for text in draw.sample(texts[label], CASES)]
        return [[*around[: others // 2], text, *around[others // 2 :]] for text, around in cases]

    def row(name: str, *columns: list[Row], one_in: int = every) -> None:
        shares = (share_confined(port, bodies, one_in) for bodies in columns)
        print(f"| {name} | {' | '.join(shares)} |", flush=True)

    print("| The request is | Confined if it is private | If it is not |\n|---|---|---|")
    row("alone", *([chat(text) for text in texts[label]] for label in texts), one_in=1)
    # Each turn has been read by now, so these cost little.
    conversations = ([chat(*turns) for turns in among(label, 8)] for label in texts)
    row("the middle one of 9 turns", *conversations, one_in=1)
    declined = (
        [chat(frame.format(text)) for text, frame in zip(kind, cycle(DECLINING))] for kind in texts.values()
    )
    row("in a frame that declines it", *declined)
    cases = [among(label, 20) for label in texts]
    row(
        "the middle one of 21 sentences, with each separator in turn",
        *([chat(gap.join(case)) for case, gap in zip(kind, cycle(SEPARATORS))] for kind in cases),
    )
    # It is then all read in windows, which takes far longer.
    row(
        "the same with only spaces",
        *([chat(" ".join(case)) for case in kind[: CASES // 3]] for kind in cases),
    )


def ordinary_table(port: int, data: Path, split: str, every: int) -> None:
    draw = random.Random(0)
    print("\n| Requests that are not private | Confined | Seconds each |\n|---|---|---|")

    def row(name: str, bodies: list[Row]) -> None:
        start = time.monotonic()
        confined = share_confined(port, bodies, every)
        seconds = (time.monotonic() - start) / math.ceil(len(bodies) / every)
        print(f"| {name} | {confined} | {seconds:.2f} |", flush=True)

    for file in sorted((data / "level1").glob("test_*.jsonl" if split == "test" else "train.jsonl")):
        rows = rows_of(file)
        row(f"level1/{file.stem}", [chat(one["text"]) for one in draw.sample(rows, min(len(rows), 150))])
    for file in sorted((data / "xsid").glob("test_*.jsonl" if split == "test" else "train_*.jsonl")):
        row(f"xsid/{file.stem}", [chat(one["text"]) for one in rows_of(file)[:200]])
    row("coding agents", requests())
    if split == "test":
        row("coding agents, held out", held_out_requests())


def privacy(data: Path, scratch: Path, split: str, model: str | None, every: int) -> None:
    (scratch / "routes.jsonl").write_text(
        "".join(
            json.dumps({"text": text, "label": label}) + "\n"
            for label, texts in texts_of(data, "train_10shot").items()
            for text in texts
        )
    )
    named = ["--model", model] if model else []
    print(turnout("train", scratch / "routes.jsonl", "-o", scratch / "guard.turnout", *named), flush=True)
    (scratch / "config.yaml").write_text(
        "gateway: {default: cloud, restrictive: {route: private, to: local}}"
    )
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
    ):
        clinc_table(server.port, texts_of(data, split), every)
        ordinary_table(server.port, data, split, every)
