"""Spans, as a scripted OpenTelemetry collector on loopback receives them."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc

from e2e.process.clients import Gateway, class_of, open_channel, protocols
from e2e.process.members import HOST, new_port
from e2e.process.proxies import metric
from e2e.process.rpc import encode_request, path_of
from e2e.waiting import wait_for

SERVICE = "opentelemetry.proto.collector.trace.v1.TraceService"
TRACE, PARENT = "12" * 16, "34" * 8
DROPPED = "quorate_trace_spans_dropped_total"


@contextmanager
def collector(port):
    """Yields a list that gets each span, with the attributes of its resource."""
    spans = []
    export = class_of(protocols().FindMessageTypeByName("quorate.otlp.ExportRequest"))

    def take(request, _):
        for own in export.FromString(request).resource_spans:
            spans.extend((span, attributes(own.resource)) for span in own.scope_spans[0].spans)
        return b""

    methods = {"Export": grpc.unary_unary_rpc_method_handler(take)}
    server = grpc.server(
        ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler(SERVICE, methods)]
    )
    server.add_insecure_port(f"{HOST}:{port}")
    server.start()
    try:
        yield spans
    finally:
        server.stop(0).wait()


def attributes(message):
    return {each.key: each.value.ListFields()[0][1] for each in message.attributes}


def start_tracing(cluster, port, *flags):
    cluster.flags += [
        "--enable-distributed-tracing",
        f"--distributed-tracing-address={HOST}:{port}",
    ]
    cluster.flags += flags
    return cluster.start(1)[0]


def test_a_span_continues_its_clients_trace_and_is_sent_before_the_member_exits(cluster):
    port = new_port()
    with collector(port) as spans:
        member = start_tracing(cluster, port, "--distributed-tracing-instance-id=one")
        with open_channel(member.host, member.client_port, None, []) as channel:
            put = channel.unary_unary(path_of("KV/Put"))
            for key, sampled in [(b"unsampled", "00"), (b"\xff", "01")]:
                parent = [("traceparent", f"00-{TRACE}-{PARENT}-{sampled}")]
                put(encode_request("KV/Put", {"key": key, "value": b"secret"}), metadata=parent)
            put(encode_request("KV/Put", {"key": b"without a parent"}))
        assert member.stop() == 0
    ((span, resource),) = spans
    assert resource == {"service.name": "etcd", "service.instance.id": "one"}
    assert (span.trace_id.hex(), span.parent_span_id.hex()) == (TRACE, PARENT)
    assert span.name == "etcdserverpb.KV/Put"
    assert abs(span.start / 1e9 - time.time()) < 600
    found = attributes(span)
    assert (found["rpc.method"], found["quorate.key"]) == ("Put", r'"\xff"')
    phases = sum(value for key, value in found.items() if key.endswith("_ms"))
    assert round(phases * 1e6) == span.end - span.start
    assert b"secret" not in span.SerializeToString()


def test_spans_are_counted_as_dropped_until_the_collector_is_up(cluster):
    port = new_port()
    member = start_tracing(cluster, port, "--distributed-tracing-sampling-rate=1000000")
    for _ in range(3):
        Gateway(member).put("early", "value")
    wait_for("the count", lambda: metric(member, DROPPED) == 3)
    with collector(port) as spans:
        Gateway(member).put("late", "value")
        wait_for("the span", lambda: spans)
    assert [attributes(span)["quorate.key"] for span, _ in spans] == ["late"]
    assert member.log().count("spans are dropped") == 1
