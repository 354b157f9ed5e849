import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from turnout._core import Decision


@dataclass(frozen=True, kw_only=True)
class Mistake:
    row: int  # its place among the examples, from 0
    text: str  # the last message
    label: str | None
    kind: Literal["rejected", "wrong_route", "wrongly_routed", "not_routed"]
    decision: Decision


class Evaluation:
    """The fields of `turnout eval --json`, and the mistakes. Shares run from 0 to 1."""

    # What users get at the router's own thresholds: each a count, its share, and that share's 95% interval.
    routed_right: int
    routed_right_rate: float | None
    routed_right_low: float | None
    routed_right_high: float | None
    stopped: int
    stopped_rate: float | None
    stopped_low: float | None
    stopped_high: float | None
    wrong_among_routed: int
    wrong_among_routed_rate: float | None
    wrong_among_routed_low: float | None
    wrong_among_routed_high: float | None
    balanced: float | None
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
    certainty_error: float | None
    certainty_right: float | None
    certainty_wrong: float | None

    left_at_layer: dict[str, float]
    truncated: int
    also_in_training: int
    unknown_routes: list[str]
    confusions: list[dict[str, Any]]
    routes: list[dict[str, Any]]
    risk_curve: list[dict[str, Any]]
    confidence_bins: list[dict[str, Any]]
    certainty_bins: list[dict[str, Any]]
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
            f"Evaluation(examples={self.examples}, routed_right={self.routed_right}, "
            f"negatives={self.negatives}, stopped={self.stopped}, "
            f"wrong_among_routed={self.wrong_among_routed}, accuracy={self.accuracy:.4f})"
        )


@dataclass(frozen=True, kw_only=True)
class OutcomeEvaluation:
    """The fields of `turnout eval --json` for a router of outcomes. Its intervals are of 95%."""

    dial: float
    kept: float  # the share of the best model's quality
    kept_low: float
    kept_high: float
    saving: float  # the share of its cost
    saving_low: float
    saving_high: float
    quality: float  # the mean score
    cost: float
    shares: dict[str, float]  # of the prompts, by model
    best_model: str
    prompts: int
    estimated: bool  # whether some prompts lack some models' outcomes
    apgr: float | None
    length_apgr: float | None
    unfamiliar: int
    also_in_training: int
    notes: list[str]
    models: list[dict[str, Any]] = field(repr=False)
    curve: list[dict[str, Any]] = field(repr=False)  # the first ten fields at each setting of the dial
    baselines: list[dict[str, Any]] = field(repr=False)
