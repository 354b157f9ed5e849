"""JSON Lines, read so that no line can fail a job or change its schema."""

import codecs
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa
from ray.data.datasource import FileBasedDatasource

from turnout._core import Error
from turnout.ray._worker import Job, Worker

ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
ADDED_NAMES = ("file", "line", "other")

_CHUNK_BYTES = 1 << 20


def _chunks_of_lines(file: Any) -> Iterator[list[bytes]]:
    unended: list[bytes] = []
    while chunk := file.read(_CHUNK_BYTES):
        whole, ending, rest = chunk.rpartition(b"\n")
        if ending:
            yield b"".join([*unended, whole]).split(b"\n")
            unended = []
        unended.append(rest)
    yield [b"".join(unended)]


class LineSource(FileBasedDatasource):  # type: ignore[misc]
    """Lines as bytes, without the blank ones. Ray's read_text fails at invalid UTF-8, and cuts at U+2028."""

    def _read_stream(self, file: Any, path: str) -> Iterator[Any]:
        before = 0
        for lines in _chunks_of_lines(file):
            numbers = [number for number, line in enumerate(lines, before + 1) if line.strip()]
            contents = pa.array([line for line in lines if line.strip()], pa.large_binary())
            before += len(lines)
            if numbers:
                yield pa.table({"file": pa.repeat(path, len(numbers)), "line": numbers, "bytes": contents})

    def lines(self) -> Iterator[bytes]:
        """Read in this process, and only as far as they are taken."""
        for task in self.get_read_tasks(1):
            for block in task():
                yield from block["bytes"].to_pylist()


def _parse(line: bytes) -> dict[str, Any] | Error:
    try:
        row = json.loads(line.removeprefix(codecs.BOM_UTF8).decode())
    except (ValueError, RecursionError) as error:
        return Error(f"row: is not valid JSON in UTF-8: {error}")
    return row if isinstance(row, dict) else Error("row: is not a JSON object; write one object a line")


def _is_unicode(text: str) -> bool:
    """JSON can spell a lone surrogate, which Arrow cannot hold."""
    return text.isascii() or text.encode(errors="replace").decode() == text


def find_types(lines: Iterable[bytes]) -> dict[str, type]:
    seen: dict[str, set[type]] = {}
    for row in map(_parse, lines):
        for key, value in row.items() if isinstance(row, dict) else ():
            if _is_unicode(key):
                seen.setdefault(key, set()).update(() if value is None else [type(value)])
    narrowest: list[tuple[set[type], type]] = [({bool}, bool), ({int}, int), ({int, float}, float)]
    return {
        key: next((kind for fitting, kind in narrowest if types and types <= fitting), str)
        for key, types in seen.items()
    }


def _take_cell(row: dict[str, Any], key: str, kind: type) -> Any:
    """Leaves in the row a value that the column cannot hold as it is."""
    value = row.get(key)
    if value is None:
        fits = True
    elif type(value) is str:
        fits = kind is str and _is_unicode(value)
    elif type(value) is int:
        fits = (kind is int and -(2**63) <= value < 2**63) or (kind is float and abs(value) <= 2**53)
    elif kind is str and isinstance(value, list | dict):
        fits, value = True, json.dumps(value)
    else:
        fits = type(value) is kind
    if not fits:
        return None
    row.pop(key, None)
    return value


class LineWorker(Worker):
    def __init__(self, job: Job, keep: Mapping[str, type]) -> None:
        super().__init__(job)
        self.keep = keep

    def __call__(self, lines: Any) -> Any:
        parsed = [_parse(line) for line in lines["bytes"].to_pylist()]
        decided = self.decide([self._request(row) for row in parsed])
        rows = [row if isinstance(row, dict) else {} for row in parsed]
        kept = {
            key: pa.array([_take_cell(row, key, kind) for row in rows], ARROW_TYPES[kind])
            for key, kind in self.keep.items()
        }
        other = pa.array([json.dumps(row) if row else None for row in rows], pa.string())
        added = zip(ADDED_NAMES, (lines["file"], lines["line"], other), strict=True)
        return pa.table(kept | decided | {self.job.prefix + name: column for name, column in added})

    def _request(self, row: dict[str, Any] | Error) -> Any:
        if isinstance(row, Error):
            return row
        if self.job.column:
            return row.get(self.job.column)
        is_plain = type(row.get("text")) is str and "messages" not in row and "current_route" not in row
        return row["text"] if is_plain else row
