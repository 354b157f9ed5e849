import pickle
from typing import Any

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from support import columns, example_rows
from turnout.sklearn import TurnoutClassifier

TEXTS, LABELS = columns(example_rows("domains.jsonl"))
FEW = ["I was charged twice", "send my invoice", "book a flight", "find me a hotel"]


def test_it_is_an_estimator() -> None:
    classifier = TurnoutClassifier(layers=2, settings={"c": 10})
    assert is_classifier(classifier)
    assert clone(classifier).get_params() == classifier.get_params()
    with pytest.raises(NotFittedError):
        classifier.predict(FEW)
    classifier.set_params(layers=3).fit(TEXTS, LABELS)
    assert classifier.router_.info.layers == 3
    assert not hasattr(clone(classifier), "router_")
    copy = pickle.loads(pickle.dumps(classifier))
    assert np.array_equal(copy.predict_proba(FEW), classifier.predict_proba(FEW))


@pytest.mark.parametrize("pair", [(10, 9), (True, False), (2.0, 1.0), ("oos", "b"), ("a ", "a"), ("B", "")])
def test_labels_keep_their_type(pair: tuple[Any, Any]) -> None:
    labels = np.repeat(pair, 2)
    classifier = TurnoutClassifier(model="small").fit(FEW, labels)
    assert classifier.classes_.tolist() == sorted(pair)
    predicted = classifier.predict(FEW)
    assert predicted.dtype == labels.dtype
    assert predicted.tolist() == labels.tolist()
    probabilities = classifier.predict_proba([*FEW, ""])
    assert probabilities.argmax(axis=1)[:4].tolist() == [1, 1, 0, 0]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, rtol=1e-12)
    assert classifier.predict([]).shape == (0,)


def test_cross_validation_in_other_processes() -> None:
    assert (
        cross_val_score(TurnoutClassifier(model="small", threads=1), TEXTS, LABELS, cv=2, n_jobs=2).min()
        > 0.8
    )


def test_a_grid_search_over_a_table() -> None:
    frame = pd.DataFrame({"text": TEXTS, "number": 0})
    pipeline = make_pipeline(
        ColumnTransformer([("text", "passthrough", ["text"])]), TurnoutClassifier(layers=2)
    )
    grid = {"turnoutclassifier__max_tokens": [3, 64]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise").fit(
        frame, LABELS
    )
    assert search.best_params_ == {"turnoutclassifier__max_tokens": 64}


def test_bad_input_is_refused() -> None:
    with pytest.raises(TypeError, match="X: expected a list of texts"):
        TurnoutClassifier().fit("ab", [0, 1])
    with pytest.raises(ValueError, match="X: has 2 columns"):
        TurnoutClassifier().fit(np.array([FEW, FEW]).T, [0, 0, 1, 1])
    with pytest.raises(ValueError, match="continuous"):
        TurnoutClassifier().fit(FEW, [0.1, 0.2, 0.3, 0.4])
