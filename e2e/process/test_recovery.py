"""The Admin service's calls for recovery, used as the operator uses them."""

import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.process.archives import (
    Archive,
    as_root,
    backup_status,
    call,
    contents,
    keys_at,
    revision_of,
    wait_until_shipped,
)
from e2e.process.clients import Gateway, Refused, b64, etcdctl
from e2e.process.managed import CLUSTER_ID, Managed
from e2e.process.members import HOST, Cluster, new_port
from e2e.process.runbooks import ROOT_USER, enable_auth
from e2e.real_etcd import ETCD
from e2e.waiting import wait_for

NEW_ID = 78
PASSWORD = "new secret"


def grow(leader, flags=(), cluster_id=CLUSTER_ID):
    joining = Managed(leader.member.cluster, flags=flags)
    joining.join(leader, cluster_id)
    joining.wait_for_state("SERVING")
    wait_for(
        "a promotion", lambda: "applied" in leader.call("ChangeMembership", promote=joining.id)
    )
    return joining


def bootstrap(cluster, size=1, flags=()):
    seed_member = Managed(cluster, flags=flags)
    seed_member.bootstrap(root_password="secret", enable_auth=True)
    return [seed_member, *(grow(seed_member, flags) for _ in range(size - 1))]


def put(managed, key):
    call(managed.grpc, "KV/Put", key=b64(key), value=b64("value"))


def fence(managed):
    """Fences the member, and returns it as a source for a recovery."""
    managed.call("Fence", cluster_id=CLUSTER_ID, reason="quorum is lost")
    managed.wait_for_state("FENCED")
    return as_source(managed)


def as_source(managed):
    port = managed.member.admin_port
    return {"address": HOST, "port": port, "name": "localhost", "incarnation": managed.incarnation}


def request_restore(blank, cluster_id=NEW_ID, hold_leases=False, **sources):
    bootstrap_request = {"cluster_id": cluster_id, "member": blank.record(), "enable_auth": True}
    bootstrap_request |= {"root_password": PASSWORD, "hold_leases": hold_leases}
    blank.call("Refound", found=bootstrap_request, **sources)

    def outcome():
        view = blank.call("Inspect")
        return (
            view if view["state"] == "SERVING" or "failure" in view.get("refounding", {}) else None
        )

    return wait_for("the copy", outcome, interval=0.02)


def restore(blank, **sources):
    """Returns where the data came from."""
    view = request_restore(blank, **sources)
    assert "refounding" not in view
    return view["origin"]


def refusal(blank, **sources):
    view = request_restore(blank, **sources)
    assert (view["state"], view["refounding"].get("refused")) == ("BLANK", True), view
    return view["refounding"]["failure"]


def test_a_survivor_exports_all_that_it_holds(tls_cluster):
    survivor, *lost = bootstrap(tls_cluster, 3)
    call(survivor.grpc, "Lease/LeaseGrant", ID=5, TTL=900)
    call(survivor.grpc, "KV/Put", key=b64("leased"), value=b64("x" * 1_400_000), lease=5)
    etcdctl(survivor.member, "user", "add", "alice:wonder", user=ROOT_USER)
    old_token = Gateway(survivor.member).login("alice", "wonder")
    put(survivor, "last")
    served, expected = revision_of(survivor.grpc), contents(survivor.grpc)
    restored = Managed(tls_cluster)
    assert "not fenced" in refusal(restored, survivor=as_source(survivor))
    for each in lost:
        each.member.kill()

    with pytest.raises(Refused) as other_cluster:
        survivor.call("Fence", cluster_id=NEW_ID)
    assert other_cluster.value.code == 9
    source = fence(survivor)
    assert fence(survivor) == source
    survivor.member.kill()
    survivor.start()
    survivor.assert_out_of_service("FENCED")
    assert "another disk" in refusal(restored, survivor=source | {"incarnation": 1})

    origin = restore(restored, survivor=source, served_revision=served)
    assert (origin["kind"], int(origin["point"]["revision"])) == ("SURVIVOR", served)
    assert contents(restored.grpc) == expected
    assert revision_of(restored.grpc) == int(origin["first_revision"]) > served
    with pytest.raises(Refused, match="compacted"):
        keys_at(restored.grpc, served)
    with pytest.raises(Refused, match="invalid auth token"):
        Gateway(restored.member, old_token).get("last")
    assert Gateway(restored.member).login("alice", "wonder")
    assert Gateway(restored.member).login("root", PASSWORD)

    put(restored, "later")
    assert restore(restored, survivor=source) == origin
    restored.member.kill()
    restored.start()
    restored.wait_for_state("SERVING")
    assert restored.call("Inspect")["origin"] == origin
    assert len(keys_at(grow(restored, cluster_id=NEW_ID).grpc)) == len(expected["keys"]) + 1


