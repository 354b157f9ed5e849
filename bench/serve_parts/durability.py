"""Whether acknowledged feedback is kept. A tiny router keeps the restarts quick."""

import itertools
import random
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from pathlib import Path
from threading import Event

from serve_parts.servers import Server, check, serving

ROUTER = Path(__file__).resolve().parents[2] / "tests/fixtures/routers/v1/turnout.turnout"
SENDERS = 4


def lesson(number: int) -> dict[str, str]:
    return {"text": " ".join(f"{number:07}"), "route": "digits"}


def in_force(server: Server) -> dict[int, str]:
    """The texts of the applied entries, by their numbers."""
    texts: dict[int, str] = {}
    after = ""
    while True:
        _, page = server.call(f"/v1/changes?status=applied{after}")
        texts |= {entry["number"]: entry["text"] for entry in page["changes"]}
        if page["next"] is None:
            return texts
        after = f"&after={page['next']}"


def send_until_killed(server: Server, numbers: Iterator[int], answered: Event) -> dict[int, str]:
    acknowledged: dict[int, str] = {}
    while True:
        feedback = lesson(next(numbers))
        try:
            status, entry = server.call("/v1/feedback", feedback)
        except (OSError, HTTPException):
            return acknowledged
        finally:
            answered.set()
        if status >= 300:
            raise SystemExit(f"Feedback was refused: {entry}")
        acknowledged[entry["number"]] = feedback["text"]


def kills(scratch: Path, count: int) -> bool:
    # Pairs, so that a number given out twice cannot hide the loss of its first entry.
    acknowledged: set[tuple[int, str]] = set()
    numbers, delays = itertools.count(), random.Random(0)
    for _ in range(count):
        with serving(ROUTER, scratch) as server, ThreadPoolExecutor(SENDERS) as pool:
            answered = Event()
            senders = [pool.submit(send_until_killed, server, numbers, answered) for _ in range(SENDERS)]
            answered.wait()
            time.sleep(delays.uniform(0, 0.05))
            server.process.kill()
            for sender in senders:
                acknowledged.update(sender.result().items())
    with serving(ROUTER, scratch) as server:
        kept = set(in_force(server).items())
    lost, extra = len(acknowledged - kept), len(kept - acknowledged)
    print(f"{count} kills: {len(acknowledged)} acknowledged, {lost} lost, {extra} kept unacknowledged\n")
    return check("Nothing acknowledged was lost", lost == 0 and len(acknowledged) >= count)


def full_disk(scratch: Path) -> bool:
    """A limit on the size of the server's files stands in for the disk's."""
    acknowledged = {}
    with serving(ROUTER, scratch) as server:
        usual = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        room = max(file.stat().st_size for file in scratch.iterdir()) + 200_000
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, usual[1]))
        for number in range(10_000):
            status, reply = server.call("/v1/feedback", lesson(number))
            if status >= 300:
                break
            acknowledged[reply["number"]] = lesson(number)["text"]
        print(f"After {len(acknowledged)} entries: {status} {reply}\n")
        decisions = [server.call("/v1/route", {"text": "b c d f"}) for _ in range(200)]
        passed = [
            check("Feedback gets an error", status >= 500 and "error" in reply),
            check("Routing goes on", all(decision.get("route") == "letters" for _, decision in decisions)),
            check("What was refused is not in force", in_force(server) == acknowledged),
            check("It is logged", "make room" in (scratch / "log").read_text()),
        ]
        status, reply = server.call("/v1/routes/marks/disable", {})
        passed.append(check("A route can be switched off", status == 200))
        acknowledged[reply.get("number")] = reply.get("text")
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, usual)
        status, reply = server.call("/v1/feedback", lesson(10_000))
        passed.append(check("Feedback works again once there is room", status < 300))
        acknowledged[reply.get("number")] = lesson(10_000)["text"]
    with serving(ROUTER, scratch) as server:
        passed.append(check("A restart finds just what was acknowledged", in_force(server) == acknowledged))
    return all(passed)
