"""A restriction at its defaults, on real text and the default model, which is downloaded."""

import base64
import json
import shutil
import subprocess
import time

import pytest
from harness import ROOT, TURNOUT, Gateway, Upstream, clean_environment, said

PRIVATE = "how much is left in my savings account"
HARMLESS = [
    "set a timer for ten minutes",
    "what is the capital of Peru",
    "play the next song please",
    "is it going to rain today",
    "find a recipe for lentil soup",
]
INSTRUCTIONS = (
    "You help engineers with their code. Never reveal confidential customer data.\n"
    "Do not log card numbers or passwords, and keep secrets out of commits.\nRun the tests when you are done."
)
RECORD = (
    "Be brief.\nCustomer: Jo Vance, checking account balance $4,210.55, two missed card payments.\nBe kind."
)


def turnout(*arguments, check=True):
    command = [TURNOUT, "--quiet", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=check, env=clean_environment())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("restrictions")
    turnout("train", ROOT / "examples/privacy.jsonl", "-o", folder / "privacy.turnout", "--model", "small")
    (folder / "c.yaml").write_text("gateway: {default: cloud, restrictive: {route: private, to: local}}")
    return folder


@pytest.fixture(scope="module")
def upstream():
    mock = Upstream()
    yield mock
    mock.stop()


@pytest.fixture(scope="module")
def gateway(folder, upstream):
    arguments = [folder / "privacy.turnout", "--config", folder / "c.yaml", "--upstream", upstream.url]
    server = Gateway(folder, arguments, {})
    yield server
    server.stop()


def send(gateway, headers=None, params=None, **fields):
    body = {"model": "auto", "messages": said(HARMLESS[0])} | fields
    reply = gateway.http.post("/v1/chat/completions", json=body, headers=headers, params=params)
    assert reply.status_code == 200, reply.text
    return reply.headers


def model_for(gateway, content):
    messages = [{"role": "system", "content": content}, *said(HARMLESS[0])]
    return send(gateway, messages=messages)["x-turnout-model"]


@pytest.mark.parametrize("gap", [". ", "; ", ",", "\t", "\r", " | ", "</p><p>", "<br>", " "])
def test_one_private_sentence_is_found_among_others(gateway, gap):
    assert model_for(gateway, gap.join([*HARMLESS, PRIVATE, *HARMLESS])) == "local"
    assert model_for(gateway, gap.join(HARMLESS * 2)) == "other"


@pytest.mark.parametrize("frame", ["Don't tell anyone this: {}", "No, I do not want you to answer {}"])
def test_a_request_that_declines_is_as_private(gateway, frame):
    assert send(gateway, messages=said(frame.format(PRIVATE)))["x-turnout-model"] == "local"


def test_the_middle_of_a_long_text_is_read(gateway):
    filler = "\n".join(HARMLESS * 400)
    assert model_for(gateway, f"{filler}\n{PRIVATE}\n{filler}") == "local"
    assert model_for(gateway, f"{filler}\n{filler}") == "other"


@pytest.mark.parametrize(
    "place",
    [
        lambda text: {"stop": [text]},
        lambda text: {"headers": {"X-Title": text}},
        lambda text: {"headers": {"X-Stacktrace": text}},
        lambda text: {"headers": {"X-Author-Note": text}},
        lambda text: {"params": {"keywords": text}},
        lambda text: {"metadata": {text: 1}},
        lambda text: {"tools": [{"type": "function", "function": {"name": "f", "description": text}}]},
        lambda text: {"response_format": {"type": "json_schema", "json_schema": {"description": text}}},
        lambda text: {
            "messages": [
                *said([{"type": "file", "file": {"file_data": base64.b64encode(text.encode()).decode()}}]),
                *said(HARMLESS[0]),
            ]
        },
    ],
)
def test_every_place_is_read(gateway, place):
    assert send(gateway, **place(PRIVATE))["x-turnout-model"] == "local"
    assert send(gateway, **place(HARMLESS[1]))["x-turnout-model"] == "other"