def test_a_survivor_exports_the_end_of_its_log(tls_cluster):
    # So slow to step down that the write is sure to reach its log.
    leader, follower = bootstrap(tls_cluster, 2, ["--election-timeout=10000"])
    put(leader, "committed")
    committed = int(leader.call("Inspect")["last_index"])
    follower.member.kill()
    with ThreadPoolExecutor() as pool:
        write = pool.submit(put, leader, "uncommitted")
        wait_for("it in the log", lambda: int(leader.call("Inspect")["last_index"]) > committed)
        source = fence(leader)
        assert write.exception()

    restored = Managed(tls_cluster)
    restore(restored, survivor=source)
    assert [each["key"] for each in keys_at(restored.grpc)] == [
        b64("committed"),
        b64("uncommitted"),
    ]


@pytest.mark.server
def test_the_newer_of_a_survivor_and_the_archive_is_taken(tls_cluster, archive):
    leader, other, stale = bootstrap(tls_cluster, 3, archive.member_flags())
    put(leader, "early")
    stale.member.kill()
    stale.member.flags.append("--retired")
    stale.start()
    stale.assert_out_of_service("FENCED")
    put(leader, "shipped")
    wait_until_shipped(leader.grpc, other.grpc)
    shipped = keys_at(leader.grpc)
    archive.mount_wrong_credentials()
    put(leader, "unshipped")
    everything = keys_at(leader.grpc)
    other.member.kill()
    fresh_source = fence(leader)
    readable = {"location": archive.location(), "cluster_id": CLUSTER_ID}
    unreadable = readable | {"location": archive.location() | {"secret_access_key": "wrong"}}

    for survivor, source, kind, keys in [
        (as_source(stale), readable, "ARCHIVE", shipped),
        (fresh_source, readable, "SURVIVOR", everything),
        (fresh_source, unreadable, "SURVIVOR", everything),
    ]:
        restored = Managed(tls_cluster)
        origin = restore(restored, survivor=survivor, archive=source)
        assert (origin["kind"], keys_at(restored.grpc)) == (kind, keys)
        assert ("not be compared" in origin.get("remark", "")) == (source is unreadable)
    wary = {"survivor": as_source(stale), "archive": unreadable, "require_archive": True}
    assert "may be newer than the survivor" in refusal(Managed(tls_cluster), **wary)


@pytest.mark.parametrize("production", ["runs", "is down"])
def test_a_copy_of_the_volumes_never_beats_a_survivor(tls_cluster, spare, archive, production):
    (own,) = bootstrap(tls_cluster, flags=archive.member_flags())
    put(own, "before")
    wait_until_shipped(own.grpc)
    copy = spare.new_member()
    assert own.member.stop() == 0
    shutil.copytree(own.member.data_dir, copy.data_dir)
    if production == "runs":
        own.start()
        own.member.wait_healthy()
        put(own, "order")
        wait_until_shipped(own.grpc)
    copy.flags += archive.member_flags()
    copy.start()
    copy.wait_healthy()
    as_copy = as_root(copy)
    for number in range(20):
        as_copy.call("etcdserverpb.KV/Put", key=b64(f"junk {number}"))
    wait_until_shipped(as_copy)
    copy.kill()
    if production == "is down":
        own.member.flags.append("--retired")
        own.start()
    request = {"survivor": fence(own), "archive": {"location": archive.location()}}

    restored = Managed(tls_cluster)
    if production == "is down":
        assert "a copy of its volumes" in refusal(restored, **request, require_archive=True)
    restore(restored, **request, require_archive=production == "runs")
    expected = ["before", "order"] if production == "runs" else ["before"]
    assert [each["key"] for each in keys_at(restored.grpc)] == [*map(b64, expected)]


