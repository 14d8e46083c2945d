"""A watcher behind the proxy gets every event once, or an error, with Quorate and with etcd."""

import shutil

import pytest

from e2e.process.clients import Refused
from e2e.process.proxies import Proxy, Watcher, enable_auth_for_proxy, metric, watches_on
from e2e.process.runbooks import add_member, promote
from e2e.process.streams import GrpcStream
from e2e.real_etcd import etcd_version
from e2e.waiting import wait_for

DENIED = "rpc error: code = PermissionDenied desc = etcdserver: permission denied"
both_ways = pytest.mark.parametrize("credential", [True, False], ids=["credential", "none"])


def start_with_auth(upstream, size, credential, ttl=1):
    upstream.flags.append(f"--auth-token-ttl={ttl}")
    members = upstream.start(size)
    flags = enable_auth_for_proxy(members[0])
    return members, Proxy(members, *(flags if credential else []))


def wait_for_watches(members, count):
    wait_for(f"{count} watches on the members", lambda: watches_on(members) == count)


def serving(members):
    (member,) = [each for each in members if watches_on([each])]
    return member


def put_exactly_once(user, key):
    """During an election, a write can fail and still take effect. So this compares versions."""
    version = wait_for("a read", lambda: user.call("KV/Range", {"key": key}), ignoring=(Refused,))
    unchanged = {"key": key, "version": version["kvs"][0]["version"]}
    request = {"compare": [unchanged], "success": [{"request_put": {"key": key}}]}
    reply = wait_for("a write", lambda: user.call("KV/Txn", request), ignoring=(Refused,))
    return reply["header"]["revision"]


@both_ways
def test_watchers_outlive_a_token_a_client_and_a_member(upstream, connect, credential):
    members, proxy = start_with_auth(upstream, 3, credential)
    writer = connect(proxy, "root")
    first = Watcher(connect(proxy, "alice"))
    before = Watcher(connect(proxy, "bob"))
    written = [writer.put(b"a")]
    first.read_through(written[0])
    first.user.wait_for_expiry()
    after = Watcher(connect(proxy, "bob"))
    from_the_past = Watcher(connect(proxy, "alice"), start_revision=1)
    written += [writer.put(b"a") for _ in range(3)]
    assert first.read_through(written[-1]) == written
    assert after.read_through(written[-1]) == written[1:]
    wait_for_watches(members, 1 if credential else 4)

    first.user.close()
    written.append(writer.put(b"a"))
    watchers = {before: 0, after: 1, from_the_past: 0}
    for watcher, missed in watchers.items():
        assert watcher.read_through(written[-1]) == written[missed:]
        assert watcher.interruptions == 0

    after.user.wait_for_expiry()
    serving(members).kill()
    written += [put_exactly_once(writer, b"a") for _ in range(3)]
    for watcher, missed in watchers.items():
        assert watcher.read_through(written[-1]) == written[missed:]
    if credential:
        assert [each.interruptions for each in watchers] == [0, 0, 0]
    else:
        assert after.interruptions > 0
    wait_for_watches(members, 1 if credential else 3)


@both_ways
def test_a_user_with_no_permission_gets_nothing_from_anothers_watch(upstream, connect, credential):
    _, proxy = start_with_auth(upstream, 1, credential)
    alice = Watcher(connect(proxy, "alice"))
    eve = Watcher(connect(proxy, "eve"), start_revision=1)
    nobody = Watcher(connect(proxy))
    beyond = Watcher(connect(proxy, "bob"), range_end=b"c")
    assert eve.created["cancel_reason"] == beyond.created["cancel_reason"] == DENIED
    assert nobody.created["cancel_reason"].endswith("etcdserver: user name is empty")
    alice.read_through(eve.user.put(b"a"))
    for refused in [eve, nobody, beyond]:
        # The response to a later request shows that no event was in flight.
        refused.stream.send({"create_request": {"key": b"z"}})
        assert refused.stream.receive()["canceled"]


