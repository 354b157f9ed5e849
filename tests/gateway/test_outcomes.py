"""The gateway with a router that was trained on outcomes, whose routes are the models."""

import json
import random
import subprocess
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import openai
import pytest
from harness import DIGITS, FIXTURES, LETTERS, TOY_ROUTER, TURNOUT, Gateway, Upstream, completion, said

# Every model can answer digits. Letters are too hard for the small one, and at times for the middle one.
EASY, HARD = DIGITS, LETTERS
COSTS = {"small": 0.0001, "middle": 0.0005, "big": 0.002}
PRICES = {
    "small": {"input": 1, "output": 2},
    "middle": {"input": 4, "output": 8},
    "big": {"input": 10, "output": 20, "cached_input": 0.5},
}


def train(data: Path) -> Path:
    router = data.with_suffix(".turnout")
    command = [TURNOUT, "train", data, "--model", FIXTURES / "models/mpnet", "--threads", "1", "-o", router]
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return router


def prompts(count: int) -> list[str]:
    choose = random.Random(1).choices
    return [" ".join(choose(kind.split(), k=8)) for _ in range(count // 2) for kind in (EASY, HARD)]


def score(model: str, text: str, place: int) -> int:
    return int(text[0].isdigit() or model == "big" or (model == "middle" and place % 8 < 5))


@pytest.fixture(scope="module")
def router(tmp_path_factory: pytest.TempPathFactory) -> Path:
    data = tmp_path_factory.mktemp("outcomes") / "models.jsonl"
    rows = [
        {"text": text, "scores": {model: score(model, text, place) for model in COSTS}, "costs": COSTS}
        for place, text in enumerate(prompts(400))
    ]
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return train(data)


@pytest.fixture
def models(serve: Callable[..., Gateway], router: Path, upstream: Upstream, spare: Upstream) -> Any:
    """`upstream` is at home and has the small model. `spare` is the cloud, and takes tools."""

    def start(*flags: str | Path, log: object = None, **more: object) -> Gateway:
        home = {"name": "home", "url": upstream.url, "models": ["small"]}
        cloud = {"name": "cloud", "url": spare.url, "models": ["middle", "big"], "tools": True}
        settings = {"upstreams": [home, cloud], "prices": PRICES} | more
        return serve(*flags, router=router, gateway=settings, log=log)

    return start


def ask(gateway: Gateway, text: str | list[Any], model: str = "auto", **options: Any) -> Any:
    messages = said(text) if isinstance(text, str) else text
    raw = gateway.client.chat.completions.with_raw_response.create(model=model, messages=messages, **options)
    assert raw.parse().model == raw.headers["x-turnout-model"]
    return raw.headers


def where(gateway: Gateway, text: str | list[Any], **options: Any) -> str:
    headers = ask(gateway, text, **options)
    return f"{headers['x-turnout-model']} {headers['x-turnout-reason']}"


def test_the_dial_is_the_routers_the_gateways_or_the_requests(models):
    gateway = models()
    assert [where(gateway, EASY), where(gateway, HARD)] == ["small route", "big route"]
    spend = gateway.spend(requests=2)
    assert spend["best_models"] == ["big"]
    assert spend["total"]["estimated_saving"]["amount"] == pytest.approx((170 - 17) / 1e6)
    assert where(gateway, HARD, extra_headers={"X-Turnout-Quality": "0.3"}) == "small route"
    for bad in ("98", "0", "nan", "high"):
        with pytest.raises(openai.BadRequestError, match="X-Turnout-Quality: must be a number"):
            ask(gateway, HARD, extra_headers={"X-Turnout-Quality": bad})
    thrifty = models(quality=0.3)
    assert where(thrifty, HARD) == "small route"
    assert where(thrifty, HARD, extra_headers={"X-Turnout-Quality": "0.98"}) == "big route"


def test_the_api_gives_expectations_and_takes_outcomes(models):
    http = models(log={"texts": "all"}).http

    def decide(**fields: object) -> Any:
        return http.post("/v1/route", json={"text": HARD} | fields).json()

    decision = decide()
    expected = {one["route"]: (one["quality"], one["cost"]) for one in decision["candidates"]}
    assert expected["small"] < expected["middle"] < expected["big"]
    assert expected["big"][1] == pytest.approx(COSTS["big"], rel=0.05)
    assert http.get(f"/v1/decisions/{decision['id']}").json()["candidates"] == decision["candidates"]
    assert [
        decide(**one)["route"] for one in ({"quality": 0.3}, {"deny": ["big"]}, {"allow": ["small"]})
    ] == [
        "small",
        "middle",
        "small",
    ]
    assert decide(quality=0)["error"]["param"] == "quality"
    assert http.get("/v1/routers").json()["routers"][0]["outcomes"] == {"quality": 0.98, "best_model": "big"}
    assert http.get("/v1/decisions?review=true").json()["decisions"] == []

    def rate(**fields: object) -> Any:
        return http.post("/v1/feedback", json={"id": decision["id"]} | fields).json()

    assert rate(score=0.5)["outcome"] == {"model": "big", "score": 0.5, "cost": None, "probability": 1}
    assert rate(thumb="up", model="small", cost=2)["outcome"] == {
        "model": "small",
        "score": 1,
        "cost": 2,
        "probability": None,
    }
    assert rate(thumb="up", model="other")["error"]["param"] == "model"
    assert "send a score" in rate(route="small")["error"]["message"]


def test_the_choice_is_among_the_models_that_are_left(models, upstream):
    gateway = models(default="big")
    tools = [{"type": "function", "function": {"name": "f"}}]
    assert where(gateway, EASY, tools=tools) == "middle route"
    conversation = {"X-Turnout-Conversation": "one"}
    assert where(gateway, HARD, extra_headers=conversation) == "big route"
    assert where(gateway, EASY, extra_headers=conversation) == "big pinned"
    gateway.http.post("/v1/routes/big/disable", json={}).raise_for_status()
    assert where(gateway, HARD, extra_headers=conversation) == "middle route"

    upstream.script = lambda exchange: exchange.whole({}, 503)
    headers = ask(gateway, EASY)
    assert (headers["x-turnout-model"], headers["x-turnout-reason"]) == ("middle", "failover")
    entry = gateway.http.post("/v1/feedback", json={"id": headers["x-turnout-decision"], "pass": True}).json()
    assert (entry["outcome"]["model"], entry["outcome"]["probability"]) == ("middle", None)


def test_private_text_stays_at_home_whatever_the_dial_or_the_lots(models, spare):
    rule = {"router": "turnout", "route": "marks", "threshold": 1, "sentences": False, "allow": ["language"]}
    restriction = rule | {"to": {"upstream": "home", "model": "small"}, "patterns": {"badge": "EMP-[0-9]+"}}
    gateway = models(TOY_ROUTER[0], "--model", TOY_ROUTER[2], explore=0.5, restrictive=restriction)
    for options in [{}] * 30 + [{"extra_headers": {"X-Turnout-Quality": "1"}}]:
        assert where(gateway, f"{HARD} EMP-7", **options) == "small route"
    assert spare.calls == []
    assert gateway.spend(requests=31)["total"]["estimated_saving"] is None
    assert "explore" in {ask(gateway, HARD)["x-turnout-reason"] for _ in range(30)}


@pytest.mark.parametrize("prices", [PRICES, {}])
def test_a_pin_never_holds_a_conversation_below_the_routers_choice(models, prices):
    gateway = models(prices=prices)
    pin = {"X-Turnout-Conversation": "abc"}
    assert where(gateway, EASY, extra_headers=pin) == "small route"
    assert where(gateway, EASY, extra_headers=pin) == "small pinned"
    assert where(gateway, HARD, extra_headers=pin | {"X-Turnout-Quality": "1"}) == "big moved_up"
    assert where(gateway, EASY, extra_headers=pin) == "big pinned"


def test_a_confined_conversation_moves_only_where_it_may_and_keeps_its_text_to_itself(models):
    rule = {"router": "turnout", "route": "marks", "threshold": 1, "sentences": False, "allow": ["language"]}
    places = [{"upstream": "home", "model": "small"}, {"upstream": "cloud", "model": "middle"}]
    restriction = rule | {"to": places, "patterns": {"badge": "EMP-[0-9]+"}}
    gateway = models(TOY_ROUTER[0], "--model", TOY_ROUTER[2], restrictive=restriction)
    pin = {"X-Turnout-Conversation": "abc"}
    first = ask(gateway, [{"role": "system", "content": "EMP-7"}, *said(EASY)], extra_headers=pin)
    later = ask(gateway, HARD, extra_headers=pin | {"X-Turnout-Quality": "1"})
    assert (later["x-turnout-model"], later["x-turnout-reason"]) == ("middle", "moved_up")
    for headers in (first, later):
        outcome = {"id": headers["x-turnout-decision"], "pass": True, "text": "EMP-7"}
        assert gateway.http.post("/v1/feedback", json=outcome).json()["text"] is None
    assert gateway.http.get("/v1/export/outcomes?rows=all").text == ""


def test_an_outage_saves_nothing(models, spare):
    gateway = models()
    spare.script = lambda exchange: exchange.whole({}, 503)
    assert where(gateway, HARD) == "small failover"
    total = gateway.spend(requests=1)["total"]
    assert (total["cost"], total["estimated_saving"]) == (pytest.approx(17e-6), None)


def test_a_conversation_stays_where_its_cache_is_worth_more_than_the_move(models, spare, upstream):
    def after(first: str, second: str, tokens: int) -> str:
        usage = {"prompt_tokens": tokens, "completion_tokens": 1}
        spare.script = upstream.script = lambda exchange: exchange.whole(
            completion(exchange.call.body["model"], content="ok") | {"usage": usage}
        )
        gateway = models()
        turns = [{"role": "system", "content": "be brief " * 200}, *said(first)]
        ask(gateway, turns)
        return where(gateway, [*turns, {"role": "assistant", "content": "ok"}, *said(second)])

    assert after(HARD, EASY, 1100) == "small route"
    assert after(HARD, EASY, 50_000) == "big route"
    assert after(EASY, HARD, 50_000) == "big route"


def test_explored_outcomes_are_logged_with_their_probability_and_train_a_router(models, tmp_path):
    gateway = models(explore=0.5, log={"texts": "all"})
    reasons = {}
    for place, text in enumerate(prompts(300)):
        headers = ask(gateway, text)
        reasons[headers["x-turnout-decision"]] = headers["x-turnout-reason"]
        outcome = {
            "id": headers["x-turnout-decision"],
            "score": score(headers["x-turnout-model"], text, place),
        }
        gateway.http.post("/v1/feedback", json=outcome).raise_for_status()
    data = tmp_path / "week.jsonl"
    data.write_text(gateway.http.get("/v1/export/outcomes").text)
    rows = [json.loads(line) for line in data.read_text().splitlines()]
    assert {(reasons[row["id"]], row["probability"]) for row in rows} == {("route", 0.5), ("explore", 0.25)}
    assert 100 < Counter(reasons.values())["explore"] < 200
    saving = gateway.spend(requests=300)["total"]["estimated_saving"]
    assert saving["requests"] == Counter(reasons.values())["route"]
    assert {(row["model"], row["cost"]) for row in rows} == {
        ("small", 17e-6),
        ("middle", 68e-6),
        ("big", 170e-6),
    }
    routed = subprocess.run([TURNOUT, "route", train(data), HARD, "--json"], check=True, capture_output=True)
    # Only exploration has shown how the small model does on such a prompt.
    expected = {one["route"]: one["quality"] for one in json.loads(routed.stdout)["candidates"]}
    assert expected["small"] < 0.5 < expected["big"]
    asked = {"X-Turnout-Quality": "0.98"}
    assert {where(gateway, HARD, extra_headers=asked) for _ in range(20)} == {"big route"}
