"""Scores for lists of outcomes, computed without the program's own `eval`."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from statistics import fmean

from quality.lab import Outcome

CALIBRATION_BINS = 15


def percent(flags: Iterable[bool]) -> float:
    """NaN if there are none, which misses any target."""
    values = list(flags)
    return 100 * fmean(values) if values else float("nan")


def accuracy(outcomes: list[Outcome]) -> float:
    return percent(outcome.first == outcome.label for outcome in outcomes)


def rejected(outcomes: list[Outcome]) -> float:
    return percent(outcome.verdict == "out_of_scope" for outcome in outcomes)


def routed(outcomes: list[Outcome]) -> float:
    return percent(outcome.verdict == "routed" for outcome in outcomes)


def routed_right(outcomes: list[Outcome]) -> float:
    return percent(outcome.verdict == "routed" and outcome.first == outcome.label for outcome in outcomes)


def error_among_routed(outcomes: list[Outcome]) -> float:
    return 100 - accuracy([outcome for outcome in outcomes if outcome.verdict == "routed"])


def left_at_layer_0(outcomes: list[Outcome]) -> float:
    return percent(outcome.layers == 0 for outcome in outcomes)


def auroc(inside: list[Outcome], outside: list[Outcome]) -> float:
    """The chance that a query in scope scores above one that is not. A tie counts half."""
    scores = sorted(outcome.in_scope for outcome in outside)
    below = (bisect_left(scores, each.in_scope) + bisect_right(scores, each.in_scope) for each in inside)
    return 100 * fmean(below) / (2 * len(scores))


def calibration_error(outcomes: list[Outcome]) -> float:
    """The gap between confidence and accuracy in bins of equal width, weighted by their rows."""
    gaps = [0.0] * CALIBRATION_BINS
    for outcome in outcomes:
        index = min(int(outcome.confidence * CALIBRATION_BINS), CALIBRATION_BINS - 1)
        gaps[index] += outcome.confidence - (outcome.first == outcome.label)
    return sum(map(abs, gaps)) / len(outcomes)
