"""The Responses API as Codex uses it, with OpenAI's own client."""

import openai
import pytest
from harness import DIGITS, LETTERS, said

TOOL = {"type": "function", "name": "read", "parameters": {"type": "object"}}
HARNESS = [
    "<skill>\n<name>count</name>\n{}\n</skill>",
    "<subagent_notification>\n{}\n</subagent_notification>",
    "# AGENTS.md instructions for /project\n\n<INSTRUCTIONS>\n{}\n</INSTRUCTIONS>",
    "<environment_context>\n{}\n</environment_context>",
]


def respond(gateway, items, model="auto", **options):
    return gateway.client.responses.create(model=model, input=items, **options)


def test_a_reference_to_an_item_goes_to_its_maker(rivals):
    item = respond(rivals, DIGITS).output[-1]
    assert respond(rivals, [{"type": "item_reference", "id": item.id}, *said(LETTERS)]).model == "digits"


@pytest.mark.parametrize(
    ("call", "answer"),
    [
        (
            {"type": "tool_search_call", "id": "ts_1", "call_id": "call_1", "execution": "client"},
            {"type": "tool_search_output", "call_id": "call_1", "execution": "client", "tools": []},
        ),
        (
            {"type": "mcp_approval_request", "id": "mcpr_1", "name": "read", "arguments": "{}"},
            {"type": "mcp_approval_response", "approval_request_id": "mcpr_1", "approve": True},
        ),
    ],
    ids=["tool search", "approval"],
)
def test_an_answer_goes_to_the_model_that_asked(rivals, east, west, call, answer):
    east.fail({}, 503)
    west.fail({"id": "resp_1", "object": "response", "output": [call]}, 200)
    west.made.add(call["id"])
    respond(rivals, DIGITS)
    assert respond(rivals, [*said(DIGITS), call, answer]).model == "letters"


@pytest.mark.parametrize("harness", HARNESS)
def test_harness_text_is_neither_the_prompt_nor_the_end_of_a_loop(rivals, east, west, harness):
    added = said(harness.format(LETTERS * 5))
    assert respond(rivals, [*added, *said(DIGITS), *added]).model == "digits"

    east.fail({}, 503)
    west.thinks = False
    (call,) = respond(rivals, DIGITS, tools=[TOOL]).output
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "done"}
    items = [*said(DIGITS), call, result, *said(harness.format(DIGITS))]
    assert respond(rivals, items, tools=[TOOL]).model == "letters"


def test_a_compacted_history_stays_where_it_was_made(rivals, west):
    (item,) = rivals.client.responses.compact(model="auto", input=DIGITS).output
    items = [item.to_dict(), *said(LETTERS)]
    assert respond(rivals, items).model == "digits"
    with pytest.raises(openai.BadRequestError):
        respond(rivals, items, "letters")
    assert west.calls == []


def test_a_sub_agents_sealed_task_goes_to_its_parents_upstream(rivals, east, west):
    respond(rivals, DIGITS, extra_headers={"session-id": "parent", "thread-id": "parent"})
    task = {
        "type": "agent_message",
        "content": [{"type": "encrypted_content", "encrypted_content": east.seal()}],
    }
    headers = {"session-id": "parent", "thread-id": "child", "x-codex-parent-thread-id": "parent"}
    assert respond(rivals, [task], extra_headers=headers).model == "digits"
    assert west.calls == []


def test_tokens_are_counted_for_nothing(rivals, east):
    assert rivals.client.responses.input_tokens.count(model="auto", input=DIGITS).input_tokens == 1000
    assert (east.calls[0].path, east.calls[0].body["model"]) == ("/v1/responses/input_tokens", "digits")
    respond(rivals, DIGITS)
    assert rivals.spend(1)["total"]["input_tokens"] == 1000


def test_a_conversation_stays_with_the_upstream_that_holds_it(rivals, east, west):
    conversations = rivals.client.conversations
    name = conversations.create().id
    holder, other = (east, west) if name in east.made else (west, east)
    for text in (DIGITS, LETTERS):
        respond(rivals, text, conversation=name)
    conversations.items.create(name, items=said(LETTERS))
    assert list(conversations.items.list(name)) == []
    assert conversations.retrieve(name).id == conversations.delete(name).id == name
    assert (len(holder.calls), other.calls) == (7, [])


def test_an_unseen_conversation_is_not_routed_by_its_text(rivals, east, west):
    name = west.new("conv")
    with pytest.raises(openai.APIStatusError) as caught:
        respond(rivals, DIGITS, conversation=name)
    assert caught.value.status_code < 500
    assert east.calls == []
    assert respond(rivals, DIGITS, "letters", conversation=name).model == "letters"


@pytest.mark.parametrize("store", [False, True])
def test_a_response_in_the_background_can_be_polled(rivals, store):
    queued = respond(rivals, DIGITS, background=True, store=store)
    assert (queued.status, rivals.client.responses.retrieve(queued.id).status) == ("queued", "completed")


def test_a_request_needs_no_model(serve, east):
    serve("--upstream", east.url).client.responses.create(prompt={"id": "pmpt_1"}, input=DIGITS)
    assert east.calls[0].body["prompt"] == {"id": "pmpt_1"}


def test_a_websocket_is_declined_so_that_codex_falls_back(rivals):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    reply = rivals.http.get("/v1/responses", headers=upgrade | {"Sec-WebSocket-Key": "A" * 22 + "=="})
    assert reply.status_code == 426


def test_tools_and_images_are_known_by_their_type(serve, east, west):
    upstreams = [east.settings("digits", tools=False), west.settings("letters")]
    gateway = serve(gateway={"upstreams": upstreams, "default": "letters"})
    additional = {"type": "additional_tools", "role": "developer", "tools": [TOOL]}
    assert respond(gateway, [additional, *said(DIGITS)]).model == "letters"
    parameters = {"type": "object", "properties": {"image_size": {"type": "string"}}}
    assert respond(gateway, LETTERS, tools=[TOOL | {"parameters": parameters}]).model == "letters"
    with pytest.raises(openai.BadRequestError, match="images"):
        respond(gateway, said([{"type": "input_image", "image_url": "data:,x"}]))
