"""Streamed tool loops in Anthropic's Messages and OpenAI's Responses, against upstreams with faults."""

from itertools import pairwise

import pytest
from clients import STATUS_ERRORS, each_agent, places, send, take_turn
from harness import DIGITS, LETTERS
from providers import error

from coding_agents.sessions import ClaudeCode, Codex
from coding_agents.streams import events

FAULTS = {
    "reset": lambda exchange: exchange.reset(),
    "header, then reset": lambda exchange: (exchange.begin(), exchange.reset()),
    "429": lambda exchange: exchange.whole(error("Slow down", "rate_limit_error"), 429),
    "529": lambda exchange: exchange.whole(error("Overloaded", "overloaded_error"), 529),
}
TOO_LONG = {
    ClaudeCode: error("prompt is too long: 210000 tokens > 200000 maximum"),
    Codex: error("Your input exceeds the context window of this model.", code="context_length_exceeded"),
}


@pytest.fixture
def ladder(serve, east):
    """One upstream, on which letters are stronger than digits."""
    strength = ["digits", "letters"]
    return serve(gateway={"upstreams": [east.settings(*strength)], "strength": strength})


@each_agent
def test_a_tool_loop_is_relayed_and_counted(rivals, east, west, kind):
    agent = kind()
    assert places(take_turn(rivals, agent, DIGITS)) == [("digits", "route"), ("digits", "tool_loop")]
    assert "café.txt" in str(east.calls[1].body)
    assert west.calls == []
    total = rivals.spend(2)["total"]
    counts = [
        total[name] for name in ("input_tokens", "cached_tokens", "output_tokens", "estimated_requests")
    ]
    assert counts == [2000, 400, 18, 0]


@each_agent
@pytest.mark.parametrize("fault", FAULTS)
def test_a_loop_that_failed_over_stays_with_its_stand_in(rivals, east, kind, fault):
    east.faults.append(FAULTS[fault])
    assert places(take_turn(rivals, kind(), DIGITS)) == [("letters", "failover"), ("letters", "tool_loop")]
    assert len(east.calls) == 1


@each_agent
def test_a_failure_inside_a_loop_reaches_the_client_and_can_be_retried(rivals, east, west, kind):
    agent = kind()
    agent.ask(DIGITS)
    send(rivals, agent)
    agent.report("done")
    east.faults.append(FAULTS["529"])
    with pytest.raises(STATUS_ERRORS, match="Overloaded") as caught:
        send(rivals, agent)
    assert caught.value.status_code == 529
    assert send(rivals, agent).model == "digits"
    assert west.calls == []


@each_agent
@pytest.mark.parametrize("stalls", [False, True])
def test_a_stream_that_breaks_off_is_not_taken_for_a_whole_one(rivals, east, west, kind, stalls):
    def script(exchange):
        exchange.begin()
        exchange.part(events({"type": "ping"}))
        exchange.close_connection = True
        if stalls:
            exchange.stall()

    east.faults.append(script)
    agent = kind()
    agent.ask(DIGITS)
    with pytest.raises(Exception, match=r"incomplete chunked read|Connection error"):
        send(rivals, agent)
    assert west.calls == []


@each_agent
@pytest.mark.parametrize("headers", [None, {}], ids=["with a session id", "without"])
def test_what_is_sealed_stays_where_it_was_made(rivals, west, kind, headers):
    agent = kind()
    take_turn(rivals, agent, DIGITS, headers=headers)
    assert {reply.model for reply in take_turn(rivals, agent, LETTERS, headers=headers)} == {"digits"}
    assert west.calls == []


@each_agent
def test_a_named_model_elsewhere_is_not_sent_what_it_cannot_read(rivals, west, kind):
    agent = kind()
    take_turn(rivals, agent, DIGITS)
    agent.model = "letters"
    assert {reply.model for reply in take_turn(rivals, agent, LETTERS)} == {"letters"}
    assert DIGITS.encode() in west.calls[-1].raw
    assert sum(seal.encode() in west.calls[-1].raw for seal in west.made if len(seal) > 100) == 1


@each_agent
def test_a_session_moves_up_with_a_new_turn(ladder, kind):
    agent = kind()
    replies = [take_turn(ladder, agent, text) for text in (DIGITS, DIGITS, LETTERS, LETTERS)]
    assert places(first for first, _ in replies) == [
        ("digits", "route"),
        ("digits", "pinned"),
        ("letters", "moved_up"),
        ("letters", "pinned"),
    ]
    assert places(last for _, last in replies) == [(first.model, "tool_loop") for first, _ in replies]


@each_agent
def test_neither_a_tools_result_nor_the_harness_moves_a_session(ladder, kind):
    agent = kind()
    assert {reply.model for reply in take_turn(ladder, agent, DIGITS, [LETTERS])} == {"digits"}
    agent.notify()
    assert send(ladder, agent).model == "digits"


@pytest.mark.parametrize(("kind", "header"), [(ClaudeCode, "X-Claude-Code-Agent-Id"), (Codex, "thread-id")])
def test_a_sub_agent_has_its_own_model(ladder, kind, header):
    parent, child = kind(), kind()
    child.session = parent.session
    take_turn(ladder, parent, DIGITS)
    assert (
        take_turn(ladder, child, LETTERS, headers=child.headers() | {header: "child"})[0].model == "letters"
    )
    assert take_turn(ladder, parent, DIGITS)[0].model == "digits"


@each_agent
def test_a_prompt_that_the_upstream_finds_too_long_goes_on(serve, east, west, kind):
    upstreams = [east.settings("narrow"), west.settings("roomy")]
    gateway = serve(gateway={"upstreams": upstreams, "routes": {"digits": ["narrow", "roomy"]}})
    east.fail(TOO_LONG[kind], 400)
    assert places(take_turn(gateway, kind(), DIGITS)) == [("roomy", "too_long"), ("roomy", "tool_loop")]

    # The agents compact their history on these very words.
    east.fail(TOO_LONG[kind], 400)
    west.fail(TOO_LONG[kind], 400)
    with pytest.raises(STATUS_ERRORS) as caught:
        take_turn(gateway, kind(), DIGITS)
    assert (caught.value.status_code, caught.value.response.json()) == (400, TOO_LONG[kind])


@each_agent
def test_a_prompt_over_the_configured_limit_goes_on(serve, east, west, kind):
    upstreams = [east.settings("narrow", context_tokens={"narrow": 2000}), west.settings("roomy")]
    gateway = serve(gateway={"upstreams": upstreams, "routes": {"digits": ["narrow", "roomy"]}})
    assert [reply.model for reply in take_turn(gateway, kind(), DIGITS)] == ["roomy", "roomy"]
    assert east.calls == []
    assert gateway.ask(DIGITS).model == "narrow"


@each_agent
def test_a_filter_keeps_the_tools_that_were_called_and_only_adds(serve, east, kind):
    gateway = serve(gateway={"upstreams": [east.settings("digits", "letters")], "tool_filter": {"keep": 3}})
    agent = kind()
    for text in (DIGITS, LETTERS, DIGITS):
        take_turn(gateway, agent, text)
    kept = [{tool["name"] for tool in call.body["tools"]} for call in east.calls]
    assert len(kept[0]) <= 4 < len(agent.body()["tools"])
    assert all(earlier <= later for earlier, later in pairwise(kept))
