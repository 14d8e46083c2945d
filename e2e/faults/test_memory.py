"""Under a real memory limit and with default flags, no load gets a member or a proxy OOM-killed."""

import base64
import http.client
import json
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import pytest

from e2e.faults.cgroups import limited_quorate
from e2e.process.caps import MIB, TOO_MANY, fill, peak_memory, under
from e2e.process.clients import Gateway, Refused, b64, etcdctl, leader_of
from e2e.process.frames import Wire
from e2e.process.members import Cluster, initial_cluster
from e2e.process.proxies import Proxy, metric
from e2e.process.rpc import Connection
from e2e.usage import memory_bytes
from e2e.waiting import wait_for

LIMIT = 512 * MIB
LEAST = 128 * MIB
VALUE = bytes(10_000)
# This many such values make nearly the largest response that 512 MiB allow.
MAX_VALUES = 11_000
ALL = under(b"k")
ALL_IN_JSON = {"key": b64("k"), "range_end": b64("l")}


@contextmanager
def limited_cluster(folder, limit):
    with (
        limited_quorate(folder, limit) as program,
        Cluster(folder, program, flags=["--max-txn-ops=10000"]) as cluster,
    ):
        yield cluster
        for server in cluster.members:
            assert server.running, f"{server.name} was killed:\n{server.log()}"
            print(f"{server.name} took {peak_memory(server) // MIB} MiB at its peak")


@pytest.fixture
def member(tmp_path):
    with limited_cluster(tmp_path, LIMIT) as cluster:
        yield cluster.start(1)[0]


def load(member, count, value=VALUE):
    with Connection(member) as connection:
        fill(connection, b"k", count, value)


@contextmanager
def memory_given_back(server):
    before = memory_bytes(server.pid, "RssAnon")
    yield
    # The block cache fills, and threads start.
    most = before + 24 * MIB
    wait_for("the memory to be given back", lambda: memory_bytes(server.pid, "RssAnon") < most)


@contextmanager
def post(server, path, body):
    connection = http.client.HTTPConnection(server.host, server.client_port, timeout=120)
    with closing(connection):
        connection.request("POST", f"/v3/{path}", json.dumps(body))
        yield connection.getresponse()


def list_over_grpc(server):
    with Wire(server) as wire:
        wire.send(wire.call("KV/Range", ALL))
        return wire.outcome(), wire.received


def list_in_json(server):
    with post(server, "kv/range", ALL_IN_JSON) as response:
        if response.status != 200:
            return json.load(response)["message"], 0
        return "ok", sum(map(len, iter(lambda: response.read(MIB), b"")))


def list_at_once(server, ask, values):
    """Fifty lists. Each gets all the values, or is told to retry later."""
    with ThreadPoolExecutor(50) as pool:
        results = list(pool.map(ask, [server] * 50))
    outcomes = Counter(outcome for outcome, _ in results)
    print(outcomes)
    assert set(outcomes) <= {"ok", TOO_MANY}
    assert outcomes["ok"] > 0
    assert all(size > values * len(VALUE) for outcome, size in results if outcome == "ok")


@pytest.mark.parametrize("ask", [list_over_grpc, list_in_json])
@pytest.mark.parametrize("values", [2000, MAX_VALUES])
def test_fifty_large_lists_at_once(member, ask, values):
    load(member, values)
    with memory_given_back(member):
        list_at_once(member, ask, values)


@pytest.mark.parametrize("ask", [list_over_grpc, list_in_json])
def test_fifty_large_lists_through_a_proxy(tmp_path, ask):
    with limited_quorate(tmp_path, 256 * MIB) as program, Cluster(tmp_path) as cluster:
        cluster.flags.append("--max-txn-ops=10000")
        (member,) = cluster.start(1)
        load(member, 3500)
        proxy = Proxy([member], binary=program)
        with memory_given_back(proxy):
            list_at_once(proxy, ask, 3500)
        print(f"the proxy took {peak_memory(proxy) // MIB} MiB at its peak")
        load(member, 5000)
        assert "larger than max" in list_over_grpc(proxy)[0]