def test_a_recovery_starts_a_new_timeline_beside_the_old(tls_cluster, archive, tmp_path):
    empty = Archive(archive.store, tmp_path / "empty").location()
    archive.encrypt()
    (old,) = bootstrap(tls_cluster, flags=archive.member_flags())
    wait_until_shipped(old.grpc)
    put(old, "kept")
    revision, expected = revision_of(old.grpc), contents(old.grpc)
    put(old, "mistake")
    wait_until_shipped(old.grpc)
    old.member.kill()
    objects = {key: archive.store.read(key) for key in archive.objects()}
    source = {"location": archive.location(), "encryption_key": archive.key}

    restored = Managed(tls_cluster, flags=archive.member_flags())
    for wrong, cause in [
        ({"encryption_key": "x" * 32}, "another key"),
        ({"revision": 99}, "outside the archive"),
        ({"location": empty}, "no archive"),
    ]:
        assert cause in refusal(restored, archive=source | wrong)
        with pytest.raises(Refused, match=cause):
            restored.call("FindPoint", **source | wrong)
    assert f"{CLUSTER_ID:016x}" in restored.call("FindPoint", **source)["timeline"]
    origin = restore(restored, archive=source | {"revision": revision})
    assert (origin["kind"], contents(restored.grpc)) == ("ARCHIVE", expected)
    put(restored, "later")
    wait_until_shipped(restored.grpc)

    first, second = restored.call("ListArchive", **archive.location())["lines"]
    assert [int(line["cluster_id"]) for line in [first, second]] == [CLUSTER_ID, NEW_ID]
    assert first["family"] == second["family"]
    assert {key: archive.store.read(key) for key in archive.objects(first["name"])} == objects
    newest, earlier = Managed(tls_cluster), Managed(tls_cluster)
    assert newest.call("ListArchive", **empty) == {}
    restore(newest, cluster_id=79, archive=source)
    assert contents(newest.grpc) == contents(restored.grpc)
    assert revision_of(newest.grpc) > revision_of(restored.grpc)
    restore(
        earlier, cluster_id=80, archive=source | {"cluster_id": NEW_ID, "revision": revision + 1}
    )
    assert [each["key"] for each in keys_at(earlier.grpc)] == [b64("kept"), b64("mistake")]


@pytest.mark.server
def test_a_snapshot_is_taken_once_for_each_request(tls_cluster, archive):
    leader, follower = bootstrap(tls_cluster, 2, archive.member_flags())
    wait_until_shipped(leader.grpc)
    put(leader, "key")

    def take(request):
        return wait_for(request, lambda: leader.call("TakeSnapshot", request_id=request))[
            "snapshot"
        ]

    snapshot = take("first")
    stored = archive.store.read(
        snapshot["location"].removeprefix(archive.store.url("").rstrip("/") + "/")
    )
    assert int(snapshot["point"]["revision"]) == revision_of(leader.grpc)
    assert int(snapshot["size"]) == len(stored)
    assert snapshot["sha256"] == hashlib.sha256(stored).hexdigest()
    assert take("first") == snapshot
    assert len(archive.objects("snapshots")) == 2
    assert backup_status(follower.grpc)["configured"]
    with pytest.raises(Refused, match="not leader"):
        follower.call("TakeSnapshot", request_id="second")
    archive.mount_wrong_credentials()
    with pytest.raises(Refused, match="check the credentials"):
        take("third")


@pytest.fixture
def etcd(tmp_path):
    """A real etcd, with TLS, auth, a lease and history."""
    with Cluster(tmp_path / "etcd", binary=ETCD, tls=True, flags=["--bcrypt-cost=4"]) as cluster:
        (member,) = cluster.start(1)
        lease = etcdctl(member, "lease", "grant", "900").split()[1]
        for command in ["put a 1", "put a 2", f"put leased x --lease={lease}", "put b 1", "del b"]:
            etcdctl(member, *command.split())
        enable_auth(member)
        yield member


