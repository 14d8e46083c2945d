"""Each limit of docs/limits.md: just below it a request works, and past it the refusal is clear."""

import gzip
import http.client
import json
import resource
import socket
import time
from contextlib import ExitStack

import pytest

from e2e.process.caps import MIB, TOO_MANY, capped, fill, peak_memory, under
from e2e.process.clients import TIMEOUT, Gateway, Refused, b64
from e2e.process.frames import MAX_STREAMS, Wire, grpc_fields, grpc_message
from e2e.process.gateway_socket import GatewaySocket
from e2e.process.members import HOST, Cluster
from e2e.process.proxies import Proxy, metric, watches_on
from e2e.process.rpc import Connection
from e2e.waiting import wait_for

GET = {"request_range": {"key": b"k"}}
PUT = {"request_put": {"key": b"k"}}
MALFORMED, TOO_LONG = "reset 1", "reset 11"


@pytest.fixture(scope="module", params=["member", "proxy"])
def server(request, tmp_path_factory):
    """A server with default limits. Tests share it."""
    with Cluster(tmp_path_factory.mktemp("limits")) as cluster:
        (member,) = map(capped, cluster.start(1))
        yield member if request.param == "member" else capped(Proxy([member]))


@pytest.fixture
def connection(server):
    with Connection(server) as connection:
        yield connection


def post(server, path, body, headers=None):
    client = http.client.HTTPConnection(HOST, server.client_port, timeout=TIMEOUT)
    try:
        client.request("POST", path, body, headers or {})
        response = client.getresponse()
        return response.status, response.read().decode()
    finally:
        client.close()


def test_the_size_of_a_write(connection):
    connection.call("KV/Put", {"key": b"large", "value": bytes(1536 * 1024 - 16)})
    with pytest.raises(Refused, match="^etcdserver: request is too large$"):
        connection.call("KV/Put", {"key": b"large", "value": bytes(1536 * 1024)})


def test_the_fields_of_a_request(cluster):
    cluster.flags.append(f"--max-buffer-bytes={16 * MIB}")
    (member,) = map(capped, cluster.start(1))
    before = peak_memory(member)
    empty_item, group = b"\x0a\x00", b"\x7b\x7c"
    with Wire(member) as wire:
        wire.send(wire.call("KV/Txn", empty_item * 65_536))
        assert wire.outcome() == "etcdserver: too many operations in txn request"
        nested = b"\x12\x84\xa0\x08\x22\x80\xa0\x08" + empty_item * 67_584
        for request in (empty_item * 65_537, empty_item * MIB, group * MIB, nested):
            wire.send(wire.call("KV/Txn", request))
            assert "fields, and this server's memory allows 65536" in wire.outcome()
    status, body = post(member, "/v3/kv/txn", '{"compare": [' + "{}," * MIB + "{}]}")
    assert (status, "memory allows 65536" in body) == (429, True)
    assert peak_memory(member) - before < 48 * MIB


def test_the_size_of_a_message(server, connection):
    connection.call("KV/Range", {"key": b"k" * (2 * MIB - 4)})
    with Wire(server) as wire:
        wire.send(wire.call("KV/Range", bytes(2 * MIB + 1), end=False))
        assert wire.outcome() == "grpc: received message larger than max (2097153 vs. 2097152)"


@pytest.mark.parametrize("name", ["KV/Range", "Watch/Watch"])
def test_the_size_of_a_compressed_message(server, name):
    """Each message is 16 KB, and stands for 16 MiB."""
    bomb = gzip.compress(bytes(16 * MIB))
    body = b"\1" + len(bomb).to_bytes(4) + bomb
    fields = [*grpc_fields(name), ("grpc-encoding", "gzip")]
    before = peak_memory(server)
    with Wire(server) as wire:
        wire.send(wire.begin(fields) + wire.body(body) for _ in range(100))
        too_large = "grpc: received message after decompression larger than max 2097152"
        assert wire.outcomes(100) == {too_large: 100}
    assert peak_memory(server) - before < 64 * MIB


def test_the_size_of_a_websocket_message(server):
    for path, limit in [("kv/range", 4 * MIB), ("watch", 32 << 10)]:
        with GatewaySocket(server.client_port, f"/v3/{path}") as client:
            # The frame says that it has 2^62 bytes.
            client.raw.sock.sendall(b"\x81\xff\x40" + bytes(11) + b"{".ljust(limit + 1))
            assert f"larger than max ({limit} bytes)" in str(client.read())
            assert client.read() is None