@pytest.mark.parametrize("ask", [list_over_grpc, list_in_json])
def test_fifty_lists_of_many_small_keys(member, ask):
    load(member, 300_000, bytes(100))
    with memory_given_back(member):
        list_at_once(member, ask, 300_000 * 100 // len(VALUE))


def test_a_list_that_could_never_fit_is_refused_and_pages_are_served(member):
    load(member, 3 * MAX_VALUES)
    with Connection(member) as connection:
        with pytest.raises(Refused, match="memory limit allows 110 MiB"):
            connection.call("KV/Range", ALL)
        assert len(connection.call("KV/Range", ALL | {"limit": 100})["kvs"]) == 100


def test_readers_of_lists_history_and_snapshots_that_never_read(member, tmp_path):
    load(member, MAX_VALUES)
    history = {"create_request": ALL | {"start_revision": 1, "prev_kv": True}}
    with memory_given_back(member), ExitStack() as stack:
        for _ in range(10):
            wire = stack.enter_context(Wire(member, window=0))
            wire.send(wire.call("KV/Range", ALL) for _ in range(5))
            wire.send(wire.call("Watch/Watch", history, end=False) for _ in range(50))
            wire.send(wire.call("Maintenance/Snapshot", {}) for _ in range(300))
        wait_for("one to be closed", lambda: "connection rejected" in member.log())
    etcdctl(member, "snapshot", "save", str(tmp_path / "snapshot.db"))


def test_watchers_that_catch_up(member):
    load(member, 2000)
    history = {"create_request": ALL | {"start_revision": 1}}
    with memory_given_back(member), Wire(member) as wire:
        wire.send(wire.call("Watch/Watch", history, end=False) for _ in range(50))
        wire.read_bodies(50 * 2000 * len(VALUE))


def test_a_delete_of_more_than_the_limit_reaches_watchers_with_its_values(tmp_path):
    count, value = 300, bytes(500_000)
    watch = {"create_request": ALL | {"prev_kv": True}}
    with limited_cluster(tmp_path, LEAST) as cluster:
        (member,) = cluster.start(1)
        load(member, count, value)
        with (
            Connection(member) as connection,
            connection.open("Watch/Watch") as stream,
            post(member, "watch", {"create_request": ALL_IN_JSON | {"prev_kv": True}}) as lines,
            Wire(member, window=0) as stalled,
        ):
            stream.send(watch)
            stalled.send(stalled.call("Watch/Watch", watch, end=False))
            wait_for("all", lambda: metric(member, "etcd_debugging_mvcc_watcher_total") == 3)
            connection.call("KV/DeleteRange", ALL)
            connection.call("KV/Put", {"key": b"k", "value": b"next"})

            _, deleted, put = (json.loads(lines.readline())["result"] for _ in range(3))
            values = [base64.b64decode(each["prev_kv"]["value"]) for each in deleted["events"]]
            assert values == [value] * count
            assert put["events"][0]["kv"]["value"] == b64("next")
            _, deleted, put = (stream.receive() for _ in range(3))
            assert [each["prev_kv"]["value"] for each in deleted["events"]] == [value] * count
            assert put["events"][0]["kv"]["value"] == b"next"


def write_at_once(member):
    """Forty clients put 200 MiB in all. Each retries for as long as it is told to."""

    def write(client):
        def is_taken(key):
            wire.send(wire.call("KV/Put", {"key": key, "value": bytes(MIB)}))
            outcome = wire.outcome()
            assert outcome in ("ok", TOO_MANY, "etcdserver: request timed out")
            return outcome == "ok"

        with Wire(member) as wire:
            for number in range(5):
                wait_for("a put", partial(is_taken, b"w%d-%d" % (client, number)))

    with ThreadPoolExecutor(40) as pool:
        list(pool.map(write, range(40)))


@pytest.mark.parametrize("ask", [list_over_grpc, list_in_json])
def test_the_largest_lists_and_a_flood_of_writes_together(member, ask):
    load(member, MAX_VALUES)
    with ThreadPoolExecutor() as pool:
        lists = pool.submit(list_at_once, member, ask, MAX_VALUES)
        wait_for("one", lambda: lists.done() or metric(member, "quorate_buffer_bytes") > 40 * MIB)
        while not lists.done():
            write_at_once(member)
            etcdctl(member, "compact", str(Gateway(member).status()["header"]["revision"]))
        lists.result()


@pytest.mark.parametrize(
    ("limit", "count", "sent"),
    [
        (LEAST, 10, "sending a snapshot"),
        (LEAST, 10000, "sending entries from the log on disk"),
        (LIMIT, 10, "sending a snapshot"),
    ],
)
def test_a_flood_of_large_writes_and_a_member_that_missed_it(tmp_path, limit, count, sent):
    with ExitStack() as stack:
        programs = [stack.enter_context(limited_quorate(tmp_path, limit)) for _ in range(3)]
        flags = ["--election-timeout=3000", f"--snapshot-count={count}"]
        cluster = stack.enter_context(Cluster(tmp_path, flags=flags))
        members = [cluster.new_member() for _ in programs]
        for member, cluster.binary in zip(members, programs, strict=True):
            member.flags.append(initial_cluster(members))
            member.start()
        for member in members:
            member.wait_healthy()
        leader = leader_of(members)
        absent = next(each for each in members if each is not leader)
        absent.stop()
        write_at_once(leader)
        cluster.binary = programs[members.index(absent)]
        absent.start()
        absent.wait_healthy()
        assert any(sent in each.log() for each in members)
        assert all(each.running for each in members)
        print([peak_memory(each) // MIB for each in members])


def test_the_limit_sets_the_default_and_a_flag_wins(member):
    assert metric(member, "quorate_buffer_limit_bytes") == 112 * MIB
    member.stop()
    member.flags.append(f"--max-buffer-bytes={200 * MIB}")
    member.start()
    member.wait_healthy()
    assert metric(member, "quorate_buffer_limit_bytes") == 200 * MIB


def test_the_limit_bounds_the_watchers(tmp_path):
    # Each 256 bytes of its key count as one more watcher, and 128 MiB allow 32,768.
    watch = {"create_request": {"key": bytes(256 * 4095)}}
    with limited_cluster(tmp_path, LEAST) as cluster:
        (member,) = cluster.start(1)
        with Connection(member) as connection, connection.open("Watch/Watch") as stream:
            reasons = []
            for _ in range(9):
                stream.send(watch)
                reasons.append(stream.receive().get("cancel_reason", ""))
    assert reasons[:8] == [""] * 8
    assert "may have 32768 watchers" in reasons[8]


@pytest.mark.parametrize(
    ("arguments", "mebibytes", "need"),
    [([], 127, "a member needs at least 128"), (["grpc-proxy", "start"], 63, "at least 64")],
)
def test_a_limit_that_cannot_work_is_refused_at_the_start(tmp_path, arguments, mebibytes, need):
    with limited_quorate(tmp_path, mebibytes * MIB) as program:
        run = subprocess.run(
            [program, *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=60
        )
    assert run.returncode == 2
    assert f"the memory limit is {mebibytes} MiB" in run.stderr
    assert need in run.stderr
