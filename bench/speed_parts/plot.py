"""Accuracy against the latencies that the parts `query` and `package` have kept."""

import json

import numpy as np

from common import parse_rows, turnout
from quality import metrics, peers
from quality.lab import Vector
from speed_parts.report import Result, kept_rows, on
from speed_parts.routing import PACKAGE
from speed_parts.setup import OURS, OURS_FULL, PEERS, REFERENCE, Setup, say

# The better of the two values that accuracy.py tries.
LOGISTIC_C = 100


def our_accuracy(setup: Setup, name: str) -> float:
    flags = ["--no-early-exit"] if name == OURS_FULL else []
    decisions = parse_rows(
        turnout("route", setup.router, "--input", setup.clinc_file("test"), "--json", *flags)
    )
    pairs = zip(decisions, setup.clinc("test"), strict=True)
    return metrics.percent(decision["candidates"][0]["route"] == row["label"] for decision, row in pairs)


def peer_accuracy(setup: Setup, name: str) -> float:
    # In f32 the engines give the same vectors.
    engine = name if name.endswith("int8") else REFERENCE
    file = setup.cache / f"accuracy-{PACKAGE if name == PACKAGE else PEERS[engine][1]}-{setup.share:g}.json"
    if not file.exists():
        vectors: dict[str, Vector] = {}
        for split in ("train", "test"):
            texts = [row["text"] for row in setup.clinc(split)]
            vectors.update(zip(texts, np.load(setup.vectors(engine, split)), strict=True))
        say(f"Scoring {name}")
        task = setup.clinc("train"), setup.clinc("test"), vectors
        outcomes = peers.semantic_router(*task) if name == PACKAGE else peers.logistic(*task, LOGISTIC_C)
        file.write_text(json.dumps(metrics.accuracy(outcomes)))
    return float(json.loads(file.read_text()))


def plot(setup: Setup) -> Result:
    from tables.figures import trade_off

    rows = kept_rows(setup.out / "query.json")
    rows += [row for row in kept_rows(setup.out / "package.json") if row["Contender"] == PACKAGE]
    threads = min(row["Threads"] for row in rows)
    points = {}
    for row in rows:
        if row["Threads"] == threads:
            name = row["Contender"]
            accuracy = (our_accuracy if name in (OURS, OURS_FULL) else peer_accuracy)(setup, name)
            points[f"{name} + logistic regression" if name in PEERS else name] = (row["Mean, ms"], accuracy)
    file = setup.out / "accuracy-latency.svg"
    trade_off(file, f"mean time of one query on {on(threads)}, ms", "CLINC150 accuracy, %", points)
    return Result(
        "Accuracy against latency",
        ["Contender", "Mean, ms", "Accuracy, %"],
        [[name, time, f"{accuracy:.2f}"] for name, (time, accuracy) in points.items()],
        notes=[
            f"The plot is {file}. The engines' times leave out their logistic regression (C={LOGISTIC_C})."
        ],
    )
