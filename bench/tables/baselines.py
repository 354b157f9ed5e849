"""LatentGate's baselines that are not turnout's methods. Each gives its accuracy on each test file."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from common import read_rows


def columns(file: Path) -> tuple[list[str], list[str]]:
    rows = read_rows(file)
    return [row["text"] for row in rows], [row["label"] for row in rows]


def accuracies(predict: Callable[[list[str]], Sequence[str]], tests: Sequence[Path]) -> list[float]:
    return [float(np.mean(np.array(predict(texts)) == labels)) for texts, labels in map(columns, tests)]


def tfidf_svm(train: Path, tests: Sequence[Path]) -> list[float]:
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC(random_state=0))
    return accuracies(model.fit(*columns(train)).predict, tests)


def setfit(train: Path, tests: Sequence[Path], pairs: int) -> list[float]:
    """MiniLM tuned on `pairs` alike and unlike pairs for each example. Its default is far more."""
    # Imported here, since they bring PyTorch and only this baseline needs them.
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    texts, labels = columns(train)
    model = SetFitModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(folder, num_iterations=pairs, save_strategy="no", report_to="none")
        Trainer(model, arguments, Dataset.from_dict({"text": texts, "label": labels})).train()
    return accuracies(model.predict, tests)
