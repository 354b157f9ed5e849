"""What a collector gets, read with OpenTelemetry's own decoder."""

import json
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from harness import DIGITS, Exchange, Gateway, Upstream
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


@pytest.fixture
def collector(cleanup: ExitStack) -> Collector:
    server = Upstream()
    server.script = accept
    cleanup.callback(server.stop)
    return Collector(server)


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


def test_a_dead_collector_stops_nothing(serve: Serve) -> None:
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = serve(OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert [route(server).status_code for _ in range(20)] == [200] * 20
        server.stop()
    assert server.log.read_text().count("are dropped") == 1


def test_requests_are_answered_while_the_collector_hangs(serve: Serve, collector: Collector) -> None:
    collector.server.script = Exchange.stall
    server = serve(**collector.variables)
    while not collector.server.calls:
        route(server)
    assert [route(server).status_code for _ in range(20)] == [200] * 20
    assert not collector.server.hung_up.is_set()
    server.stop()
    # It gave up by itself, and was not ended by the limit on draining.
    assert "it does not answer in time" in server.log.read_text()
