"""What a collector gets, read with OpenTelemetry's own decoder."""

import json
import os
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from harness import DIGITS, USAGE, Exchange, Gateway, Upstream, completion, event, said
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.trace.v1.trace_pb2 import Span, SpanFlags, Status

Serve = Callable[..., Gateway]

TRACE = "0af7651916cd43dd8448eb211c80319c"
CALLER = "b7ad6b7169203331"
TRACEPARENT = {"traceparent": f"00-{TRACE}-{CALLER}-01"}


def value_of(value: Any) -> Any:
    inner = getattr(value, value.WhichOneof("value"))
    return [value_of(item) for item in inner.values] if value.HasField("array_value") else inner


def attributes(message: Any) -> dict[str, Any]:
    found = {pair.key: value_of(pair.value) for pair in message.attributes}
    assert len(found) == len(message.attributes)
    return found


def accept(exchange: Exchange, rejected: int = 0) -> None:
    reply = ExportTraceServiceResponse()
    reply.partial_success.rejected_spans = rejected
    body = reply.SerializeToString()
    exchange.head(200, {"Content-Type": "application/x-protobuf", "Content-Length": str(len(body))})
    exchange.wfile.write(body)


@dataclass
class Collector:
    server: Upstream

    @property
    def variables(self) -> dict[str, str]:
        return {"OTEL_EXPORTER_OTLP_ENDPOINT": self.server.url.removesuffix("/v1")}

    def batches(self) -> list[Any]:
        requests = [ExportTraceServiceRequest.FromString(call.raw) for call in self.server.calls]
        return [batch for request in requests for batch in request.resource_spans]

    def spans_at_the_end_of(self, server: Gateway) -> list[Any]:
        """In the order of their starts."""
        server.stop()
        spans = [span for batch in self.batches() for scope in batch.scope_spans for span in scope.spans]
        return sorted(spans, key=lambda span: span.start_time_unix_nano)


@pytest.fixture(autouse=True)
def without_variables(monkeypatch: pytest.MonkeyPatch) -> None:
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def collector(cleanup: ExitStack) -> Collector:
    server = Upstream()
    server.script = accept
    cleanup.callback(server.stop)
    return Collector(server)


@pytest.fixture
def traced(serve: Serve, collector: Collector, upstream: Upstream, spare: Upstream) -> Gateway:
    """Digits go to `upstream`, and to `spare` if that fails."""
    first = {"name": "first", "url": upstream.url, "key_env": "FIRST", "models": "digits", "tools": True}
    first["protocols"] = ["chat", "completions", "embeddings", "responses", "messages"]
    upstreams = [first, {"name": "second", "url": spare.url, "models": "letters", "tools": True}]
    gateway = {"upstreams": upstreams, "default": "letters"}
    return serve(gateway=gateway, FIRST="sk-secret-of-the-first", **collector.variables)


def chat(server: Gateway, headers: dict[str, str] | None = None, **fields: object) -> Any:
    body = {"model": "auto", "messages": said(DIGITS)} | fields
    return server.http.post("/v1/chat/completions", json=body, headers=headers)


def route(server: Gateway, headers: dict[str, str] | None = None, **fields: object) -> Any:
    return server.http.post("/v1/route", json={"text": DIGITS} | fields, headers=headers)


def await_metric(server: Gateway, line: str) -> None:
    deadline = time.monotonic() + 60
    while f"\nturnout_{line}\n" not in server.metrics():
        assert time.monotonic() < deadline, server.metrics()
        time.sleep(0.05)


def test_a_decision_continues_the_callers_trace(serve: Serve, collector: Collector) -> None:
    server = serve(**collector.variables)
    before = time.time_ns()
    decision = route(server, TRACEPARENT | {"tracestate": "shop=1"}).json()
    whole, routing = collector.spans_at_the_end_of(server)

    assert (whole.name, whole.kind) == ("POST /v1/route", Span.SPAN_KIND_SERVER)
    assert (whole.trace_id.hex(), whole.parent_span_id.hex(), whole.trace_state) == (TRACE, CALLER, "shop=1")
    assert whole.flags & SpanFlags.SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK
    assert whole.status.code == Status.STATUS_CODE_UNSET
    assert attributes(whole)["http.response.status_code"] == 200
    assert (routing.name, routing.kind) == ("route", Span.SPAN_KIND_INTERNAL)
    assert (routing.trace_id, routing.parent_span_id) == (whole.trace_id, whole.span_id)
    assert not routing.flags & SpanFlags.SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK
    assert attributes(routing) == {
        "turnout.router": "turnout",
        "turnout.router.version": decision["version"],
        "turnout.texts": 1,
        "turnout.decision.id": decision["id"],
        "turnout.route": "digits",
        "turnout.verdict": "routed",
        "turnout.confidence": decision["confidence"],
    }
    assert before < whole.start_time_unix_nano < routing.end_time_unix_nano < time.time_ns()