def test_a_websocket_client_that_does_not_read_is_stopped(server):
    pings = (b"\x89\xfd" + bytes(4 + 125)) * 8000
    with GatewaySocket(server.client_port, "/v3/watch") as client:
        client.raw.settimeout(0.2)
        with pytest.raises(TimeoutError):
            for _ in range(256):
                client.raw.sock.sendall(pings)
        assert metric(server, "quorate_buffer_bytes") < 8 * MIB


def test_the_size_of_a_gateway_body(server):
    body = json.dumps({"key": b64("k")})
    assert post(server, "/v3/kv/range", body.ljust(4 * MIB))[0] == 200
    status, text = post(server, "/v3/kv/range", body.ljust(4 * MIB + 1))
    assert (status, "larger than max (4194304 bytes)" in text) == (429, True)


def test_the_operations_of_a_txn(connection):
    def two_levels(more):
        # 64 Txns of 127 operations each, and the Txns themselves, make 8,192.
        inner = {"success": [GET] * 64, "failure": [GET] * 63}
        return {"success": [{"request_txn": inner}] * 64, "failure": [GET] * more}

    def beside_99(inner):
        return {"success": [GET] * 99 + [{"request_txn": {"success": [GET] * inner}}]}

    for fits in [{"success": [GET] * 128, "failure": [GET] * 128}, two_levels(0), beside_99(28)]:
        connection.call("KV/Txn", fits)
    for exceeds in [{"success": [GET] * 129}, two_levels(1), beside_99(29)]:
        with pytest.raises(Refused, match="too many operations in txn request"):
            connection.call("KV/Txn", exceeds)


def nested(depth, op):
    """A Txn with `depth` Txns inside one another."""
    for _ in range(depth):
        op = {"request_txn": {"success": [op]}}
    return {"success": [op]}


def test_the_nesting_of_a_txn(server):
    with Wire(server) as wire:
        wire.send(wire.call("KV/Txn", nested(48, PUT)))
        assert wire.outcome() == "ok"
        wire.send(wire.call("KV/Txn", nested(50, PUT)))
        assert "nests messages over 100 deep" in wire.outcome()


def test_the_depth_of_json(server):
    put = {"request_put": {"key": b64("k"), "prev_kv": True}}
    Gateway(server).post("kv/txn", **nested(30, put))
    with pytest.raises(Refused, match="over 96 deep"):
        Gateway(server).post("kv/txn", **nested(31, put))
    for opening, closing in [('{"x":', "}"), ("[", "]")]:

        def body(depth, opening=opening, closing=closing):
            return f'{{"key":"aw==","x":{opening * (depth - 1)}1{closing * (depth - 1)}}}'

        assert post(server, "/v3/kv/range", body(96))[0] == 200
        for depth in [97, 500_000]:
            status, text = post(server, "/v3/kv/range", body(depth))
            assert (status, "over 96 deep" in text) == (400, True), text


def test_the_size_of_headers(server):
    body = json.dumps({"key": b64("k")})
    assert post(server, "/v3/kv/range", body, {"x": "x" * 65_000})[0] == 200
    assert post(server, "/v3/kv/range", body, {"x": "x" * 65_537})[0] == 431
    with Wire(server) as wire:
        for size, outcome in [(32_500, "ok"), (32_769, TOO_LONG), (1, "ok")]:
            fields = [*grpc_fields("KV/Range"), ("x", "x" * size), ("y", "y" * size)]
            wire.send(wire.begin(fields) + wire.body(grpc_message("KV/Range", {"key": b"k"})))
            assert wire.outcome() == outcome


def test_a_malformed_http2_request_is_reset_and_has_no_effect(server, connection):
    method, scheme, path, kind = good = grpc_fields("KV/Put")
    body = grpc_message("KV/Put", {"key": b"malformed"})
    length = ("content-length", str(len(body)))
    with Wire(server) as wire:
        for fields in [
            [scheme, path, kind],
            [method, scheme, kind],
            [method, scheme, kind, path],
            [method, scheme, path, path, kind],
            [(":method", "PO ST"), scheme, path, kind],
            [(":status", "200"), *good],
            [*good, ("Capital", "x")],
            [*good, ("connection", "close")],
            [*good, ("content-length", str(len(body) - 1))],
            [*good, ("content-length", str(len(body) + 1))],
            [*good, ("content-length", "-1")],
            [*good, length, ("content-length", "0")],
        ]:
            wire.send(wire.begin(fields) + wire.body(body))
            assert wire.outcome() == MALFORMED, fields
        for trailers, end in [([path], True), ([("x", "y")], False)]:
            wire.send(wire.begin(good) + wire.body(body, end=False) + wire.headers(trailers, end))
            assert wire.outcome() == MALFORMED, trailers
        assert "kvs" not in connection.call("KV/Range", {"key": b"malformed"})

        old_client = (":authority", "#initially=[http://127.0.0.1:2379]")
        wire.send(wire.begin([old_client, *good, length, ("te", "trailers")]))
        wire.send(wire.body(body, end=False) + wire.headers([("x", "y")], end=True))
        assert wire.outcome() == "ok"


