"""Sends the requests of a model-written agent with its maker's own Python client."""

from typing import NamedTuple

import anthropic
import openai
import pytest

from coding_agents.sessions import ClaudeCode, Codex

each_agent = pytest.mark.parametrize("kind", [ClaudeCode, Codex])
STATUS_ERRORS = (anthropic.APIStatusError, openai.APIStatusError)


def anthropic_client(gateway, **options):
    return anthropic.Anthropic(
        base_url=gateway.url, api_key="the-callers-key", max_retries=0, http_client=gateway.http, **options
    )


class Reply(NamedTuple):
    model: str
    reason: str
    route: str | None
    confined: bool


def send(gateway, agent, headers=None):
    """Streams the reply into the agent's history. The clients send `extra_body` as it is."""
    options = {"model": agent.model, "extra_body": agent.body()}
    options["extra_headers"] = agent.headers() if headers is None else headers
    if isinstance(agent, ClaudeCode):
        with anthropic_client(gateway).messages.stream(messages=[], max_tokens=1, **options) as stream:
            output = [block.to_dict() for block in stream.get_final_message().content]
    else:
        with gateway.client.responses.create(stream=True, **options) as stream:
            received = list(stream)
        assert received[-1].type == "response.completed"
        output = [one.item.to_dict() for one in received if one.type == "response.output_item.done"]
    agent.hear(output)
    said = [
        stream.response.headers.get(f"x-turnout-{name}") for name in ("model", "reason", "route", "confined")
    ]
    return Reply(*said[:3], confined=said[3] is not None)


def take_turn(gateway, agent, text, results=("done",), headers=None):
    """The replies to the user's words and to each of the tools' results."""
    agent.ask(text)
    replies = [send(gateway, agent, headers)]
    for result in results:
        assert agent.call
        agent.report(result)
        replies.append(send(gateway, agent, headers))
    assert not agent.call
    return replies


def places(replies):
    return [(reply.model, reply.reason) for reply in replies]
