"""Both makers' clients through the gateway and a real LiteLLM proxy, to mocks."""

from contextlib import ExitStack

import pytest
from clients import anthropic_client, each_agent, places, take_turn
from harness import DIGITS, LETTERS, said
from providers import Provider, error
from real_servers import LITELLM_KEY, start_litellm

from coding_agents.sessions import ClaudeCode, Codex

MAKERS = {ClaudeCode: "anthropic", Codex: "openai"}
TOO_LONG = {
    ClaudeCode: error("prompt is too long: 210000 tokens > 200000 maximum"),
    Codex: error("Your input exceeds the context window of this model.", code="context_length_exceeded"),
}


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    with ExitStack() as stack:
        mock = Provider("mock")
        stack.callback(mock.stop)
        bases = {"openai": mock.url, "anthropic": mock.url.removesuffix("/v1")}
        models = {
            f"{maker}-{size}": {"model": f"{maker}/its-{size}", "api_base": base}
            for maker, base in bases.items()
            for size in ("small", "big")
        }
        yield start_litellm(stack, tmp_path_factory.mktemp("litellm"), models), mock


@pytest.fixture
def before_proxy(serve, proxy):
    url, mock = proxy

    def start(maker):
        small, big = f"{maker}-small", f"{maker}-big"
        upstream = mock.settings(small, big, url=url, key_env="KEY")
        settings = {"routes": {"digits": [small, big], "letters": big}, "strength": [small, big]}
        return serve(gateway={"upstreams": [upstream]} | settings, KEY=LITELLM_KEY), small, big

    return start


@each_agent
def test_tool_loops_run_and_move_up(before_proxy, proxy, kind):
    gateway, small, big = before_proxy(MAKERS[kind])
    agent = kind()
    assert places(take_turn(gateway, agent, DIGITS)) == [(small, "route"), (small, "tool_loop")]
    assert places(take_turn(gateway, agent, LETTERS)) == [(big, "moved_up"), (big, "tool_loop")]
    assert proxy[1].calls[-1].body["model"] == "its-big"
    total = gateway.spend(4)["total"]
    assert (total["input_tokens"], total["cached_tokens"], total["estimated_requests"]) == (4000, 800, 0)


@each_agent
@pytest.mark.parametrize(("status", "reason"), [(400, "too_long"), (503, "failover")])
def test_the_proxys_errors_are_understood(before_proxy, proxy, kind, status, reason):
    gateway, _, big = before_proxy(MAKERS[kind])
    proxy[1].fail(TOO_LONG[kind] if status == 400 else error("Down", "api_error"), status)
    assert places(take_turn(gateway, kind(), DIGITS)) == [(big, reason), (big, "tool_loop")]


def test_embeddings_and_the_count_of_tokens(before_proxy):
    gateway, small, _ = before_proxy("openai")
    assert gateway.client.embeddings.create(model=small, input=DIGITS).data[0].embedding == [0.5, 0.25]
    assert (
        anthropic_client(gateway).messages.count_tokens(model="auto", messages=said(DIGITS)).input_tokens > 0
    )
