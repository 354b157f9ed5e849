"""The figures for traffic of which some belongs to no route. All are percentages."""

import math
from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

from quality import metrics
from quality.lab import Outcome

NO_ROUTE = "oos"
HEADINGS = ("Accuracy", "Routed right", "Stopped", "Balanced", "Wrong among routed")


class Scores(NamedTuple):
    accuracy: float  # of the requests that have a route, those whose first candidate is right
    routed_right: float  # of the same, those that are routed, and rightly
    stopped: float  # of the requests of no route, those that are not routed
    balanced: float  # the mean of the last two
    wrong_among_routed: float  # of all that are routed, those of no route or of another


def with_a_route(outcomes: list[Outcome]) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.label != NO_ROUTE]


def score(outcomes: list[Outcome]) -> Scores:
    inside = with_a_route(outcomes)
    right = metrics.routed_right(inside)
    stopped = 100 - metrics.routed([outcome for outcome in outcomes if outcome.label == NO_ROUTE])
    wrong = metrics.error_among_routed(outcomes)
    return Scores(metrics.accuracy(inside), right, stopped, (right + stopped) / 2, wrong)


def mean(scores: Iterable[Scores]) -> Scores:
    return Scores(*map(fmean, zip(*scores, strict=True)))


def at_best_threshold(outcomes: list[Outcome]) -> list[Outcome]:
    """Routes the outcomes whose `in_scope` reaches the threshold that gives the best balanced score."""
    inside = len(with_a_route(outcomes))
    outside = len(outcomes) - inside
    # What routing the requests with each score adds to the balanced score, in whole units.
    gains: defaultdict[float, int] = defaultdict(int)
    for outcome in outcomes:
        gains[outcome.in_scope] += (
            -inside if outcome.label == NO_ROUTE else outside * (outcome.first == outcome.label)
        )
    total, best, threshold = 0, 0, math.inf
    for value in sorted(gains, reverse=True):
        total += gains[value]
        if total > best:
            best, threshold = total, value
    return [
        outcome._replace(verdict="routed" if outcome.in_scope >= threshold else "out_of_scope")
        for outcome in outcomes
    ]


def cells(figures: Iterable[float]) -> list[str]:
    """A share of no rows is NaN, and is left blank."""
    return ["" if math.isnan(figure) else f"{figure:.1f}" for figure in figures]
