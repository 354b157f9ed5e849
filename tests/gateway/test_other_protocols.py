"""Embeddings, completions, Azure, chats that are too long or move up, and the guide's mock."""

import runpy
import threading
from http.server import ThreadingHTTPServer

import openai
import pytest
from clients import anthropic_client
from harness import DIGITS, LETTERS, ROOT, said

KEY = "a-long-key-of-the-upstream"
TOO_LONG = {
    "OpenAI": {"code": "context_length_exceeded", "message": "Too long."},
    "vLLM": {"code": 400, "message": "This model's maximum context length is 4096 tokens."},
    "llama.cpp": {
        "type": "exceed_context_size_error",
        "message": "request exceeds the available context size",
    },
    "Gemini": {"message": "The input token count (9) exceeds the maximum number of tokens allowed (8)."},
    "Bedrock": {"message": "Input is too long for requested model."},
    "SGLang": {"message": "The input (9 tokens) is longer than the model's context length (8 tokens)."},
    "xAI": {"message": "This model's maximum prompt length is 8 but the request contains 9 tokens."},
    "Groq": {"message": "Please reduce the length of the messages or completion."},
}


def test_a_completion_is_routed_and_counted(rivals, east):
    assert rivals.client.completions.create(model="auto", prompt=DIGITS).choices[0].text == "digits"
    east.fail({}, 503)
    assert rivals.client.completions.create(model="auto", prompt=[DIGITS]).choices[0].text == "letters"
    assert rivals.spend(2)["total"]["input_tokens"] == 22


def test_an_embedding_fails_over_only_to_the_same_model(serve, east, west):
    upstreams = [east.settings("shared", "own"), west.settings("shared", "letters")]
    embeddings = serve(gateway={"upstreams": upstreams, "default": "letters"}).client.embeddings
    east.fail({}, 503)
    with pytest.raises(openai.InternalServerError):
        embeddings.create(model="own", input=DIGITS)
    with pytest.raises(openai.BadRequestError):
        embeddings.create(model="auto", input=DIGITS)
    assert west.calls == []
    east.fail({}, 503)
    assert embeddings.create(model="shared", input=[DIGITS]).data[0].embedding == [0.5, 0.25]
    assert west.calls[0].body["model"] == "shared"


def test_azures_key_and_version(serve, east):
    azure = east.settings("digits", key_env="KEY", key_header="api-key", query={"api-version": "2024-10-21"})
    serve(gateway={"upstreams": [azure]}, KEY=KEY).ask(DIGITS)
    (call,) = east.calls
    assert (call.path, call.headers["api-key"]) == ("/v1/chat/completions?api-version=2024-10-21", KEY)
    assert "authorization" not in call.headers


def test_only_a_400_for_the_length_goes_on(serve, east, west):
    upstreams = [east.settings("narrow"), west.settings("roomy")]
    gateway = serve(gateway={"upstreams": upstreams, "routes": {"digits": ["narrow", "roomy"]}})
    for maker, error in TOO_LONG.items():
        east.fail({"error": error}, 400)
        assert gateway.ask(DIGITS).model == "roomy", maker
    east.fail({"error": {"message": "The temperature is too high."}}, 400)
    with pytest.raises(openai.BadRequestError, match="temperature"):
        gateway.ask(DIGITS)


def test_a_chat_moves_up_to_a_dearer_model(serve, east, west):
    prices = {"digits": {"input": 1, "output": 2}, "letters": {"input": 5, "output": 10}}
    gateway = serve(
        gateway={"upstreams": [east.settings("letters"), west.settings("digits")], "prices": prices}
    )
    headers = {"X-Turnout-Conversation": "one"}
    models = [gateway.ask(text, extra_headers=headers).model for text in (DIGITS, LETTERS, DIGITS)]
    assert models == ["digits", "letters", "letters"]


def test_the_guides_mock_answers_both_makers_clients(serve, cleanup):
    handler = runpy.run_path(ROOT / "examples/python/mock_llm.py")["Handler"]
    mock = cleanup.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
    threading.Thread(target=mock.serve_forever, args=[0.02], daemon=True).start()
    cleanup.callback(mock.shutdown)
    gateway = serve("--upstream", f"http://127.0.0.1:{mock.server_port}/v1")
    responses, messages = gateway.client.responses, anthropic_client(gateway).messages
    request = {"model": "auto", "messages": said(DIGITS)}
    with (
        responses.stream(model="auto", input=DIGITS) as response,
        messages.stream(max_tokens=9, **request) as message,
    ):
        texts = {response.get_final_response().output_text, message.get_final_text()}
    texts.add(responses.create(model="auto", input=DIGITS).output_text)
    texts.add(messages.create(max_tokens=9, **request).content[0].text)
    assert texts == {"This is digits."}
    assert messages.count_tokens(**request).input_tokens > 0
