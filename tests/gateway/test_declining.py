"""A gateway with no default guesses, but never at a route that the user does not want."""

import subprocess

import pytest
from harness import ROOT, TURNOUT, Gateway, Upstream, clean_environment

CONFIG = "gateway: {routes: {refunds: refunder, invoices: biller, sign_in: porter, delete_account: eraser}}"
REQUEST = "I want my money back"


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("declining")
    router = folder / "help.turnout"
    command = [TURNOUT, "train", ROOT / "examples/routes.yaml", "-o", router, "--model", "small"]
    subprocess.run(command, capture_output=True, check=True, env=clean_environment())
    (folder / "c.yaml").write_text(CONFIG)
    upstream = Upstream()
    server = Gateway(folder, [router, "--config", folder / "c.yaml", "--upstream", upstream.url], {})
    yield server
    server.stop()
    upstream.stop()


def headers_for(gateway, *turns):
    messages = [{"role": "assistant" if at % 2 else "user", "content": turn} for at, turn in enumerate(turns)]
    reply = gateway.http.post("/v1/chat/completions", json={"model": "auto", "messages": messages})
    assert reply.status_code == 200, reply.text
    return reply.headers


def test_a_refusal_names_its_route_and_goes_elsewhere(gateway):
    assert headers_for(gateway, REQUEST)["x-turnout-model"] == "refunder"
    headers = headers_for(gateway, "do not refund me")
    assert headers["x-turnout-declined"] == "refunds"
    assert headers["x-turnout-reason"] == "best_guess"
    assert headers["x-turnout-model"] in ("biller", "porter")


def test_a_withheld_route_is_no_guess(gateway):
    headers = headers_for(gateway, REQUEST, "Shall I send a voucher instead?", "yes")
    assert (headers["x-turnout-verdict"], float(headers["x-turnout-certainty"])) == ("ambiguous", 0)
    assert headers["x-turnout-model"] in ("biller", "porter")


def test_a_condition_is_no_refusal(gateway):
    headers = headers_for(gateway, "refund the order, but don't refund the shipping")
    assert (headers["x-turnout-verdict"], headers["x-turnout-model"]) == ("routed", "refunder")
    assert "x-turnout-declined" not in headers
    assert headers_for(gateway, "refund the order. No, don't")["x-turnout-declined"] == "refunds"