def test_a_bad_traceparent_starts_a_trace_and_an_unsampled_one_records_nothing(
    serve: Serve, collector: Collector
) -> None:
    server = serve(**collector.variables)
    route(server, {"traceparent": f"00-{TRACE}-{CALLER}-00"})
    assert route(server, {"traceparent": f"00-{TRACE.upper()}-{CALLER}-01"}, top_k=0).status_code == 400
    (refused,) = collector.spans_at_the_end_of(server)
    assert refused.trace_id.hex() != TRACE
    assert (len(refused.trace_id), len(refused.span_id), refused.parent_span_id) == (16, 8, b"")
    assert attributes(refused)["http.response.status_code"] == 400


def test_the_configuration_outranks_the_variables(serve: Serve, collector: Collector, tmp_path: Path) -> None:
    tracing = {"url": f"{collector.server.url}/own", "headers_env": {"X-Key": "KEY"}, "service_name": "edge"}
    (tmp_path / "tracing.yaml").write_text(json.dumps({"tracing": tracing}))
    others = {
        "OTEL_EXPORTER_OTLP_HEADERS": "x-other=of-another",
        "OTEL_SERVICE_NAME": "other",
        "OTEL_RESOURCE_ATTRIBUTES": "team=caf%C3%A9,bad=%FF",
    }
    server = serve("--config", tmp_path / "tracing.yaml", KEY="the-secret", **collector.variables, **others)
    route(server)
    server.stop()
    call = collector.server.calls[0]
    assert (call.path, call.headers["x-key"], call.headers.get("x-other")) == ("/v1/own", "the-secret", None)
    resource = attributes(collector.batches()[0].resource)
    assert (resource["service.name"], resource["team"], resource["bad"]) == ("edge", "café", "\ufffd")
    assert "the-secret" not in server.log.read_text()


def test_variables_for_grpc_leave_it_off_and_say_so(serve: Serve, collector: Collector) -> None:
    server = serve(**collector.variables, OTEL_EXPORTER_OTLP_PROTOCOL="grpc")
    assert route(server).status_code == 200
    assert collector.spans_at_the_end_of(server) == []
    assert "OTEL_EXPORTER_OTLP_PROTOCOL is grpc" in server.log.read_text()


def test_spans_that_the_collector_rejects_are_counted(serve: Serve, collector: Collector) -> None:
    collector.server.script = lambda exchange: accept(exchange, rejected=1)
    server = serve(**collector.variables)
    route(server, top_k=0)
    await_metric(server, "spans_dropped_total 1")


def test_each_attempt_is_a_span_and_its_upstreams_parent(
    traced: Gateway, collector: Collector, upstream: Upstream, spare: Upstream
) -> None:
    upstream.script = lambda exchange: exchange.whole({"error": {"message": "overloaded"}}, 503)
    assert chat(traced, TRACEPARENT | {"tracestate": "shop=1"}).status_code == 200
    whole, routing, failed, answered = collector.spans_at_the_end_of(traced)

    assert (whole.name, whole.parent_span_id.hex()) == ("POST /v1/chat/completions", CALLER)
    assert whole.status.code == Status.STATUS_CODE_UNSET
    assert (routing.name, attributes(routing)["turnout.route"]) == ("route", "digits")
    assert {span.parent_span_id for span in (routing, failed, answered)} == {whole.span_id}
    for span, server, model in ((failed, upstream, "digits"), (answered, spare, "letters")):
        (call,) = server.calls
        assert call.headers["traceparent"] == f"00-{TRACE}-{span.span_id.hex()}-01"
        assert call.headers["tracestate"] == "shop=1"
        assert (span.name, span.kind) == (f"chat {model}", Span.SPAN_KIND_CLIENT)
        found = attributes(span)
        assert (found["server.address"], found["server.port"]) == ("127.0.0.1", server.server_port)
    assert (failed.status.code, attributes(failed)["error.type"]) == (Status.STATUS_CODE_ERROR, "503")
    assert answered.status.code == Status.STATUS_CODE_UNSET


def report_usage(exchange: Exchange) -> None:
    path = exchange.call.path
    if path == "/v1/messages":
        usage = {"input_tokens": 700, "cache_read_input_tokens": 200, "cache_creation_input_tokens": 100}
        start = {"type": "message_start", "message": {"id": "msg_1", "usage": usage | {"output_tokens": 1}}}
        exchange.stream(event(start) + event({"type": "message_delta", "usage": {"output_tokens": 9}}))
    elif path == "/v1/responses":
        counts = {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 200}, "output_tokens": 9}
        exchange.stream(event({"type": "response.completed", "response": {"id": "resp_1", "usage": counts}}))
    else:
        exchange.whole({"usage": {"prompt_tokens": 11} if path == "/v1/embeddings" else USAGE})


