from collections.abc import Mapping
from typing import Any, Final, Literal, final

from turnout._types import Progress, StrPath

__version__: str

class Error(RuntimeError): ...
class UsageError(Error, ValueError): ...

@final
class Candidate:
    __match_args__ = ("route", "probability")
    route: Final[str]
    probability: Final[float]

@final
class Neighbour:
    __match_args__ = ("example", "text", "route", "similarity")
    example: Final[int | None]
    text: Final[str | None]
    route: Final[str | None]
    similarity: Final[float]

@final
class Explanation:
    __match_args__ = ("nearest", "runner_up")
    nearest: Final[list[Neighbour]]
    runner_up: Final[Candidate | None]

@final
class Intent:
    __match_args__ = ("route", "confidence", "text")
    route: Final[str]
    confidence: Final[float]
    text: Final[str]

@final
class Judgement:
    __match_args__ = ("outcome", "error")
    outcome: Final[Literal["chose", "abstained", "guarded", "failed"]]
    error: Final[str | None]

@final
class TokenUsage:
    __match_args__ = ("input_tokens", "output_tokens")
    input_tokens: Final[int]
    output_tokens: Final[int]

@final
class Decision:
    __match_args__ = (
        "route",
        "verdict",
        "confidence",
        "in_scope",
        "candidates",
        "parent",
        "target",
        "metadata",
        "excluded",
        "intents",
        "explanation",
        "judge",
        "usage",
        "parent_confidence",
        "basis",
        "tokens",
        "truncated",
        "layers",
        "router_version",
    )
    route: Final[str | None]
    verdict: Final[Literal["routed", "ambiguous", "out_of_scope"]]
    confidence: Final[float]
    in_scope: Final[float]
    candidates: Final[list[Candidate]]
    parent: Final[str | None]
    target: Final[str | None]
    metadata: Final[dict[str, Any] | None]
    excluded: Final[str | None]
    intents: Final[list[Intent] | None]
    explanation: Final[Explanation | None]
    judge: Final[Judgement | None]
    usage: Final[TokenUsage | None]
    parent_confidence: Final[float]
    basis: Final[Literal["last_turn", "conversation", "current_route"]]
    tokens: Final[int]
    truncated: Final[bool]
    layers: Final[int]
    router_version: Final[str]
    def to_json(self) -> str: ...
    def to_dict(self) -> dict[str, Any]: ...

@final
class RouteDetails:
    __match_args__ = ("name", "parent", "target", "metadata", "min_confidence")
    name: Final[str]
    parent: Final[str | None]
    target: Final[str | None]
    metadata: Final[dict[str, Any] | None]
    min_confidence: Final[float | None]

@final
class ErrorBudget:
    __match_args__ = ("max_error", "promised", "rows", "negatives", "routed")
    max_error: Final[float]
    promised: Final[bool]
    rows: Final[int]
    negatives: Final[int]
    routed: Final[float]

@final
class RouterInfo:
    __match_args__ = (
        "version",
        "method",
        "model",
        "layers",
        "examples",
        "negatives",
        "held_out",
        "held_out_accuracy",
        "budget",
        "advice",
        "routes",
        "details",
        "settings",
        "precision",
        "max_tokens",
        "truncated",
        "held_out_early",
        "validated",
        "validation_accuracy",
        "bundled",
        "corrections",
        "unfitted",
    )
    version: Final[str]
    method: Final[str]
    model: Final[str]
    layers: Final[int]
    examples: Final[int]
    negatives: Final[int]
    held_out: Final[int]
    held_out_accuracy: Final[float]
    budget: Final[ErrorBudget | None]
    advice: Final[list[str]]
    routes: Final[list[str]]
    details: Final[list[RouteDetails]]
    settings: Final[dict[str, str]]
    precision: Final[Literal["int8", "f32"]]
    max_tokens: Final[int]
    truncated: Final[int]
    held_out_early: Final[float]
    validated: Final[int]
    validation_accuracy: Final[float]
    bundled: Final[bool]
    corrections: Final[int]
    unfitted: Final[int]

# The rest is private to the package.

def check_request(request: object, what: str) -> None: ...

@final
class Dataset:
    notes: Final[list[str]]
    @staticmethod
    def read(
        sources: list[tuple[str | None, object]],
        text_column: str | None = None,
        label_column: str | None = None,
        sheet: str | None = None,
    ) -> Dataset: ...
    def to_json_lines(self) -> str: ...

@final
class Router:
    info: Final[RouterInfo]
    @staticmethod
    def train(
        data: Dataset,
        validation: Dataset,
        options: Mapping[str, object],
        threads: int,
        progress: Progress | None,
    ) -> Router: ...
    @staticmethod
    def load(
        file: StrPath, model: str | None, llm: object, threads: int, progress: Progress | None
    ) -> Router: ...
    def save(self, file: StrPath, examples: bool, bundle: bool) -> None: ...
    def route(self, request: object, options: Mapping[str, object]) -> Decision: ...
    def route_batch(
        self, requests: object, options: Mapping[str, object], progress: Progress | None
    ) -> list[Decision]: ...
    def learn(
        self,
        data: Dataset,
        remove_routes: object,
        remove_examples: object,
        rename: object,
        progress: Progress | None,
    ) -> Router: ...
    def refit(
        self, check: Dataset, validation: Dataset, progress: Progress | None
    ) -> tuple[Router, bool, int, float, float]: ...
    def evaluate(
        self, data: Dataset, options: Mapping[str, object], by: object, progress: Progress | None
    ) -> tuple[str, list[tuple[Any, ...]]]: ...
    def export(self) -> Dataset: ...
    def never_free(self) -> None: ...
