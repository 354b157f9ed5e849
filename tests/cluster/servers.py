"""PostgreSQL, HAProxy and replicas as child processes on loopback."""

import http.client
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
KEY = "admin-key-of-this-test"
PASSWORD = "password-of-this-test"
TIMEOUT = 180  # seconds; a refit of a real router on a busy machine takes longest


def free_ports(count: int) -> list[int]:
    """Below the ports that the system hands to clients, which could take one while its server restarts."""
    ports: list[int] = []
    port = 20000 + os.getpid() % 1000 * 10
    while len(ports) < count:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
                ports.append(port)
            except OSError:
                pass
        port += 1
    return ports


def wait_until(what: str, condition: Callable[[], object], pause: float = 0.02) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, f"waited {TIMEOUT} s in vain until {what}"
        time.sleep(pause)


@dataclass
class Reply:
    status: int  # 0: there was no answer
    text: str
    retry_after: str | None = None

    def json(self) -> Any:
        assert self.status // 100 == 2, f"{self.status} {self.text}"
        return json.loads(self.text)


class Client:
    """One connection that is kept alive. It never repeats a request."""

    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)

    def call(self, path: str, body: object = None, conversation: str = "") -> Reply:
        headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
        if conversation:
            headers["X-Turnout-Conversation"] = conversation
        try:
            if body is None:
                self.connection.request("GET", path, headers=headers)
            else:
                self.connection.request("POST", path, json.dumps(body).encode(), headers)
            response = self.connection.getresponse()
            return Reply(response.status, response.read().decode(), response.getheader("Retry-After"))
        except (OSError, http.client.HTTPException) as error:
            self.connection.close()
            return Reply(0, repr(error))


class Echo(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        with suppress(ConnectionError):  # replicas get killed
            super().handle()


@contextmanager
def echoing_upstream() -> Iterator[str]:
    """For the gateway. Its answer is the request, and so names the model that was chosen."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


class Server:
    def __init__(self, port: int, log: Path) -> None:
        self.port = port
        self.log = log
        self.process: subprocess.Popen[bytes] | None = None

    def spawn(self, command: list[str], **options: Any) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **options)

    def await_start(self, is_ready: Callable[[], bool]) -> None:
        wait_until(f"{self.log.stem} starts", lambda: not self.is_running() or is_ready())
        assert self.is_running(), f"{self.log.stem} has exited"

    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def stop(self, how: signal.Signals) -> int:
        assert self.process
        self.process.send_signal(how)
        return self.process.wait(TIMEOUT)

    def close(self) -> None:
        if self.is_running():
            self.stop(signal.SIGKILL)

    def pids(self) -> list[int]:
        assert self.process
        pid = self.process.pid
        return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]

    def signal_all(self, how: signal.Signals) -> None:
        """The parent first, so that a stop leaves no new child running."""
        os.kill(self.pids()[0], how)
        for pid in self.pids()[1:]:
            with suppress(ProcessLookupError):  # a connection's process may have ended meanwhile
                os.kill(pid, how)

    def call(self, path: str, body: object = None, conversation: str = "") -> Reply:
        client = Client(self.port)
        reply = client.call(path, body, conversation)
        client.connection.close()
        return reply


class Postgres(Server):
    def __init__(self, port: int, folder: Path) -> None:
        super().__init__(port, folder / "postgres.log")
        self.home = folder / "postgres"
        self.home.mkdir()
        (self.home / "password").write_text(PASSWORD)
        self.owner: dict[str, Any] = {"cwd": self.home}
        if os.geteuid() == 0:  # as which it refuses to run
            folder.chmod(0o711)
            for path in (self.home, self.home / "password"):
                shutil.chown(path, "postgres")
            self.owner |= {"user": "postgres", "group": "postgres", "extra_groups": []}
        settings = "-U postgres -A scram-sha-256 --pwfile password -E UTF8 --locale C --no-sync"
        subprocess.run(
            ["initdb", "-D", "data", *settings.split()], check=True, stdout=subprocess.DEVNULL, **self.owner
        )

    def url(self, name: str) -> str:
        """Of the database that the role of the same name owns."""
        return f"postgresql://{name}:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def sql(self, statement: str, name: str = "postgres") -> subprocess.CompletedProcess[str]:
        command = ["psql", "-XAt", "-c", statement, self.url(name)]
        return subprocess.run(command, check=False, capture_output=True, text=True)

    def start(self) -> None:
        self.spawn(
            ["postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""], **self.owner
        )
        self.await_start(lambda: self.sql("SELECT").returncode == 0)

    def close(self) -> None:
        if self.is_running():
            self.signal_all(signal.SIGCONT)
            self.stop(signal.SIGQUIT)


class Replica(Server):
    def __init__(self, port: int, folder: Path, store: str, upstream: str) -> None:
        super().__init__(port, folder / f"replica-{port}.log")
        self.router = folder / f"replica-{port}" / "main.turnout"
        self.router.parent.mkdir()
        self.config = self.router.with_name("turnout.yaml")
        self.config.write_text(f"port: {port}\nrouters: main.turnout\nlimits: {{notice_seconds: 2}}\n")
        self.store = store
        self.upstream = upstream

    def launch(self, router: Path) -> None:
        shutil.copy(router, self.router)
        command = [os.environ["TURNOUT"], "serve", "--config", str(self.config), "--threads", "1"]
        self.spawn(
            [*command, "--upstream", self.upstream],
            env=os.environ | {"TURNOUT_STORE": self.store, "TURNOUT_ADMIN_KEY": KEY},
        )

    def await_ready(self) -> None:
        self.await_start(lambda: self.call("/readyz").status == 200)

    def start(self, router: Path) -> None:
        self.launch(router)
        self.await_ready()

    def state(self) -> Any:
        """This call does not look at the store, so it shows what the replica has followed by itself."""
        return self.call("/v1/routers").json()["routers"][0]

    def metric(self, name: str) -> float:
        lines = self.call("/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"turnout_{name}"))


class Haproxy(Server):
    def start(self, replicas: list[Replica]) -> None:
        addresses = {f"REPLICA_{n}": f"127.0.0.1:{one.port}" for n, one in enumerate(replicas, 1)}
        addresses["LISTEN"] = f"127.0.0.1:{self.port}"
        self.spawn(
            ["haproxy", "-n", "500", "-f", str(ROOT / "deploy/haproxy.cfg")], env=os.environ | addresses
        )
        self.await_start(lambda: self.call("/readyz").status == 200)
