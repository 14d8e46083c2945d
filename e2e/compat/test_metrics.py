"""The same things happen to etcd and to Quorate, and their metrics are compared."""

import random
from contextlib import ExitStack, suppress
from fnmatch import fnmatch
from types import SimpleNamespace

import pytest

from e2e.process.clients import Refused, etcdctl
from e2e.process.members import QUORATE, Cluster, initial_cluster
from e2e.process.proxies import Proxy
from e2e.process.rpc import Connection
from e2e.process.scrapes import Scrape
from e2e.real_etcd import ETCD, etcd_version
from e2e.waiting import wait_for

# What has no meaning here, and the first etcd that has it. docs/compatibility.md has the reasons.
ABSENT = {
    "go_*": "3.5",
    "promhttp_*": "3.5",
    "etcd_server_go_version": "3.5",
    "etcd_debugging_store_*": "3.5",
    "etcd_debugging_disk_backend_commit_*": "3.5",
    "etcd_mvcc_db_open_read_transactions": "3.5",
    "etcd_debugging_snap_save_marshalling_duration_seconds": "3.5",
    "etcd_snap_*fsync_duration_seconds": "3.5",
    "etcd_disk_wal_write_duration_seconds": "3.5",
    "etcd_debugging_mvcc_pending_events_total": "3.5",
    "etcd_grpc_proxy_cache_*": "3.5",
    "etcd_server_feature_enabled": "3.6",
    "etcd_debugging_server_watch_send_loop_*": "3.7",
}
# Ours, and the versions of etcd that have them.
ONLY_IN = {
    "etcd_debugging_mvcc_range_total": ["3.5"],
    "etcd_debugging_server_alarms": ["3.6", "3.7"],
    "etcd_network_known_peers": ["3.6", "3.7"],
    "etcd_server_range_duration_seconds": ["3.6", "3.7"],
    "etcd_server_request_duration_seconds": ["3.7"],
}
# etcd shows these only after a failure.
FAILURES = {
    "etcd_network_disconnected_peers_total",
    "etcd_network_peer_received_failures_total",
    "etcd_network_peer_sent_failures_total",
    "etcd_network_server_stream_failures_total",
    "etcd_network_snapshot_receive_failures",
    "etcd_network_snapshot_send_failures",
}

KEYS = [b"k%02d" % number for number in range(40)]
EVERY_KEY = {"key": b"k", "range_end": b"l"}


@pytest.fixture(scope="module")
def version():
    return "{}.{}".format(*etcd_version())


def random_txn(dice, keys, depth=0):
    """It uses each of `keys` at most once. It avoids what docs/compatibility.md says is counted
    differently: only its last compare can fail, and no Put has `prev_kv`."""

    def operation():
        kind = dice.choice(["range", "range", "put", "delete_range", "txn"][: 5 - depth])
        if kind == "txn":
            return {"request_txn": random_txn(dice, keys, depth + 1)}
        options = {"prev_kv": dice.random() < 0.3} if kind == "delete_range" else {}
        return {f"request_{kind}": {"key": keys.pop(), **options}}

    bounds = [[], [0], [-1, 0], [-1, -1, 1]]
    compare = {"key": dice.choice(KEYS), "target": "VERSION", "result": "GREATER"}
    return {
        "compare": [compare | {"version": bound} for bound in dice.choice(bounds)],
        "success": [operation() for _ in range(dice.randrange(3))],
        "failure": [operation() for _ in range(dice.randint(1, 2))],
    }


def use_keys(client):
    dice = random.Random(1)
    for _ in range(150):
        key = {"key": dice.choice(KEYS)}
        previous = {"prev_kv": dice.random() < 0.3}
        put = key | previous | {"value": b"v" * dice.randrange(100)}
        name, request = dice.choice(
            [("Put", put)] * 4
            + [("Txn", random_txn(dice, dice.sample(KEYS, len(KEYS))))] * 4
            + [
                ("Put", put | {"lease": 404}),
                ("DeleteRange", key | previous | {"range_end": key["key"][:2] + b"3"}),
                ("Range", key | {"serializable": dice.random() < 0.5}),
                ("Range", EVERY_KEY | {"revision": dice.choice([0, 10**6])}),
            ]
        )
        with suppress(Refused):
            client.call(f"KV/{name}", request)


def use_leases(client, member):
    for lease, ttl in [(1, 100), (2, 5000), (3, 1)]:
        client.call("Lease/LeaseGrant", {"ID": lease, "TTL": ttl})
    for key in KEYS[:3]:
        client.call("KV/Put", {"key": key, "lease": 1})
    for lease in [1, 2, 2, 404]:
        client.call("Lease/LeaseKeepAlive", {"ID": lease})
    client.call("Lease/LeaseRevoke", {"ID": 1})
    wait_for("an expiry", lambda: Scrape(member)("etcd_debugging_server_lease_expired_total"))


def watch(client, stack, **request):
    stream = stack.enter_context(client.open("Watch/Watch"))
    stream.send({"create_request": EVERY_KEY | request})
    assert stream.receive()["created"]
    return stream


