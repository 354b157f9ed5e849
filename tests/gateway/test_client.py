"""OpenAI's own client through the gateway, against an upstream that behaves."""

import json
import threading

import openai
import pytest
from harness import DIGITS, LETTERS, USAGE, chunk, completion, event, said

TOOLS = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}]


def test_a_url_is_the_whole_configuration(lone, upstream):
    raw = lone.client.chat.completions.with_raw_response.create(model="auto", messages=said(DIGITS))
    assert raw.parse().choices[0].message.content == "digits"
    assert lone.ask([{"type": "text", "text": LETTERS}]).model == "letters"
    assert lone.ask(DIGITS, "any/other:model").model == "any/other:model"
    assert lone.ask("the weather in the mountains").model in {"digits", "letters", "marks"}
    assert {call.headers["authorization"] for call in upstream.calls} == {"Bearer the-callers-key"}
    assert len({call.port for call in upstream.calls}) == 1

    logged = lone.http.get(f"/v1/decisions/{raw.headers['x-turnout-decision']}").json()
    assert logged["gateway"] == {
        "upstream": "upstream",
        "model": "digits",
        "reason": "route",
        "shadow": False,
        "matches": [],
    }
    assert lone.http.put("/v1/routes/digits", json={"target": "größer"}).status_code == 200
    raw = lone.client.chat.completions.with_raw_response.create(model="auto", messages=said(DIGITS))
    assert (raw.parse().model, raw.headers["x-turnout-model"]) == ("größer", "gr%C3%B6%C3%9Fer")


def test_models_are_listed(lone, pair, upstream):
    upstream.script = lambda exchange: exchange.whole({"data": [{"id": "theirs", "max_model_len": 9}]})
    assert [model.id for model in lone.client.models.list()] == ["auto", "theirs"]
    assert [model.id for model in pair.client.models.list()] == ["auto", "digits", "plain"]
    assert (lone.client.models.retrieve("theirs").max_model_len, pair.client.models.retrieve("auto").id) == (
        9,
        "auto",
    )
    upstream.script = lambda exchange: exchange.reset()
    assert [model.id for model in lone.client.models.list()] == ["auto"]
    with pytest.raises(openai.NotFoundError, match="/v1/models"):
        pair.ask(DIGITS, "theirs")


def test_every_other_byte_is_relayed(lone, upstream):
    reply = b": ping\r\n\r\n" + chunk({"content": "é😀"}, novel={"a": 1.0}) + b"event: odd\ndata: {\n\n\xff"
    upstream.script = lambda exchange: exchange.stream(reply, 3)
    before = b'{"z": 1.50, "x": "\\ud83d", "model":\t'
    after = b',"messages":[{"role":"user","content":"%s"}],"pad":"%s"}\n' % (
        DIGITS.encode(),
        b"p" * 3_000_000,
    )
    headers = {"Content-Type": "application/json", "traceparent": "00-1"}
    response = lone.http.post(
        "/v1/chat/completions?v=a%2Fb", content=before + b'"auto"' + after, headers=headers
    )
    assert (response.content, response.headers["content-type"]) == (reply, "text/event-stream")
    call = upstream.calls[0]
    assert call.raw == before + b'"digits"' + after
    assert (call.path, call.headers["traceparent"]) == ("/v1/chat/completions?v=a%2Fb", "00-1")


def test_events_are_passed_on_as_they_arrive(lone, upstream):
    has_read = threading.Event()

    def script(exchange):
        exchange.begin()
        exchange.part(chunk({"content": "one"}))
        if has_read.wait(30):
            exchange.part(chunk({"content": "two"}, "stop") + chunk(None, usage=USAGE) + b"data: [DONE]\n\n")
        exchange.part(b"")

    upstream.script = script
    stream = lone.ask(DIGITS, stream=True, stream_options={"include_usage": True})
    assert next(stream).choices[0].delta.content == "one"
    has_read.set()
    second, last = stream
    assert (second.choices[0].delta.content, last.choices, last.usage.total_tokens) == ("two", [], 14)
    assert 'tokens_total{kind="output",route="digits",upstream="upstream"} 3\n' in lone.metrics()


@pytest.mark.parametrize("streamed", [False, True])
def test_a_tool_loop_stays_where_it_began(pair, upstream, spare, streamed):
    call = {"id": "call_1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}
    pieces = [call | {"function": {"name": "add", "arguments": '{"a"'}}, {"function": {"arguments": ": 1}"}}]
    events = b"".join(
        chunk({"role": "assistant", "tool_calls": [{"index": 0} | piece]}) for piece in pieces[:1]
    )
    events += chunk({"tool_calls": [{"index": 0} | pieces[1]]}) + chunk({}, "tool_calls")
    upstream.script = lambda exchange: exchange.whole({}, 503)
    if streamed:
        spare.script = lambda exchange: exchange.stream(events)
        with pair.client.chat.completions.stream(model="auto", messages=said(DIGITS), tools=TOOLS) as stream:
            message = stream.get_final_completion().choices[0].message
    else:
        spare.script = lambda exchange: exchange.whole(completion("plain", content=None, tool_calls=[call]))
        message = pair.ask(DIGITS, tools=TOOLS).choices[0].message
    assert json.loads(message.tool_calls[0].function.arguments) == {"a": 1}

    upstream.script = spare.script = lambda exchange: exchange.whole(completion(exchange.call.body["model"]))
    messages = [*said(DIGITS), message, {"role": "tool", "tool_call_id": "call_1", "content": "2"}]
    assert pair.client.chat.completions.create(model="auto", messages=messages, tools=TOOLS).model == "plain"
    assert pair.ask(DIGITS, tools=TOOLS).model == "digits"


def test_images_go_only_where_they_can_be_seen(pair, upstream):
    parts = [{"type": "text", "text": DIGITS}, {"type": "image_url", "image_url": {"url": "data:,x"}}]
    assert pair.ask(parts).model == "plain"
    with pytest.raises(openai.BadRequestError, match="marked as taking images"):
        pair.ask(parts, "digits")
    assert upstream.calls == []


def test_a_streamed_response_is_followed_up_where_it_is_held(pair, upstream, spare):
    usage = {"input_tokens": 5, "output_tokens": 2}
    response = {"object": "response", "output": [], "id": "resp/1", "model": "digits"}
    events = [
        {"type": "response.created", "response": response},
        {"type": "response.output_text.delta", "delta": "hi"},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]
    upstream.script = lambda exchange: exchange.stream(
        b"".join(b"event: %s\n%s" % (one["type"].encode(), event(one)) for one in events)
    )
    stream = pair.client.responses.create(model="auto", input=DIGITS, stream=True)
    assert [one.type for one in stream] == [one["type"] for one in events]
    assert 'tokens_total{kind="input",route="digits",upstream="first"} 5\n' in pair.metrics()

    upstream.script = lambda exchange: exchange.whole(response | {"id": "resp_2"})
    assert (
        pair.client.responses.create(model="auto", input=LETTERS, previous_response_id="resp/1").id
        == "resp_2"
    )
    pair.client.responses.retrieve("resp/1")
    pair.client.responses.cancel("resp_2")
    assert [call.path for call in upstream.calls[2:]] == [
        "/v1/responses/resp%2F1",
        "/v1/responses/resp_2/cancel",
    ]
    with pytest.raises(openai.NotFoundError):
        pair.client.responses.retrieve("resp_3")
    assert spare.calls == []


def test_without_an_upstream_it_says_how_to_get_one(serve):
    with pytest.raises(openai.NotFoundError, match="--upstream"):
        serve().ask(DIGITS)
