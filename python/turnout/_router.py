import json
import os
import threading
import warnings
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Self, Unpack

from turnout import _core, _data
from turnout._core import Decision, RouterInfo, RoutingCounts
from turnout._errors import BackboneWarning, needing
from turnout._evaluation import Evaluation, OutcomeEvaluation
from turnout._labelling import ProposedRoute, Selection, requests_of, with_traffic_read
from turnout._types import (
    Data,
    Label,
    LlmEndpoint,
    Progress,
    Request,
    Route,
    RouteOptions,
    StrPath,
    TrainOptions,
)

# asyncio, pathlib and tempfile are imported where they are used: each would add much to `import turnout`.


@contextmanager
def _scratch_file() -> Iterator[Any]:
    """The path of a file that has no name on the disk, and so never outlives the process."""
    import pathlib
    import tempfile

    with tempfile.TemporaryFile() as file:
        yield pathlib.Path(f"/proc/self/fd/{file.fileno()}")


@contextmanager
def _file_of(contents: bytes) -> Iterator[Any]:
    """Errors name the argument, and not a file that the caller never saw."""
    with _scratch_file() as file:
        file.write_bytes(contents)
        try:
            yield file
        except _core.Error as error:
            error.args = (str(error).replace(str(file), "contents"),)
            raise


def _check_threads(threads: int) -> int:
    if isinstance(threads, bool) or not hasattr(threads, "__index__"):
        raise TypeError(f"threads: expected an int, not {type(threads).__name__}")
    return int(threads)


def _path(file: StrPath) -> str:
    path = os.fsdecode(file)
    if "\0" in path:
        raise _core.UsageError("file: has a null byte; give a path, or use Router.from_bytes")
    return path