def put_and_await(client, streams):
    """Returns the revision, once each of the watches has got that far."""
    revision = client.call("KV/Put", {"key": b"kz"})["header"]["revision"]
    for stream in streams:
        while stream.receive()["events"][-1]["kv"]["mod_revision"] < revision:
            pass
    return revision


def maintain(client, member, revision):
    client.call("KV/Compact", {"revision": revision - 20, "physical": True})
    wait_for("its end", lambda: Scrape(member)("etcd_debugging_mvcc_db_compaction_last"))
    for name in ["Hash", "HashKV", "Defragment"]:
        client.call(f"Maintenance/{name}")
    etcdctl(member, "snapshot", "save", str(member.cluster.folder / "saved.db"))
    client.call("Auth/RoleAdd", {"name": "role"})
    for path in ["/livez", "/readyz?exclude=data_corruption", "/readyz/non_learner"]:
        assert member.probe(path)[0] == 200
    snapshots = "etcd_disk_backend_snapshot_duration_seconds_count"
    wait_for("the snapshot's end", lambda: Scrape(member)(snapshots))


def grow(client, member):
    """Adds a learner that needs a snapshot. Returns it, and its id."""
    learner = member.cluster.new_member()
    added = client.call("Cluster/MemberAdd", {"peerURLs": [learner.peer_url], "isLearner": True})
    promotion = {"ID": added["member"]["ID"]}
    with pytest.raises(Refused):
        client.call("Cluster/MemberPromote", promotion)
    learner.flags += [initial_cluster([member, learner]), "--initial-cluster-state=existing"]
    learner.start()
    for side, name in [
        (member, "etcd_network_snapshot_send_success"),
        (learner, "etcd_network_snapshot_receive_success"),
        (learner, "etcd_debugging_mvcc_keys_total"),
        (member, "etcd_network_peer_round_trip_time_seconds_count"),
    ]:
        wait_for(name, lambda s=side, n=name: sum(Scrape(s).values(n)), ignoring=(OSError,))
    return learner, promotion


def observe(folder, binary, *flags):
    """Scrapes at each stage of one story."""
    seen = SimpleNamespace()
    flags += ("--metrics=extensive", "--snapshot-count=10", "--heartbeat-interval=60")
    with Cluster(folder, binary, flags=[*flags, "--election-timeout=600"]) as cluster:
        (member,) = cluster.start(1)
        with Connection(member) as client, ExitStack() as stack:
            seen.start = Scrape(member)
            streams = [watch(client, stack), watch(client, stack, filters=["NODELETE"])]
            use_keys(client)
            use_leases(client, member)
            streams.append(watch(client, stack, start_revision=10))
            revision = put_and_await(client, streams)
            seen.used = Scrape(member)
            seen.keys = client.call("KV/Range", EVERY_KEY)["count"]
            stack.close()
            maintain(client, member, revision)
            seen.maintained = Scrape(member)

            learner, promotion = grow(client, member)
            seen.learner = Scrape(learner)
            alarm = {"action": "ACTIVATE", "memberID": promotion["ID"], "alarm": "NOSPACE"}
            client.call("Maintenance/Alarm", alarm)
            seen.alarmed = Scrape(member)
            client.call("Maintenance/Alarm", alarm | {"action": "DEACTIVATE"})

            proxy = Proxy([member], f"--data-dir={folder}/proxy", binary=binary)
            with Connection(proxy) as proxied, ExitStack() as shared:
                streams = [watch(proxied, shared) for _ in range(3)]
                put_and_await(client, streams)
                seen.proxy = Scrape(proxy, "/proxy/metrics")

            wait_for(
                "the promotion",
                lambda: client.call("Cluster/MemberPromote", promotion),
                ignoring=(Refused,),
            )
            seen.promoted = Scrape(member)
    return seen


@pytest.fixture(scope="module")
def theirs(tmp_path_factory, version):
    prefix = "experimental-" if version == "3.5" else ""
    flags = [f"--{prefix}snapshot-catchup-entries=5", "--unsafe-no-fsync"]
    return observe(tmp_path_factory.mktemp("etcd"), ETCD, *flags)


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    return observe(tmp_path_factory.mktemp("quorate"), QUORATE)


def shapes(seen):
    found = {name: seen.proxy.shape(name) for name in seen.proxy.types if "_proxy_" in name}
    for scrape in [seen.learner, seen.alarmed]:
        found |= {name: scrape.shape(name) for name in scrape.types}
    return {name: shape for name, shape in found.items() if not name.startswith("quorate_")}


def test_each_metric_is_on_both_sides_or_is_listed(ours, theirs, version):
    missing = shapes(theirs).keys() - shapes(ours).keys()
    absent = [pattern for pattern, since in ABSENT.items() if since <= version]
    assert {name for name in missing if not any(fnmatch(name, each) for each in absent)} == set()
    assert [each for each in absent if not any(fnmatch(name, each) for name in missing)] == []
    assert [name for name in shapes(ours) if any(fnmatch(name, each) for each in ABSENT)] == []
    extra = shapes(ours).keys() - shapes(theirs).keys() - FAILURES
    assert extra == {name for name, versions in ONLY_IN.items() if version not in versions}


