"""Compression, odd headers, and half-closed clients."""

import gzip
import json
import socket
import threading
import zlib
from http.client import HTTPResponse

import openai
import pytest
from harness import DIGITS, chunk, completion, said

KEY = "sk-a-long-key-of-the-upstream"


def send_raw(exchange, status, headers, body):
    exchange.head(status, {"Content-Type": "application/json", "Content-Length": str(len(body))} | headers)
    exchange.wfile.write(body)


def raw_request(gateway):
    body = json.dumps({"model": "auto", "messages": said(DIGITS)})
    client = socket.create_connection(("127.0.0.1", int(gateway.url.rpartition(":")[2])), timeout=60)
    head = "POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
    client.sendall(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
    return client


@pytest.mark.parametrize("status", [200, 400])
@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_a_key_in_a_compressed_reply_is_hidden(serve, upstream, status, encoding, compress):
    body = compress(json.dumps(completion("m", content=f"{KEY} " * 20_000)).encode())
    upstream.script = lambda exchange: send_raw(exchange, status, {"Content-Encoding": encoding}, body)
    gateway = serve("--upstream", upstream.url, TURNOUT_UPSTREAM_KEY=KEY)
    reply = gateway.http.post("/v1/chat/completions", json={"model": "m", "messages": said(DIGITS)})
    assert reply.status_code == status
    assert "content-encoding" not in reply.headers
    assert reply.json()["choices"][0]["message"]["content"] == f"{'*' * len(KEY)} " * 20_000


@pytest.mark.parametrize("headers", [{}, {"Content-Encoding": "unheard-of"}])
def test_a_reply_that_cannot_be_read_is_not_passed_on(serve, upstream, headers):
    upstream.script = lambda exchange: send_raw(exchange, 200, headers, gzip.compress(KEY.encode()))
    with pytest.raises(openai.InternalServerError, match="is compressed"):
        serve("--upstream", upstream.url, TURNOUT_UPSTREAM_KEY=KEY).ask(DIGITS)


def test_our_key_in_a_query_reaches_no_upstream(serve, upstream):
    ours = "a-routing-key-of-the-tests"
    gateway = serve("--upstream", upstream.url, TURNOUT_ROUTING_KEY=ours)
    gateway.ask(DIGITS, extra_headers={"X-Turnout-Key": ours}, extra_query={"key": ours, "v": "1"})
    assert upstream.calls[0].path == "/v1/chat/completions?v=1"


def test_an_upstreams_headers_arrive_whole(lone, upstream):
    head = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nx-long: %s\r\nx-folded: a\r\n b: c\r\n" % (b"v" * 9000)
    upstream.script = lambda exchange: exchange.wfile.write(head + b"a:\r\n" * 13_000 + b"\r\n{}")
    with raw_request(lone) as client, client.makefile("rb") as reply:
        lines = list(iter(reply.readline, b"\r\n"))
    assert b"x-long: %s\r\n" % (b"v" * 9000) in lines
    assert b"x-folded: a b: c\r\n" in lines
    assert lines.count(b"a: \r\n") == 13_000


def test_a_half_closed_client_is_answered(lone, upstream):
    was_probed = threading.Event()
    upstream.script = lambda exchange: (was_probed.wait(30), exchange.stream(chunk({"content": "one"})))
    with raw_request(lone) as client:
        client.shutdown(socket.SHUT_WR)
        client.recv(1, socket.MSG_PEEK)
        was_probed.set()
        with HTTPResponse(client) as reply:
            reply.begin()
            assert (reply.status, reply.read()) == (200, chunk({"content": "one"}))
