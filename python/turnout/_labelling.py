"""Unlabelled requests, and the choice of those to label."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from turnout import _core
from turnout._errors import DataWarning, needing
from turnout._types import Request, StrPath


@dataclass(frozen=True, kw_only=True)
class ProposedRoute:
    """Requests that are like one another, and probably like no route."""

    name: str
    requests: int  # repeats included
    texts: list[str]  # distinct, most typical first
    nearest_route: str


@dataclass(frozen=True, kw_only=True)
class Selection:
    """What `turnout label` chooses. Fill in each row's "label" ("oos" for no route), and train on them."""

    rows: list[dict[str, Any]]
    groups: list[ProposedRoute]


def read_traffic(
    file: StrPath,
    *,
    most: int = 10000,
    seed: int = 0,
    text_column: str | None = None,
    sheet: str | None = None,
) -> list[Request]:
    """A uniform sample of a log or of a folder of logs, in any form that the command reads."""
    with needing([file]):
        requests, notes = _core.read_traffic(os.fsdecode(file), most, seed, text_column, sheet)
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=2)
    return requests


def requests_of(traffic: StrPath | Iterable[Request]) -> Iterable[Request]:
    return read_traffic(traffic) if isinstance(traffic, str | os.PathLike) else traffic


def with_traffic_read(options: Mapping[str, Any]) -> Mapping[str, Any]:
    traffic = options.get("traffic")
    return options if traffic is None else {**options, "traffic": requests_of(traffic)}
