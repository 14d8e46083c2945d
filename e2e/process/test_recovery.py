"""The Admin service's calls for recovery, used as the operator uses them."""

import hashlib
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.process.archives import (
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
from e2e.waiting import wait_for

NEW_ID = 78
PASSWORD = "new secret"


def grow(leader, flags=(), cluster_id=CLUSTER_ID):
    newcomer = Managed(leader.member.cluster, flags=flags)
    newcomer.join(leader, cluster_id)
    newcomer.wait_for_state("SERVING")
    wait_for(
        "a promotion", lambda: "applied" in leader.call("ChangeMembership", promote=newcomer.id)
    )
    return newcomer


def found(cluster, size=1, flags=()):
    founder = Managed(cluster, flags=flags)
    founder.found(root_password="secret", enable_auth=True)
    return [founder, *(grow(founder, flags) for _ in range(size - 1))]


def put(managed, key):
    call(managed.grpc, "KV/Put", key=b64(key), value=b64("value"))


def fence(managed):
    """Returns it as a source."""
    managed.call("Fence", cluster_id=CLUSTER_ID, reason="quorum is lost")
    managed.wait_for_state("FENCED")
    return as_source(managed)


def as_source(managed):
    port = managed.member.admin_port
    return {"address": HOST, "port": port, "name": "localhost", "incarnation": managed.incarnation}


def ask_to_refound(blank, cluster_id=NEW_ID, **sources):
    founding = {"cluster_id": cluster_id, "member": blank.record(), "enable_auth": True}
    blank.call("Refound", found=founding | {"root_password": PASSWORD}, **sources)

    def outcome():
        view = blank.call("Inspect")
        return (
            view if view["state"] == "SERVING" or "failure" in view.get("refounding", {}) else None
        )

    return wait_for("the copy", outcome, interval=0.02)


def refound(blank, **sources):
    """Returns where the data came from."""
    view = ask_to_refound(blank, **sources)
    assert "refounding" not in view
    return view["origin"]


def refusal(blank, **sources):
    view = ask_to_refound(blank, **sources)
    assert (view["state"], view["refounding"].get("refused")) == ("BLANK", True), view
    return view["refounding"]["failure"]


def test_a_survivor_hands_on_all_that_it_holds(tls_cluster):
    survivor, *lost = found(tls_cluster, 3)
    call(survivor.grpc, "Lease/LeaseGrant", ID=5, TTL=900)
    call(survivor.grpc, "KV/Put", key=b64("leased"), value=b64("x" * 1_400_000), lease=5)
    etcdctl(survivor.member, "user", "add", "alice:wonder", user=ROOT_USER)
    old_token = Gateway(survivor.member).login("alice", "wonder")
    put(survivor, "last")
    served, expected = revision_of(survivor.grpc), contents(survivor.grpc)
    heir = Managed(tls_cluster)
    assert "not fenced" in refusal(heir, survivor=as_source(survivor))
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
    assert "another disk" in refusal(heir, survivor=source | {"incarnation": 1})

    origin = refound(heir, survivor=source, served_revision=served)
    assert (origin["kind"], int(origin["point"]["revision"])) == ("SURVIVOR", served)
    assert contents(heir.grpc) == expected
    assert revision_of(heir.grpc) == int(origin["first_revision"]) > served
    with pytest.raises(Refused, match="compacted"):
        keys_at(heir.grpc, served)
    with pytest.raises(Refused, match="invalid auth token"):
        Gateway(heir.member, old_token).get("last")
    assert Gateway(heir.member).login("alice", "wonder")
    assert Gateway(heir.member).login("root", PASSWORD)

    put(heir, "later")
    assert refound(heir, survivor=source) == origin
    heir.member.kill()
    heir.start()
    heir.wait_for_state("SERVING")
    assert heir.call("Inspect")["origin"] == origin
    assert len(keys_at(grow(heir, cluster_id=NEW_ID).grpc)) == len(expected["keys"]) + 1


def test_a_survivor_hands_on_the_end_of_its_log(tls_cluster):
    # So slow to step down that the write is sure to reach its log.
    leader, follower = found(tls_cluster, 2, ["--election-timeout=10000"])
    put(leader, "committed")
    committed = int(leader.call("Inspect")["last_index"])
    follower.member.kill()
    with ThreadPoolExecutor() as pool:
        write = pool.submit(put, leader, "uncommitted")
        wait_for("it in the log", lambda: int(leader.call("Inspect")["last_index"]) > committed)
        source = fence(leader)
        assert write.exception()

    heir = Managed(tls_cluster)
    refound(heir, survivor=source)
    assert [each["key"] for each in keys_at(heir.grpc)] == [b64("committed"), b64("uncommitted")]


def test_the_newer_of_a_survivor_and_the_archive_is_taken(tls_cluster, archive):
    leader, other, stale = found(tls_cluster, 3, archive.member_flags())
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
        heir = Managed(tls_cluster)
        origin = refound(heir, survivor=survivor, archive=source)
        assert (origin["kind"], keys_at(heir.grpc)) == (kind, keys)
        assert ("not be compared" in origin.get("remark", "")) == (source is unreadable)
    wary = {"survivor": as_source(stale), "archive": unreadable, "require_archive": True}
    assert "may be newer than the survivor" in refusal(Managed(tls_cluster), **wary)


@pytest.mark.parametrize("production", ["runs", "is down"])
def test_a_copy_of_the_volumes_never_beats_a_survivor(tls_cluster, spare, archive, production):
    (own,) = found(tls_cluster, flags=archive.member_flags())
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

    heir = Managed(tls_cluster)
    if production == "is down":
        assert "a copy of its volumes" in refusal(heir, **request, require_archive=True)
    refound(heir, **request, require_archive=production == "runs")
    expected = ["before", "order"] if production == "runs" else ["before"]
    assert [each["key"] for each in keys_at(heir.grpc)] == [*map(b64, expected)]


def test_a_recovery_starts_a_new_timeline_beside_the_old(tls_cluster, archive):
    archive.encrypt()
    (old,) = found(tls_cluster, flags=archive.member_flags())
    wait_until_shipped(old.grpc)
    put(old, "kept")
    revision, expected = revision_of(old.grpc), contents(old.grpc)
    put(old, "mistake")
    wait_until_shipped(old.grpc)
    old.member.kill()
    objects = {key: archive.s3.read(key) for key in archive.objects()}
    source = {"location": archive.location(), "encryption_key": archive.key}

    heir = Managed(tls_cluster, flags=archive.member_flags())
    for wrong, cause in [
        ({"encryption_key": "x" * 32}, "another key"),
        ({"revision": 99}, "outside the archive"),
        ({"location": archive.location() | {"prefix": "empty"}}, "no archive"),
    ]:
        assert cause in refusal(heir, archive=source | wrong)
        with pytest.raises(Refused, match=cause):
            heir.call("FindPoint", **source | wrong)
    assert f"{CLUSTER_ID:016x}" in heir.call("FindPoint", **source)["timeline"]
    origin = refound(heir, archive=source | {"revision": revision})
    assert (origin["kind"], contents(heir.grpc)) == ("ARCHIVE", expected)
    put(heir, "later")
    wait_until_shipped(heir.grpc)

    first, second = heir.call("ListArchive", **archive.location())["lines"]
    assert [int(line["cluster_id"]) for line in [first, second]] == [CLUSTER_ID, NEW_ID]
    assert first["family"] == second["family"]
    assert {key: archive.s3.read(key) for key in archive.objects(first["name"])} == objects
    newest, earlier = Managed(tls_cluster), Managed(tls_cluster)
    assert newest.call("ListArchive", **archive.location() | {"prefix": "empty"}) == {}
    refound(newest, cluster_id=79, archive=source)
    assert contents(newest.grpc) == contents(heir.grpc)
    assert revision_of(newest.grpc) > revision_of(heir.grpc)
    refound(
        earlier, cluster_id=80, archive=source | {"cluster_id": NEW_ID, "revision": revision + 1}
    )
    assert [each["key"] for each in keys_at(earlier.grpc)] == [b64("kept"), b64("mistake")]


def test_a_snapshot_is_taken_once_for_each_request(tls_cluster, archive):
    leader, follower = found(tls_cluster, 2, archive.member_flags())
    wait_until_shipped(leader.grpc)
    put(leader, "key")

    def take(request):
        return wait_for(request, lambda: leader.call("TakeSnapshot", request_id=request))[
            "snapshot"
        ]

    snapshot = take("first")
    stored = archive.s3.read(snapshot["location"].removeprefix(f"s3://{archive.s3.bucket}/"))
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
    """A real one, with TLS, auth, a lease and history."""
    with Cluster(tmp_path / "etcd", binary="etcd", tls=True, flags=["--bcrypt-cost=4"]) as cluster:
        (member,) = cluster.start(1)
        lease = etcdctl(member, "lease", "grant", "900").split()[1]
        for command in ["put a 1", "put a 2", f"put leased x --lease={lease}", "put b 1", "del b"]:
            etcdctl(member, *command.split())
        enable_auth(member)
        yield member


def check_import(heir, origin, etcd):
    source = as_root(etcd)
    assert int(origin["point"]["revision"]) == revision_of(heir.grpc) == revision_of(source)
    assert contents(heir.grpc) == contents(source)
    assert keys_at(heir.grpc, 2) == keys_at(source, 2)
    assert etcdctl(heir.member, "get", "a", user="alice:wonder") == "a\n2\n"
    assert Gateway(heir.member).login("root", PASSWORD)


def test_a_running_etcd_is_imported_and_left_as_it_was(tls_cluster, etcd):
    source = {
        "endpoints": [f"https://{HOST}:{new_port()}", etcd.client_url],
        "username": "root",
        "password": "secret",
        "authority": etcd.cluster.client_ca.cert.read_text(),
    }
    before = contents(as_root(etcd))
    heir = Managed(tls_cluster)
    assert "authentication failed" in refusal(heir, etcd=source | {"password": "wrong"})
    assert "role root" in refusal(heir, etcd=source | {"username": "alice", "password": "wonder"})
    origin = refound(heir, etcd=source)
    assert (origin["kind"], origin["source"]) == ("ETCD", etcd.client_url)
    check_import(heir, origin, etcd)
    assert contents(as_root(etcd)) == before

    copied = int(origin["point"]["revision"])
    assert int(heir.call("ProbeEtcd", **source)["revision"]) == copied
    etcdctl(etcd, "put", "late", "1", user=ROOT_USER)
    assert int(heir.call("ProbeEtcd", **source)["revision"]) == copied + 1


def test_a_snapshot_of_etcd_is_imported_from_a_file_or_a_bucket(tls_cluster, archive, etcd):
    file = tls_cluster.folder / "etcd.db"
    etcdctl(etcd, "snapshot", "save", str(file), user=ROOT_USER)
    archive.s3.write(f"{archive.prefix}/etcd.db", file.read_bytes())
    archive.s3.write(f"{archive.prefix}/altered.db", file.read_bytes())
    archive.s3.alter(f"{archive.prefix}/altered.db")
    in_bucket = {"location": archive.location(), "path": "etcd.db"}
    for source, wrong_paths in [
        ({"path": str(file)}, [f"{file}.absent"]),
        (in_bucket, ["absent.db", "altered.db"]),
    ]:
        heir = Managed(tls_cluster)
        for path in wrong_paths:
            assert path in refusal(heir, snapshot=source | {"path": path})
        check_import(heir, refound(heir, snapshot=source), etcd)
