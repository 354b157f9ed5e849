"""Another engine as the backbone: it runs the model, and hands over activations. See docs/prefill.md.

Values come in as float32 in host memory, by the buffer protocol or DLPack: an `array.array("f")`, a
`memoryview`, a NumPy array or a tensor. They are read during the call, and not kept.
"""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias, Unpack

from turnout import _core, _data
from turnout._core import Decision, UsageError
from turnout._errors import BackboneWarning, needing
from turnout._labelling import with_traffic_read
from turnout._router import Router, _check_threads, _file_of, _path
from turnout._types import Data, Label, Progress, Request, RouteOptions, StrPath, TrainOptions

__all__ = [
    "Backbone",
    "BackboneInfo",
    "BackboneWarning",
    "Pooling",
    "Prefill",
    "Prompt",
    "Site",
    "Stages",
    "Tap",
    "Tokenization",
    "backbone_of",
    "taps_of",
]

Site: TypeAlias = Literal["hidden", "q", "k", "v", "o", "gate", "up", "down"]
"""A layer's hidden state, or a projection's output: after the bias, before any norm, RoPE or activation."""

Pooling: TypeAlias = Literal["mean", "first", "last", "max", "moments", "norm_moments"]
"""Moments are the means and then the unbiased variances: of each coordinate, or of |y| / sqrt(width)."""


@dataclass(frozen=True)
class Tap:
    """A place in the model, and the way to reduce it over a prompt's tokens."""

    layer: int  # 0 is what enters the first block; i is block i, from 1, before any final norm
    site: Site
    width: int  # floats for each token
    pooling: Pooling = "mean"
    normalised: bool = False  # for y = W z + b: W z / ((|z| + 1e-8) (rms(W) + 1e-8)) in place of y

    @property
    def size(self) -> int:
        """Floats after pooling."""
        return {"moments": 2 * self.width, "norm_moments": 2}.get(self.pooling, self.width)


@dataclass(frozen=True)
class Prompt:
    """What the model reads. Taps pool the tokens from `pool_begin` up to `pool_end`."""

    ids: Sequence[int]  # an array or a tensor becomes a list
    pool_begin: int
    pool_end: int

    def __post_init__(self) -> None:
        for name in ("ids", "pool_begin", "pool_end"):
            if hasattr(value := getattr(self, name), "tolist"):
                object.__setattr__(self, name, value.tolist())


@dataclass(frozen=True)
class BackboneInfo:
    """Which engine runs which model. A router records this."""

    engine: str  # such as "torch"; ours is "turnout"
    model: str  # a hub id or a path; two are of one model if their last parts agree
    number_type: str  # such as "bf16"
    layers: int
    max_tokens: int
    vocabulary: int
    widths: dict[Site, int]  # of "hidden", and of the projections that the engine can give
    decoder: bool = True
    checksum: str = ""  # whatever tells these weights from others of that name and type


@dataclass(frozen=True, kw_only=True)
class Tokenization:
    """How a backbone's model reads text."""

    tokenizer_json: str = ""  # the file's contents; without them, `Backbone.encode` is called
    prefix: Sequence[int] = ()  # with `encode`: the ids that go around a plain text
    suffix: Sequence[int] = ()
    start_token: int | None = None  # the beginning-of-text token, whether or not it is added
    chat_prefix: Sequence[int] = ()  # for the setting prompt=chat: the ids around one user message,
    chat_suffix: Sequence[int] = ()
    chat_template: str = ""  # or else the Jinja source of a template that docs/models.md lists


Stages: TypeAlias = tuple[tuple[Tap, ...], ...]


def _stages(lists: list[list[tuple[Any, ...]]]) -> Stages:
    return tuple(tuple(Tap(*tap) for tap in taps) for taps in lists)


def _native(router: Router) -> _core.Router:
    if not isinstance(router, Router):
        raise TypeError(f"router: expected a Router, not {type(router).__name__}")
    return router._native


