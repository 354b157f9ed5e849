import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from turnout._core import Decision


@dataclass(frozen=True, kw_only=True)
class Mistake:
    row: int  # its place among the examples, from 0
    text: str  # the last message
    label: str | None
    kind: Literal["rejected", "wrong_route", "wrongly_routed"]
    decision: Decision


class Evaluation:
    """The fields of `turnout eval --json`, and the mistakes. Shares run from 0 to 1."""

    # These judge the candidates, whatever the verdict, of the examples that have a route.
    examples: int
    accuracy: float
    accuracy_low: float
    accuracy_high: float
    balanced_accuracy: float
    macro_f1: float
    top_3: float
    top_5: float
    top_10: float
    calibration_error: float | None
    confidence_right: float | None
    confidence_wrong: float | None
    # These judge the verdicts.
    routed: int
    rejected: int
    rejected_rate: float | None
    negatives: int
    negatives_routed: int
    negatives_routed_rate: float | None
    routed_error: float | None
    scope_auroc: float | None

    left_at_layer: dict[str, float]
    truncated: int
    also_in_training: int
    unknown_routes: list[str]
    confusions: list[dict[str, Any]]
    routes: list[dict[str, Any]]
    risk_curve: list[dict[str, Any]]
    confidence_bins: list[dict[str, Any]]
    groups: list[dict[str, Any]]
    mistakes: list[Mistake]

    def __init__(self, scores: str, mistakes: Iterable[tuple[Any, ...]]) -> None:
        vars(self).update(json.loads(scores))
        self.mistakes = [
            Mistake(row=row, text=text, label=label, kind=kind, decision=decision)
            for row, text, label, kind, decision in mistakes
        ]
        self._scores = scores

    def to_dict(self) -> dict[str, Any]:
        """What `turnout eval --json` prints."""
        scores: dict[str, Any] = json.loads(self._scores)
        return scores

    def __repr__(self) -> str:
        return (
            f"Evaluation(examples={self.examples}, accuracy={self.accuracy:.4f}, routed={self.routed}, "
            f"rejected={self.rejected}, negatives={self.negatives}, negatives_routed={self.negatives_routed})"
        )
