"""Kinds of request that only a real model can tell apart, on routers with the default settings."""

import pytest

from support import EXAMPLES, ROOT, parse_rows
from turnout import DataWarning, Router

CLOSE = "close my account for good"
REFUSALS = [
    "don't close my account",
    "no, don't close my account",
    "please do not erase my data",
    "I don’t want to remove my profile",
    "I never asked you to close my account",
    "no need to close my account",
    "DON'T CLOSE MY ACCOUNT",
]


def chat(*turns: str) -> list[tuple[str, str]]:
    return [("assistant" if place % 2 else "user", turn) for place, turn in enumerate(turns)]


@pytest.fixture(scope="module")
def help_desk() -> Router:
    return Router.train(EXAMPLES / "routes.yaml")


@pytest.fixture(scope="module")
def switches() -> Router:
    return Router.train(ROOT / "bench/realistic/opposites/train.jsonl")


def test_few_examples_get_the_accurate_model(help_desk: Router) -> None:
    assert help_desk.info.model == "sentence-transformers/all-mpnet-base-v2"


@pytest.mark.parametrize("text", REFUSALS)
def test_a_refusal_is_not_routed_to_what_it_refuses(help_desk: Router, text: str) -> None:
    assert help_desk.route(CLOSE).route == "delete_account"
    for request in (text, chat(CLOSE, "Are you sure?", text)):
        decision = help_desk.route(request)
        assert (decision.route, decision.declined) == (None, "delete_account")


def test_a_yes_to_the_alternative_is_no_yes_to_the_request(help_desk: Router) -> None:
    assert help_desk.route(chat(CLOSE, "Are you sure?", "yes")).route == "delete_account"
    assert help_desk.route(chat(CLOSE, "Shall I keep your account open instead?", "yes")).route is None


def test_a_declined_clause_is_no_intent(help_desk: Router) -> None:
    decision = help_desk.route("reset my password, and don't close my account", multi=True)
    assert [intent.route for intent in decision.intents] == ["sign_in"]
    assert not help_desk.route(f"{CLOSE}. No wait, don't.", multi=True).intents


@pytest.mark.parametrize(
    ("text", "route"),
    [
        ("I can't log in", "sign_in"),
        ("the code never arrives on my phone", "sign_in"),
        ("my refund hasn't come", "refunds"),
        ("I don't recognise this fee", "invoices"),
    ],
)
def test_a_complaint_is_a_request(help_desk: Router, text: str, route: str) -> None:
    assert help_desk.route(text).route == route


@pytest.mark.parametrize("model", ["small", "accurate"])
def test_what_has_not_come_is_asked_for(model: str) -> None:
    with pytest.warns(DataWarning):  # the sheet has a title and blank labels
        router = Router.train(EXAMPLES / "shop.csv", model=model)
    for text in ("my delivery has not come", "no sign of my order", "my boots are not here"):
        assert router.route(text).route == "Order status"


def test_a_route_of_refusals_gets_them() -> None:
    examples = {
        "opt_out": [
            "don't email me any more",
            "I do not want your newsletter",
            "please don't send me offers",
            "I'm not interested in your marketing",
            "never text me again",
        ],
        "delivery": ["where is my parcel", "when will my order come", "track my package"],
    }
    rows = [(text, route) for route, texts in examples.items() for text in texts]
    router = Router.train(*zip(*rows, strict=True))
    for text in ("don't send me any more emails", "I don't want your offers"):
        assert router.route(text).route == "opt_out"


@pytest.mark.parametrize(
    "text", ["delete the last email", "remove the item from my cart", "asdfghjkl", "j", ".", "👎", "ยกเลิก"]
)
def test_a_lookalike_or_noise_is_not_routed(help_desk: Router, text: str) -> None:
    assert help_desk.route(text).route is None


def test_a_foreign_correction_holds_for_its_own_text_alone(help_desk: Router) -> None:
    taught = "quiero cerrar mi cuenta para siempre"
    learned = help_desk.learn([taught], ["delete_account"])
    for router in (learned, learned.refit().router):
        assert router.route(taught).route == "delete_account"
        assert router.route("quiero cambiar mi contraseña para siempre").route != "delete_account"


def test_labelled_traffic_routes_more_and_still_stops_noise() -> None:
    folder = ROOT / "bench/realistic/mattress"
    plain = Router.train(folder / "train.jsonl", model="small")
    validated = Router.train(folder / "train.jsonl", model="small", validation=folder / "traffic_val.jsonl")
    before, after = (router.evaluate(folder / "traffic_test.jsonl") for router in (plain, validated))
    assert after.routed_right_rate > before.routed_right_rate
    assert after.stopped_rate > 0.6
    assert validated.route("asdfghjkl").verdict == "out_of_scope"


def test_confidence_runs_forwards_among_opposites(switches: Router) -> None:
    rows = parse_rows((ROOT / "bench/realistic/opposites/train.jsonl").read_text(encoding="utf-8"))
    reworded = switches.route_batch(f"please {row['text']}" for row in rows)
    wrong = [each for each, row in zip(reworded, rows, strict=True) if each.route not in (None, row["label"])]
    assert not wrong
    mean = sum(each.confidence for each in reworded) / len(rows)
    assert mean > 0.8 > switches.route("qwerty zxcv uiop").confidence
