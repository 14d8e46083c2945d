"""The same bytes get the same HTTP/1 responses from etcd and from Quorate."""

import pytest

from e2e.compat.wire import requests
from e2e.compat.wire.raw_http import Listener, converse
from e2e.compat.wire.requests import RANGE, post, request
from e2e.process.clients import Gateway
from e2e.process.rpc import Connection
from e2e.seeds import seeds


def differences(etcd, ours, name, cases):
    """A proxy is compared with a member of etcd, since etcd's proxy has no gateway."""
    theirs = etcd.listeners["client" if name == "proxy" else name]
    found = []
    for case in cases:
        first_line = case.partition(b"\n")[0]
        # compatibility.md lists these.
        if ("metrics" in name and b"/version" in first_line) or (
            name == "proxy" and b"/readyz" in first_line
        ):
            continue
        expected, actual = converse(theirs, case), converse(ours.listeners[name], case)
        # Without TLS, etcd hangs up on a first line that is not of HTTP/1.
        hung_up = not expected and [each.body for each in actual] == ["refusal"]
        if expected != actual and not hung_up:
            found.append(f"{case[:300]}\n  etcd: {expected}\n  ours: {actual}")
    return "\n".join(found)


@pytest.fixture(params=["some", pytest.param("all", marks=pytest.mark.soak)])
def step(request, name):
    """All listeners share one parser, so a quick run sends every case to only one of them."""
    if request.param == "all" or name == "client":
        return 1
    return 11 if "https" in name else 3


@pytest.mark.usefixtures("proxy")
@pytest.mark.parametrize(
    "name", ["client", "metrics", "https", "https with ALPN", "https metrics", "proxy"]
)
def test_health_checks(etcd, ours, name, step):
    assert not differences(etcd, ours, name, list(requests.health_checks())[::step])


@pytest.mark.usefixtures("proxy")
@pytest.mark.parametrize("name", ["client", "https", "proxy"])
@pytest.mark.parametrize("cases", [requests.bodies, requests.json_bodies])
def test_gateway_requests(etcd, ours, name, cases, step):
    assert not differences(etcd, ours, name, list(cases())[::step])


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("name", ["client", "metrics"])
def test_combinations(etcd, ours, name, seed):
    assert not differences(etcd, ours, name, requests.combinations(seed, 150))


def test_the_peer_listener_answers_health_checks(etcd, ours):
    for method in ["GET", "HEAD", "OPTIONS"]:
        for target in ["/", "/version", "/health", "/version?a", "/raft/probing", "/v3/kv/range"]:
            check = request(f"{method} {target} HTTP/1.0", host="")
            (expected,) = converse(etcd.listeners["peer"], check)
            assert converse(ours.listeners["peer"], check) == [expected], check


@pytest.mark.usefixtures("proxy")
@pytest.mark.parametrize("name", ["client", "metrics", "https", "proxy"])
def test_a_client_that_stops_sending_gets_its_responses(etcd, ours, name):
    """etcd responds too, but cancels the reads that are not done by then."""
    pipeline = request("GET /health HTTP/1.1") * 3 + post("/v3/kv/range", RANGE)
    *expected, _ = converse(etcd.listeners["client" if name == "proxy" else name], pipeline)
    assert len(expected) == 4
    assert converse(ours.listeners[name], pipeline, half_close=True) == expected
    assert converse(ours.listeners[name], b"", half_close=True) == []
    (refusal,) = converse(ours.listeners[name], b"GET /health HTTP/1.1\r\n", half_close=True)
    assert refusal.status == 400


def test_connecting_and_closing_is_not_logged(ours):
    before = ours.plain.log().count("rejected")
    for listener in ours.listeners.values():
        Listener(listener.port).connect().close()
    assert Gateway(ours.plain).get("a") == "1"
    assert ours.plain.log().count("rejected") == before


def test_100_continue_comes_before_the_body(etcd, server):
    for port in etcd.plain.client_port, server.client_port:
        with Listener(port).connect() as connection, connection.makefile("rb") as stream:
            connection.sendall(post("/v3/kv/range", RANGE, "Expect: 100-continue")[: -len(RANGE)])
            assert stream.readline() + stream.readline() == b"HTTP/1.1 100 Continue\r\n\r\n"
            connection.sendall(RANGE)
            assert stream.readline() == b"HTTP/1.1 200 OK\r\n"


def test_no_request_can_be_smuggled(server):
    listener = Listener(server.client_port)
    hidden = post("/v3/kv/put", b'{"key":"aGlkZGVu"}')
    for case in requests.ambiguous(hidden):
        assert [each.body for each in converse(listener, case)] == ["refusal"], case
    # A proxy that ends lines only at CRLF would take `hidden` for more headers.
    mixed = b"GET /health HTTP/1.1\r\nHost: h\n\n" + hidden
    assert [each.status for each in converse(listener, mixed)] == [200]
    assert Gateway(server).get("hidden") is None


def test_where_etcd_3_7_differs_from_debians(server):
    def statuses(line):
        responses = converse(Listener(server.client_port), request(f"{line} HTTP/1.1"))
        return [each.status for each in responses]

    for target in ["/readyz%2Fnon_learner", "/v3%2Fkv/range", "/v3/%2e%2e/health"]:
        assert statuses(f"GET {target}") == [404, 200], target
    assert statuses("CONNECT other:1") == [404]


def test_a_redirect_stays_on_the_host(server):
    (response, _) = converse(Listener(server.client_port), request('GET //\\a"<?" HTTP/1.1'))
    assert response.headers["Location"] == "/%5Ca%22%3C?%22"


def test_grpc_timeout_ends_a_wait_for_a_lock(server):
    with Connection(server) as connection:
        holder, waiter = (connection.call("Lease/LeaseGrant", {"TTL": 600})["ID"] for _ in range(2))
        connection.call("Lock/Lock", {"name": b"L", "lease": holder})
        lock = post("/v3/lock/lock", b'{"name":"TA==","lease":%d}' % waiter, "Grpc-Timeout: 50m")
        response, _ = converse(Listener(server.client_port), lock)
        assert (response.status, response.body) == (504, [(4, "context deadline exceeded")])
        for lease in holder, waiter:
            connection.call("Lease/LeaseRevoke", {"ID": lease})