def test_a_shared_watcher_is_cancelled_when_its_user_loses_the_permission(upstream, connect):
    members, proxy = start_with_auth(upstream, 1, credential=True)
    alice, bob = Watcher(connect(proxy, "alice")), Watcher(connect(proxy, "bob"))
    bob.user.wait_for_expiry()
    root = connect(members[0], "root")
    root.call("Auth/RoleRevokePermission", {"role": "bob", "key": b"a", "range_end": b"b"})
    assert bob.stream.receive()["cancel_reason"] == DENIED
    revision = root.put(b"a")
    assert alice.read_through(revision) == [revision]


def test_a_token_from_elsewhere_gets_its_own_watch_which_also_ends(upstream, connect):
    members, proxy = start_with_auth(upstream, 1, credential=True, ttl=300)
    Watcher(connect(proxy, "alice"))
    root, bob, stranger = connect(members[0], "root"), connect(members[0], "bob"), connect(proxy)
    bob.log_in()
    stranger.token = bob.token
    watcher = Watcher(stranger)
    watcher.read_through(root.put(b"a"))
    assert watches_on(members) == 2
    assert metric(proxy, 'quorate_proxy_upstream_watches{kind="own"}') == 1

    root.call("Auth/UserRevokeRole", {"name": "bob", "role": "bob"})

    def cancellation():
        root.put(b"a")
        return watcher.stream.receive().get("cancel_reason")

    assert wait_for("the watch to end", cancellation) == DENIED


def test_progress_and_compaction_mean_what_they_do_on_a_member(upstream, connect):
    prefix = "experimental-" if etcd_version() < (3, 6) else ""
    upstream.flags.append(f"--{prefix}watch-progress-notify-interval=200ms")
    members = upstream.start(1)
    proxy = Proxy(members)
    direct = connect(members[0])
    busy = Watcher(connect(proxy))
    busy.stream.send({"create_request": {"key": b"quiet", "watch_id": 7}})
    assert busy.stream.receive()["watch_id"] == 7
    filtered = Watcher(connect(proxy), progress_notify=True, filters=["NOPUT"])
    old = direct.put(b"a")
    revision = [direct.put(key) for key in [b"a", b"other"]][-1]

    busy.read_through(revision - 1)
    busy.stream.send({"progress_request": {}})
    progress = busy.stream.receive()
    assert (progress["watch_id"], progress["header"]["revision"]) == (-1, revision)
    while (notice := filtered.stream.receive())["header"]["revision"] < revision:
        assert notice.keys() == {"header"}

    # The shared watch still has these events.
    direct.call("KV/Compact", {"revision": revision})
    late = Watcher(connect(proxy), start_revision=old)
    assert "canceled" not in late.created
    assert late.stream.receive()["compact_revision"] == revision
    just_in_time = Watcher(connect(proxy), key=b"other", start_revision=revision)
    assert just_in_time.read_through(revision) == [revision]


def test_only_streams_that_need_a_leader_end_without_one(upstream, connect):
    members = upstream.start(3)
    proxy = Proxy(members)
    patient = Watcher(connect(proxy))
    patient.read_through(patient.user.put(b"a"))
    with GrpcStream(proxy, "etcdserverpb.Watch/Watch", hasleader="true") as stream:
        assert stream.send(create_request={"key": "YQ=="}).read()["created"]
        others = [each for each in members if each is not serving(members)]
        for member in others:
            member.kill()
        with pytest.raises(Refused, match="etcdserver: no leader"):
            stream.read()
    with GrpcStream(proxy, "etcdserverpb.Watch/Watch", hasleader="true") as stream:
        with pytest.raises(Refused, match="etcdserver: no leader"):
            stream.read()
    assert proxy.probe("/health")[0] == 503
    assert patient.user.call("KV/Range", {"key": b"a", "serializable": True})["count"] == 1

    others[0].start()
    assert len(patient.read_through(put_exactly_once(patient.user, b"a"))) == 2


