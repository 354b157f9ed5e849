"""Sorts what a user gives as data into files and objects, which the library reads by the same rules."""

import math
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from turnout import _core
from turnout._errors import DataWarning, missing_file, needing
from turnout._types import Data, Label

NOT_ROUTES = {"", "oos", "out_of_scope", "nlu_fallback"}

# A name for messages and an object, or None and a path.
_Source = tuple[str | None, object]


def as_list(items: Any, name: str, wanted: str) -> list[Any]:
    """Refuses what would be taken apart into letters, keys or the names of columns."""
    is_table = hasattr(type(items), "columns")
    if is_table or isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise TypeError(f"{name}: expected {wanted}, not {type(items).__name__}")
    return items.to_pylist() if hasattr(items, "to_pylist") else list(items)


def reusable(options: Mapping[str, Any]) -> Any:
    """Options that are kept for many calls, with any iterator read into a list."""
    return {name: list(value) if isinstance(value, Iterator) else value for name, value in options.items()}


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _row(request: Any, label: Label) -> dict[str, Any]:
    if isinstance(request, Mapping):
        return {**request, "label": label}
    if _is_list(request):
        return {"messages": list(request), "label": label}
    return {"text": request, "label": label}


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


def _route_map(routes: Mapping[Any, Any]) -> dict[str, Any]:
    """Under this key nothing is guessed, so a route may be called "text" or "version"."""
    return {"routes": {str(key) if isinstance(key, bool) else key: value for key, value in routes.items()}}


def _has_column_of_labels(data: Mapping[Any, Any]) -> bool:
    """Columns are equally long. Labels repeat, and a route's examples hardly do."""
    lists = list(data.values())
    if not all(isinstance(items, list) and len(items) == len(lists[0]) > 0 for items in lists):
        return False
    return any(2 * len(set(map(repr, items))) <= len(items) for items in lists)


def _of_dict(name: str, data: Mapping[Any, Any], names: Mapping[str, str | None]) -> object:
    """Every key is a route, unless the keys are those of the two columns, or of a file of routes."""
    named = names.get("text_column"), names.get("label_column")
    columns = named[0] or "text", named[1] or "label"
    if all(column in data for column in columns):
        others = [key for key in data if key not in columns]
        if others and not any(named):
            raise _core.Error(
                f"{name}: has {others[0]!r} beside 'text' and 'label'; if the keys are columns, "
                "say so with text_column=, and if they are routes, give the dict as routes="
            )
        return data
    if not data or "routes" in data:
        return data
    if _has_column_of_labels(data):
        warnings.warn(
            f"{name}: each key is read as a route; if they are columns, give text_column= and label_column=",
            DataWarning,
            stacklevel=5,
        )
    return _route_map(data)


def _is_series_by_route(data: Any) -> bool:
    """As from pandas' groupby(label)[text].apply(list)."""
    if not hasattr(type(data), "to_dict") or not hasattr(getattr(data, "index", None), "is_unique"):
        return False
    has_names = data.index.name is not None or all(isinstance(key, str) for key in data.index)
    return has_names and all(map(_is_list, data))


def _sources(name: str, data: Any, names: Mapping[str, str | None]) -> list[_Source]:
    if isinstance(data, str | os.PathLike):
        return [(None, data)]
    if hasattr(type(data), "columns"):
        return [(name, list(map(_without_bulk, _rows_of_table(data))))]
    if isinstance(data, Mapping):
        return [(name, _of_dict(name, data, names))]
    if hasattr(data, "model_dump"):
        return [(name, data)]
    if _is_series_by_route(data):
        if not data.index.is_unique:
            raise _core.Error(f"{name}: its index names a route twice; give each route one list")
        return [(name, _route_map(data.to_dict()))]
    if isinstance(data, tuple) and len(data) == 2 and all(map(_is_list, data)):
        if all(isinstance(part, tuple) and len(part) == 2 for part in data):
            raise _core.Error(
                f"{name}: could be two pairs, or texts and labels; give a list of pairs, or two lists"
            )
        return [_labelled(name, *data)]
    items = as_list(data, name, "files, a table, a dict of routes or a list of rows")
    if items and all(isinstance(item, str | os.PathLike) for item in items):
        for item in items:
            if isinstance(item, str) and not os.path.exists(item):  # noqa: PTH110 (it takes any text)
                raise missing_file(
                    f"{name}: there is no file {item[:80]!r}; if these are texts, give labels too"
                )
        return [(None, item) for item in items]
    return [(name, [_row(*i) if isinstance(i, tuple | list) and len(i) == 2 else i for i in items])]


def _routes(routes: Any) -> _Source:
    if isinstance(routes, str | os.PathLike):
        return None, routes
    return "routes", _route_map(routes) if isinstance(routes, Mapping) else routes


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
        sources += _sources(name, data, names)
    if routes is not None:
        sources.append(_routes(routes))
    with needing(path for source, path in sources if source is None):
        dataset = _core.Dataset.read(sources, **names)
    for note in dataset.notes:
        warnings.warn(note, DataWarning, stacklevel=3)
    return dataset