@pytest.mark.parametrize(
    ("path", "fields", "operation", "provider", "usage"),
    [
        ("chat/completions", {"messages": said(DIGITS)}, "chat", "openai", {"input": 11, "output": 3}),
        ("completions", {"prompt": DIGITS}, "text_completion", "openai", {"input": 11, "output": 3}),
        ("embeddings", {"input": DIGITS}, "embeddings", "openai", {"input": 11}),
        (
            "responses",
            {"input": DIGITS, "stream": True},
            "chat",
            "openai",
            {"input": 1000, "output": 9, "cache_read.input": 200},
        ),
        (
            "messages",
            {"messages": said(DIGITS), "max_tokens": 9, "stream": True},
            "chat",
            "anthropic",
            {"input": 1000, "output": 9, "cache_read.input": 200, "cache_write.input": 100},
        ),
    ],
)
def test_an_attempt_has_the_conventions_names(
    traced, collector, upstream, path, fields, operation, provider, usage
):
    upstream.script = report_usage
    headers = {"anthropic-version": "2023-06-01"}
    reply = traced.http.post(f"/v1/{path}", json={"model": "digits"} | fields, headers=headers)
    assert reply.status_code == 200, reply.text
    (span,) = [span for span in collector.spans_at_the_end_of(traced) if span.kind == Span.SPAN_KIND_CLIENT]
    found = attributes(span)
    assert (span.name, found["gen_ai.operation.name"]) == (f"{operation} digits", operation)
    assert (found["gen_ai.provider.name"], found["gen_ai.request.model"]) == (provider, "digits")
    counts = {key: value for key, value in found.items() if key.startswith("gen_ai.usage.")}
    assert counts == {f"gen_ai.usage.{kind}_tokens": tokens for kind, tokens in usage.items()}


def test_no_span_has_a_text_or_a_key(traced: Gateway, collector: Collector, upstream: Upstream) -> None:
    error = {"error": {"message": "secret in an error", "code": "secret-code"}}
    answers = iter([(error, 400), *[(completion("m", content="secret answer"), 200)] * 2])
    upstream.script = lambda exchange: exchange.whole(*next(answers))
    headers = {"Authorization": "Bearer secret-of-the-caller", "Baggage": "user=secret"}
    tool = {"type": "function", "function": {"name": "secret_tool", "description": "secret use"}}
    messages = [{"role": "system", "content": "secret orders"}, *said(f"{DIGITS} secret")]
    body = {"model": "digits", "messages": messages, "tools": [tool], "user": "secret-user"}
    replies = [traced.http.post("/v1/chat/completions?a=secret", json=body, headers=headers) for _ in "12"]
    replies.append(chat(traced, headers, messages=messages))
    replies.append(route(traced, headers, text="1 2 secret", routes=[{"name": "1 2 secret"}]))
    assert [reply.status_code for reply in replies] == [400, 200, 200, 200]
    assert sum(span.kind == Span.SPAN_KIND_SERVER for span in collector.spans_at_the_end_of(traced)) == 4
    assert not [call.raw for call in collector.server.calls if b"secret" in call.raw]


def test_an_unsampled_trace_is_passed_on(traced: Gateway, collector: Collector, upstream: Upstream) -> None:
    chat(traced, {"traceparent": f"00-{TRACE}-{CALLER}-00"})
    _, trace, _, flags = upstream.calls[0].headers["traceparent"].split("-")
    assert (trace, flags) == (TRACE, "00")
    assert collector.spans_at_the_end_of(traced) == []


def test_a_dead_collector_stops_nothing(serve: Serve, upstream: Upstream) -> None:
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        server = serve("--upstream", upstream.url, OTEL_EXPORTER_OTLP_ENDPOINT=url)
        assert [chat(server).status_code for _ in range(20)] == [200] * 20
        server.stop()
    assert server.log.read_text().count("are dropped") == 1


def test_requests_are_answered_while_the_collector_hangs(traced: Gateway, collector: Collector) -> None:
    collector.server.script = Exchange.stall
    route(traced)
    while not collector.server.calls:
        time.sleep(0.01)
    assert [chat(traced).status_code for _ in range(20)] == [200] * 20
    assert not collector.server.hung_up.is_set()
    traced.stop()
    # It gave up by itself, and was not ended by the limit on draining.
    assert "it does not answer in time" in traced.log.read_text()
