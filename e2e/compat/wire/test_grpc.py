"""Sloppy and compressed gRPC calls end the same way on etcd and on Quorate."""

import gzip
import struct
import zlib

import grpc
import pytest

from e2e.process.clients import Grpc
from e2e.process.frames import Wire, grpc_fields, grpc_message
from e2e.process.rpc import Connection, encode_request

LIMIT = 2 << 20
METHOD, SCHEME, PATH, TYPE = USUAL = [*grpc_fields("KV/Range")]
AUTHORITY = (":authority", "h")
GZIP = ("grpc-encoding", "gzip")
REQUEST = encode_request("KV/Range", {"key": b"a"})
BODY = grpc_message("KV/Range", REQUEST)


def framed(payload, flag=1):
    return struct.pack("!BI", flag, len(payload)) + payload


def range_of(size):
    """A request of exactly `size` bytes."""
    return encode_request("KV/Range", {"key": b"k" * (size - 4)})


def outcome(server, fields, body):
    """The words of an INTERNAL error are the library's own."""
    with Wire(server) as wire:
        wire.send(wire.begin(fields) + wire.body(body))
        found, messages = wire.response()
    code = found.get("grpc-status")
    words = found.get("grpc-message", "") if code != "13" else ""
    return found.get(":status"), code, words, len(messages)


def header_cases():
    yield [AUTHORITY, *USUAL]
    yield USUAL
    yield [METHOD, PATH, TYPE]
    yield [METHOD, (":scheme", "unix"), PATH, TYPE]
    for method in ["GET", "PUT"]:
        yield [(":method", method), SCHEME, PATH, TYPE]
    for path in ["/etcdserverpb.KV/None", "/none/Range", "/Range", "/", "/etcdserverpb.KV/Range/"]:
        yield [METHOD, SCHEME, (":path", path), TYPE]
    for suffix in ["+proto", "+", ";charset=utf-8", "+proto; a=b", "-web", "x"]:
        yield [METHOD, SCHEME, PATH, ("content-type", "application/grpc" + suffix)]
    for timeout in ["100S", "99999999H", "00000100S", "999999999m", "100", "S", "1s", "1.5S"]:
        yield [*USUAL, ("grpc-timeout", timeout)]
    for encoding in ["identity", "gzip", "deflate", "snappy", "GZIP", ""]:
        yield [*USUAL, ("grpc-encoding", encoding)]
    length = ("content-length", str(len(BODY)))
    for more in [
        *([("te", "trailers")], [("te", "gzip")], [("host", "h")], [length], [length, length]),
        *([("keep-alive", "5")], [("upgrade", "h2c")], [("transfer-encoding", "chunked")]),
        *([("connection", "close")], [("x", "")], [("x", " y ")], [("x", "1"), ("x", "2")]),
        *([("grpc-accept-encoding", "gzip,br")], [("user-agent", "\u00e9")], [("X", "y")]),
    ]:
        yield [*USUAL, *more]


def test_headers(etcd, server):
    for fields in header_cases():
        assert outcome(server, fields, BODY) == outcome(etcd.plain, fields, BODY), fields


def compressed_bodies():
    whole = gzip.compress(REQUEST)
    yield from (framed(whole), framed(whole, flag=2), framed(REQUEST), framed(whole[:-1]))
    yield framed(whole[:-8] + bytes(4) + whole[-4:])
    yield framed(whole + b"trailing bytes")
    yield framed(zlib.compress(REQUEST))
    yield framed(gzip.compress(REQUEST[:1]) + gzip.compress(b"") + gzip.compress(REQUEST[1:]))
    yield framed(gzip.compress(b""))
    yield framed(gzip.compress(b"\xff"))
    for size in [20_000, LIMIT, LIMIT + 1]:
        yield framed(gzip.compress(range_of(size), 1))


def test_compressed_requests(etcd, server):
    for body in compressed_bodies():
        for fields in [*USUAL, GZIP], USUAL:
            assert outcome(server, fields, body) == outcome(etcd.plain, fields, body), body[:60]


def test_compressed_and_plain_requests_in_one_stream(etcd, server):
    """A large one is decompressed outside the event loop, and must keep its place."""
    padding = b"\x7a" + bytes([0x80, 0x80, 0x01]) + bytes(1 << 14)
    requests = [encode_request("Lease/LeaseKeepAlive", {"ID": 100 + i}) for i in range(6)]
    forms = [
        lambda request: framed(gzip.compress(request + padding)),
        lambda request: framed(gzip.compress(request)),
        lambda request: framed(request, flag=0),
    ]
    body = b"".join(forms[i % 3](request) for i, request in enumerate(requests))
    fields = [*grpc_fields("Lease/LeaseKeepAlive"), GZIP]
    with Wire(server) as wire:
        wire.send(wire.begin(fields) + wire.body(body))
        found, replies = wire.response()
    assert found["grpc-status"] == "0"
    assert [reply[-1] for reply in replies] == [100, 101, 102, 103, 104, 105]
    for each in body, framed(gzip.compress(bytes(LIMIT + 1), 1)), framed(b"not gzip at all"):
        assert outcome(server, fields, each) == outcome(etcd.plain, fields, each)


@pytest.mark.parametrize("size", [100, 1_000_000])
def test_a_real_client_writes_with_gzip(server, size):
    put = {"key": b"Compressed", "value": b"v" * size}
    message = encode_request("KV/Put", put)
    Grpc(server).send("etcdserverpb.KV/Put", [message], compression=grpc.Compression.Gzip)
    with Connection(server) as connection:
        (stored,) = connection.call("KV/Range", {"key": put["key"]})["kvs"]
    assert stored["value"] == put["value"]
