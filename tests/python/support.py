import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"
TINY_MODEL = ROOT / "tests/fixtures/models/mpnet"  # random weights
PROGRAM = ROOT / os.environ.get("TURNOUT_BUILD_DIR", "build") / "turnout"


def command(*arguments: str | Path, check: bool = True) -> str:
    result = subprocess.run([PROGRAM, *arguments], capture_output=True, encoding="utf-8", check=False)
    assert result.returncode == 0 or not check, result.stderr
    return result.stdout


def python(*arguments: str | Path, **environment: str) -> str:
    """The time limit turns a hang into a failure."""
    run = [sys.executable, *arguments]
    result = subprocess.run(
        run, capture_output=True, text=True, env=os.environ | environment, timeout=90, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def parse_rows(lines: str) -> list[Any]:
    return [json.loads(line) for line in lines.split("\n") if line]


def example_rows(name: str) -> list[Any]:
    return parse_rows((EXAMPLES / name).read_text(encoding="utf-8"))


def columns(rows: list[Any]) -> tuple[list[str], list[str]]:
    return [row["text"] for row in rows], [row["label"] for row in rows]


@contextmanager
def mock_llm(answer: Callable[[Any], str]) -> Iterator[str]:
    """An OpenAI-compatible endpoint on loopback, whose reply is answer(the request's body). Gives its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            message = {"role": "assistant", "content": answer(body)}
            reply = {
                "id": "1",
                "object": "chat.completion",
                "created": 1,
                "model": body["model"],
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9},
            }
            contents, kind = json.dumps(reply), "application/json"
            if body.get("stream"):
                chunk = reply | {
                    "object": "chat.completion.chunk",
                    "choices": [{"index": 0, "delta": message}],
                }
                contents, kind = f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", "text/event-stream"
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(contents)))
            self.end_headers()
            self.wfile.write(contents.encode())

        def log_message(self, *arguments: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
