"""Measures conversations, routes with parents, and prompts that ask for several things."""

import json
import random
from statistics import mean

from common import BUILD, Row
from quality.desk import Desk, run_parts
from quality.report import Figure

CASES = 500
# These are model-written.
REPLIES = (
    "Here you are.",
    "Sure, one moment.",
    "Done. Is there anything else?",
    "I have looked that up for you.",
)
QUESTIONS = (
    "Which one do you mean?",
    "For what date?",
    "Could you give me the number?",
    "Where would that be?",
)
CHECKS = ("Shall I go ahead?", "Do you want me to proceed?", "I can do that now. OK?")
APPROVALS = ("yes", "yes, do that", "ok", "sure, go ahead", "please do", "yep, sounds good", "Yes please!")
ANSWERS = ("48213", "the second one", "Friday the 12th", "Lisbon", "it is AB-2291", "at the north branch")
ELLIPSES = (
    "and in Paris?",
    "what about next week?",
    "and for my wife?",
    "same for the other one",
    "how about Tuesday?",
)
JOINERS = (" and ", ", and also ", ". ", ". Also, ", " and then ", "; ")


def conversation(label: str | None, *texts: str) -> Row:
    roles = ("user", "assistant") * len(texts)
    return {"messages": [{"role": roles[i], "content": text} for i, text in enumerate(texts)], "label": label}


def last_turns(rows: list[Row]) -> list[Row]:
    return [{"text": row["messages"][-1]["content"], "label": row["label"]} for row in rows]


def sgd(desk: Desk) -> None:
    rows, queries = desk.data.train("sgd_multiturn"), desk.data.queries("sgd_multiturn")
    openings = desk.train([{"text": row["messages"][0]["content"], "label": row["label"]} for row in rows])
    desk.report.table("sgd_multiturn: accuracy", "whole conversation", "last turn alone")
    router = desk.train(rows)
    whole = Figure(desk.accuracy(router, queries), 85)
    desk.report.row("trained on conversations", whole, desk.accuracy(router, last_turns(queries)))
    desk.report.row(
        "trained on their first turns",
        *(desk.accuracy(openings, each) for each in (queries, last_turns(queries))),
    )

    # The opening request of a conversation that has gone no further says what that one is about.
    draw = random.Random(0)
    short = [row for row in queries if len(row["messages"]) == 3]
    changes = [
        {"messages": [*row["messages"][:-1], other["messages"][0]], "label": other["label"]}
        for row in draw.choices(queries, k=CASES)
        if (other := draw.choice(short))["label"] != row["label"]
    ]
    desk.report.row(
        "the same, changing the subject",
        *(desk.accuracy(router, each) for each in (changes, last_turns(changes))),
    )


def follow_ups(desk: Desk) -> None:
    router, draw = desk.trained("clinc150"), random.Random(0)
    pick, queries = draw.choice, desk.data.queries("clinc150")
    pairs = [(pick(queries), pick(queries)) for _ in range(CASES)]
    negatives = desk.data.negatives()
    offers = [
        (a, b)
        for a, b in pairs
        if b["text"].split()[0]
        not in ("what", "what's", "how", "when", "where", "who", "why", "is", "are", "do", "does")
    ]
    kinds = {
        "an approval": [conversation(a["label"], a["text"], pick(CHECKS), pick(APPROVALS)) for a, _ in pairs],
        "an approval of another offer": [
            conversation(b["label"], a["text"], f"Done. Shall I {b['text']}?", pick(APPROVALS))
            for a, b in offers
        ],
        "an answer": [conversation(a["label"], a["text"], pick(QUESTIONS), pick(ANSWERS)) for a, _ in pairs],
        "an ellipsis": [conversation(a["label"], a["text"], pick(REPLIES), pick(ELLIPSES)) for a, _ in pairs],
        "a new subject": [
            conversation(b["label"], a["text"], pick(REPLIES + QUESTIONS), b["text"]) for a, b in pairs
        ],
        "a new subject of no route": [
            conversation(None, a["text"], pick(REPLIES + QUESTIONS), pick(negatives)["text"])
            for a, _ in pairs
        ],
    }
    desk.report.table(
        "CLINC150, trained on single texts: right route or none", "whole conversation", "last turn alone"
    )
    for kind, rows in kinds.items():
        desk.report.row(kind, desk.routed_right(router, rows), desk.routed_right(router, last_turns(rows)))


def parents(desk: Desk) -> None:
    domains = json.loads((desk.data.folder / "clinc150" / "domains.json").read_text(encoding="utf-8"))
    parent_of = {route: domain for domain, routes in domains.items() for route in routes}
    details = [{"label": route, "parent": domain} for route, domain in parent_of.items()]
    queries = desk.data.queries("clinc150")
    desk.report.table(
        "CLINC150 with its domains", "ambiguous", "of those, name a parent", "of those, the right one"
    )
    for shots in ("10", "full"):
        decisions = desk.route(desk.learn(desk.trained("clinc150", shots), details), queries)
        unsure = [(d, row) for d, row in zip(decisions, queries, strict=True) if d["verdict"] == "ambiguous"]
        named = [d["parent"] == parent_of[row["label"]] for d, row in unsure if "parent" in d]
        desk.report.row(shots, len(unsure), len(named), sum(named))


def multi(desk: Desk) -> None:
    columns = "pairs: exactly both", "precision", "recall", "singles: exactly it", "without --multi"
    desk.report.table("Joined queries with --multi", *columns)
    for name in desk.sets:
        router, draw, queries = desk.trained(name), random.Random(0), desk.data.queries(name)
        drawn = [draw.sample(queries, 2) for _ in range(CASES)]
        pairs = [(a, b) for a, b in drawn if a["label"] != b["label"]]
        joined = [{"text": a["text"].rstrip(".") + draw.choice(JOINERS) + b["text"]} for a, b in pairs]
        singles = draw.sample(queries, 2 * CASES)
        found, alone = (
            [{intent["route"] for intent in d["intents"]} for d in desk.route(router, rows, "--multi")]
            for rows in (joined, singles)
        )
        wanted = [{a["label"], b["label"]} for a, b in pairs]
        right = sum(len(got & want) for got, want in zip(found, wanted, strict=True))
        desk.report.row(
            name,
            100 * mean(got == want for got, want in zip(found, wanted, strict=True)),
            100 * right / sum(map(len, found)),
            100 * right / sum(map(len, wanted)),
            100 * mean(got == {row["label"]} for got, row in zip(alone, singles, strict=True)),
            desk.routed_right(router, singles),
        )


if __name__ == "__main__":
    run_parts(__doc__, {"sgd": sgd, "follow-ups": follow_ups, "parents": parents, "multi": multi}, BUILD)
