"""The gateway's WebSockets carry the same messages on etcd and on Quorate."""

import base64
import hashlib
import json

import pytest
from websocket import ABNF

from e2e.compat.wire.raw_http import Listener, comparable, converse
from e2e.compat.wire.requests import request
from e2e.process.clients import Gateway, b64
from e2e.process.gateway_socket import GatewaySocket
from e2e.process.proxies import watches_on
from e2e.waiting import wait_for

KEEP_ALIVE = "/v3/lease/keepalive"


def without_revisions(message):
    """The tests before have written more often to one side."""
    drop = ("create_revision", "mod_revision", "version")
    text = json.dumps(comparable(message))
    return json.loads(text, object_hook=lambda o: {k: v for k, v in o.items() if k not in drop})


def watch(server):
    with GatewaySocket(server.client_port, "/v3beta/watch?method=GET") as socket:
        yield socket.send(create_request={"key": b64("W"), "watch_id": 7}).read()
        # Each size needs another form of a frame's header.
        for size in [1, 1000, 300_000]:
            Gateway(server).put("W", "v" * size)
            yield socket.read()
        yield socket.send(cancel_request={"watch_id": 7}).read()


def keep_alive(server):
    lease = Gateway(server).post("lease/grant", TTL=600, ID=77)["ID"]
    with GatewaySocket(server.client_port, KEEP_ALIVE, subprotocols=["Bearer"]) as socket:
        yield socket.raw.getsubprotocol()
        yield socket.send(ID=lease).read()
        socket.raw.send_binary(b'{"ID":77}{"ID":78}')
        yield socket.read(), socket.read()
        socket.raw.send_frame(ABNF.create_frame('{"I', ABNF.OPCODE_TEXT, fin=0))
        socket.raw.ping("inside")
        yield socket.raw.recv_data(control_frame=True)
        socket.raw.send_frame(ABNF.create_frame('D":77}', ABNF.OPCODE_CONT))
        yield socket.read()
        for line in ["", "{", '"ID":77' + " " * 200, "}"]:
            socket.raw.send(line)
        socket.raw.pong("unasked")
        yield socket.read()
        socket.raw.send_close(4000, b"done")
        frame = socket.raw.recv_frame()
        yield frame.opcode, frame.data
    Gateway(server).post("lease/revoke", ID=lease)


def unknown_path(server):
    with GatewaySocket(server.client_port, "/v3/none") as socket:
        yield socket.read()
        yield socket.read()


def broken_frames(server):
    mask = bytes(4)
    for frame in [
        *(b"\x81\x00", b"\xc1\x80" + mask, b"\x83\x80" + mask, b"\x80\x80" + mask),
        *(b"\x09\x80" + mask, b"\x89\xfe\x00\x7e" + mask + bytes(126)),
        *(b"\x01\x80" + mask + b"\x81\x80" + mask, b"\x88\x82" + mask + b"\x03\xed"),
        b"\x88\x83" + mask + b"\x03\xe8\xff",
    ]:
        with GatewaySocket(server.client_port, KEEP_ALIVE) as socket:
            socket.raw.sock.sendall(frame)
            reply = socket.raw.recv_frame()
            yield frame, reply.opcode, int.from_bytes(reply.data[:2]), socket.read()


def bad_handshakes(server):
    upgrade = "Connection: keep-alive, Upgrade\nUpgrade: WebSocket"
    version, key = "Sec-WebSocket-Version: 13", "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA=="
    for line, *headers in [
        ("POST /v3/watch", version, key),
        ("OPTIONS /v3/watch", version, key),
        ("GET /v3/watch", key),
        ("GET /v3/watch", "Sec-WebSocket-Version: 8", key),
        ("GET /v3/watch", version),
        ("GET /v3/watch", version, "Sec-WebSocket-Key: AAAA"),
        ("GET /v3//watch", version, key),
        ("GET /health", version, key),
    ]:
        asked = request(f"{line} HTTP/1.1", upgrade, *headers)
        yield line, headers, converse(Listener(server.client_port), asked)


@pytest.mark.parametrize("talk", [watch, keep_alive, unknown_path, broken_frames, bad_handshakes])
def test_same_messages(etcd, server, talk):
    def heard(server):
        return [without_revisions(m) if talk is watch else m for m in map(flat, talk(server))]

    def flat(message):
        return comparable(list(message) if isinstance(message, tuple) else message)

    assert heard(server) == heard(etcd.plain)


# etcd 3.7 answers a call with one request only after the client has closed the WebSocket, which is
# too late. So the next three tests compare with the same call over plain HTTP.
def test_a_unary_call(server):
    for fields in [{"key": b64("a")}, {"key": b64("W"), "x": "x" * 100_000}]:
        with GatewaySocket(server.client_port, "/v3/kv/range") as socket:
            for line in json.dumps(fields, indent=1).splitlines():
                socket.raw.send(line)
            assert socket.read() == Gateway(server).post("kv/range", **fields)
            assert socket.read() is None
    with GatewaySocket(server.client_port, "/v3/kv/range") as socket:
        assert socket.send().read()["message"] == "etcdserver: key is not provided"


def test_observing_an_election(server):
    gateway = Gateway(server)
    lease = gateway.post("lease/grant", TTL=600)["ID"]
    leader = gateway.post("election/campaign", name=b64("E"), lease=lease, value=b64("1"))["leader"]
    with GatewaySocket(server.client_port, "/v3/election/observe") as socket:
        assert socket.send(name=b64("E")).result()["kv"]["value"] == b64("1")
        socket.send(name=b64("ignored")).raw.ping("still there?")
        assert socket.raw.recv_data(control_frame=True) == (ABNF.OPCODE_PONG, b"still there?")
        gateway.post("election/proclaim", leader=leader, value=b64("2"))
        assert socket.result()["kv"] == gateway.post("election/leader", name=b64("E"))["kv"]
    gateway.post("lease/revoke", ID=lease)


def test_a_snapshot(server):
    with GatewaySocket(server.client_port, "/v3/maintenance/snapshot") as socket:
        messages = iter(socket.send().read, None)
        file = b"".join(base64.b64decode(each["result"]["blob"]) for each in messages)
    assert hashlib.sha256(file[:-32]).digest() == file[-32:]


def test_a_watcher_ends_with_its_websocket(ours):
    for goodbye in [b"", b"\x88\x80" + bytes(4)]:
        wait_for("no watcher", lambda: watches_on([ours.plain]) == 0)
        with GatewaySocket(ours.plain.client_port, "/v3/watch") as socket:
            assert socket.send(create_request={"key": b64("W")}).result()["created"]
            assert watches_on([ours.plain]) == 1
            socket.raw.sock.sendall(goodbye)
            if goodbye:
                wait_for("no watcher", lambda: watches_on([ours.plain]) == 0)
