"""The default method beside logistic regression and the semantic-router package, on the same model.

Both are given the vectors of `turnout embed --precision f32`, so that each text goes through the model once.
Their packages are imported on use, because no other part needs them.
"""

from collections.abc import Callable
from functools import partial
from importlib.metadata import PackageNotFoundError, version

from common import Row
from quality import metrics
from quality.data import by_label
from quality.lab import Outcome, Vector, digest, remembered
from quality.report import Figure
from quality.study import Study, title

Peer = Callable[[list[Row], list[Row], dict[str, Vector]], list[Outcome]]


def logistic(c: float, examples: list[Row], queries: list[Row], vectors: dict[str, Vector]) -> list[Outcome]:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=c, max_iter=1000)
    model.fit([vectors[row["text"]] for row in examples], [row["label"] for row in examples])
    probabilities = model.predict_proba([vectors[row["text"]] for row in queries])
    return [
        Outcome(row["label"], str(model.classes_[each.argmax()]), float(each.max()))
        for row, each in zip(queries, probabilities, strict=True)
    ]


def semantic_router(examples: list[Row], queries: list[Row], vectors: dict[str, Vector]) -> list[Outcome]:
    from semantic_router import IndexedRouter, Route
    from semantic_router.encoders import DenseEncoder

    class StoredVectors(DenseEncoder):  # type: ignore[misc]
        def __call__(self, docs: list[str]) -> list[list[float]]:
            return [list(vectors[text]) for text in docs]

    routes = [
        Route(name=name, utterances=[row["text"] for row in rows])
        for name, rows in by_label(examples).items()
    ]
    # Its default settings, which have no threshold: every query gets a route and a score.
    router = IndexedRouter(StoredVectors(name="stored"), routes)
    choices = (router(row["text"]) for row in queries)
    return [
        Outcome(row["label"], choice.name, choice.confidence)
        for row, choice in zip(queries, choices, strict=True)
    ]


# Name: the package, and how to run it.
PEERS: dict[str, tuple[str, Peer]] = {
    "logistic, C=1": ("scikit-learn", partial(logistic, 1)),
    "logistic, C=100": ("scikit-learn", partial(logistic, 100)),
    "semantic-router": ("semantic-router", semantic_router),
}


def run_peer(study: Study, name: str, examples: list[Row], queries: list[Row]) -> list[Outcome]:
    package, peer = PEERS[name]
    try:
        key = digest(name, version(package), study.model, examples, queries)
    except PackageNotFoundError:
        raise SystemExit(
            f"{package} is not installed; use bench/run, or leave out the part 'peers'"
        ) from None
    return remembered(
        study.lab.cache / f"peer-{key}.json",
        lambda: peer(examples, queries, study.lab.embed(study.model, examples + queries)),
    )


def peers_table(study: Study) -> None:
    note = f"all on {study.model}; the peers read vectors from `turnout embed --precision f32`"
    study.report.table("Peers", "turnout", *PEERS, note=note)
    for name, shots in study.selected():
        training, queries = study.training(name, shots), study.data.queries(name)
        negatives = study.data.negatives() if name == "clinc150" else []
        ours, count = study.lab.route(training, queries), len(queries)
        theirs = [run_peer(study, peer, training.rows, queries + negatives) for peer in PEERS]
        scores = [metrics.accuracy(outcomes[:count]) for outcomes in theirs]
        study.report.row(title(name, shots), Figure(metrics.accuracy(ours), least=max(scores)), *scores)
        if negatives:
            auroc = metrics.auroc(ours, study.lab.route(training, negatives))
            scores = [metrics.auroc(outcomes[:count], outcomes[count:]) for outcomes in theirs]
            study.report.row(f"{title(name, shots)}, AUROC", Figure(auroc, least=max(scores)), *scores)