def open_streams(wire, count):
    wire.send(wire.begin(grpc_fields("Lease/LeaseKeepAlive")) for _ in range(count))


def test_the_streams_of_a_connection(server):
    with Wire(server) as wire:
        assert wire.settings[MAX_STREAMS] == 8192
        open_streams(wire, 8191)
        wire.send(wire.call("KV/Range", {"key": b"k"}))
        assert wire.outcome() == "ok"
        open_streams(wire, 2)
        assert wire.outcome() == "go away"


def test_a_client_may_cancel_many_calls_at_once(server):
    with Wire(server) as wire:
        wire.send(wire.begin(grpc_fields("Watch/Watch")) + wire.reset() for _ in range(20_000))
        wire.send(wire.call("KV/Range", {"key": b"k"}))
        assert wire.outcome() == "ok"


def test_the_streams_of_a_server(cluster):
    (member,) = map(capped, cluster.start(1))
    with ExitStack() as stack:
        for _ in range(20):
            wire = stack.enter_context(Wire(member))
            open_streams(wire, 5000)
            wire.send(wire.call("KV/Put", {"key": b"k"}))
            assert wire.outcome() == "ok"
        open_streams(wire, 1)
        assert wire.outcome() == TOO_MANY
    with Connection(member) as connection:
        wait_for(
            "a place for a stream",
            lambda: connection.call("Lease/LeaseKeepAlive", {"ID": 1}),
            ignoring=(Refused,),
        )


def watch(stream, weight):
    """Asks for a watcher that counts as `weight`, and returns why it is refused."""
    stream.send({"create_request": {"key": b"k" * (256 * weight - 1)}})
    return stream.receive().get("cancel_reason", "")


def fill_with_watchers(connection, stack):
    """Returns the last of the streams."""
    for _ in range(4):
        full = stack.enter_context(connection.open("Watch/Watch"))
        assert {watch(full, 5000) for _ in range(50)} == {""}
        assert watch(full, 1).startswith(f"{TOO_MANY}: a stream may have 250000 watchers")
    return full


@pytest.mark.parametrize("kind", ["member", "proxy"])
def test_the_watchers_of_a_stream_and_of_a_server(cluster, kind):
    (member,) = map(capped, cluster.start(1))
    server = member if kind == "member" else capped(Proxy([member]))
    with Connection(server) as connection, connection.open("Watch/Watch") as last:
        with ExitStack() as stack:
            full = fill_with_watchers(connection, stack)
            assert watch(last, 1).startswith(f"{TOO_MANY}: a server may have 1000000 watchers")
            full.send({"cancel_request": {"watch_id": 1}})
            assert full.receive()["canceled"]
            assert watch(last, 4999) == watch(full, 1) == ""
        wait_for("the room of closed streams", lambda: watch(last, 5000) == "")


def test_a_lock_can_wait_when_there_is_no_room_for_watchers(cluster):
    (member,) = map(capped, cluster.start(1))
    with Connection(member) as connection, Wire(member) as rival, ExitStack() as stack:
        for lease in [1, 2]:
            connection.call("Lease/LeaseGrant", {"ID": lease, "TTL": 600})
        held = connection.call("Lock/Lock", {"name": b"lock", "lease": 1})["key"]
        fill_with_watchers(connection, stack)
        rival.send(rival.call("Lock/Lock", {"name": b"lock", "lease": 2}))
        wait_for("it to watch the holder's key and its own", lambda: watches_on([member]) == 202)
        connection.call("Lock/Unlock", {"key": held})
        assert rival.outcome() == "ok"


def test_idle_connections_are_evicted_and_those_in_use_do_not(cluster):
    member = cluster.new_member()
    command = member.command()
    member.command = lambda: ["prlimit", "--nofile=200", *command]
    member.start()
    capped(member).wait_healthy()
    with ExitStack() as stack:
        for greeting in [b"", b"POST /v3/kv/put HTTP/1.1\r\n"] * 150:
            idle = socket.create_connection((HOST, member.client_port), TIMEOUT)
            stack.enter_context(idle).sendall(greeting)
        wires = []
        for _ in range(100):
            wires.append(wire := stack.enter_context(Wire(member)))
            open_streams(wire, 1)
            wire.send(wire.call("KV/Put", {"key": b"k"}))
            assert wire.outcome() == "ok"
        with pytest.raises(ConnectionError):
            Wire(member)
        for wire in wires:
            wire.send(wire.call("KV/Range", {"key": b"k"}))
            assert wire.outcome() == "ok"


