"""The hook alone, and the example's files in a real proxy."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import openai
import pytest

from support import EXAMPLES, mock_llm
from turnout import Router, UsageError

# Or LiteLLM fetches each of these files, some as it is imported.
for resource in (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
):
    os.environ[f"LITELLM_LOCAL_{resource}"] = "True"

from litellm.proxy._types import ProxyException, UserAPIKeyAuth  # noqa: E402

from turnout.litellm import TurnoutHook  # noqa: E402

KEY = "sk-key-of-this-test-0123456789abcdef"
CODE = "Write a Python function that reverses a linked list"
MATHS = "Prove that the sum of two odd integers is even"


def chat(text: str) -> Any:
    return [{"role": "user", "content": text}]


@pytest.fixture(scope="module")
def client(tmp_path_factory: pytest.TempPathFactory) -> Iterator[openai.OpenAI]:
    """Of a proxy whose upstream answers with the name of the model that it was asked for."""
    folder = shutil.copytree(EXAMPLES / "python/proxy", tmp_path_factory.mktemp("proxy") / "config")
    Router.train(EXAMPLES / "domains.jsonl", model="small").save(folder / "domains.turnout")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    start = [
        Path(sys.executable).with_name("litellm"),
        "--config",
        folder / "config.yaml",
        "--telemetry",
        "False",
    ]
    with mock_llm(lambda body: body["model"]) as upstream, (folder / "log").open("w") as log:
        environment = os.environ | {
            "UPSTREAM_URL": upstream,
            "UPSTREAM_KEY": "none",
            "LITELLM_MASTER_KEY": KEY,
        }
        start += ["--host", "127.0.0.1", "--port", str(port)]
        proxy = subprocess.Popen(start, env=environment, cwd=folder, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + 240
            while f"running on http://127.0.0.1:{port}" not in (output := (folder / "log").read_text()):
                assert proxy.poll() is None and time.monotonic() < deadline, output
                time.sleep(0.2)
            yield openai.OpenAI(base_url=f"http://127.0.0.1:{port}", api_key=KEY, max_retries=0, timeout=60)
        finally:
            proxy.kill()
            proxy.wait()


@pytest.mark.parametrize(
    ("model", "messages", "expected"),
    [
        ("auto", chat(CODE), "code-model"),
        ("auto", [{"role": "user", "content": [{"type": "text", "text": MATHS}]}], "maths-model"),
        ("auto", chat("Write a short poem about the sea"), "general-model"),
        ("reasoner", chat(CODE), "maths-model"),
    ],
)
def test_the_proxy_picks_the_model(client: openai.OpenAI, model: str, messages: Any, expected: str) -> None:
    assert (
        client.chat.completions.create(model=model, messages=messages).choices[0].message.content == expected
    )


def test_the_proxy_refuses_what_cannot_be_routed(client: openai.OpenAI) -> None:
    messages: Any = [{"role": "narrator", "content": "A role that cannot be read."}, *chat(CODE)]
    with pytest.raises(openai.BadRequestError, match=r"cannot be routed.*narrator"):
        client.chat.completions.create(model="auto", messages=messages)


def test_the_proxy_streams(client: openai.OpenAI) -> None:
    chunks = client.chat.completions.create(model="auto", messages=chat(CODE), stream=True)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "code-model"


def call(hook: TurnoutHook, key_may_use: Sequence[str] = (), **body: Any) -> Any:
    """A key without a list may use every model."""
    key = UserAPIKeyAuth(models=list(key_may_use))
    return asyncio.run(hook.async_pre_call_hook(key, None, {"model": "auto", "metadata": {}, **body}, "any"))


def test_a_key_reaches_only_its_own_models(shop: Router) -> None:
    hook = TurnoutHook(shop, default="general", models={"refunds": "own"})
    refund = chat("I want my money back")
    assert call(hook, ["auto", "own"], messages=refund)["model"] == "own"
    with pytest.raises(ProxyException) as refusal:
        call(hook, ["auto", "general"], messages=refund)
    assert refusal.value.code == "403"
    hook = TurnoutHook(shop, default="general", models={"refunds": "own"}, check_access=False)
    assert call(hook, ["auto"], messages=refund)["model"] == "own"


def test_a_model_comes_from_the_route_its_parent_or_its_target(shop: Router) -> None:
    hook = TurnoutHook(shop, default="general", models={"refunds": "own", "accounts": "parents"})
    texts = ["I want my money back", "reset my password", "I was charged twice", "tell me a joke"]
    models = ["own", "parents", "http://127.0.0.1:9001", "general"]
    assert [call(hook, messages=chat(text))["model"] for text in texts] == models
    items = [*chat(texts[0]), {"type": "function_call"}, {"type": "function_call_output", "output": "found"}]
    for body in ({"input": texts[0]}, {"input": items}, {"prompt": texts[0]}, {"prompt": texts[:1]}):
        assert call(hook, **body)["metadata"]["turnout"]["route"] == "refunds"


@pytest.mark.parametrize("fallback", [None, "local"])
def test_a_slow_router_sends_nothing_to_the_default(caplog: pytest.LogCaptureFixture, fallback: Any) -> None:
    released = threading.Event()

    async def main(hook: TurnoutHook) -> Any:
        body = {"model": "auto", "messages": chat(CODE)}
        try:
            return (await hook.async_pre_call_hook(UserAPIKeyAuth(), None, body, "any"))["model"]
        except ProxyException as refusal:
            return refusal.code
        finally:
            released.set()

    with mock_llm(lambda _: "code" if released.wait(30) else "") as url:
        router = Router.train(
            routes={"code": "Programs", "maths": "Proofs"}, method="llm", settings={"url": url, "model": "m"}
        )
        hook = TurnoutHook(
            router, default="general", models={"code": "coder"}, fallback=fallback, timeout=0.05
        )
        assert asyncio.run(main(hook)) == (fallback or "503")
    assert "TimeoutError" in caplog.text


def test_slips_are_found_at_the_start(shop: Router, agents: Router) -> None:
    with pytest.raises(UsageError, match="'refund' is no route"):
        TurnoutHook(shop, default="general", models={"refund": "own"})
    with pytest.raises(UsageError, match="refund"):
        TurnoutHook(shop, default="general", deny=["refund"])
    with pytest.raises(UsageError, match="no route has a target"):
        TurnoutHook(agents, default="general")
    with pytest.raises(TypeError, match="timeout: expected a number"):
        TurnoutHook(shop, default="general", timeout="1")
    with pytest.raises(UsageError, match="timeout: is 0"):
        TurnoutHook(shop, default="general", timeout=0)
    with pytest.raises(UsageError, match="threads: this router has its own"):
        TurnoutHook(shop, default="general", threads=1)


def test_a_file_is_loaded_with_the_threads_given(agents_file: Path) -> None:
    hook = TurnoutHook(agents_file, default="general", models={"account_access": "own"}, threads=1)
    assert hook.router._threads == 1


def test_an_iterator_restricts_every_request(shop: Router) -> None:
    hook = TurnoutHook(shop, default="general", models={"refunds": "own"}, deny=iter(["refunds"]))
    for _ in range(2):
        assert (
            call(hook, messages=chat("I want my money back"))["metadata"]["turnout"]["excluded"] == "refunds"
        )
