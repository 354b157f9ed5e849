"""An upstream whose every byte a test decides, and a real gateway in front of it. All on loopback."""

import json
import os
import socket
import ssl
import struct
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import openai

ROOT = Path(__file__).parents[2]
TURNOUT = Path(os.environ.get("TURNOUT", ROOT / "build/turnout")).resolve()
FIXTURES = ROOT / "tests/fixtures"
TOY_ROUTER = [FIXTURES / "routers/v1/turnout.turnout", "--model", FIXTURES / "models/mpnet"]
# The toy router's routes are digits, letters and marks.
DIGITS = "1 2 3 4 1 2 3 4"
LETTERS = "b c d f b c d f"
USAGE = {"prompt_tokens": 11, "completion_tokens": 3, "total_tokens": 14}


def said(text: str) -> Any:
    return [{"role": "user", "content": text}]


def event(value: object) -> bytes:
    return f"data: {json.dumps(value, ensure_ascii=False)}\n\n".encode()


def chunk(delta: object, finish: str | None = None, **more: object) -> bytes:
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
    return event(
        {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices} | more
    )


def completion(model: str, **message: object) -> dict[str, object]:
    choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": "stop"}
    head = {"id": "c", "object": "chat.completion", "created": 1, "model": model}
    return head | {"choices": [choice], "usage": USAGE}


@dataclass
class Call:
    path: str
    headers: dict[str, str]
    raw: bytes
    port: int  # the gateway's, which tells its connections apart

    @property
    def body(self) -> Any:
        return json.loads(self.raw)


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Upstream"

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.call = Call(self.path, headers, raw, self.client_address[1])
        self.server.calls.append(self.call)
        self.server.script(self)

    def do_GET(self) -> None:
        self.do_POST()

    def do_DELETE(self) -> None:
        self.do_POST()

    def log_message(self, *arguments: object) -> None:
        pass

    def head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def whole(self, value: object, status: int = 200, headers: dict[str, str] | None = None) -> None:
        body = json.dumps(value).encode()
        self.head(
            status, {"Content-Type": "application/json", "Content-Length": str(len(body))} | (headers or {})
        )
        self.wfile.write(body)

    def begin(self) -> None:
        self.head(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})

    def part(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def stream(self, data: bytes, size: int = 7) -> None:
        """Cut in the middle of events, and of characters."""
        self.begin()
        for start in range(0, len(data), size):
            self.part(data[start : start + size])
        self.part(b"")

    def reset(self) -> None:
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.rfile.close()
        self.connection.close()
        self.close_connection = True

    def stall(self) -> None:
        """Until the gateway hangs up."""
        try:
            self.rfile.read(1)
        finally:
            self.close_connection = True
            self.server.hung_up.set()


def name_the_model(exchange: Exchange) -> None:
    model = exchange.call.body["model"]
    if exchange.call.body.get("stream"):
        exchange.stream(
            chunk({"role": "assistant", "content": model}) + chunk({}, "stop") + b"data: [DONE]\n\n"
        )
    else:
        exchange.whole(completion(model, content=model))


class Upstream(ThreadingHTTPServer):
    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Exchange)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/v1"
        self.calls: list[Call] = []
        self.script: Callable[[Exchange], None] = name_the_model
        self.hung_up = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


def clean_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(("TURNOUT_", "OTEL_"))}


class Gateway:
    def __init__(self, folder: Path, arguments: list[str | Path], environment: dict[str, str]) -> None:
        self.log = folder / "log"
        command = [TURNOUT, "serve", *arguments, "--port", "0", "--store", folder / "store", "--threads", "1"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, text=True, env=clean_environment() | environment
            )
        assert self.process.stdout
        with self.process.stdout as output:
            self.url: str = output.readline().strip()
        assert self.url, self.log.read_text()
        self.http = openai.DefaultHttpxClient(trust_env=False, base_url=self.url, timeout=60)
        self.client = openai.OpenAI(
            base_url=f"{self.url}/v1", api_key="the-callers-key", max_retries=0, http_client=self.http
        )

    def ask(self, text: str, model: str = "auto", **options: Any) -> Any:
        return self.client.chat.completions.create(model=model, messages=said(text), **options)

    def metrics(self) -> str:
        return str(self.http.get("/metrics").text)

    def metric(self, series: str) -> float:
        values = dict(line.rsplit(" ", 1) for line in self.metrics().splitlines())
        return float(values[f"turnout_gateway_{series}"])

    def spend(self, requests: int) -> Any:
        """A client may have the end of a stream before the gateway has counted it."""
        deadline = time.monotonic() + 10
        while (spend := self.http.get("/v1/spend").json())["total"]["requests"] != requests:
            assert time.monotonic() < deadline, spend
            time.sleep(0.02)
        return spend

    def stop(self) -> None:
        self.http.close()
        self.process.terminate()
        assert self.process.wait() == 0, self.log.read_text()