@pytest.mark.soak
@pytest.mark.parametrize(("kind", "reserve"), [("member", 4096), ("proxy", 256)])
def test_the_connections_of_a_server(cluster, kind, reserve):
    """The limit reaches 32,768 only where the hard limit on open files allows."""
    _, files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    (member,) = map(capped, cluster.start(1))
    server = member if kind == "member" else capped(Proxy([member]))
    room = min(32_768, files - min(files // 2, reserve))
    with ExitStack() as stack:
        for count in range(room):
            # One address has too few ports.
            wire = stack.enter_context(Wire(server, source=f"127.0.0.{1 + count % 8}"))
            open_streams(wire, 1)
            wire.send(wire.call("KV/Range", {"key": b"k", "serializable": True}))
            assert wire.outcome() == "ok"
        with pytest.raises(ConnectionError):
            Wire(server)
        wait_for("the log to say why", lambda: f"{room} connections are in use" in server.log())
        wire.send(wire.call("KV/Put", {"key": b"k"}))
        assert wire.outcome() == "ok"


@pytest.mark.soak
def test_the_time_to_begin_and_to_finish_a_request(server):
    start, address = time.monotonic(), (HOST, server.client_port)
    with (
        socket.create_connection(address, TIMEOUT) as silent,
        socket.create_connection(address, 2 * TIMEOUT) as slow,
    ):
        slow.sendall(b"POST /v3/kv/put HTTP/1.1\r\n")
        assert silent.recv(1) == b""
        assert time.monotonic() - start >= 10
        assert slow.recv(100).startswith(b"HTTP/1.1 408")
        assert time.monotonic() - start >= 30


def test_what_one_request_may_go_through(cluster):
    cluster.flags.append("--max-txn-ops=10000")
    (member,) = map(capped, cluster.start(1))

    def compare(target, prefix, times=1):
        return [under(prefix) | {"target": target, "result": "GREATER"}] * times

    one_more = [{"key": b"s0000000", "target": "VALUE", "result": "GREATER"}]
    with Connection(member) as connection:
        fill(connection, b"s", 10_000)
        fill(connection, b"l", 1, bytes(MIB - 100))
        for compares, excess in [
            (compare("MOD", b"s", 100), "its ranges hold over 1000000 keys"),
            (compare("VALUE", b"s", 5), "over 50000 values or 64 MiB"),
        ]:
            for ops in [[], [{"request_put": {"key": b"new%d" % len(compares)}}]]:
                txn = {"compare": compares, "success": ops}
                assert connection.call("KV/Txn", txn)["succeeded"]
                with pytest.raises(Refused, match=f"request is too large: .*{excess}"):
                    connection.call("KV/Txn", txn | {"compare": compares + one_more})
        assert connection.call("KV/Txn", {"compare": compare("VALUE", b"l", 64)})["succeeded"]
        with pytest.raises(Refused, match="64 MiB"):
            connection.call("KV/Txn", {"compare": compare("VALUE", b"l", 65)})

        with pytest.raises(Refused, match="the response would be over 2 GiB"):
            connection.call("KV/Txn", {"success": [{"request_range": under(b"l")}] * 2049})

        # Only in a Txn that writes are a Range's values read on the loop.
        reads = [{"request_range": under(b"s") | {"keys_only": True}}] * 6
        connection.call("KV/Txn", {"success": reads})
        with pytest.raises(Refused, match="50000 values"):
            connection.call("KV/Txn", {"success": [*reads, PUT]})
        pages = [{"request_range": under(b"s") | {"limit": 1}}] * 1000
        connection.call("KV/Txn", {"success": [*pages, PUT]})

        fill(connection, b"s1", 40_001)
        with pytest.raises(Refused, match="50000 values"):
            connection.call("KV/DeleteRange", under(b"s") | {"prev_kv": True})
        assert connection.call("KV/DeleteRange", under(b"s"))["deleted"] == 50_001


def test_a_response_may_be_larger_than_the_buffers(cluster):
    cluster.flags.append(f"--max-buffer-bytes={16 * MIB}")
    (member,) = map(capped, cluster.start(1))
    with Connection(member) as connection:
        fill(connection, b"k", 20, bytes(MIB))
    for server in [member, capped(Proxy([member], cluster.flags[-1]))]:
        with Wire(server) as wire:
            wire.send(wire.call("KV/Range", under(b"k")))
            assert (wire.outcome(), wire.received // MIB) == ("ok", 20)
        wait_for("the memory back", lambda s=server: metric(s, "quorate_buffer_bytes") < MIB)
    assert len(Gateway(member).post("kv/range", key=b64("k"), range_end=b64("l"))["kvs"]) == 20
