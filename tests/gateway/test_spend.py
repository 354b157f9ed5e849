"""What the gateway counts of OpenAI's client's requests, with a router of subjects."""

import json
import time
from collections.abc import Callable
from importlib.metadata import distribution
from typing import Any

import openai
import pytest
from harness import DIGITS, LETTERS, TOY_ROUTER, Exchange, Gateway, Upstream, chunk, completion, event, said

# In dollars a million tokens, so a cost is counted in millionths below.
PRICES = {
    "digits": {"input": 1, "output": 2, "cached_input": 0.5},
    "letters": {"input": 10, "output": 20, "cached_input": 0.2},
}
CACHED = {"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 40}}


def millionths(amount: float) -> Any:
    return pytest.approx(amount / 1e6)


def by_name(rows: list[Any], field: str) -> dict[str, Any]:
    return {row["name"]: row[field] for row in rows}


@pytest.fixture
def priced(serve: Callable[..., Gateway], upstream: Upstream) -> Callable[..., Gateway]:
    def start(*flags: str, **more: object) -> Gateway:
        settings = {"prices": PRICES, "best_model": "letters"} | more
        return serve("--upstream", upstream.url, *flags, gateway=settings)

    return start


def test_reported_tokens_are_priced_in_every_kind_of_reply(priced, upstream):
    gateway = priced()
    upstream.script = lambda exchange: exchange.whole(completion("m", content="4") | {"usage": CACHED})
    gateway.ask(DIGITS)
    upstream.script = lambda exchange: exchange.stream(
        chunk({"content": "4"}, usage=None) + chunk(None, usage=CACHED) + b"data: [DONE]\n\n"
    )
    list(gateway.ask(DIGITS, stream=True, stream_options={"include_usage": True}))
    usage = {"input_tokens": 100, "output_tokens": 10, "input_tokens_details": {"cached_tokens": 40}}
    response = {"id": "resp_1", "object": "response", "output": [], "usage": usage}
    upstream.script = lambda exchange: exchange.stream(
        event({"type": "response.completed", "response": response})
    )
    list(gateway.client.responses.create(model="auto", input=DIGITS, stream=True))
    upstream.script = lambda exchange: exchange.whole(response)
    gateway.client.responses.create(model="auto", input=DIGITS)
    gateway.client.responses.retrieve("resp_1")  # reading it again costs nothing

    spend = gateway.spend(requests=4)
    total = spend["total"]
    assert (total["cost"], total["estimated_requests"], total["cached_tokens"]) == (millionths(400), 0, 160)
    assert total["estimated_saving"]["amount"] == millionths(4 * (600 + 8 + 200) - 400)
    assert (spend["best_models"], total["shadow_saving"]) == (["letters"], None)
    labels = 'key="",model="digits",route="digits",usage="reported"'
    assert gateway.metric(f"spend_dollars_total{{{labels}}}") == millionths(400)
    labels = 'key="",mode="live",model="digits",route="digits"'
    assert gateway.metric(f"estimated_saving_dollars{{{labels}}}") == millionths(2832)


def test_a_stream_without_usage_or_broken_off_is_estimated(priced, upstream):
    gateway = priced()
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 100_000}}
    list(
        gateway.client.chat.completions.create(
            model="auto",
            messages=[{"role": "user", "content": [{"type": "text", "text": DIGITS}, image]}],
            stream=True,
        )
    )

    def stall(exchange: Exchange) -> None:
        exchange.begin()
        exchange.part(chunk({"content": "x" * 400}))
        exchange.stall()

    upstream.script = stall
    with gateway.ask(DIGITS, stream=True) as stream:
        next(stream)
    total = gateway.spend(requests=2)["total"]
    assert (total["estimated_requests"], total["output_tokens"]) == (2, 2 + 100)
    assert 40 < total["input_tokens"] < 80
    assert total["estimated_cost"] == total["cost"] > 0


def test_no_price_is_not_free_and_a_callers_name_is_no_label(priced, upstream):
    gateway = priced(prices={"letters": PRICES["letters"]})
    assert "have no price, so their spend is not known: digits, marks" in gateway.log.read_text()
    gateway.ask(DIGITS)
    gateway.ask(DIGITS, "made-up-name")
    gateway.ask(DIGITS, "letters")
    upstream.script = lambda exchange: exchange.whole({"error": {"message": "no"}}, 400)
    with pytest.raises(openai.BadRequestError):
        gateway.ask(LETTERS)
    spend = gateway.spend(requests=3)
    assert by_name(spend["models"], "cost") == {"letters": millionths(170), "digits": None, "(other)": None}
    assert (spend["total"]["unpriced_requests"], spend["total"]["estimated_saving"]) == (2, None)
    assert gateway.metric('unpriced_total{key="",model="digits",route="digits",usage="reported"}') == 1
    assert "made-up-name" not in gateway.metrics()