class Prefill:
    """One prompt's exchange with an engine, which adds what it computes, raw or pooled, until `done`."""

    def __init__(self, router: Router, request: Request | Prompt, **options: Unpack[RouteOptions]) -> None:
        """The router reads a request as it does an example. With no text, this is done at once.

        options: as for `Router.route`, but for multi and judge.
        """
        make = _core.Prefill.of_prompt if isinstance(request, Prompt) else _core.Prefill.of_request
        self._handle = make(_native(router), request, options)

    @classmethod
    def of_taps(cls, taps: Iterable[Tap], prompt: Prompt) -> Self:
        """For features alone: one stage, and no decision."""
        taps = list(taps)
        if not isinstance(prompt, Prompt) or not all(isinstance(tap, Tap) for tap in taps):
            raise TypeError("of_taps: expected a list of Tap and a Prompt")
        return cls._wrap(_core.Prefill.of_taps(taps, prompt))

    @classmethod
    def _wrap(cls, handle: _core.Prefill) -> Self:
        prefill = cls.__new__(cls)
        prefill._handle = handle
        return prefill

    @cached_property
    def prompt(self) -> Prompt:
        return Prompt(*self._handle.prompt())

    @cached_property
    def stages(self) -> Stages:
        """The taps of each stage. A stage that has them all either decides or passes on to the next."""
        return _stages(self._handle.stages())

    def wants(self, layer: int, site: Site = "hidden", *, normalised: bool = False) -> bool:
        """Whether `add` still has a use for this place."""
        return self._handle.wants(layer, site, normalised)

    def add(
        self,
        layer: int,
        site: Site,
        values: Any,
        *,
        first_token: int = 0,
        normalised: bool = False,
        scales: Any = None,
    ) -> bool:
        """Takes [tokens, width] values, ignores them if they are not wanted, and returns `done`.

        Places may come in any order, but the chunks of one come in theirs.

        first_token: the place of the first row among the prompt's ids.
        normalised: whether the values are those that `Tap.normalised` defines.
        scales: a float32 for each token, by which its row counts as multiplied.
        """
        return self._handle.add(layer, site, values, first_token, normalised, scales)

    def add_pooled(self, stage: int, features: Any) -> bool:
        """Takes all the taps of a stage, pooled by the engine, one after another, and returns `done`."""
        return self._handle.add_pooled(stage, features)

    @property
    def done(self) -> bool:
        return self._handle.done()

    def decision(self) -> Decision:
        """Raises unless it is `done`, naming a tap that is missing."""
        return self._handle.decision()

    def features(self) -> "array[float]":
        """Those of the last stage reached, as `add_pooled` takes them. Raises unless it is `done`."""
        return array("f", self._handle.features())


class Backbone(ABC):
    """A model that the caller runs. What its methods raise reaches the caller of the router."""

    @abstractmethod
    def info(self) -> BackboneInfo: ...

    @abstractmethod
    def tokenization(self) -> Tokenization: ...

    def encode(self, text: str, special: bool) -> Sequence[int]:
        """A text's own ids. Control tokens stay text unless `special`. Several threads call it at once."""
        raise NotImplementedError(f"{type(self).__name__}: define encode(), or give a tokenizer_json")

    @abstractmethod
    def run(self, prefills: list[Prefill]) -> None:
        """Reads each prompt until it is done. They have the same stages, and last until this returns."""

    def train(
        self,
        data: Data | None = None,
        labels: Iterable[Label] | None = None,
        *,
        routes: Data | None = None,
        validation: Data | None = None,
        text_column: str | None = None,
        label_column: str | None = None,
        sheet: str | None = None,
        threads: int = 0,
        progress: Progress | None = None,
        **options: Unpack[TrainOptions],
    ) -> Router:
        """As `Router.train`, without `model`. The router routes and learns on this backbone."""
        if data is None and labels is None and routes is None:
            raise TypeError("there is nothing to train on; give data or routes")
        names = {"text_column": text_column, "label_column": label_column, "sheet": sheet}
        examples = _data.read("data", data, labels, routes, **names)
        held_out = _data.read("validation", validation, None, None, **names)
        threads = _check_threads(threads)
        native = _core.train_on(self, examples, held_out, with_traffic_read(options), threads, progress)
        return _Guest.of(self, native, threads)

    def load(self, file: StrPath, *, threads: int = 0) -> Router:
        """As `Router.load`, but opens no model. Refuses a router of another model or shape."""
        threads = _check_threads(threads)
        with needing([file]):
            native = _core.load_on(self, _path(file), threads)
        return _Guest.of(self, native, threads)._warn_of_backbone()

    def _run(self, handles: list[_core.Prefill]) -> None:
        self.run([Prefill._wrap(handle) for handle in handles])

    def _check_hosts(self, router: Router) -> None:
        _native(router)
        if not isinstance(router, _Guest) or router._backbone is not self:
            raise UsageError(
                "the router runs on another backbone; save it, and open it with this one's load()"
            )


class _Guest(Router):
    """A router on a Backbone, which it keeps alive, and takes along into a pickle."""

    _backbone: Backbone

    @classmethod
    def of(cls, backbone: Backbone, native: _core.Router, threads: int) -> Self:
        router = cls._wrap(native, threads)
        router._backbone = backbone
        return router

    def _derive(self, native: _core.Router) -> Self:
        return self.of(self._backbone, native, self._threads)

    def __getstate__(self) -> dict[str, Any]:
        return {"contents": self.to_bytes(), "backbone": self._backbone, "threads": self._threads}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._backbone = state["backbone"]
        with _file_of(state["contents"]) as file:
            self._hold(_core.load_on(self._backbone, file, state["threads"]), state["threads"], None)


def taps_of(router: Router) -> Stages:
    """`Prefill.stages` for any prompt."""
    return _stages(_core.taps_of(_native(router)))


def backbone_of(router: Router) -> BackboneInfo:
    """What made the router's features."""
    return BackboneInfo(*_core.backbone_of(_native(router)))
