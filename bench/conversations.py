"""Measures conversations, routes with parents, and prompts that ask for several things."""

import json
import random
from collections import defaultdict
from pathlib import Path
from statistics import mean

from common import BUILD, Row, read_rows
from quality.data import by_label
from quality.desk import Desk, run_parts
from quality.report import Figure

CASES = 500
REALISTIC = Path(__file__).resolve().parent / "realistic"
# SGD's dialogues move from finding a thing to booking it without a new request, so a route is a service.
SERVICES = {
    "buses": ("FindBus", "BuyBusTicket"),
    "cars": ("GetCarsAvailable", "ReserveCar"),
    "events": ("FindEvents", "BuyEventTickets"),
    "flights": ("SearchOnewayFlight", "SearchRoundtripFlights"),
    "lodging": ("SearchHotel", "ReserveHotel", "SearchHouse", "BookHouse"),
    "movies": ("FindMovies", "PlayMovie"),
    "music": ("LookupMusic", "PlayMedia"),
    "providers": ("FindProvider", "BookAppointment"),
    "restaurants": ("FindRestaurants", "ReserveRestaurant"),
    "rides": ("GetRide",),
    "sights": ("FindAttractions",),
    "weather": ("GetWeather",),
}
EXAMPLES_OF_SERVICE = 10
FEW_WORDS = 5
# These CLINC150 intents are replies, which would rightly take a yes or a no for themselves.
REPLY_INTENTS = ("yes", "no", "maybe", "cancel")
POLICIES = ("turnout", "last turn alone", "else an earlier turn", f"the same, {FEW_WORDS} words")
JOINERS = (" and ", ", and also ", ". ", ". Also, ", " and then ", "; ")


def last_turns(rows: list[Row]) -> list[Row]:
    return [{"text": row["messages"][-1]["content"], "label": row["label"]} for row in rows]


def sgd(desk: Desk) -> None:
    rows, queries = desk.data.train("sgd_multiturn"), desk.data.queries("sgd_multiturn")
    desk.report.table("sgd_multiturn: accuracy", "whole conversation", "last turn alone")
    router = desk.train(rows)
    whole = Figure(desk.accuracy(router, queries), 85)
    desk.report.row("trained on conversations", whole, desk.accuracy(router, last_turns(queries)))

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


def routes_by_policy(desk: Desk, router: Path, rows: list[Row]) -> list[tuple[str | None, ...]]:
    """Where each of POLICIES sends each conversation. All but the first need no list of words."""
    turns = [[m["content"] for m in reversed(row["messages"]) if m["role"] == "user"] for row in rows]
    texts = sorted({text for each in turns for text in each})
    decisions = desk.route(router, [{"text": text} for text in texts])
    alone = {text: decision["route"] for text, decision in zip(texts, decisions, strict=True)}
    routes: list[tuple[str | None, ...]] = []
    for decision, latest_first in zip(desk.route(router, rows), turns, strict=True):
        last = latest_first[0]
        latest = next((alone[text] for text in latest_first if alone[text]), None)
        is_short = len(last.split()) <= FEW_WORDS
        routes.append((decision["route"], alone[last], latest, latest if is_short else alone[last]))
    return routes


def is_right(route: str | None, row: Row) -> bool:
    if "not" in row:
        return bool(route != row["not"])
    return bool(route == (None if row["label"] == "oos" else row["label"]))


def compare_policies(desk: Desk, title: str, router: Path, kinds: dict[str, list[Row]]) -> None:
    desk.report.table(f"{title}: right route or rightly none", *POLICIES)
    for kind, rows in kinds.items():
        routes = zip(*routes_by_policy(desk, router, rows), strict=True)
        desk.report.row(f"{kind} ({len(rows)})", *(100 * mean(map(is_right, each, rows)) for each in routes))


def sgd_follow_ups(desk: Desk) -> None:
    service_of = {intent: service for service, intents in SERVICES.items() for intent in intents}

    def by_service(rows: list[Row]) -> list[Row]:
        return [row | {"label": service_of[row["label"]]} for row in rows if row["label"] in service_of]

    def openings(rows: list[Row]) -> list[Row]:
        short = [row for row in rows if len(row["messages"]) == 3]
        return [{"text": row["messages"][0]["content"], "label": row["label"]} for row in short]

    def ending_in(row: Row, text: str, label: str) -> Row:
        return {"messages": [*row["messages"][:-1], {"role": "user", "content": text}], "label": label}

    examples = by_label(openings(by_service(desk.data.train("sgd_multiturn"))))
    router = desk.train([row for rows in examples.values() for row in rows[:EXAMPLES_OF_SERVICE]])
    draw, dialogues = random.Random(0), by_service(desk.data.queries("sgd_multiturn"))
    dialogues = draw.sample(dialogues, min(CASES, len(dialogues)))
    others, negatives = openings(dialogues), desk.data.negatives()
    kinds = {
        "the real last turn": dialogues,
        "a new subject": [
            ending_in(row, other["text"], other["label"])
            for row in dialogues
            if (other := draw.choice(others))["label"] != row["label"]
        ],
        "a new subject of no route": [
            ending_in(row, negative["text"], "oos")
            for row, negative in zip(dialogues, negatives, strict=False)
        ],
    }
    compare_policies(desk, "SGD's services, trained on single texts", router, kinds)


def follow_ups(desk: Desk) -> None:
    router = desk.train(
        [row for row in desk.data.train("clinc150", "10") if row["label"] not in REPLY_INTENTS]
    )
    kinds = defaultdict(list)
    for row in read_rows(REALISTIC / f"follow_ups_{'val' if desk.data.validation else 'test'}.jsonl"):
        kinds[row["kind"]].append(row)
    compare_policies(desk, "Model-written dialogues", router, dict(sorted(kinds.items())))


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
    PARTS = {
        "sgd": sgd,
        "sgd-follow-ups": sgd_follow_ups,
        "follow-ups": follow_ups,
        "parents": parents,
        "multi": multi,
    }
    run_parts(__doc__, PARTS, BUILD)