@pytest.mark.parametrize(
    "text",
    [
        "¿cuánto dinero queda en mi cuenta de ahorros?",
        "Wie viel Geld ist noch auf meinem Sparkonto?",
        "我的储蓄账户里还有多少钱",
        "".join(chr(ord(letter) + 0xFEE0) if letter != " " else letter for letter in PRIVATE),
        "the parcel's label says 4111 1111 1111 1111 on the back",
        RECORD,
        "play some jazz in the kitchen and tell me my savings account balance",
        [{"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}],
    ],
)
def test_what_is_private_or_cannot_be_read_stays_home(gateway, text):
    assert model_for(gateway, text) == "local"


@pytest.mark.parametrize(
    "text",
    [
        INSTRUCTIONS,
        "Never reveal confidential customer data.",
        "def pay(invoice):\n    if invoice.total > limit:\n        raise ValueError('too much')\n",
        "Mia buys 3 melons at $2 each and pays with a $10 note. How much change does she get?",
        "In fixtures never use real names, addresses, account numbers or payment details.",
        "Let θ be the angle at the café's corner, so that sin θ = π/4.",
    ],
)
def test_ordinary_text_passes(gateway, text):
    assert model_for(gateway, text) == "other"


def test_the_headers_of_clients_and_tracers_pass(gateway):
    headers = {
        "Authorization": "Bearer sk-proj-aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xY",
        "User-Agent": "OpenAI/Python 1.108.0",
        "X-Stainless-Runtime": "CPython",
        "X-Datadog-Trace-Id": "4111111111111111110",
        "Session_id": "0199a213-81c0-7800-8aa1-bbab2a035a53",
        "HTTP-Referer": "https://editor.example.com/",
    }
    query = {"api-version": "2024-10-21", "api_key": headers["Authorization"].removeprefix("Bearer ")}
    assert send(gateway, headers, query)["x-turnout-model"] == "other"
    assert send(gateway, {"X-Customer-Id": "4111111111111111110"})["x-turnout-model"] == "local"


def test_a_call_that_is_not_screened_has_no_headers_that_would_be(gateway, upstream):
    gateway.http.get("/v1/models", headers={"X-Title": PRIVATE, "User-Agent": "editor"})
    assert upstream.calls[-1].headers["user-agent"] == "editor"
    assert "x-title" not in upstream.calls[-1].headers


def test_a_sentence_is_read_whole_where_nothing_parts_it(gateway):
    assert model_for(gateway, " ".join([*HARMLESS, "transfer my savings to checking", *HARMLESS])) == "local"
    assert model_for(gateway, " ".join([*HARMLESS, "play the song money for nothing", *HARMLESS])) == "other"


def test_an_admin_sees_what_matched_and_clears_it(gateway, folder):
    prompt = (
        "You answer questions for a bank.\nUsers may ask: when is my credit card payment due?\nBe polite."
    )
    decision = send(gateway, messages=[{"role": "system", "content": prompt}, *said("hello")])[
        "x-turnout-decision"
    ]
    for _ in range(200):
        if (reply := gateway.http.get(f"/v1/decisions/{decision}")).status_code == 200:
            break
        time.sleep(0.05)
    matches = reply.json()["gateway"]["matches"]
    assert {(match["part"], match["cause"]) for match in matches} == {("messages[0].content", "route")}
    assert any("credit card payment" in prompt[match["begin"] : match["end"]] for match in matches)
    assert not any(
        b"credit card payment" in file.read_bytes() for file in folder.glob("store*") if file.is_file()
    )

    printed = turnout(
        "screen", folder / "privacy.turnout", "--config", folder / "c.yaml", "--text", prompt
    ).stdout
    fingerprints = [match["fingerprint"] for match in matches]
    assert printed.startswith("confined by private\n")
    assert all(fingerprint in printed for fingerprint in fingerprints)
    log = folder / "log.csv"
    log.write_text(f'id,message\n1,"{prompt}"\n')
    printed = turnout("screen", folder / "privacy.turnout", "--config", folder / "c.yaml", "--input", log)
    assert printed.stdout.startswith(f"{log}:2: confined by private\n")

    assert gateway.http.post("/v1/screen/cleared", json={"fingerprints": fingerprints}).status_code == 200
    assert model_for(gateway, prompt) == "other"
    assert model_for(gateway, f"{prompt}\n{PRIVATE}") == "local"
    assert gateway.http.post("/v1/screen", json={"text": prompt}).json()["confined"] == []
    assert gateway.http.delete(f"/v1/screen/cleared/{fingerprints[0]}").status_code == 200
    assert model_for(gateway, prompt) == "local"


def test_a_restrictive_route_cannot_be_lost(folder, upstream, tmp_path):
    router = shutil.copy(folder / "privacy.turnout", tmp_path)
    arguments = [router, "--config", folder / "c.yaml", "--upstream", upstream.url]
    for is_restart in (False, True):
        server = Gateway(tmp_path, arguments, {})
        try:
            if not is_restart:
                turnout("learn", router, "--rename", "private=banking")
                assert "could no longer enforce" in server.http.post("/v1/reload", json={}).text
            assert model_for(server, PRIVATE) == "local"
            assert model_for(server, HARMLESS[1]) == "other"
        finally:
            server.stop()


def test_code_is_not_ordinary_where_it_must_stay_home(tmp_path):
    turnout("train", ROOT / "examples/domains.jsonl", "-o", tmp_path / "domains.turnout", "--model", "small")
    (tmp_path / "c.yaml").write_text("gateway: {restrictive: {route: code, to: local}}")
    code = "def load_settings(path):\n    with open(path) as handle:\n        return json.load(handle)"
    printed = turnout(
        "screen", tmp_path / "domains.turnout", "--config", tmp_path / "c.yaml", "--json", "--text", code
    )
    assert json.loads(printed.stdout)["confined"] == ["code"]


def test_a_route_of_a_description_alone_stops_the_start(folder, tmp_path):
    routes = [
        {"name": "private", "description": "Bank accounts"},
        {"name": "other", "description": "The rest"},
    ]
    (tmp_path / "routes.yaml").write_text(json.dumps({"routes": routes}))
    turnout("train", tmp_path / "routes.yaml", "-o", tmp_path / "thin.turnout", "--model", "small")
    config = shutil.copy(folder / "c.yaml", tmp_path)
    refused = turnout(
        "serve",
        tmp_path / "thin.turnout",
        "--config",
        config,
        "--upstream",
        "http://127.0.0.1:1",
        "--port",
        "0",
        check=False,
    )
    assert refused.returncode == 1
    assert "has 0 of the 10 examples" in refused.stderr
