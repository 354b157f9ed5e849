"""The types of arguments, and the names that public classes go by."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum
from typing import Any, Literal, Protocol, TypeAlias, TypedDict


def publish(module: Mapping[str, Any]) -> None:
    """Pickles record a class's module, so it must be the public one, whose globals these are."""
    for name in module["__all__"]:
        if isinstance(module[name], type):
            module[name].__module__ = module["__name__"]


class Table(Protocol):
    """A table of pandas, Polars or Arrow."""

    @property
    def columns(self) -> Any: ...


StrPath: TypeAlias = str | os.PathLike[str]
Route: TypeAlias = str | int | Enum
Label: TypeAlias = Route | float | None

Request: TypeAlias = str | Sequence[Any] | Mapping[str, Any]
"""A text, a list of messages, or a dict of `text` or `messages` and perhaps `current_route` and `routes`."""

Data: TypeAlias = StrPath | Table | Mapping[Any, Any] | Iterable[Any]
"""Files or folders, a table, a dict of routes, a list of rows or pairs, a tuple (texts, labels), or texts."""

Progress: TypeAlias = Callable[[str, int, int], object]
"""Called with a task's name, how much of it is done, and its total. An exception ends the work."""


class LlmEndpoint(TypedDict, total=False):
    """An OpenAI-compatible endpoint."""

    url: str  # what comes before /chat/completions
    model: str
    timeout: float  # seconds for one call
    key_variable: str  # the environment variable that holds the key; by default TURNOUT_LLM_KEY


class RouteOptions(TypedDict, total=False):
    """The keyword arguments of routing. None leaves one at its default."""

    top_k: int | None  # the most candidates to list; 5
    explain: bool | None  # add the nearest examples and the runner-up
    multi: bool | None  # list each route that the prompt asks for
    allow: Iterable[Route] | None  # the only routes that may be chosen
    deny: Iterable[Route] | None
    current_route: Route | None  # where a turn with no subject of its own stays
    early_exit: bool | None  # False runs all the router's layers
    harness_tags: Iterable[str] | None  # also cut <NAME>...</NAME> from messages
    judge: LlmEndpoint | None  # asked to settle ambiguous decisions
    quality: float | None  # for a router of outcomes, in place of its own dial


class TrainOptions(TypedDict, total=False):
    """The keyword arguments of training. None leaves one at the method's default."""

    method: str | None
    model: StrPath | None  # an alias, a Hugging Face id or a folder
    layers: int | None  # the deepest layer that may be run
    max_tokens: int | None  # how much of a prompt is read
    settings: Mapping[str, str | float | bool] | None  # the method's own, such as {"k": 256}
    precision: Literal["int8", "f32"] | None
    calibrate: bool | None  # False leaves probabilities as the method's paper defines them
    early_exit: bool | None  # False fits no stage but the last
    max_error: float | None  # the largest share of routed requests that may go wrong
    traffic: StrPath | Iterable[Request] | None  # unlabelled requests to learn from, or a log of them
    seed: int | None
    harness_tags: Iterable[str] | None  # in place of the usual ones
    quality: float | None  # for outcomes: the share of the best model's quality to keep; 0.98
