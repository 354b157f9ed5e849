"""Model-written sessions of 30 turns, on real text and the model `small`, which is downloaded."""

import json
import subprocess
from contextlib import ExitStack
from itertools import accumulate

import pytest
from clients import STATUS_ERRORS, anthropic_client, each_agent, send, take_turn
from harness import ROOT, TURNOUT, Gateway, clean_environment, said
from providers import Provider

from coding_agents.sessions import Codex, turns

STRENGTH = ["text", "code", "maths"]
PRIVATE = "Customer: Jo Vance, checking account balance $4,210.55, two missed card payments."
HARMLESS = "What is the capital of Peru?"


def train(folder, examples):
    router = folder / f"{examples}.turnout"
    command = [TURNOUT, "--quiet", "train", ROOT / f"examples/{examples}.jsonl", "-o", router]
    subprocess.run([*command, "--model", "small"], check=True, env=clean_environment())
    return router


@pytest.fixture(scope="module")
def domains(tmp_path_factory):
    return train(tmp_path_factory.mktemp("sessions"), "domains")


@pytest.fixture(scope="module")
def restricted(tmp_path_factory):
    """One gateway for all, so that the agents' long prompts are screened once."""
    folder = tmp_path_factory.mktemp("restricted")
    with ExitStack() as stack:
        cloud, home = Provider("cloud"), Provider("home")
        stack.callback(cloud.stop)
        stack.callback(home.stop)
        settings = {
            "upstreams": [cloud.settings("big", "vectors"), home.settings("llama")],
            "default": "big",
            "restrictive": {"route": "private", "to": {"upstream": "home", "model": "llama"}},
        }
        (folder / "c.yaml").write_text(json.dumps({"gateway": settings}))
        gateway = Gateway(folder, [train(folder, "privacy"), "--config", folder / "c.yaml"], {})
        stack.callback(gateway.stop)
        yield gateway, cloud, home
        assert not any(b"Vance" in call.raw for call in cloud.calls)


def play(gateway, agent, providers, script, headers=None):
    replies = []
    for turn in script:
        for provider in providers:
            provider.calls_in_a_row = len(turn.results)
        replies.append(take_turn(gateway, agent, turn.text, turn.results, headers))
    for provider in providers:
        provider.calls_in_a_row = 1
    return replies


@each_agent
def test_each_turn_is_routed_by_what_the_user_asked_for(serve, domains, east, west, kind):
    east.thinks = west.thinks = False
    upstreams = [east.settings("text", "code"), west.settings("maths")]
    gateway = serve(router=domains, gateway={"upstreams": upstreams})
    # Without the session's id, in a header or the body, nothing ties one turn to the last.
    agent = kind()
    replies = []
    for turn in turns():
        agent.session = f"turn-{agent.asked}"
        replies += play(gateway, agent, [east, west], [turn])
    assert [{reply.model for reply in turn} for turn in replies] == [{turn.route} for turn in turns()]


@each_agent
def test_a_session_moves_up_as_the_user_asks_for_more(serve, domains, east, kind):
    gateway = serve(router=domains, gateway={"upstreams": [east.settings(*STRENGTH)], "strength": STRENGTH})
    replies = play(gateway, kind(), [east], turns())
    assert len(replies) == 30
    assert len(east.calls[-1].raw) > 100_000
    strongest = accumulate((turn.route for turn in turns()), lambda *two: max(two, key=STRENGTH.index))
    assert [{reply.model for reply in turn} for turn in replies] == [{model} for model in strongest]
    assert [turn[0].reason for turn in replies].count("moved_up") == 2
    assert {reply.reason for turn in replies for reply in turn[1:]} == {"tool_loop"}


@each_agent
def test_private_text_in_a_tools_result_confines_the_rest_of_a_session(restricted, kind):
    gateway, cloud, home = restricted
    agent, script = kind(), turns()
    script[5].results[0] = PRIVATE
    replies = [reply for turn in play(gateway, agent, [cloud, home], script) for reply in turn]
    before = sum(1 + len(turn.results) for turn in script[:5]) + 1
    assert [(reply.model, reply.confined) for reply in replies] == [("big", False)] * before + [
        ("llama", True)
    ] * (len(replies) - before)

    # The text confines any session that shows it, and its session is confined without it.
    session, agent.session = agent.session, "another"
    assert take_turn(gateway, agent, HARMLESS)[0].confined
    compacted = kind()
    compacted.session = session
    assert take_turn(gateway, compacted, HARMLESS)[0].confined
    assert not take_turn(gateway, kind(), HARMLESS)[0].confined


def test_a_history_that_only_the_cloud_can_read_is_refused_with_private_text(restricted):
    gateway, cloud, home = restricted
    agent = Codex()
    agent.history += [
        item.to_dict() for item in gateway.client.responses.compact(model="auto", input=HARMLESS).output
    ]
    assert take_turn(gateway, agent, HARMLESS)[0].model == "big"
    calls = len(cloud.calls), len(home.calls)
    agent.ask(PRIVATE)
    with pytest.raises(STATUS_ERRORS) as caught:
        send(gateway, agent)
    assert caught.value.status_code < 500
    assert (len(cloud.calls), len(home.calls)) == calls


CALLS = {
    "embeddings": lambda gateway, text: gateway.client.embeddings.create(model="vectors", input=[text]),
    "completions": lambda gateway, text: gateway.client.completions.create(model="big", prompt=text),
    "compact": lambda gateway, text: gateway.client.responses.compact(model="big", input=text),
    "input_tokens": lambda gateway, text: gateway.client.responses.input_tokens.count(
        model="big", input=text
    ),
    "items": lambda gateway, text: gateway.client.conversations.items.create(
        gateway.client.conversations.create().id, items=said(text)
    ),
    "count_tokens": lambda gateway, text: anthropic_client(gateway).messages.count_tokens(
        model="big", messages=said(text)
    ),
}


@pytest.mark.parametrize("call", CALLS)
def test_every_call_with_text_is_screened(restricted, call):
    gateway, cloud, _ = restricted
    CALLS[call](gateway, HARMLESS)
    assert HARMLESS.encode() in cloud.calls[-1].raw
    with pytest.raises(STATUS_ERRORS) as caught:
        CALLS[call](gateway, PRIVATE)
    assert caught.value.status_code < 500
    assert b"Vance" not in cloud.calls[-1].raw