class Router:
    """A trained router, from `Router.train` or `Router.load`.

    It never changes: `learn` returns another. Any number of threads may use one, and none holds the GIL while
    the model runs. A pickle holds the model only if the router came from a bundle.
    """

    _alive: ClassVar[weakref.WeakSet["Router"]] = weakref.WeakSet()
    _reloading: ClassVar[threading.Lock] = threading.Lock()

    _held: _core.Router
    _is_inherited: bool  # through a fork, which leaves its threads behind and may leave its locks locked
    _threads: int
    _model: str | None  # where load() was told that the model is
    _llm: LlmEndpoint | None  # the endpoint that the user gave, as opposed to the one in the file

    def __init__(self) -> None:
        raise TypeError("a Router comes from Router.train() or Router.load()")

    @classmethod
    def train(
        cls,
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
    ) -> Self:
        """Fits a router, and downloads its model if that is not in the Hugging Face cache.

        data: texts to go with `labels`; or a dict of routes, a table, a list of rows or pairs, or files.
        labels: a str, an int, a bool or an Enum for each text. None and NaN mean that it belongs to no route.
        routes: descriptions, targets and the like, by route; or a list of routes or of tools.
        validation: examples to calibrate on, and not to learn.
        threads: for training, and then for routing; 0 means one for each core.
        options: method, model, layers, max_tokens, settings, precision, calibrate, early_exit, max_error,
            traffic, seed, harness_tags and quality; see `TrainOptions`.
        """
        if data is None and labels is None and routes is None:
            raise TypeError("there is nothing to train on; give data or routes")
        names = {"text_column": text_column, "label_column": label_column, "sheet": sheet}
        examples = _data.read("data", data, labels, routes, **names)
        held_out = _data.read("validation", validation, None, None, **names)
        threads = _check_threads(threads)
        native = _core.Router.train(examples, held_out, with_traffic_read(options), threads, progress)
        llm: LlmEndpoint | None = None
        if options.get("method") == "llm":
            llm = {"url": native.info.settings["url"]}
        return cls._wrap(native, threads, llm=llm)

    @classmethod
    def load(
        cls,
        file: StrPath,
        *,
        model: StrPath | None = None,
        llm: LlmEndpoint | None = None,
        threads: int = 0,
        progress: Progress | None = None,
    ) -> Self:
        """Reads a router's file, with a `BackboneWarning` if another engine or number type made it.

        model: where its model is, if that has moved.
        llm: for the method "llm", the endpoint. It needs a `url` to route, since the file's is never asked.
        """
        return cls._load(file, model, threads, llm, progress)._warn_of_backbone()

    @classmethod
    def _load(
        cls,
        file: StrPath,
        model: StrPath | None,
        threads: int,
        llm: LlmEndpoint | None = None,
        progress: Progress | None = None,
    ) -> Self:
        if model is not None:
            model = _path(model)
            if os.path.exists(model):  # noqa: PTH110
                model = os.path.abspath(model)  # noqa: PTH100 (a pickle may be opened in another folder)
        threads = _check_threads(threads)
        with needing([file]):
            native = _core.Router.load(_path(file), model, llm, threads, progress)
        return cls._wrap(native, threads, model, llm.copy() if llm else None)

    def _warn_of_backbone(self) -> Self:
        """The warning points at whoever called this one's caller."""
        if warning := _core.backbone_warning(self._held):
            warnings.warn(warning, BackboneWarning, stacklevel=3)
        return self

    @classmethod
    def from_bytes(
        cls,
        contents: bytes,
        *,
        model: StrPath | None = None,
        llm: LlmEndpoint | None = None,
        threads: int = 0,
    ) -> Self:
        """Reads the contents of a router's file. The options are those of `load`."""
        with _file_of(contents) as file:
            return cls._load(file, model, threads, llm)._warn_of_backbone()

    def save(
        self, file: StrPath, *, examples: bool = True, bundle: bool | None = None, overwrite: bool = False
    ) -> None:
        """Replaces `file` in one step.

        examples: whether to keep the examples' texts.
        bundle: whether to add the model, so that the file needs nothing else; by default, if it came with it.
        overwrite: whether to replace a router that has learned what this one lacks, and that it does not
            come from.
        """
        bundle = self.info.bundled if bundle is None else bundle
        path = _path(file)
        with needing([os.path.dirname(path) or "."]):  # noqa: PTH120
            self._held.save(path, bool(examples), bool(bundle), bool(overwrite))

    def to_bytes(self, *, examples: bool = True, bundle: bool | None = None) -> bytes:
        """What `save` would write."""
        with _scratch_file() as file:
            self.save(file, examples=examples, bundle=bundle)
            contents: bytes = file.read_bytes()
        return contents

    @property
    def info(self) -> RouterInfo:
        return self._held.info

    def route(self, request: Request, **options: Unpack[RouteOptions]) -> Decision:
        """Decides where a text or a list of messages goes.

        options: top_k, explain, multi, allow, deny, current_route, early_exit, harness_tags, judge and
            quality; see `RouteOptions`.
        """
        return self._native.route(request, options)

    async def aroute(self, request: Request, **options: Unpack[RouteOptions]) -> Decision:
        """`route`, on a thread of the running asyncio loop's executor."""
        import asyncio

        return await asyncio.to_thread(self.route, request, **options)

    def route_batch(
        self,
        requests: Iterable[Request],
        *,
        progress: Progress | None = None,
        **options: Unpack[RouteOptions],
    ) -> list[Decision]:
        """The decisions that `route` would give one by one, sooner."""
        return self._native.route_batch(requests, options, progress)

    def learn(
        self,
        data: Data | None = None,
        labels: Iterable[Label] | None = None,
        *,
        routes: Data | None = None,
        remove_routes: Iterable[Route] = (),
        remove_examples: Iterable[Request | int] = (),
        rename: Mapping[Any, Route] | None = None,
        text_column: str | None = None,
        label_column: str | None = None,
        sheet: str | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Returns a router that also knows these examples and routes, which are given as to `train`.

        Removals go first, then the new names, and then what is added.

        remove_examples: texts, or ids as in `Neighbour.example`.
        rename: each route's new name. Routes that end up with one name are merged.
        """
        names = {"text_column": text_column, "label_column": label_column, "sheet": sheet}
        lesson = _data.read("data", data, labels, routes, **names)
        rename = {} if rename is None else rename
        return self._derive(self._native.learn(lesson, remove_routes, remove_examples, rename, progress))

    def choose_for_labelling(
        self,
        traffic: StrPath | Iterable[Request],
        count: int = 200,
        *,
        random_share: float = 0.4,
        seed: int = 0,
        judge: LlmEndpoint | None = None,
        progress: Progress | None = None,
    ) -> Selection:
        """Chooses the requests of a log or a list that are most worth labelling.

        random_share: how many of them are drawn at random, so that training can measure the error.
        judge: an LLM that fills in the labels, which are then marked as model-labelled.
        """
        lines, groups = _core.choose_for_labelling(
            self._native, requests_of(traffic), count, random_share, seed, judge, progress
        )
        rows = [json.loads(line) for line in lines.split("\n") if line]
        proposed = [
            ProposedRoute(name=name, requests=requests, texts=texts, nearest_route=nearest)
            for name, requests, texts, nearest in groups
        ]
        return Selection(rows=rows, groups=proposed)

    def refit(
        self, *, check: Data | None = None, validation: Data | None = None, progress: Progress | None = None
    ) -> "Refit":
        """Fits and calibrates it again on its present examples, unless that scores worse on `check`."""
        examples = _data.read("check", check), _data.read("validation", validation)
        native, kept, held_out, before, after, reason, was, now = self._native.refit(*examples, progress)
        return Refit(
            router=self._derive(native),
            kept=kept,
            held_out=held_out,
            before=before,
            after=after,
            routing_before=was,
            routing_after=now,
            reason=reason,
        )

    def evaluate(
        self,
        data: Data,
        labels: Iterable[Label] | None = None,
        *,
        by: Iterable[str] = (),
        text_column: str | None = None,
        label_column: str | None = None,
        sheet: str | None = None,
        progress: Progress | None = None,
        **options: Unpack[RouteOptions],
    ) -> Evaluation:
        """Scores it on examples, which are given as to `train`. `by` names columns to split the scores by."""
        names = {"text_column": text_column, "label_column": label_column, "sheet": sheet}
        examples = _data.read("data", data, labels, None, **names)
        return Evaluation(*self._native.evaluate(examples, options, by, progress))

    def evaluate_outcomes(
        self,
        data: Data,
        *,
        text_column: str | None = None,
        sheet: str | None = None,
        progress: Progress | None = None,
        **options: Unpack[RouteOptions],
    ) -> OutcomeEvaluation:
        """Scores a router of outcomes over its whole dial, on outcomes that are given as to `train`."""
        outcomes = _data.read("data", data, None, None, text_column=text_column, sheet=sheet)
        return OutcomeEvaluation(**json.loads(self._native.evaluate_outcomes(outcomes, options, progress)))

    def export(self) -> list[dict[str, Any]]:
        """Its routes and examples, as rows that `train` takes."""
        rows = [json.loads(line) for line in self._held.export().to_json_lines().split("\n") if line]
        # A row with only a route's name adds nothing to its examples, and `train` would warn of it.
        with_examples = {row["label"] for row in rows if "text" in row or "messages" in row}
        return [row for row in rows if len(row) > 1 or row["label"] not in with_examples]

    def __repr__(self) -> str:
        info = self.info
        return (
            f"<Router {info.version}: {len(info.routes)} routes, {info.examples} examples, "
            f"method {info.method!r}, model {info.model!r}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        model = None if self.info.bundled else self._model
        return {"contents": self.to_bytes(), "model": model, "threads": self._threads, "llm": self._llm}

    def __setstate__(self, state: dict[str, Any]) -> None:
        with _file_of(state["contents"]) as file:
            loaded = Router._load(file, state["model"], state["threads"], state.get("llm"))
        self._hold(loaded._held, loaded._threads, loaded._model, loaded._llm)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @classmethod
    def _wrap(
        cls, native: _core.Router, threads: int = 0, model: str | None = None, llm: LlmEndpoint | None = None
    ) -> Self:
        router = cls.__new__(cls)
        router._hold(native, threads, model, llm)
        return router

    def _derive(self, native: _core.Router) -> Self:
        return self._wrap(native, self._threads, self._model, self._llm)

    def _hold(
        self, native: _core.Router, threads: int, model: str | None, llm: LlmEndpoint | None = None
    ) -> None:
        self._held, self._threads, self._model, self._llm = native, threads, model, llm
        self._is_inherited = False
        Router._alive.add(self)

    @property
    def _native(self) -> _core.Router:
        """The library's router, fit to run its model in this process."""
        if self._is_inherited:
            with Router._reloading:
                if self._is_inherited:
                    self.__setstate__(self.__getstate__())
        return self._held

    @staticmethod
    def _after_fork() -> None:
        Router._reloading = threading.Lock()
        for router in Router._alive:
            router._held.never_free()  # which would wait for its threads
            router._is_inherited = True


os.register_at_fork(after_in_child=Router._after_fork)


@dataclass(frozen=True, kw_only=True)
class Refit:
    router: Router  # the refitted one if it was kept, and otherwise one like the old
    kept: bool
    held_out: int  # how many rows the two were compared on
    before: float  # their accuracies
    after: float
    routing_before: RoutingCounts  # what the two did with those rows
    routing_after: RoutingCounts
    reason: str = ""  # why it was not kept
