"""The default method beside logistic regression and the semantic-router package, on the same model.

Both are given the vectors of `turnout embed --precision f32`, so that each text goes through the model once.
Their packages are imported on use, because most parts do not need them.
"""

from importlib.metadata import PackageNotFoundError, version
from typing import Any, NamedTuple

from common import Row
from quality import metrics
from quality.data import by_label
from quality.lab import Lab, Outcome, Vector, digest, remembered
from quality.report import Figure
from quality.study import Study, title


def logistic(examples: list[Row], queries: list[Row], vectors: dict[str, Vector], c: float) -> list[Outcome]:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=c, max_iter=1000)
    model.fit([vectors[row["text"]] for row in examples], [row["label"] for row in examples])
    probabilities = model.predict_proba([vectors[row["text"]] for row in queries])
    return [
        Outcome(row["label"], str(model.classes_[each.argmax()]), float(each.max()))
        for row, each in zip(queries, probabilities, strict=True)
    ]


def semantic_router(
    examples: list[Row], queries: list[Row], vectors: dict[str, Vector], **settings: Any
) -> list[Outcome]:
    from semantic_router import IndexedRouter, Route
    from semantic_router.encoders import DenseEncoder

    class StoredVectors(DenseEncoder):  # type: ignore[misc]
        def __call__(self, docs: list[str]) -> list[list[float]]:
            return [list(vectors[text]) for text in docs]

    routes = [
        Route(name=name, utterances=[row["text"] for row in rows])
        for name, rows in by_label(examples).items()
    ]
    # It has no threshold by default, so every query gets a route and a score.
    router = IndexedRouter(StoredVectors(name="stored"), routes, **settings)
    choices = (router(row["text"]) for row in queries)
    return [
        Outcome(row["label"], choice.name, choice.confidence)
        for row, choice in zip(queries, choices, strict=True)
    ]


class Peer(NamedTuple):
    package: str
    settings: dict[str, Any]


PEERS = {
    "logistic, C=1": Peer("scikit-learn", {"c": 1}),
    "logistic, C=100": Peer("scikit-learn", {"c": 100}),
    "semantic-router": Peer("semantic-router", {}),
}


def run_peer(lab: Lab, model: str, peer: Peer, examples: list[Row], queries: list[Row]) -> list[Outcome]:
    """Every query is routed, and `in_scope` holds the peer's score for its choice."""
    try:
        key = digest(peer, version(peer.package), model, examples, queries)
    except PackageNotFoundError:
        raise SystemExit(f"{peer.package} is not installed; use bench/run, which installs it") from None

    def compute() -> list[Outcome]:
        vectors = lab.embed(model, examples + queries)
        if peer.package == "scikit-learn":
            return logistic(examples, queries, vectors, **peer.settings)
        return semantic_router(examples, queries, vectors, **peer.settings)

    return remembered(lab.cache / f"peer-{key}.json", compute)


def peers_table(study: Study) -> None:
    note = f"all on {study.model}; the peers read vectors from `turnout embed --precision f32`"
    study.report.table("Peers", "turnout", *PEERS, note=note)
    for name, shots in study.selected():
        training, queries = study.training(name, shots), study.data.queries(name)
        negatives = study.data.negatives() if name == "clinc150" else []
        ours, count = study.lab.route(training, queries), len(queries)
        theirs = [
            run_peer(study.lab, study.model, peer, training.rows, queries + negatives)
            for peer in PEERS.values()
        ]
        scores = [metrics.accuracy(outcomes[:count]) for outcomes in theirs]
        study.report.row(title(name, shots), Figure(metrics.accuracy(ours), least=max(scores)), *scores)
        if negatives:
            auroc = metrics.auroc(ours, study.lab.route(training, negatives))
            scores = [metrics.auroc(outcomes[:count], outcomes[count:]) for outcomes in theirs]
            study.report.row(f"{title(name, shots)}, AUROC", Figure(auroc, least=max(scores)), *scores)
