"""Short chats and short routing while another caller's megabytes are screened for a restriction."""

import json
import random
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from common import Row, turnout
from serve_parts.gateway import upstream
from serve_parts.privacy import chat, texts_of
from serve_parts.servers import Server, check, running
from serve_parts.turns import FRESH, KEYS, post, setups, table

CHATS = "/v1/chat/completions"
WORDS = [
    ["gardener", "walker", "painter", "shepherd", "ranger"],
    ["saw", "drew", "passed", "counted", "watched"],
    ["tulips", "herons", "willows", "foxes", "clouds"],
    ["river", "hill", "meadow", "wood", "lake"],
]


def sentences(size: int) -> list[str]:
    """Of that many bytes in all. Each is harmless, so reading goes on, and new, so no cache has it."""
    made: list[str] = []
    draw, total = random.Random(0), 0
    while total < size:
        who, did, what, where = (draw.choice(words) for words in WORDS)
        made.append(f"On day {FRESH} the {who} {did} {len(made)} {what} by the {where}.")
        total += len(made[-1]) + 1
    return made


def long_chats() -> dict[str, Row]:
    lines = sentences(4_000_000)
    text = " ".join(lines)
    return {
        "A new text of 2 MB": chat(text[:2_000_000]),
        "The same without separators": chat(text[:2_000_000].replace(".", "")),
        "32,000 new turns": chat(*lines[:32_000]),
        "2 MB that have been read before": chat(*[" ".join(lines[:10]).replace(FRESH, "1")] * 3000),
    }


def confined(server: Server) -> bool:
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.request("GET", "/metrics", headers={"X-Turnout-Key": KEYS["short"]})
        return b"turnout_gateway_confined_total{" in connection.getresponse().read()


def screened_turns(data: Path, scratch: Path, seconds: float) -> bool:
    rows = texts_of(data, "train_10shot").items()
    (scratch / "routes.jsonl").write_text(
        "".join(json.dumps({"text": text, "label": label}) + "\n" for label, texts in rows for text in texts)
    )
    turnout("train", scratch / "routes.jsonl", "-o", scratch / "guard.turnout", "--model", "small")
    config: dict[str, object] = {
        "routers": [str(scratch / "guard.turnout")],
        "gateway": {"default": "cloud", "restrictive": {"route": "private", "to": "local"}},
    }
    text = texts_of(data, "test")["other"][0]
    shorts = {"Route": post("short", {"text": text}), "Chat": post("short", chat(text), CHATS)}
    cases = {name: [post("long", body, CHATS)] for name, body in long_chats().items()}
    too_long = {"30 MB, which are confined unread": [post("long", chat(*["word " * 200_000] * 30), CHATS)]}
    passed = []
    with upstream() as port:
        for name, setup in setups(config, port, scratch).items():
            with running(setup, scratch / "log") as server:
                passed.append(table(name, server, shorts, cases, seconds))
                passed.append(
                    check("Nothing was confined, which would end the reading", not confined(server))
                )
                print()
                passed.append(table(name, server, shorts, too_long, seconds))
            print()
    return all(passed)
