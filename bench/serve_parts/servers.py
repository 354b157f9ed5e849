"""Starts servers on loopback, and speaks to them."""

import json
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from common import BUILD, Row, turnout


@dataclass
class Server:
    process: subprocess.Popen[str]
    port: int

    def call(self, path: str, body: Row | None = None, conversation: str = "") -> tuple[int, Any]:
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            method, text = ("GET", None) if body is None else ("POST", json.dumps(body))
            named = {"X-Turnout-Conversation": conversation} if conversation else {}
            connection.request(method, path, text, {"Content-Type": "application/json"} | named)
            response = connection.getresponse()
            return response.status, json.loads(response.read())


@contextmanager
def running(
    command: Sequence[str | int | Path], log: Path, environment: dict[str, str] | None = None
) -> Iterator[Server]:
    """The command prints its URL once it listens."""
    with (
        log.open("w") as errors,
        subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=errors, text=True, env=environment
        ) as process,
    ):
        try:
            url = process.stdout.readline() if process.stdout else ""
            if not url:
                raise SystemExit(f"The server did not start:\n{log.read_text()}")
            yield Server(process, int(url.rpartition(":")[2]))
        finally:
            process.terminate()


@contextmanager
def serving(router: Path, scratch: Path) -> Iterator[Server]:
    """With its default settings, so the decision log is on."""
    with running(
        [BUILD / "turnout", "serve", router, "--port", 0, "--store", scratch / "store"], scratch / "log"
    ) as server:
        yield server


@contextmanager
def relaying(examples: str, model: str, gateway: Row, scratch: Path) -> Iterator[Server]:
    """A gateway with those settings, whose router is trained on that file of examples/."""
    router = scratch / f"{examples}.turnout"
    if not router.exists():
        turnout("train", Path(__file__).parents[2] / "examples" / examples, "-o", router, "--model", model)
    folder = Path(tempfile.mkdtemp(dir=scratch))
    (folder / "config.yaml").write_text(json.dumps({"gateway": gateway}))
    options: list[str | Path] = ["--config", folder / "config.yaml", "--store", folder / "store"]
    with running([BUILD / "turnout", "serve", router, "--port", 0, *options], folder / "log") as server:
        yield server


def check(claim: str, holds: bool) -> bool:
    print(f"- {claim}: {'yes' if holds else 'NO'}", flush=True)
    return holds
