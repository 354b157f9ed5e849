"""A router as a scikit-learn classifier of texts."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from turnout._data import NOT_ROUTES, as_list
from turnout._router import Router
from turnout._types import StrPath

__all__ = ["TurnoutClassifier"]


def _route_names(classes: Iterable[object]) -> list[str]:
    """Each label as it is written, since a route's name helps to define it, unless that cannot be a name."""
    names: dict[str, None] = {}
    for label in classes:
        name = str(label).encode(errors="replace").decode().strip()
        while name in names or name in NOT_ROUTES:
            name += "_"
        names[name] = None
    return list(names)


def _texts(samples: Any) -> list[Any]:
    if getattr(samples, "ndim", 1) == 2:
        if samples.shape[1] != 1:
            raise ValueError(f"X: has {samples.shape[1]} columns; give only the one with the texts")
        samples = np.asarray(samples)[:, 0]
    return as_list(samples, "X", "a list of texts")


class TurnoutClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Takes texts or conversations, and always answers with one of the labels that it was fitted on.

    That is the best guess, even for a text that is ambiguous, out of scope or declines that label, so act on
    the decisions of `router_` instead. The parameters are those of `Router.train`.
    """

    def __init__(
        self,
        *,
        method: str | None = None,
        model: StrPath | None = None,
        layers: int | None = None,
        max_tokens: int | None = None,
        settings: Mapping[str, str | float | bool] | None = None,
        precision: Literal["int8", "f32"] = "int8",
        calibrate: bool = True,
        early_exit: bool = True,
        seed: int = 0,
        threads: int = 0,
    ) -> None:
        self.method = method
        self.model = model
        self.layers = layers
        self.max_tokens = max_tokens
        self.settings = settings
        self.precision = precision
        self.calibrate = calibrate
        self.early_exit = early_exit
        self.seed = seed
        self.threads = threads

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        labels = column_or_1d(y, warn=True)
        check_classification_targets(labels)
        classes, places = np.unique(labels, return_inverse=True)
        names = _route_names(classes)
        self.router_ = Router.train(_texts(X), [names[place] for place in places], **self.get_params())
        self.classes_ = classes
        self._columns = {name: column for column, name in enumerate(names)}
        return self

    def predict_proba(self, X: Any) -> Any:  # noqa: N803
        """A row for each text, with a column for each of `classes_`."""
        check_is_fitted(self)
        texts = _texts(X)
        probabilities = np.zeros((len(texts), len(self.classes_)))
        step = 4096  # bounds the memory of the decisions, which list every route
        for start in range(0, len(texts), step):
            decisions = self.router_.route_batch(texts[start : start + step], top_k=len(self.classes_))
            for row, decision in zip(probabilities[start:], decisions, strict=False):
                for candidate in decision.candidates:
                    row[self._columns[candidate.route]] = candidate.probability
        # An LLM that abstains gives none, and single precision is too coarse for log_loss's check of the sum.
        probabilities[probabilities.sum(axis=1) == 0] = 1
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Any:  # noqa: N803
        columns = self.predict_proba(X).argmax(axis=1)
        return self.classes_[columns]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags
