"""Upstreams that fail, clients that leave, and keys and certificates."""

import re
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from harness import DIGITS, Upstream, chunk, event

BEFORE_THE_FIRST_BYTE = {
    "reset": lambda exchange: exchange.reset(),
    "silence": lambda exchange: exchange.stall(),
    "header, then reset": lambda exchange: (exchange.begin(), exchange.reset()),
    "header, then silence": lambda exchange: (exchange.begin(), exchange.stall()),
    "half a header": lambda exchange: (exchange.wfile.write(b"HTTP/1.1 200 OK\r\nA"), exchange.reset()),
    "not HTTP": lambda exchange: (exchange.wfile.write(b"hello\r\n\r\n"), exchange.stall()),
    "429": lambda exchange: exchange.whole({}, 429),
    "redirect": lambda exchange: exchange.whole({}, 307, {"Location": exchange.server.url}),
}


@pytest.mark.parametrize("fault", BEFORE_THE_FIRST_BYTE)
def test_it_fails_over_before_the_first_byte(pair, upstream, spare, fault):
    upstream.script = BEFORE_THE_FIRST_BYTE[fault]
    assert next(pair.ask(DIGITS, stream=True)).choices[0].delta.content == "plain"
    assert [call.headers["authorization"] for call in upstream.calls] == ["Bearer sk-first-secret"]
    assert [call.headers["authorization"] for call in spare.calls] == ["Bearer sk-second-secret"]
    assert re.search(r'errors_total\{cause="[^"]+",route="digits",upstream="first"', pair.metrics())


@pytest.mark.parametrize("fault", ["reset", "stall"])
def test_a_reply_that_breaks_off_is_seen_to(pair, upstream, spare, fault):
    has_read = threading.Event()

    def script(exchange):
        exchange.begin()
        exchange.part(chunk({"content": "one"}) + b'data: {"cho')
        has_read.wait(30)
        getattr(exchange, fault)()

    upstream.script = script
    stream = pair.ask(DIGITS, stream=True)
    assert next(stream).choices[0].delta.content == "one"
    has_read.set()
    with pytest.raises(Exception, match=r"incomplete chunked read|Connection error"):
        list(stream)
    assert spare.calls == []
    assert "in the middle of a reply" in pair.log.read_text()


def test_the_last_failure_reaches_the_client(lone, pair, upstream):
    upstream.script = lambda exchange: exchange.whole(
        {"error": {"message": "slow"}}, 429, {"Retry-After": "7"}
    )
    with pytest.raises(openai.RateLimitError, match="slow") as caught:
        lone.ask(DIGITS)
    assert caught.value.response.headers["retry-after"] == "7"
    upstream.script = lambda exchange: exchange.stall()
    with pytest.raises(openai.InternalServerError, match="'first' failed: it sent nothing for 1 s") as caught:
        pair.ask(DIGITS, "digits")
    assert caught.value.status_code == 504


@pytest.mark.parametrize(("sent", "wait"), [({"Retry-After": "7"}, "7"), ({}, "1")])
def test_a_rate_limit_is_not_hidden_by_a_fallback_that_fails(pair, upstream, spare, sent, wait):
    upstream.script = lambda exchange: exchange.whole({}, 429, sent | {"X-Other": "1"})
    spare.script = lambda exchange: exchange.reset()
    with pytest.raises(openai.RateLimitError, match=r"answered 429; .*'second' failed") as caught:
        pair.ask(DIGITS)
    assert caught.value.response.headers["retry-after"] == wait
    assert "x-other" not in caught.value.response.headers


def test_a_request_is_not_repeated_on_every_kept_connection(lone, upstream):
    together = threading.Barrier(5)
    upstream.script = lambda exchange: (together.wait(30), exchange.whole({}))
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(lone.ask, [DIGITS] * 5))
    upstream.calls.clear()
    upstream.script = lambda exchange: exchange.reset()
    with pytest.raises(openai.InternalServerError, match="hung up"):
        lone.ask(DIGITS)
    assert len(upstream.calls) <= 2


def test_an_upstream_that_is_down_is_tried_last(serve, spare):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = {"name": "down", "url": f"http://127.0.0.1:{closed.getsockname()[1]}", "models": ["m", "own"]}
        gateway = serve(gateway={"upstreams": [down, {"name": "up", "url": spare.url, "models": "m"}]})
        assert [gateway.ask(DIGITS, "m").model for _ in range(20)] == ["m"] * 20
        assert 'requests_total{route="",upstream="down"} 20\n' not in gateway.metrics()
        with pytest.raises(openai.InternalServerError, match=r"'down' failed: could.* connect"):
            gateway.ask(DIGITS, "own")


def test_a_client_that_leaves_ends_the_generation(lone, upstream):
    upstream.script = lambda exchange: (exchange.begin(), exchange.part(chunk({})), exchange.stall())
    with lone.ask(DIGITS, stream=True) as stream:
        next(stream)
        assert not upstream.hung_up.is_set()
    assert upstream.hung_up.wait(30)


@pytest.mark.parametrize("status", [400, 401, 500])
def test_an_upstreams_key_reaches_nobody_else(pair, upstream, status):
    def echo(exchange):
        key = exchange.call.headers["authorization"]
        quoted = f"{key[:15]}..." if status == 401 else key
        exchange.whole({"error": {"message": f"bad {quoted}"}}, status, {"X-Got": key})

    upstream.script = echo
    with pytest.raises(openai.APIStatusError) as caught:
        pair.ask(DIGITS, "digits")
    response = caught.value.response
    assert response.status_code == status
    assert "sk-first" not in f"{response.headers} {response.text} {pair.log.read_text()} {pair.metrics()}"
    assert "the-callers-key" not in str(upstream.calls)


def test_a_key_in_a_streamed_error_is_hidden(serve, upstream):
    key = "sk-a-long-key-of-the-upstream"
    upstream.script = lambda exchange: exchange.stream(event({"error": {"message": f"bad {key}"}}))
    with pytest.raises(openai.APIError, match=r"^bad \*+$"):
        list(serve("--upstream", upstream.url, TURNOUT_UPSTREAM_KEY=key).ask(DIGITS, stream=True))


def test_our_keys_reach_no_upstream(serve, upstream):
    ours = "a-routing-key-of-the-tests"
    gateway = serve("--upstream", upstream.url, TURNOUT_ROUTING_KEY=ours)
    with pytest.raises(openai.AuthenticationError):
        gateway.ask(DIGITS)
    gateway.ask(DIGITS, extra_headers={"Authorization": f"Bearer {ours}", "X-Api-Key": ours})
    gateway.ask(DIGITS, extra_headers={"X-Turnout-Key": ours})
    serve("--upstream", upstream.url, TURNOUT_UPSTREAM_KEY="own").ask(DIGITS)
    sent = [call.headers.get("authorization") for call in upstream.calls]
    assert sent == [None, "Bearer the-callers-key", "Bearer own"]
    assert ours not in str(upstream.calls)


def test_certificates_are_verified(serve, cleanup, tmp_path):
    def upstream_named(name):
        key, certificate = tmp_path / f"{name}.key", tmp_path / f"{name}.pem"
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
        files = ["-keyout", key, "-out", certificate]
        subprocess.run([*command.split(), "-addext", f"subjectAltName={name}", *files], check=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        server = Upstream(tls)
        cleanup.callback(server.stop)
        return server, str(certificate)

    right, right_file = upstream_named("IP:127.0.0.1")
    wrong, wrong_file = upstream_named("DNS:other.test")
    upstreams = [
        {"name": "trusted", "url": right.url, "ca_file": right_file},
        {"name": "untrusted", "url": right.url},
        {"name": "misnamed", "url": wrong.url, "ca_file": wrong_file},
    ]
    gateway = serve(gateway={"upstreams": [one | {"models": one["name"]} for one in upstreams]})
    assert [gateway.ask(DIGITS, "trusted").model for _ in range(2)] == ["trusted"] * 2
    for model in ("untrusted", "misnamed"):
        with pytest.raises(openai.InternalServerError, match="certificate is not trusted"):
            gateway.ask(DIGITS, model)
    assert (len(right.calls), len({call.port for call in right.calls}), wrong.calls) == (2, 1, [])