def test_types_labels_and_buckets(ours, theirs):
    own, real = shapes(ours), shapes(theirs)
    assert {
        name: (own[name], real[name]) for name in own.keys() & real if own[name] != real[name]
    } == {}


def assert_same_rise(ours, theirs, stage, name, /, **labels):
    own, real = (
        sum(getattr(seen, stage).values(name, **labels)) - sum(seen.start.values(name, **labels))
        for seen in [ours, theirs]
    )
    assert own == real > 0, (name, labels)


@pytest.mark.parametrize(
    "name",
    """
    etcd_mvcc_put_total etcd_mvcc_delete_total etcd_mvcc_range_total etcd_mvcc_txn_total
    etcd_debugging_mvcc_keys_total etcd_debugging_mvcc_total_put_size_in_bytes
    etcd_debugging_mvcc_current_revision etcd_debugging_mvcc_events_total
    etcd_debugging_mvcc_watcher_total etcd_debugging_mvcc_watch_stream_total
    etcd_debugging_lease_granted_total etcd_debugging_lease_revoked_total
    etcd_debugging_lease_renewed_total etcd_debugging_server_lease_expired_total
    etcd_debugging_lease_ttl_total_sum etcd_debugging_lease_ttl_total_bucket
    """.split(),
)
def test_keys_leases_and_watches(ours, theirs, name):
    assert_same_rise(ours, theirs, "used", name)


@pytest.mark.parametrize(
    "name",
    """
    etcd_debugging_mvcc_compact_revision etcd_debugging_mvcc_db_compaction_keys_total
    etcd_debugging_mvcc_db_compaction_total_duration_milliseconds_count
    etcd_mvcc_hash_duration_seconds_count etcd_mvcc_hash_rev_duration_seconds_count
    etcd_disk_backend_defrag_duration_seconds_count
    etcd_disk_backend_snapshot_duration_seconds_count etcd_debugging_auth_revision
    """.split(),
)
def test_maintenance(ours, theirs, name):
    assert_same_rise(ours, theirs, "maintained", name)


def test_each_request_is_timed(ours, theirs, version):
    writes = "Put DeleteRange Txn Compaction LeaseGrant LeaseRevoke AuthRoleAdd".split()
    succeeded = [(name, "true") for name in writes]
    for op, success in [*succeeded, ("Put", "false")]:
        labels = {"op": op, "success": success, "version": "v3"}
        name = "etcd_server_apply_duration_seconds"
        assert_same_rise(ours, theirs, "maintained", f"{name}_count", **labels)
        assert ours.maintained(f"{name}_sum", **labels) > 0
    for success in ["true", "false"]:
        name = "etcd_server_range_duration_seconds"
        assert ours.used(f"{name}_sum", success=success) > 0
        if version in ONLY_IN[name]:
            assert_same_rise(ours, theirs, "used", f"{name}_count", success=success)
    reads = [("Range", "true"), ("Range", "false"), ("ReadonlyTxn", "true")]
    for kind, success in [*succeeded, *reads]:
        labels = {"type": kind, "success": success}
        name = "etcd_server_request_duration_seconds"
        assert ours.maintained(f"{name}_sum", **labels) > 0
        # The probes of etcd make Ranges of their own.
        stage = "used" if kind == "Range" else "maintained"
        if version in ONLY_IN[name]:
            assert_same_rise(ours, theirs, stage, f"{name}_count", **labels)


def test_probes(ours, theirs):
    for probe, check in [("livez", "serializable_read"), ("readyz", "non_learner")]:
        labels = {"type": probe, "name": check}
        assert_same_rise(ours, theirs, "maintained", "etcd_server_healthcheck", **labels)
        name = "etcd_server_healthchecks_total"
        assert_same_rise(ours, theirs, "maintained", name, status="success", **labels)
    assert not ours.maintained.values("etcd_server_healthcheck", name="data_corruption")


def test_peers(ours, theirs):
    assert ours.learner("etcd_debugging_mvcc_keys_total") == ours.keys
    assert ours.learner("etcd_snap_db_save_total_duration_seconds_count") >= 1
    assert ours.alarmed("etcd_network_known_peers") == 2
    assert ours.alarmed("etcd_debugging_server_alarms", alarm_type="NOSPACE") == 1
    assert ours.alarmed("etcd_network_snapshot_send_inflights_total") == 0
    assert_same_rise(ours, theirs, "alarmed", "etcd_network_active_peers")
    reason = "etcdserver: can only promote a learner member which is in sync with leader"
    assert_same_rise(ours, theirs, "alarmed", "etcd_server_learner_promote_failures", Reason=reason)
    assert_same_rise(ours, theirs, "promoted", "etcd_server_learner_promote_successes")


def test_the_proxy_counts_what_sharing_saves(ours):
    assert ours.proxy("etcd_grpc_proxy_watchers_coalescing_total") == 2
    assert ours.proxy("etcd_grpc_proxy_events_coalescing_total") == 2
