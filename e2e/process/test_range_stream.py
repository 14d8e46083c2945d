"""KV/RangeStream, on a member and through the proxy."""

from contextlib import ExitStack

import pytest

from e2e.process.caps import MIB, capped, fill, peak_memory, under
from e2e.process.clients import Refused
from e2e.process.frames import Wire
from e2e.process.proxies import Proxy, enable_auth_for_proxy
from e2e.process.rpc import Connection, merged
from e2e.process.runbooks import add_member
from e2e.waiting import wait_for


@pytest.mark.parametrize("flags", [None, [], ["--namespace=ns/"]], ids=str)
def test_the_chunks_merge_into_the_response_of_a_range(cluster, connect, flags):
    (member,) = cluster.start(1)
    connect(member).put(b"z")
    user = connect(member if flags is None else Proxy([member], *flags))
    fill(user.connection, b"k", 40, bytes(50_000))
    for request in [under(b"k"), {"key": b"k", "range_end": b"\0", "limit": 33}]:
        chunks = user.connection.range_chunks(request)
        assert len(chunks) > 1 and all(chunk.keys() == {"kvs"} for chunk in chunks[:-1])
        assert merged(chunks) == user.call("KV/Range", request)


@pytest.mark.parametrize("proxied", [False, True], ids=["member", "proxy"])
def test_memory_grows_neither_with_the_range_nor_with_clients_that_do_not_read(cluster, proxied):
    (member,) = map(capped, cluster.start(1))
    server = capped(Proxy([member])) if proxied else member
    with Connection(member) as connection, ExitStack() as stack:
        fill(connection, b"k", 128, bytes(1_000_000))
        before = {each: peak_memory(each) for each in (member, server)}
        for _ in range(4):
            stalled = stack.enter_context(Wire(server, window=0))
            stalled.send(stalled.call("KV/RangeStream", under(b"k")))
        reader = stack.enter_context(Wire(server))
        reader.send(reader.call("KV/RangeStream", under(b"k")))
        assert reader.outcome() == "ok"
        assert reader.received > 128_000_000
    assert all(peak_memory(each) - peak < 64 * MIB for each, peak in before.items())


def test_streams_that_nobody_reads_wait_for_the_proxys_buffers(cluster):
    (member,) = map(capped, cluster.start(1))
    proxy = capped(Proxy([member], f"--max-buffer-bytes={16 * MIB}"))
    with Connection(proxy) as connection, ExitStack() as stack:
        fill(connection, b"k", 40, bytes(50_000))
        before = peak_memory(proxy)
        for _ in range(6):
            stalled = stack.enter_context(Wire(proxy, window=0))
            stalled.send(stalled.call("KV/RangeStream", under(b"k")) for _ in range(50))
        wait_for("one to be closed", lambda: "neither reads nor finishes" in proxy.log())
        assert peak_memory(proxy) - before < 32 * MIB
        stack.close()
        with Wire(proxy) as reader:
            reader.send(reader.call("KV/RangeStream", under(b"k")) for _ in range(50))
            assert reader.outcomes(50) == {"ok": 50}


def test_a_stream_ends_when_its_user_loses_the_permission(cluster, connect):
    (member,) = cluster.start(1)
    fill(connect(member).connection, b"a", 20, bytes(1_000_000))
    enable_auth_for_proxy(member)
    alice = connect(member, "alice")
    alice.log_in()
    with Wire(member, window=65_535) as wire:
        wire.send(wire.call("KV/RangeStream", under(b"a"), token=alice.token))
        wire.read_bodies(65_535)
        connect(member, "root").call("Auth/UserRevokeRole", {"name": "alice", "role": "alice"})
        wire.send(wire.widen(1 << 30))
        assert wire.outcome() == "etcdserver: permission denied"
        assert wire.received < 3_000_000


def test_a_learner_serves_no_stream(cluster, connect):
    (member,) = cluster.start(1)
    learner, _ = add_member(member)
    learner.start()
    learner.wait_healthy()
    with pytest.raises(Refused, match="rpc not supported for learner"):
        connect(learner).call("KV/RangeStream", {"key": b"a", "serializable": True})
