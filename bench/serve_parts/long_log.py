"""What feedback and a start cost with a long log, every entry of which teaches another text."""

import itertools
import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median, quantiles

from common import Row, read_rows, turnout
from serve_parts.servers import Server, check, serving

SAMPLES = 200


def distinct_feedback(rows: list[Row]) -> Iterator[Row]:
    """The rows, and then the same again with other order numbers."""
    for lap in itertools.count():
        for row in rows:
            yield {"text": row["text"] + (f", order {lap}" if lap else ""), "route": row["label"]}


def write_log(store: Path, router: str, feedback: Iterator[Row]) -> None:
    """As docs/architecture.md describes the table. Sending each would take a sync."""
    now = int(time.time() * 1000)
    changes = (
        json.dumps(
            {"kind": "example", "route": row["route"], "request": {"messages": [["user", row["text"]]]}}
        )
        for row in feedback
    )
    with closing(sqlite3.connect(store)) as database, database:
        database.executemany(
            "INSERT INTO changes VALUES (?, ?, ?, '', 0, ?)",
            ((router, number, now, change) for number, change in enumerate(changes, 1)),
        )


def milliseconds(server: Server, path: str, body: Row) -> float:
    start = time.perf_counter()
    status, reply = server.call(path, body)
    if status != 200:
        raise SystemExit(f"{path} was refused: {reply}")
    return 1000 * (time.perf_counter() - start)


def measure(router: Path, rows: list[Row], scratch: Path, entries: int) -> bool:
    with serving(router, scratch):
        pass
    feedback = distinct_feedback(rows)
    write_log(scratch / "store", router.stem, itertools.islice(feedback, entries))
    start = time.perf_counter()
    with serving(router, scratch) as server:
        replay = time.perf_counter() - start
        samples = list(itertools.islice(feedback, SAMPLES))
        routed = [milliseconds(server, "/v1/route", {"text": row["text"]}) for row in samples]
        updated = [milliseconds(server, "/v1/feedback", row) for row in samples]
        undone = milliseconds(server, f"/v1/changes/{entries + SAMPLES}/undo", {})
        probe = {"texts": [row["text"] for row in rows[:: len(rows) // 100]]}
        before = [row["candidates"] for row in server.call("/v1/route", probe)[1]["decisions"]]
    start = time.perf_counter()
    with serving(router, scratch) as server:
        restart = time.perf_counter() - start
        after = [row["candidates"] for row in server.call("/v1/route", probe)[1]["decisions"]]
        first_undone = milliseconds(server, "/v1/changes/1/undo", {})
    print(
        f"- {entries:,} entries: a start {restart:.2f} s, and {replay:.1f} s without a snapshot; "
        f"feedback {median(updated):.1f} ms (p99 {quantiles(updated, n=100)[-1]:.0f}); "
        f"routing {median(routed):.1f} ms; undoing the last entry {undone:.0f} ms, "
        f"and the first {first_undone / 1000:.1f} s"
    )
    return check("the snapshot gives the same decisions", before == after)


def long_log(data: Path, scratch: Path, sizes: list[int]) -> bool:
    router, trained_on = scratch / "router.turnout", data / "clinc150" / "train_10shot.jsonl"
    turnout("train", trained_on, "-o", router, "--model", "small")
    known = {row["text"] for row in read_rows(trained_on)}
    rows = [row for row in read_rows(data / "clinc150" / "train.jsonl") if row["text"] not in known]
    passed = []
    for entries in sizes:
        (scratch / str(entries)).mkdir()
        passed.append(measure(router, rows, scratch / str(entries), entries))
    return all(passed)
