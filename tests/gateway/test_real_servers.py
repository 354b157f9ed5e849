"""LiteLLM's proxy and llama.cpp's server as upstreams, and the guide."""

import os
import re
import subprocess
import sys

from harness import DIGITS, LETTERS, ROOT, TURNOUT, Upstream, said
from real_servers import LITELLM_KEY, start, start_litellm

WEATHER = {"name": "weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}


def streamed_text(stream):
    return "".join(one.choices[0].delta.content or "" for one in stream if one.choices)


def test_litellm(serve, upstream, cleanup, tmp_path):
    models = {
        name: {"model": f"openai/its-{name}", "api_base": upstream.url} for name in ("digits", "letters")
    }
    gateway = serve("--upstream", start_litellm(cleanup, tmp_path, models))
    gateway.client.api_key = LITELLM_KEY

    assert [model.id for model in gateway.client.models.list()] == ["auto", "digits", "letters"]
    assert gateway.ask(DIGITS).choices[0].message.content == "its-digits"
    tools = [{"type": "function", "function": WEATHER}]
    assert streamed_text(gateway.ask(LETTERS, stream=True, tools=tools)) == "its-letters"
    assert upstream.calls[-1].body["tools"] == tools
    assert 'tokens_total{kind="input",route="digits",upstream="upstream"} 11\n' in gateway.metrics()


def test_llama_cpp(serve, cleanup):
    model = os.environ.get("TURNOUT_TEST_GGUF", ROOT / "tests/fixtures/gguf/qwen2.gguf")
    command = ["llama-server", "--model", model, "--threads", "1", "--jinja"]
    url = start(cleanup, [*command, "--ctx-size", "1024"], "/health")
    gateway = serve("--upstream", url)
    options = {"max_tokens": 8, "temperature": 0}
    direct = gateway.client.with_options(base_url=url).chat.completions.create(
        model="digits", messages=said(DIGITS), **options
    )
    text = direct.choices[0].message.content
    assert text
    assert gateway.ask(DIGITS, **options).choices[0].message.content == text
    assert streamed_text(gateway.ask(DIGITS, stream=True, **options)) == text
    assert gateway.ask(
        DIGITS, tools=[{"type": "function", "function": WEATHER}], **options
    ).usage.prompt_tokens
    events = list(
        gateway.client.responses.create(model="auto", input=DIGITS, stream=True, max_output_tokens=8)
    )
    assert (events[0].type, events[-1].type) == ("response.created", "response.completed")
    assert len(list(gateway.client.models.list())) == 2
    message = {"model": "auto", "messages": said(DIGITS)} | options
    assert gateway.http.post("/v1/messages", json=message).json()["content"][0]["text"] == text
    assert gateway.http.post("/v1/messages/count_tokens", json=message).json()["input_tokens"]
    assert 'tokens_total{kind="output",route="digits",upstream="upstream"}' in gateway.metrics()


def test_the_guide(serve, cleanup, tmp_path):
    page = (ROOT / "docs/gateway.md").read_text()
    config, program = (
        re.findall(rf"```{language}\n(.*?)```", page, re.S)[0] for language in ("yaml", "python")
    )
    train = re.findall(r"^turnout (train .*)", page, re.M)[0]
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    subprocess.run([TURNOUT, *train.split()], cwd=tmp_path, check=True)
    for url in re.findall(r"http://[\w.:]+/v1", config):
        server = Upstream()
        cleanup.callback(server.stop)
        config = config.replace(url, server.url)
    (tmp_path / "gateway.yaml").write_text(config)
    gateway = serve("--config", tmp_path / "gateway.yaml", router=tmp_path / "domains.turnout")

    program = program.replace("http://127.0.0.1:8080", gateway.url)
    output = subprocess.check_output(
        [sys.executable, "-c", program], text=True, env=os.environ | {"no_proxy": "*"}
    )
    assert re.findall(r"^\[(\w+) -> (\S+)\] \2$", output, re.M) == [
        ("text", "chat-model"),
        ("maths", "maths-model"),
        ("code", "code-model"),
    ]
