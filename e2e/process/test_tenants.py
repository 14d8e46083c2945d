"""Quotas for prefixes and users, and fair shares."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.process import archives
from e2e.process.archives import as_root, keys_at, wait_until_shipped
from e2e.process.clients import Refused, b64, leader_of, open_channel, refusal_of
from e2e.process.commands import ROOT, quorate, quorate_json
from e2e.process.members import QUORATE
from e2e.process.proxies import enable_auth_for_proxy
from e2e.process.rpc import encode_request, path_of
from e2e.waiting import wait_for

VALUE = b"v" * 10_000


def quotas(member, *arguments):
    return quorate_json(member, "quota", "list", *arguments)["quotas"]


def fill(user, prefix):
    """Returns the refusal."""
    with pytest.raises(Refused) as refused:
        for number in range(1000):
            user.put(b"%s%d" % (prefix, number % 3), VALUE)
    return refused.value


def test_a_flag_wins_over_its_variable_in_each_subcommand(cluster, monkeypatch):
    (named,), (other,) = cluster.start(1), cluster.start(1)
    with monkeypatch.context() as patch:
        patch.setenv("ETCDCTL_ENDPOINTS", other.client_url)
        quorate(named, "quota", "set", "--prefix=a/", "--bytes=1Mi")
        assert len(quotas(named)) == 1
        assert subprocess.check_output([QUORATE, "quota", "list"]) == b"There are no quotas.\n"


def test_a_prefix_at_its_quota_stops_only_its_own_puts(cluster, connect):
    members = cluster.start(3)
    enable_auth_for_proxy(members[0])
    quorate(members[1], "quota", "set", "--prefix=a/", "--bytes=200kB", ROOT)
    writers = [connect(member, "alice") for member in members]
    with ThreadPoolExecutor() as pool:
        refusals = list(pool.map(fill, writers, [b"a/"] * 3))
    for refusal in refusals:
        assert refusal.code == 8
        assert 'quota exceeded: the prefix "a/" may hold 200000 bytes' in refusal.message
    (quota,) = quotas(members[2], ROOT)
    assert 189_000 < quota["usedBytes"] <= 200_000
    usage = quorate_json(members[2], "usage", "a/", ROOT)["total"]
    assert usage["liveBytes"] + usage["historyBytes"] + 3 * (3 + 136) == quota["usedBytes"]

    alice, root = writers[0], connect(members[0], "root")
    connect(members[0], "bob").put(b"another", VALUE)
    assert "alarms" not in root.call("Maintenance/Alarm")
    assert alice.call("KV/DeleteRange", {"key": b"a/", "range_end": b"a0"})["deleted"] == 3
    members[2].kill()
    members[2].start()
    members[2].wait_healthy()
    assert quotas(members[2], ROOT) == quotas(members[0], ROOT)
    with pytest.raises(Refused, match="until the next compaction"):
        alice.put(b"a/0", VALUE)
    root.call("KV/Compact", {"revision": root.put(b"z")})
    alice.put(b"a/0", VALUE)

    fill(alice, b"a/")
    assert "no quotas" in quorate(members[0], "quota", "delete", "--prefix=a/", ROOT)
    alice.put(b"a/0", VALUE)


def test_quotas_come_back_with_a_restore(cluster, spare, archive, connect):
    member = archives.start(cluster, archive)
    quorate(member, "quota", "set", "--prefix=k", "--bytes=50KiB")
    archives.ship(member, "k")
    wait_until_shipped(as_root(member))
    restored = archive.restore(spare)
    assert quotas(restored) == quotas(member)
    assert "may hold 51200 bytes" in fill(connect(restored), b"k").message


def test_history_that_waits_for_the_backup_raises_no_alarm(cluster, spare, archive, connect):
    member = archives.start(cluster, archive, "--quota-backend-bytes=4000000")
    quorate(member, "quota", "set", "--prefix=a/", "--bytes=1MB")
    user = connect(member)
    for number in range(60):
        user.call("KV/Compact", {"revision": user.put(b"a/k", b"%02d" % number * 150_000)})
    assert "alarms" not in user.call("Maintenance/Alarm")
    wait_until_shipped(as_root(member))
    assert keys_at(as_root(archive.restore(spare))) == keys_at(as_root(member))


def test_a_lock_at_a_quota_is_refused_as_a_put_is(cluster):
    (member,) = cluster.start(1)
    quorate(member, "quota", "set", "--prefix=a/", "--bytes=10")
    root = as_root(member)
    archives.call(root, "Lease/LeaseGrant", ID=1, TTL=600)
    with pytest.raises(Refused, match="quota exceeded") as refused:
        root.call("v3lockpb.Lock/Lock", name=b64("a/lock"), lease=1)
    assert refused.value.code == 8


def test_a_user_over_the_rate_can_still_delete_and_stops_nobody(cluster, connect):
    (member,) = cluster.start(1)
    enable_auth_for_proxy(member)
    alice, bob = connect(member, "alice"), connect(member, "bob")
    alice.call("Lease/LeaseGrant", {"ID": 1, "TTL": 600})
    quorate(member, "quota", "set", "--name=alice", "--requests-per-second=5", ROOT)
    began, taken, refusals = time.monotonic(), 0, 0
    while refusals < 50:
        try:
            alice.put(b"a")
            taken += 1
        except Refused as error:
            assert 'the user "alice" may make 5 requests per second' in error.message
            refusals += 1
        bob.put(b"ab")
    assert 5 <= taken <= 6 + 5 * (time.monotonic() - began)
    assert alice.call("KV/DeleteRange", {"key": b"a"})["deleted"] == 1
    deletion = {"compare": [{"key": b"a"}], "success": [{"request_delete_range": {"key": b"a"}}]}
    assert alice.call("KV/Txn", deletion)["succeeded"]
    assert alice.call("Lease/LeaseKeepAlive", {"ID": 1})["TTL"] == 600
    wait_for("a new turn", lambda: alice.put(b"a"), ignoring=(Refused,))
    worst = quorate_json(member, "top", "--sort=refused", ROOT)["rows"][0]
    assert worst["name"] == "alice" and worst["refused"] >= 50


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("set --prefix=a", "--prefix goes with --bytes"),
        ("set --name=alice --bytes=1", "--name with --requests-per-second"),
        ("set --bytes=1", "give either --prefix, or --name"),
        ("set --prefix= --bytes=1", "1 to 512 bytes"),
        ("set --prefix=a --bytes=1,5GB", "is not a size"),
        ("set --prefix=a --bytes=0", "is not a size"),
        ("set --name=alcie --requests-per-second=1", 'there is no user "alcie"'),
        ("set --name=root --requests-per-second=1", "root cannot have a quota"),
        ("delete --prefix=a", 'the prefix "a" has no quota'),
    ],
)
def test_a_bad_quota_is_refused_by_name(cluster, arguments, message):
    (member,) = cluster.start(1)
    assert message in quorate(member, "quota", *arguments.split(), code=1)
    assert quotas(member) == []


def test_a_user_who_fills_the_queue_of_writes_leaves_room_for_another(cluster, connect):
    # So that the leader waits for its paused followers.
    cluster.flags.append("--election-timeout=5000")
    members = cluster.start(3)
    enable_auth_for_proxy(members[0])
    alice = connect(members[0], "alice")
    alice.log_in()
    leader = leader_of(members, alice.token)
    bob = connect(leader, "bob")
    bob.log_in()
    first, second = (member for member in members if member is not leader)

    def begin_put(channel, user, size):
        request = encode_request("KV/Put", {"key": b"a", "value": b"v" * size})
        put = channel.unary_unary(path_of("KV/Put"))
        return put.future(request, metadata=[("token", user.token)], timeout=60)

    with open_channel(leader.host, leader.client_port, None, []) as channel:
        with first.paused(), second.paused():
            flood = [begin_put(channel, alice, 1 << 20) for _ in range(80)]
            wait_for("the refusals", lambda: sum(put.done() for put in flood) >= 80 - 52)
            refusals = {refusal_of(put.exception()).message for put in flood if put.done()}
            own = [begin_put(channel, bob, 1 << 20) for _ in range(3)]
        assert refusals == {"etcdserver: too many requests"}
        assert [put.exception() for put in own] == [None] * 3
    worst = quorate_json(leader, "top", "--sort=refused", ROOT)["rows"][0]
    assert worst["name"] == "alice" and worst["refused"] >= 28
