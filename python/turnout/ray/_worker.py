"""What a worker does with a batch."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import ray

from turnout._core import Decision, Error, UsageError, check_request
from turnout._data import NOT_ROUTES
from turnout._router import Router
from turnout._types import LlmEndpoint, RouteOptions

_FIELDS = {
    "route": pa.string(),
    "verdict": pa.string(),
    "certainty": pa.float64(),
    "confidence": pa.float64(),
    "in_scope": pa.float64(),
    "declined": pa.string(),
}


@dataclass(frozen=True)
class Job:
    router: Any  # a reference to its file's contents, in Ray's object store
    column: str | None
    prefix: str
    options: RouteOptions
    llm: LlmEndpoint | None = None  # the endpoint that the router was given

    def check_names(self, present: Collection[str], also_added: Iterable[str] = ()) -> None:
        for name in (*_FIELDS, "decision", "error", *also_added):
            if self.prefix + name in present:
                raise UsageError(
                    f"the data already has a column {self.prefix + name!r}; give another prefix="
                )


class Worker:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.router = Router.from_bytes(ray.get(job.router), llm=job.llm, threads=1)
        self.labels = {*self.router.info.routes, *NOT_ROUTES}

    def decide(self, requests: list[Any]) -> dict[str, Any]:
        """The columns to add. An exception in place of a request is that row's error."""
        faults = [None if type(request) is str else self._fault_of(request) for request in requests]
        sound = [request for request, fault in zip(requests, faults, strict=True) if fault is None]
        answers = iter(self._route(sound))
        outcomes = [next(answers) if fault is None else fault for fault in faults]
        decisions = [outcome if isinstance(outcome, Decision) else None for outcome in outcomes]
        columns = {
            name: pa.array([getattr(decision, name, None) for decision in decisions], kind)
            for name, kind in _FIELDS.items()
        }
        columns["decision"] = pa.array(
            [decision and decision.to_json() for decision in decisions], pa.string()
        )
        errors = [None if isinstance(outcome, Decision) else str(outcome) for outcome in outcomes]
        columns["error"] = pa.array(errors, pa.string())
        return {self.job.prefix + name: column for name, column in columns.items()}

    def _fault_of(self, request: Any) -> Exception | None:
        if isinstance(request, Exception):
            return request
        try:
            check_request(request, self.job.column or "row")
        except (TypeError, Error) as error:
            return error
        # The library passes over a route that it lacks. In data that is likelier a slip.
        current = request.get("current_route") if isinstance(request, dict) else None
        if isinstance(current, str) and current.strip() not in self.labels:
            return Error(
                f"row: the current route {current[:60]!r} is none of the router's; check its spelling"
            )
        return None

    def _route(self, requests: list[Any]) -> Iterable[Decision | Error]:
        if self.router.info.method != "llm":
            return self.router.route_batch(requests, **self.job.options)
        return map(self._ask, requests)

    def _ask(self, request: Any) -> Decision | Error:
        """A call that fails costs only its own row."""
        try:
            return self.router.route(request, **self.job.options)
        except Error as error:
            return error


def _values(column: Any) -> list[Any]:
    try:
        values: list[Any] = column.to_pylist()
    except UnicodeDecodeError:
        if len(column) == 1:
            return [Error("row: is not valid UTF-8")]
        return _values(column[: len(column) // 2]) + _values(column[len(column) // 2 :])
    return values


class TableWorker(Worker):
    def __call__(self, table: Any) -> Any:
        self.job.check_names(table.column_names)
        for name, column in self.decide(self._requests(table)).items():
            table = table.append_column(name, column)
        return table

    def _requests(self, table: Any) -> list[Any]:
        wanted = [self.job.column] if self.job.column else ["text", "messages", "current_route"]
        names = [name for name in wanted if name in table.column_names]
        if not names or (names == ["current_route"] and not self.job.column):
            raise UsageError(f"the data has no column {wanted[0]!r}, only {table.column_names}; give column=")
        return _values(table[names[0]] if len(names) == 1 else table.select(names))
