"""Sorts what a user gives as data into files and objects, which the library reads by the same rules."""

import math
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from turnout import _core
from turnout._types import Data, Label

NOT_ROUTES = {"", "oos", "out_of_scope", "nlu_fallback"}

# A name for messages and an object, or None and a path.
_Source = tuple[str | None, object]


class DataWarning(UserWarning):
    """Something in the data was skipped, ignored or merged."""


def as_list(items: Any, name: str, wanted: str) -> list[Any]:
    """Refuses what would be taken apart into letters, keys or the names of columns."""
    is_table = hasattr(type(items), "columns")
    if is_table or isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise TypeError(f"{name}: expected {wanted}, not {type(items).__name__}")
    return items.to_pylist() if hasattr(items, "to_pylist") else list(items)


def reusable(options: Mapping[str, Any]) -> Any:
    """Options that are kept for many calls, with any iterator read into a list."""
    return {name: list(value) if isinstance(value, Iterator) else value for name, value in options.items()}


def _row(request: Any, label: Label) -> dict[str, Any]:
    if isinstance(request, Mapping):
        return {**request, "label": label}
    is_conversation = isinstance(request, Iterable) and not isinstance(request, str | bytes)
    return (
        {"messages": list(request), "label": label} if is_conversation else {"text": request, "label": label}
    )


def _labelled(name: str, texts: Any, labels: Any) -> _Source:
    texts = as_list(texts, name, "a list of texts to go with the labels")
    labels = as_list(labels, "labels", "a list with a label for each text")
    if len(texts) != len(labels):
        raise _core.Error(f"{name}: has {len(texts)} texts for {len(labels)} labels; give each text one")
    return name, list(map(_row, texts, labels))


def _rows_of_table(table: Any) -> Any:
    for method in ("to_dicts", "to_pylist"):  # Polars, Arrow
        if hasattr(type(table), method):
            return getattr(table, method)()
    return table.to_dict("records")


def _without_bulk(row: dict[Any, Any]) -> dict[Any, Any]:
    """A table may also hold embeddings, images and infinite scores, none of which an example keeps."""

    def is_bulk(cell: Any) -> bool:
        if isinstance(cell, list | tuple):
            return bool(cell) and isinstance(cell[0], float)
        if getattr(cell, "ndim", 0) > 0:
            return getattr(cell.dtype, "kind", "f") in "fiub"
        return isinstance(cell, bytes) or (isinstance(cell, float) and math.isinf(cell))

    return {key: cell for key, cell in row.items() if key == "text" or not is_bulk(cell)}


def _sources(name: str, data: Any) -> list[_Source]:
    if isinstance(data, str | os.PathLike):
        return [(None, data)]
    if hasattr(type(data), "columns"):
        return [(name, list(map(_without_bulk, _rows_of_table(data))))]
    if isinstance(data, Mapping) or hasattr(data, "model_dump"):
        return [(name, data)]
    items = as_list(data, name, "files, a table, a dict of routes or a list of rows")
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        for item in items:
            if isinstance(item, str) and not os.path.exists(item):  # noqa: PTH110 (it takes any text)
                raise _core.Error(
                    f"{name}: there is no file {item[:80]!r}; if these are texts, give labels too"
                )
        return [(None, item) for item in items]
    return [(name, [_row(*i) if isinstance(i, tuple | list) and len(i) == 2 else i for i in items])]


def _routes(routes: Any) -> _Source:
    if isinstance(routes, str | os.PathLike):
        return None, routes
    # Under this key nothing is guessed, so a route may be called "text" or "version".
    return "routes", {"routes": routes} if isinstance(routes, Mapping) else routes


def read(
    name: str,
    data: Data | None,
    labels: Iterable[Label] | None = None,
    routes: Data | None = None,
    **names: str | None,
) -> _core.Dataset:
    """Its warnings point at whoever called its caller. `names` are those of columns and of a sheet."""
    sources: list[_Source] = []
    if labels is not None:
        sources.append(_labelled(name, data, labels))
    elif data is not None:
        sources += _sources(name, data)
    if routes is not None:
        sources.append(_routes(routes))
    dataset = _core.Dataset.read(sources, **names)
    for note in dataset.notes:
        warnings.warn(note, DataWarning, stacklevel=3)
    return dataset
