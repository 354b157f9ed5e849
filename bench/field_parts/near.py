"""Small routers on traffic of which a third or more belongs to no route, and is close to one."""

import random
from dataclasses import dataclass

from common import Row, read_rows
from field_parts import scores
from field_parts.scores import NO_ROUTE, Scores
from field_parts.study import REALISTIC, TITLES, Study
from quality.data import by_label
from quality.peers import Peer, run_peer
from tables.study import print_table

BUSINESSES = ("mattress", "fantasy_sports", "pharmacy")
# The most queries for each intent, so that no set takes long.
HELD_OUT_SETS = {"hwu64": 20, "clinc150": 6}
# The model that these peers are usually run with.
USUAL_MODEL = "small"
# Each peer gets whichever of its settings does best. semantic-router's own `fit` is not among them: it maps
# scores to probabilities in the same order, so it cannot better the best threshold.
PEERS = {
    "logistic regression": [Peer("scikit-learn", {"c": c}) for c in (1, 10, 100)],
    "semantic-router": [
        Peer("semantic-router", {"aggregation": aggregation, "top_k": top_k})
        for aggregation, top_k in (("mean", 5), ("max", 5), ("sum", 5), ("sum", 10))
    ],
}


@dataclass(frozen=True)
class Traffic:
    title: str
    examples: list[Row]
    requests: list[Row]


def with_intents_held_out(study: Study, name: str, most_queries: int) -> Traffic:
    """A third of the intents lose their examples, and their queries then belong to no route."""
    rng = random.Random(f"near {name}")
    examples = study.data.train(name, "10")
    intents = sorted(by_label(examples))
    held_out = set(rng.sample(intents, len(intents) // 3))
    requests = [
        row | {"label": NO_ROUTE} if intent in held_out else row
        for intent, rows in sorted(by_label(study.data.queries(name)).items())
        for row in rng.sample(rows, min(most_queries, len(rows)))
    ]
    kept = [row for row in examples if row["label"] not in held_out]
    return Traffic(f"{TITLES[name]}, a third held out", kept, requests)


def public_sets(study: Study) -> list[Traffic]:
    return [
        Traffic(f"`{name}`", study.data.train(name, "10"), study.data.queries(name))
        for name in ("near_banking77", "near_clinc_banking")
    ] + [with_intents_held_out(study, name, most) for name, most in HELD_OUT_SETS.items()]


def model_written_sets(study: Study) -> list[Traffic]:
    return [
        Traffic(
            f"`{name}`, model-written",
            read_rows(REALISTIC / name / "train.jsonl"),
            study.scored(REALISTIC / name / "traffic"),
        )
        for name in BUSINESSES
    ]


def best_of_peer(study: Study, name: str, model: str, traffic: Traffic) -> Scores:
    runs = (run_peer(study.lab, model, peer, traffic.examples, traffic.requests) for peer in PEERS[name])
    return max((scores.score(scores.at_best_threshold(run)) for run in runs), key=lambda each: each.balanced)


def contenders(study: Study, traffic: Traffic) -> dict[str, Scores]:
    training = study.training(traffic.examples)
    results = {"turnout": scores.score(study.lab.route(training, traffic.requests))}
    for suffix, model in (("", study.lab.model_of(training)), (" on MiniLM", USUAL_MODEL)):
        results |= {name + suffix: best_of_peer(study, name, model, traffic) for name in PEERS}
    return results


def near(study: Study) -> None:
    groups = {"public": public_sets(study), "model-written": model_written_sets(study)}
    sets = [traffic for group in groups.values() for traffic in group]
    results = {traffic.title: contenders(study, traffic) for traffic in sets}
    names = list(results[sets[0].title])
    for kind, group in groups.items():
        print_table(
            f"Near misses: the mean of {len(group)} {kind} sets",
            ["Router", "Threshold", *scores.HEADINGS],
            (
                [
                    name,
                    "its own" if name == "turnout" else "the best in hindsight",
                    *scores.cells(scores.mean(results[traffic.title][name] for traffic in group)),
                ]
                for name in names
            ),
        )
    print_table(
        "Near misses: turnout on each set",
        ["Set", "Routes", "Requests", "Of no route", "Model", *scores.HEADINGS],
        (
            [
                traffic.title,
                len(by_label(traffic.examples)),
                f"{len(traffic.requests):,}",
                f"{len(by_label(traffic.requests)[NO_ROUTE]):,}",
                study.model_cell(study.training(traffic.examples)),
                *scores.cells(results[traffic.title]["turnout"]),
            ]
            for traffic in sets
        ),
    )
    print_table(
        "Near misses: the peers' balanced score on each set, at their best settings and thresholds",
        ["Set", *names[1:]],
        ([title, *scores.cells(row[name].balanced for name in names[1:])] for title, row in results.items()),
    )