def test_litellms_own_list_gives_the_prices(priced):
    file = distribution("litellm").locate_file("litellm/model_prices_and_context_window_backup.json")
    listed = json.loads(file.read_text())
    gateway = priced(price_file=str(file), prices={"digits": "gpt-4o-mini"}, best_model="gpt-4o")
    gateway.ask(DIGITS)
    saving = gateway.spend(requests=1)["total"]["estimated_saving"]
    for field, model in {"routed_cost": "gpt-4o-mini", "baseline_cost": "gpt-4o"}.items():
        rates = listed[model]
        assert saving[field] == pytest.approx(
            11 * rates["input_cost_per_token"] + 3 * rates["output_cost_per_token"]
        )


def test_shadow_mode_shows_what_would_have_been_saved(priced):
    gateway = priced("--shadow")
    raw = gateway.client.chat.completions.with_raw_response.create(model="letters", messages=said(DIGITS))
    assert raw.parse().choices[0].message.content == "letters"
    spend = gateway.spend(requests=1)
    assert by_name(spend["models"], "cost") == {"letters": millionths(170)}
    assert by_name(spend["routes"], "shadow_saving")["digits"]["amount"] == millionths(170 - 17)
    assert spend["total"]["estimated_saving"] is None
    entry = gateway.http.post(
        "/v1/feedback", json={"id": raw.headers["x-turnout-decision"], "pass": True}
    ).json()
    assert entry["outcome"] == {"model": "letters", "score": 1, "cost": millionths(170), "probability": None}


def test_a_change_of_model_loses_the_cache_until_that_has_expired(priced, upstream):
    usage = {"prompt_tokens": 2000, "completion_tokens": 0}
    upstream.script = lambda exchange: exchange.whole(completion("m", content="") | {"usage": usage})
    first = [{"role": "system", "content": "be brief " * 200}, *said(LETTERS)]
    for seconds, loss, baseline in [(300, 1000, 20_400), (0.001, 0, 40_000)]:
        gateway = priced(cache_seconds=seconds, default="digits")
        gateway.client.chat.completions.create(model="auto", messages=first)
        gateway.http.post("/v1/routes/letters/disable", json={}).raise_for_status()
        time.sleep(0.01)
        gateway.client.chat.completions.create(
            model="auto", messages=[*first, {"role": "assistant", "content": "ok"}, *said(LETTERS)]
        )
        saving = gateway.spend(requests=2)["total"]["estimated_saving"]
        assert (saving["cache_loss"], saving["baseline_cost"]) == (millionths(loss), millionths(baseline))


def test_spend_is_by_key_and_outlasts_a_restart_without_a_decision_log(tmp_path, upstream):
    keys = [{"name": name, "kind": "admin", "secret": f"the-key-of-{name}-0123"} for name in ("shop", "ops")]
    config = {"keys": keys, "log": {"enabled": False}, "gateway": {"prices": PRICES}}
    (tmp_path / "c.yaml").write_text(json.dumps(config))
    for requests, key in enumerate(keys, 1):
        gateway = Gateway(
            tmp_path, [*TOY_ROUTER, "--config", tmp_path / "c.yaml", "--upstream", upstream.url], {}
        )
        try:
            gateway.http.headers["X-Turnout-Key"] = key["secret"]
            gateway.ask(DIGITS, extra_headers={"X-Turnout-Key": key["secret"]})
            if requests == 2:
                spend = gateway.spend(requests=2)
                before = gateway.http.get("/v1/spend?until=2020-01-01").json()
        finally:
            gateway.stop()
    assert by_name(spend["keys"], "cost") == {"shop": millionths(17), "ops": millionths(17)}
    assert spend["first"] < spend["last"]
    assert (before["first"], before["total"]["requests"]) == (None, 0)


def test_the_dial_is_refused_without_a_router_of_outcomes(lone):
    with pytest.raises(openai.BadRequestError, match="trained on outcomes"):
        lone.ask(DIGITS, extra_headers={"X-Turnout-Quality": "0.9"})
