"""Anthropic's Messages API, with Anthropic's own client."""

import json

import anthropic
import pytest
from clients import anthropic_client, send, take_turn
from harness import DIGITS, LETTERS, said
from providers import error

from coding_agents.sessions import ClaudeCode
from coding_agents.streams import events

KEY = "sk-a-long-key-of-the-upstream"


def ask(client, text, model="auto", **options):
    return client.messages.create(model=model, max_tokens=100, messages=said(text), **options)


def with_key(gateway, key):
    """In the header that Claude Code uses for ANTHROPIC_API_KEY. The Python client sends a bearer token."""
    return anthropic_client(gateway, default_headers={"X-Api-Key": key, "Authorization": anthropic.omit})


def test_a_tool_loop_that_is_not_streamed(rivals, east):
    client = anthropic_client(rivals)
    tools = [{"name": "read", "input_schema": {"type": "object"}}]
    east.fail(error("Overloaded", "overloaded_error"), 529)
    first = ask(client, DIGITS, tools=tools)
    result = {"type": "tool_result", "tool_use_id": first.content[-1].id, "content": DIGITS}
    messages = [*said(DIGITS), {"role": "assistant", "content": first.content}, *said([result])]
    last = client.messages.create(model="auto", max_tokens=100, messages=messages, tools=tools)
    assert (first.model, last.content[-1].text) == ("letters", "letters")
    total = rivals.spend(2)["total"]
    assert (total["input_tokens"], total["cached_tokens"], total["output_tokens"]) == (2000, 400, 18)


def test_every_byte_but_the_models_name_is_relayed(rivals, east):
    agent = ClaudeCode()
    agent.ask(DIGITS)
    body = json.dumps(agent.body(), indent=3).encode()
    headers = agent.headers() | {"Content-Type": "application/json"}
    reply = rivals.http.post("/v1/messages?beta=true", content=body, headers=headers)
    assert reply.status_code == 200
    (call,) = east.calls
    assert (call.path, call.raw) == ("/v1/messages?beta=true", body.replace(b'"auto"', b'"digits"', 1))
    assert all(call.headers[name] == headers[name] for name in ("anthropic-version", "anthropic-beta"))


def test_each_key_goes_to_its_own_upstream(serve, east, west):
    upstreams = [east.settings("digits", key_env="KEY"), west.settings("letters", callers_key=True)]
    client = with_key(serve(gateway={"upstreams": upstreams}, KEY=KEY), "the-callers-key")
    ask(client, DIGITS)
    ask(client, LETTERS)
    assert [one.calls[0].headers["x-api-key"] for one in (east, west)] == [KEY, "the-callers-key"]
    assert "the-callers-key" not in str(east.calls)
    assert KEY not in str(west.calls)


def test_the_servers_key_is_taken_from_anthropics_header(serve, east):
    ours = "a-routing-key-of-the-tests"
    gateway = serve("--upstream", east.url, TURNOUT_ROUTING_KEY=ours)
    assert ask(with_key(gateway, ours), DIGITS).model == "digits"
    assert ours not in str(east.calls)
    with pytest.raises(anthropic.AuthenticationError) as caught:
        ask(with_key(gateway, "another-key"), DIGITS)
    assert (caught.value.body["type"], caught.value.body["error"]["type"]) == (
        "error",
        "authentication_error",
    )


def test_it_goes_only_to_an_upstream_that_speaks_it(serve, east, west):
    upstreams = [{"name": "east", "url": east.url, "models": "digits"}, west.settings("letters")]
    client = anthropic_client(serve(gateway={"upstreams": upstreams, "default": "letters"}))
    assert ask(client, DIGITS).model == "letters"
    with pytest.raises(anthropic.BadRequestError) as caught:
        ask(client, DIGITS, "digits")
    assert (caught.value.body["type"], caught.value.body["error"]["type"]) == (
        "error",
        "invalid_request_error",
    )
    assert east.calls == []


def test_an_error_in_a_stream_reaches_the_client(rivals, east):
    start = {"type": "message_start", "message": {"id": "m", "content": [], "usage": {"input_tokens": 1}}}
    east.faults.append(lambda exchange: exchange.stream(events(start, error("Busy", "overloaded_error"))))
    agent = ClaudeCode()
    agent.ask(DIGITS)
    with pytest.raises(anthropic.APIStatusError, match="Busy"):
        send(rivals, agent)


def test_side_requests_neither_cost_nor_move_a_session(serve, east):
    strength = ["digits", "letters"]
    gateway = serve(gateway={"upstreams": [east.settings(*strength)], "strength": strength})
    client, agent = anthropic_client(gateway), ClaudeCode()
    take_turn(gateway, agent, DIGITS)
    count = client.messages.count_tokens(model="auto", messages=said(LETTERS), extra_headers=agent.headers())
    assert (count.input_tokens, east.calls[-1].path) == (1000, "/v1/messages/count_tokens")
    assert east.calls[-1].body["model"] in strength
    # Claude Code asks for a session's title under the session's own id.
    ask(client, LETTERS, system="Name this session.", tools=[], extra_headers=agent.headers())
    assert take_turn(gateway, agent, DIGITS)[0].model == "digits"
    assert gateway.spend(5)["total"]["input_tokens"] == 5000


def test_the_models_are_listed_in_anthropics_shape(rivals):
    client = anthropic_client(rivals)
    models = list(client.models.list())
    assert [model.id for model in models] == ["auto", "digits", "letters"]
    assert all(model.type == "model" and model.display_name and model.created_at for model in models)
    assert client.models.retrieve("digits") == models[1]