def test_a_watch_leaves_a_member_that_falls_silent(upstream, connect):
    members = upstream.start(3)
    proxy = Proxy(members, "--dial-keepalive-time=500ms", "--dial-keepalive-timeout=2s")
    watcher = Watcher(connect(proxy))
    written = [watcher.user.put(b"a")]
    watcher.read_through(written[0])
    silent = serving(members)
    with silent.paused():
        written.append(put_exactly_once(connect(members[members.index(silent) - 1]), b"a"))
        assert watcher.read_through(written[-1]) == written


def test_a_watch_follows_the_cluster_to_a_member_that_the_proxy_was_not_given(upstream, connect):
    (old,) = upstream.start(1)
    proxy = Proxy([old], "--endpoints-auto-sync-interval=200ms")
    watcher = Watcher(connect(proxy))
    written = [watcher.user.put(b"a")]
    new, new_id = add_member(old)
    new.start()
    promote(old, new_id)
    wait_for("the proxy to learn of it", lambda: metric(proxy, "quorate_proxy_endpoints") == 2)
    old_id = watcher.created["header"]["member_id"]
    direct = connect(new)

    def removed():
        if len(direct.call("Cluster/MemberList")["members"]) == 1:
            return True
        direct.call("Cluster/MemberRemove", {"ID": old_id})

    wait_for("the removal", removed, ignoring=(Refused,))
    old.kill()
    written.append(put_exactly_once(watcher.user, b"a"))
    assert watcher.read_through(written[-1]) == written


def test_a_slow_watcher_delays_no_other_and_misses_nothing(upstream, connect):
    members = upstream.start(1)
    proxy = Proxy(members)
    with GrpcStream(proxy, "etcdserverpb.Watch/Watch") as slow:
        assert slow.send(create_request={"key": "YQ=="}).read()["created"]
        quick = Watcher(connect(proxy))
        written = []
        for _ in range(120):
            written.append(quick.user.put(b"a", bytes(200_000)))
            quick.read_through(written[-1])
        assert metric(proxy, "quorate_proxy_slow_watchers") == 1
        assert metric(proxy, "quorate_proxy_event_bytes") < 5 << 20
        seen = []
        while len(seen) < len(written):
            seen += [int(event["kv"]["mod_revision"]) for event in slow.read()["events"]]
        assert seen == written
        wait_for_watches(members, 1)


def test_more_ranges_than_a_member_allows_streams_on_a_connection(upstream, connect):
    upstream.flags.append("--max-concurrent-streams=10")
    members = upstream.start(1)
    user = connect(Proxy(members))
    keys = [b"key%d" % number for number in range(35)]
    watchers = [Watcher(user, key=key) for key in keys]
    for key, watcher in zip(keys, watchers, strict=True):
        revision = user.put(key)
        assert watcher.read_through(revision) == [revision]


def test_an_event_that_is_too_large_cancels_its_watcher(cluster, connect):
    members = cluster.start(1)
    watcher = Watcher(connect(Proxy(members, "--max-recv-bytes=2000")))
    connect(members[0]).put(b"a", bytes(3000))
    assert "larger than max" in watcher.stream.receive()["cancel_reason"]


def test_watchers_are_cancelled_when_the_cluster_goes_back_under_the_same_id(upstream, connect):
    (member,) = upstream.start(1)
    proxy = Proxy([member])
    client = connect(proxy)
    old = Watcher(client)
    for _ in range(5):
        last = client.call("KV/Put", {"key": b"a"})["header"]["revision"]
    old.read_through(last)

    member.kill()
    shutil.rmtree(member.data_dir)
    member.start()
    member.wait_healthy()
    reply = old.stream.receive()
    assert (reply.get("canceled"), reply.get("compact_revision")) == (True, 1)

    new = Watcher(client)
    assert client.call("KV/Put", {"key": b"a"})["header"]["revision"] == 2
    assert new.read_through(2) == [2]
