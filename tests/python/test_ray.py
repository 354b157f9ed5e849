"""On a local cluster, whose workers have no model and no network. scripts/test-python runs it."""

from local_ray import local_cluster  # isort: skip

import gzip
import json
import os
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray

from support import columns, command, example_rows
from turnout import Router, UsageError
from turnout.ray import _json_lines, route, route_json_lines

TEXTS, _ = columns(example_rows("agents_test.jsonl"))
CHAT = [{"role": "user", "content": "reset my password"}, {"role": "user", "content": "yes please"}]
ADDED = ["route", "verdict", "certainty", "confidence", "in_scope", "declined", "decision", "error"]


@pytest.fixture(scope="module", autouse=True)
def cluster() -> Iterator[None]:
    with local_cluster(3):
        yield


def tables_of(dataset: Any) -> Iterator[Any]:
    return dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)


def test_decisions_are_the_commands_though_a_worker_is_killed(
    agents_file: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("turnout.ray._BLOCK_ROWS", 250)
    rows = 6000
    lines = [json.dumps({"text": text}) + "\n" for text in TEXTS]
    (tmp_path / "texts.jsonl").write_text("".join(lines))
    printed = command(
        "route", agents_file, "--input", tmp_path / "texts.jsonl", "--json", "--top-k", "2"
    ).splitlines()
    table = pa.table({"id": range(rows), "text": [TEXTS[row % len(TEXTS)] for row in range(rows)]})
    pq.write_table(table, tmp_path / "texts.parquet")
    dataset = ray.data.read_parquet(str(tmp_path / "texts.parquet"))

    tables = iter(tables_of(route(dataset, agents_file, workers=2, top_k=2)))
    first = next(tables)
    actors = ray._private.state.actors  # of this cluster alone; the public way needs the dashboard
    worker = next(
        a for a in actors().values() if "TableWorker" in a["ActorClassName"] and a["State"] == "ALIVE"
    )
    os.kill(worker["Pid"], signal.SIGKILL)
    routed = pa.concat_tables([first, *tables]).sort_by("id")

    assert int(actors(worker["ActorID"])["NumRestarts"]) == 1
    assert routed.select(["id", "text"]) == table
    assert routed["turnout_decision"].to_pylist() == [printed[row % len(TEXTS)] for row in range(rows)]
    for row in routed[:60].to_pylist():
        whole = json.loads(row["turnout_decision"])
        assert all(row[f"turnout_{name}"] == whole.get(name) for name in ADDED[:6])


def test_bad_rows_of_a_table_are_marked(agents: Router) -> None:
    texts = pa.array([b"reset my password", None, b"\xff", None, None, b"hi"]).view(pa.string())
    table = pa.table(
        {
            "text": texts,
            "messages": [None, None, None, CHAT, [{"role": "usr", "content": "hi"}], None],
            "current_route": [None] * 5 + ["acount_access"],
        }
    )
    (routed,) = tables_of(route(ray.data.from_arrow(table), agents, prefix="", workers=1))
    assert routed.column_names == table.column_names + ADDED
    assert routed["route"].to_pylist() == ["account_access", None, None, "account_access", None, None]
    for error, words in zip(
        routed["error"].to_pylist(), [None, "null", "UTF-8", None, "usr", "acount"], strict=True
    ):
        assert error is None if words is None else words in error

    (numbers,) = tables_of(
        route(ray.data.from_arrow(pa.table({"n": [1]})), agents, column="n", prefix="", workers=1)
    )
    assert numbers["error"].to_pylist() == ["n: expected a str or a list of messages, not int"]
    assert numbers.select(ADDED).schema == routed.select(ADDED).schema


def test_bad_lines_are_marked_and_change_no_type(agents_file: Path, tmp_path: Path) -> None:
    lines = [
        b'\xef\xbb\xbf{"id": 1, "text": "reset my password", "score": 1}\r',
        '{"id": 2, "text": "book a\u2028flight", "score": 0.5}'.encode(),
        json.dumps({"id": 3, "messages": CHAT}).encode(),
        b'{"id": 4, "text": "cut sh',
        b'{"id": 5, "text": "\xff"}',
        b"[1]",
        b'{"id": 7, "text": null}',
        b'{"id": 8, "text": 8}',
        b'{"id": 9, "text": "the second one", "current_route": "account_access"}',
        b"[" * 100_000,
    ]
    folder = tmp_path / "logs"
    folder.mkdir()
    (folder / "a.jsonl").write_bytes(b"\n".join([*lines, *[lines[1]] * 1000]))
    late = {"id": "x", "text": "reset my \ud800 password", "score": 2**70, "new": [1]}
    (folder / "b.jsonl.gz").write_bytes(gzip.compress(b"\n \n" + json.dumps(late).encode() + b"\n"))

    route_json_lines(folder, agents_file, workers=1).write_parquet(str(tmp_path / "routed"))
    routed = pq.read_table(tmp_path / "routed").sort_by(
        [("turnout_file", "ascending"), ("turnout_line", "ascending")]
    )
    assert routed.schema.types[:4] == [pa.int64(), pa.string(), pa.float64(), pa.string()]
    *rows, last = routed.to_pylist()
    printed = command("route", agents_file, "--input", folder / "a.jsonl", "--json", check=False).splitlines()
    assert [row["turnout_decision"] for row in rows] == [
        None if '"error"' in line else line for line in printed
    ]
    assert [row["turnout_line"] for row in rows if row["turnout_error"]] == [4, 5, 6, 7, 8, 10]
    assert [row["id"] for row in rows[:9]] == [1, 2, 3, None, None, None, 7, 8, 9]
    assert (json.loads(rows[2]["messages"]), rows[7]["turnout_other"]) == (CHAT, '{"text": 8}')
    assert (last["turnout_line"], last["turnout_route"], last["id"]) == (3, "account_access", None)
    assert json.loads(last["turnout_other"]) == late


def test_lines_may_straddle_chunks(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_json_lines, "_CHUNK_BYTES", 3)
    stream = pa.BufferReader(b"ab\n\nlong line\nc\n\n\nend")
    table = pa.concat_tables(_json_lines.LineSource(__file__)._read_stream(stream, "name"))
    assert table["bytes"].to_pylist() == [b"ab", b"long line", b"c", b"end"]
    assert table["line"].to_pylist() == [1, 3, 4, 7]


def test_slips_are_found_before_the_job_starts(agents: Router, tmp_path: Path) -> None:
    file = tmp_path / "rows.jsonl"
    file.write_text('{"text": "hi", "route": "old"}')
    with pytest.raises(UsageError, match="no such route"):
        route_json_lines(file, agents, deny=["no such route"])
    with pytest.raises(UsageError, match="already has a column 'route'"):
        route_json_lines(file, agents, prefix="")
    with pytest.raises(UsageError, match="use str, int"):
        route_json_lines(file, agents, keep={"text": list})
    with pytest.raises(TypeError, match="expected a Dataset"):
        route(str(file), agents)