def check_import(restored, origin, etcd):
    source = as_root(etcd)
    assert int(origin["point"]["revision"]) == revision_of(restored.grpc) == revision_of(source)
    assert contents(restored.grpc) == contents(source)
    assert keys_at(restored.grpc, 2) == keys_at(source, 2)
    assert etcdctl(restored.member, "get", "a", user="alice:wonder") == "a\n2\n"
    assert Gateway(restored.member).login("root", PASSWORD)


def test_a_running_etcd_is_imported_and_left_as_it_was(tls_cluster, etcd):
    source = {
        "endpoints": [f"https://{HOST}:{new_port()}", etcd.client_url],
        "username": "root",
        "password": "secret",
        "authority": etcd.cluster.client_ca.cert.read_text(),
    }
    before = contents(as_root(etcd))
    restored = Managed(tls_cluster)
    assert "authentication failed" in refusal(restored, etcd=source | {"password": "wrong"})
    assert "role root" in refusal(
        restored, etcd=source | {"username": "alice", "password": "wonder"}
    )
    origin = restore(restored, etcd=source)
    assert (origin["kind"], origin["source"]) == ("ETCD", etcd.client_url)
    check_import(restored, origin, etcd)
    assert contents(as_root(etcd)) == before

    copied = int(origin["point"]["revision"])
    assert int(restored.call("ProbeEtcd", **source)["revision"]) == copied
    etcdctl(etcd, "put", "late", "1", user=ROOT_USER)
    assert int(restored.call("ProbeEtcd", **source)["revision"]) == copied + 1


def test_imported_leases_wait_and_their_end_at_the_source_is_no_write(tls_cluster, etcd):
    ca = etcd.cluster.client_ca.cert.read_text()
    source = {"endpoints": [etcd.client_url], "password": "secret", "authority": ca}
    old, restored = as_root(etcd), Managed(tls_cluster)
    for lease, seconds in ((101, 4), (102, 900)):
        call(old, "Lease/LeaseGrant", ID=lease, TTL=seconds)
        call(old, "KV/Put", key=b64(f"held/{lease}"), lease=lease)
    copied = int(restore(restored, etcd=source, hold_leases=True)["point"]["revision"])

    def probe():
        return int(restored.call("ProbeEtcd", **source, copied_revision=copied)["revision"])

    def holds(root, key):
        return "kvs" in call(root, "KV/Range", key=b64(key))

    # A lease that is granted later and lasts longer shows that the first would have ended.
    call(restored.grpc, "Lease/LeaseGrant", ID=103, TTL=6)
    call(restored.grpc, "KV/Put", key=b64("own"), lease=103)
    wait_for("the expiries", lambda: not holds(restored.grpc, "own") and not holds(old, "held/101"))
    assert holds(restored.grpc, "held/101")
    assert probe() == copied
    call(old, "KV/DeleteRange", key=b64("held/102"))
    assert probe() == copied + 2

    restored.member.kill()
    restored.start()
    restored.wait_for_state("SERVING")
    assert restored.call("Inspect")["leases_held"]
    restored.call("StartLeases")
    wait_for("the imported lease to end", lambda: not holds(restored.grpc, "held/101"))


def test_a_snapshot_of_etcd_is_imported_from_a_file_or_a_bucket(tls_cluster, archive, etcd):
    file = tls_cluster.folder / "etcd.db"
    etcdctl(etcd, "snapshot", "save", str(file), user=ROOT_USER)
    archive.store.write(f"{archive.prefix}/etcd.db", file.read_bytes())
    archive.store.write(f"{archive.prefix}/altered.db", file.read_bytes())
    archive.store.alter(f"{archive.prefix}/altered.db")
    in_bucket = {"location": archive.location(), "path": "etcd.db"}
    for source, wrong_paths in [
        ({"path": str(file)}, [f"{file}.absent"]),
        (in_bucket, ["absent.db", "altered.db"]),
    ]:
        restored = Managed(tls_cluster)
        for path in wrong_paths:
            assert path in refusal(restored, snapshot=source | {"path": path})
        check_import(restored, restore(restored, snapshot=source), etcd)
