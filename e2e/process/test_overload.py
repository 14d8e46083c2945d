"""Under a flood, memory stays bounded, the leader stays, and a well-behaved client is served."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import pytest

from e2e.process.caps import MIB, TOO_MANY, capped, fill, peak_memory, under
from e2e.process.clients import Gateway, Refused, leader_of
from e2e.process.frames import Wire, grpc_fields, grpc_message
from e2e.process.proxies import Proxy, metric
from e2e.process.rpc import Connection
from e2e.waiting import wait_for

BUFFERS = f"--max-buffer-bytes={64 * MIB}"
# The buffers, the copies that are made on the way, and the member itself. Without a bound,
# most floods here would take over a gigabyte.
MAX_MEMORY = 320 * MIB
LARGE = bytes(1_000_000)


@pytest.fixture
def member(cluster):
    cluster.flags += [BUFFERS, "--max-txn-ops=10000", "--bcrypt-cost=8"]
    (member,) = map(capped, cluster.start(1))
    yield member
    assert peak_memory(member) < MAX_MEMORY


@pytest.fixture(params=["member", pytest.param("proxy", marks=pytest.mark.soak)])
def server(request, member):
    server = member if request.param == "member" else capped(Proxy([member], BUFFERS))
    yield server
    assert peak_memory(server) < MAX_MEMORY


def with_retries(what, attempt):
    """Tries again after `too many requests`, and after nothing else."""

    def succeeds():
        try:
            return attempt()
        except Refused as error:
            assert error.message == TOO_MANY
            return False

    return wait_for(what, succeeds)


@contextmanager
def flood(wave, threads=1):
    """Repeats `wave` throughout the block. The server may close its connections."""
    stop, begun = threading.Event(), threading.Event()

    def repeat():
        while not stop.is_set():
            with suppress(ConnectionError):
                wave()
            begun.set()

    with ThreadPoolExecutor(threads) as pool:
        running = [pool.submit(repeat) for _ in range(threads)]
        try:
            wait_for("the first wave", lambda: begun.is_set() or running[0].done())
            yield
        finally:
            stop.set()
        for each in running:
            each.result()


def test_responses_that_nobody_reads(server):
    with Connection(server) as connection, ExitStack() as stack:
        fill(connection, b"k", 3, LARGE)
        for _ in range(20):
            wire = stack.enter_context(Wire(server, window=0))
            wire.send(wire.call("KV/Range", under(b"k")) for _ in range(20))
        wait_for("the buffers to fill", lambda: metric(server, "quorate_buffer_bytes") > 24 * MIB)
        connection.call("KV/Put", {"key": b"other", "value": LARGE})
        assert connection.call("KV/Range", {"key": b"none"})
        assert (
            with_retries("a list", lambda: connection.call("KV/Range", under(b"k")))["count"] == 3
        )
        wait_for("one to be closed", lambda: "neither reads nor finishes" in server.log())


def test_many_large_responses_wait_their_turn(member):
    with Connection(member) as connection, Wire(member) as wire:
        fill(connection, b"k", 6, LARGE)
        wire.send(wire.call("KV/Range", under(b"k")) for _ in range(200))
        outcomes = wire.outcomes(200)
    assert set(outcomes) <= {"ok", TOO_MANY}
    # Five fit into the buffers at once.
    assert outcomes["ok"] > 5


def test_responses_to_writes_that_nobody_reads(member):
    txn = {"success": [{"request_range": {"key": b"k"}}, {"request_put": {"key": b"other"}}]}
    with Connection(member) as connection, Wire(member, window=0) as wire:
        connection.call("KV/Put", {"key": b"k", "value": LARGE})
        wire.send(wire.call("KV/Txn", txn) for _ in range(1200))
        wait_for("it to be closed", lambda: "all of --max-buffer-bytes" in member.log())
        with_retries("a write", lambda: connection.call("KV/Txn", txn))


def test_requests_that_never_end(server):
    most = grpc_message("KV/Put", {"key": b"k", "value": LARGE})[:-1]
    with Connection(server) as connection, ExitStack() as stack:
        for _ in range(12):
            wire = stack.enter_context(Wire(server))
            with suppress(ConnectionError):
                for _ in range(100):
                    wire.send(wire.begin(grpc_fields("KV/Put")) + wire.body(most, end=False))
            connection.call("KV/Put", {"key": b"small"})
        with_retries(
            "a large put", lambda: connection.call("KV/Put", {"key": b"k", "value": LARGE})
        )


def test_large_requests_past_the_buffers_are_told_so(server):
    most = grpc_message("KV/Put", {"key": b"k", "value": LARGE})[:-1]
    with Wire(server) as wire:
        wire.send(wire.begin(grpc_fields("KV/Put")) + wire.body(most, False) for _ in range(64))
        assert wire.outcome() == TOO_MANY


def test_a_large_event_reaches_every_watcher_that_reads(server):
    watch = {"create_request": {"key": b"k"}}
    with Connection(server) as connection, Wire(server) as reader, Wire(server, 0) as stalled:
        for wire in [reader, stalled]:
            wire.send(wire.call("Watch/Watch", watch, end=False) for _ in range(600))
        series = (
            "quorate_proxy_watchers" if isinstance(server, Proxy) else "etcd_debugging_mvcc_watcher"
        )
        wait_for("them all", lambda: metric(server, series) == 1200, ignoring=(AssertionError,))
        connection.call("KV/Put", {"key": b"k", "value": LARGE})
        reader.read_bodies(600 * len(LARGE))


def test_streams_that_are_reset_at_once(server):
    put = grpc_message("KV/Put", {"key": b"flood"})
    with Wire(server) as model:
        wave = b"".join(
            model.begin(grpc_fields("KV/Put")) + model.body(put) + model.reset()
            for _ in range(25_000)
        )

    def send():
        with Wire(server) as wire:
            wire.send(wave)
            while wire.outcome() != "go away":
                pass

    with Connection(server) as connection, flood(send, threads=2):
        for _ in range(20):
            with_retries("a put", lambda: connection.call("KV/Put", {"key": b"k"}))


def test_a_flood_of_logins(server):
    with Connection(server) as connection, Wire(server) as wire:
        connection.call("Auth/UserAdd", {"name": "root", "password": "secret"})
        connection.call("Auth/UserGrantRole", {"user": "root", "role": "root"})
        connection.call("Auth/AuthEnable")
        guess = {"name": "root", "password": "guess"}
        wire.send(wire.call("Auth/Authenticate", guess) for _ in range(4000))
        outcomes = wire.outcomes(1)
        for _ in range(5):
            connection.call("KV/Put", {"key": b"k"}, connection.login("root", "secret"))
        outcomes += wire.outcomes(1999)
    assert set(outcomes) == {
        TOO_MANY,
        "etcdserver: authentication failed, invalid user ID or password",
    }


@pytest.mark.parametrize("through_proxy", [False, True])
def test_three_hundred_logins_at_once_all_succeed(member, through_proxy):
    server = Proxy([member]) if through_proxy else member
    with Connection(member) as connection, Wire(server) as wire:
        connection.call("Auth/UserAdd", {"name": "root", "password": "secret"})
        connection.call("Auth/UserGrantRole", {"user": "root", "role": "root"})
        connection.call("Auth/AuthEnable")
        login = {"name": "root", "password": "secret"}
        wire.send(wire.call("Auth/Authenticate", login) for _ in range(300))
        assert wire.outcomes(300) == {"ok": 300}


def terms(members):
    return [Gateway(each).status()["raftTerm"] for each in members]


def test_expensive_requests_cause_no_election(cluster):
    cluster.flags += [BUFFERS, "--max-txn-ops=10000", "--election-timeout=2000"]
    members = [capped(each) for each in cluster.start(3)]
    leader, before = leader_of(members), terms(members)
    values = {"compare": [under(b"k") | {"target": "VALUE", "result": "GREATER"}]}
    costly = [
        ("KV/Txn", values),
        ("KV/Txn", values | {"success": [{"request_put": {"key": b"other"}}]}),
        ("KV/Range", under(b"k") | {"sort_target": "MOD", "limit": 1}),
        ("Maintenance/HashKV", {}),
    ]
    with Connection(leader) as connection, Wire(leader) as wire:
        fill(connection, b"k", 30_000)
        connection.call("KV/Compact", {"revision": 4})
        wire.send(wire.call(*call) for call in costly * 1000)
        for _ in range(10):
            assert "kvs" in connection.call("KV/Range", {"key": b"k0000000"})
            connection.call("KV/Put", {"key": b"ordinary"})
        outcomes = wire.outcomes(4000)
    assert set(outcomes) == {"ok", TOO_MANY}
    assert terms(members) == before
    assert peak_memory(leader) < MAX_MEMORY


def test_a_user_with_many_ranges_takes_turns_at_using_a_lease(cluster):
    cluster.flags += ["--max-txn-ops=10000", "--bcrypt-cost=4"]
    members = cluster.start(3)
    leader, before = leader_of(members), terms(members)
    keys = [b"k%05d" % number for number in range(5000)]
    with Connection(leader) as connection, Wire(leader) as wire:
        connection.call("Lease/LeaseGrant", {"ID": 7, "TTL": 600})
        puts = [{"request_put": {"key": key, "lease": 7}} for key in keys]
        connection.call("KV/Txn", {"success": puts})
        for name in ["root", "user"]:
            connection.call("Auth/UserAdd", {"name": name, "password": "secret"})
            connection.call("Auth/RoleAdd", {"name": name})
            connection.call("Auth/UserGrantRole", {"user": name, "role": name})
        grants = [{"name": "user", "perm": {"permType": "WRITE", "key": key}} for key in keys]
        wire.send(wire.call("Auth/RoleGrantPermission", grant) for grant in grants)
        assert wire.outcomes(len(grants)) == {"ok": len(grants)}
        connection.call("Auth/AuthEnable")

        renewals = grpc_message("Lease/LeaseKeepAlive", {"ID": 7}) * 3000
        token = ("token", connection.login("user", "secret"))
        wire.send(wire.begin([*grpc_fields("Lease/LeaseKeepAlive"), token]) + wire.body(renewals))
        assert wire.outcome() in {"ok", TOO_MANY}
        connection.call("Auth/AuthDisable", token=connection.login("root", "secret"))
    assert terms(members) == before


@pytest.mark.soak
def test_deleting_a_million_keys_causes_no_election(cluster):
    cluster.flags.append("--max-txn-ops=10000")
    members = cluster.start(3)
    leader = leader_of(members)
    with Connection(leader) as connection:
        fill(connection, b"k", 1_000_000)
        before = terms(members)
        assert connection.call("KV/DeleteRange", under(b"k"))["deleted"] == 1_000_000
    for member in members:
        assert Gateway(member).keys() == set()
    assert terms(members) == before
