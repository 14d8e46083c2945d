"""Continuous backup to real storage, and `quorate backup`."""

import json
import random
import re
import shutil
import signal
import time
from datetime import UTC, datetime

import pytest

from e2e.process.archives import (
    Archive,
    as_root,
    backup_status,
    bootstrap_flags,
    call,
    contents,
    keys_at,
    refusal,
    revision_of,
    ship,
    start,
    wait_until_shipped,
)
from e2e.process.clients import Gateway, Refused, b64, etcdctl, leader_of
from e2e.process.runbooks import ROOT_USER, add_member, enable_auth, promote
from e2e.process.writers import Writers
from e2e.storage.s3 import S3Server
from e2e.waiting import holds_for, wait_for


def wait_for_error(member, part):
    root = as_root(member)
    wait_for(f"an error with {part}", lambda: part in backup_status(root).get("error", ""))


@pytest.mark.parametrize("encrypted", [False, True])
def test_keys_leases_and_auth_come_back_at_any_point(cluster, spare, archive, encrypted):
    if encrypted:
        archive.encrypt()
    member = start(cluster, archive)
    with Writers([member]) as writers:
        writers.await_progress()
        for lease in [7, 8]:
            call(as_root(member), "Lease/LeaseGrant", ID=lease, TTL=1000 * lease)
            call(as_root(member), "KV/Put", key=b64(f"leased/{lease}"), lease=lease)
        writers.await_progress()
    Gateway(member).put("app/large", random.Random(1).randbytes(600_000).hex())
    call(as_root(member), "KV/Compact", revision=50)
    enable_auth(member)
    root = as_root(member)
    moment = datetime.now(UTC).isoformat()
    revision, before = revision_of(root), contents(root)

    for mistake in ["del --prefix m1/", "lease revoke 7", "user delete alice", "put app/large x"]:
        etcdctl(member, *mistake.split(), user=ROOT_USER)
    after = contents(root)
    wait_until_shipped(root)
    newest = revision_of(root)
    member.kill()

    for flags, expected in [
        ([], after),
        ([f"--revision={revision}"], before),
        ([f"--time={moment}"], before),
    ]:
        restored = archive.restore(spare, *flags)
        assert contents(as_root(restored)) == expected
        assert revision_of(as_root(restored)) > newest
        with pytest.raises(Refused, match="compacted"):
            keys_at(as_root(restored), revision)
    assert etcdctl(restored, "put", "a", "1", user="alice:wonder") == "OK\n"
    assert "All are intact" in archive.run("verify")


def test_leader_changes_and_a_replacement_leave_no_gap(cluster, spare, archive):
    cluster.flags += archive.member_flags()
    members = cluster.start(3)
    wait_until_shipped(*map(as_root, members))
    with Writers(members) as writers:
        writers.await_progress()
        lost = wait_for("a leader", lambda: leader_of(members), ignoring=(ValueError,))
        lost_id = Gateway(lost).id()
        lost.kill()
        members.remove(lost)
        writers.await_progress()
        etcdctl(members[0], "member", "remove", f"{lost_id:x}")
        joining, joining_id = add_member(members[0])
        joining.start()
        promote(members[0], joining_id)
        joining.wait_healthy()
        writers.await_progress()
        members.append(joining)
        etcdctl(leader_of(members), "move-leader", joining_id)
        writers.await_progress()
    root = as_root(joining)
    wait_until_shipped(*map(as_root, members))

    (line,) = archive.lines()
    (window,) = line["windows"]
    assert (window["first"]["revision"], window["last"]["revision"]) == (1, revision_of(root))
    assert len(line["snapshots"]) == 1
    for revision in random.Random(1).sample(range(2, revision_of(root)), 2):
        restored = archive.restore(spare, f"--revision={revision}")
        assert keys_at(as_root(restored)) == keys_at(root, revision)
    assert Gateway(archive.restore(spare)).keys() >= set(writers.acknowledged)


def test_a_restored_member_keeps_later_writes_and_takes_others_in(cluster, spare, archive):
    ship(start(cluster, archive), "old")
    restored = archive.restore(spare)
    Gateway(restored).put("new", "value")
    restored.kill()
    restored.start()
    restored.wait_healthy()
    second, second_id = add_member(restored)
    second.start()
    promote(restored, second_id)
    second.wait_healthy()
    assert Gateway(second).keys() == {"old", "new"}


@pytest.mark.server
def test_a_bucket_that_is_down_or_silent_is_reported_and_caught_up_with(
    cluster, spare, archive, tmp_path
):
    # Both cases at once, since it takes a while for either to count as a failure.
    with S3Server(tmp_path / "second") as second:
        archives = [archive, Archive(second, tmp_path / "second-archive")]
        members = [start(cluster, each) for each in archives]
        with archive.store.stopped(), second.paused():
            with Writers(members) as writers:
                writers.await_progress()
            for member, each in zip(members, archives, strict=True):
                wait_for_error(member, each.store.endpoint)
                assert int(backup_status(as_root(member))["behind_ms"]) > 10_000
                Gateway(member).put("late", "value")
            assert members[1].stop() == 0
            members[1].start()
            members[1].wait_healthy()
        for member, each in zip(members, archives, strict=True):
            assert len(wait_until_shipped(as_root(member))["line"]["windows"]) == 1
            assert keys_at(as_root(each.restore(spare))) == keys_at(as_root(member))


@pytest.mark.iam
def test_wrong_files_are_reported_until_they_are_fixed(cluster, spare, archive):
    archive.encrypt()
    archive.key_file.write_text("short")
    archive.mount_wrong_credentials()
    cluster.flags += archive.member_flags()
    (member,) = cluster.start(1)
    Gateway(member).put("key", "value")
    wait_for_error(member, "has 5 characters")
    archive.key_file.write_text(f"\ufeff{archive.key}\r\n")
    wait_for_error(member, "check the credentials")
    archive.mount(archive.store.read_only_credentials())
    wait_for_error(member, "policy")
    needed = ["ListBucket", "GetObject", "PutObject", "DeleteObject", "AbortMultipartUpload"]
    archive.mount(archive.store.credentials_for(*(f"s3:{action}" for action in needed)))
    wait_until_shipped(as_root(member))
    archive.key_file.write_text(archive.key)
    assert Gateway(archive.restore(spare)).keys() == {"key"}
    assert archive.key not in member.log()
    assert "notthesecret" not in member.log()


@pytest.mark.server
def test_an_outage_past_the_cap_leaves_a_gap_that_is_named(cluster, spare, archive):
    member = start(cluster, archive, "--backup-backlog-bytes=50000")
    root = as_root(member)
    ship(member, "before")
    before = revision_of(root)
    archive.mount_wrong_credentials()
    for number in range(10):
        Gateway(member).put(f"during/{number}", "x" * 20_000)
    wait_for("the backlog to be given up", lambda: "will have a gap" in member.log())
    archive.mount(archive.store.credentials)
    ship(member, "after")

    first, second = archive.lines()[0]["windows"]
    assert first["last"]["revision"] == before < second["first"]["revision"] - 1
    assert f"revisions 1 to {before}" in refusal(archive, spare, f"--revision={before + 1}")
    assert Gateway(archive.restore(spare, f"--revision={before}")).keys() == {"before"}
    assert keys_at(as_root(archive.restore(spare))) == keys_at(root)
    assert "All are intact" in archive.run("verify")


def test_retention_removes_only_what_no_retained_point_needs(cluster, spare, archive):
    member = start(cluster, archive, "--backup-schedule=@every 1s", "--backup-retention=3s")
    ship(member, "first")
    early = {*archive.objects("snapshots"), *archive.objects("changes")}
    archive.store.write(foreign := f"{archive.prefix}/notes.txt", b"not the archive's")

    def write_until_expired():
        Gateway(member).put(f"key/{time.monotonic()}", "value")
        return not early & set(archive.objects())

    wait_for("the first objects to expire", write_until_expired)
    wait_until_shipped(as_root(member))
    assert member.stop() == 0
    stopped = time.time()
    member.flags.clear()
    member.start()
    member.wait_healthy()

    (window,) = archive.lines()[0]["windows"]
    assert datetime.fromisoformat(window["first"]["time"]).timestamp() <= stopped - 3
    for revision in [window["first"]["revision"], window["last"]["revision"]]:
        restored = archive.restore(spare, f"--revision={revision}")
        assert keys_at(as_root(restored)) == keys_at(as_root(member), revision)
    assert "outside the archive" in refusal(archive, spare, "--revision=1")
    assert "All are intact" in archive.run("verify")
    assert foreign in archive.objects()


def test_two_clusters_on_one_prefix_keep_apart(cluster, spare, archive):
    members = [start(cluster, archive) for _ in range(2)]
    for member in members:
        Gateway(member).put(member.name, "value")
    ids = [int(wait_until_shipped(as_root(each))["line"]["cluster_id"]) for each in members]
    assert "choose one by its cluster id" in refusal(archive, spare)
    for member, cluster_id in zip(members, ids, strict=True):
        assert f" {cluster_id:x} |" in archive.run("list")
        restored = archive.restore(spare, f"--cluster-id={cluster_id:x}")
        assert Gateway(restored).keys() == {member.name}
    assert "no archive of cluster abc" in refusal(archive, spare, "--cluster-id=abc")


@pytest.mark.parametrize("disk", ["blank", "put back from a copy"])
def test_a_cluster_with_the_same_flags_leaves_the_old_timeline_alone(cluster, spare, archive, disk):
    member = start(cluster, archive)
    assert member.stop() == 0
    copy = shutil.copytree(member.data_dir, cluster.folder / "copy")
    member.start()
    member.wait_healthy()
    ship(member, "original")
    assert member.stop() == 0
    old = {key: archive.store.read(key) for key in archive.objects()}

    shutil.rmtree(member.data_dir)
    if disk != "blank":
        copy.rename(member.data_dir)
    member.start()
    member.wait_healthy()
    ship(member, "twin")
    first, second = archive.lines()
    assert first["clusterID"] == second["clusterID"]
    assert {key: archive.store.read(key) for key in archive.objects(first["name"])} == old
    cause = "unrelated clusters" if disk == "blank" else "has a fork"
    assert cause in refusal(archive, spare, f"--cluster-id={first['clusterID']}")
    assert Gateway(archive.restore(spare, f"--timeline={second['name']}")).keys() == {"twin"}


def revision_in(key):
    return int(key.rpartition("/")[2].split("-")[2])


def test_damage_is_refused_by_name(cluster, spare, archive):
    archive.encrypt()
    member = start(cluster, archive)
    for key in "abc":
        ship(member, key)
    member.kill()
    store = archive.store
    (snapshot,), changes = archive.objects("snapshots"), archive.objects("changes")
    # The others are heartbeats.
    first, middle, last = (next(key for key in changes if revision_in(key) == n) for n in [2, 3, 4])
    (head,) = archive.objects("head")
    damages = {
        "missing": store.remove,
        "altered": store.alter,
        "truncated": lambda key: store.write(key, store.read(key)[:-9]),
        "another object": lambda key: store.write(key, store.read(first)),
    }
    cases = [(key, fault) for key in [snapshot, middle, last] for fault in damages]
    for key, fault in [*cases, (head, "missing")]:
        good = store.read(key)
        damages[fault](key)
        # Of an object that has gone, only its place in the timeline may be known.
        name = re.sub(r"(?<=snapshots/).*|(?<=changes/\d{20}-).*", "", key)
        name = name if fault == "missing" else key
        with pytest.raises(Refused) as verdict:
            archive.run("verify")
        for message in [refusal(archive, spare), verdict.value.message]:
            assert name in message and fault in message, (key, fault, message)
        store.write(key, good)

    store.alter(last)
    assert Gateway(archive.restore(spare, "--revision=2")).keys() == {"a"}


def test_a_wrong_key_point_or_location_is_refused(cluster, spare, archive):
    assert "no archive" in refusal(archive, spare)
    assert archive.lines() == []
    with pytest.raises(Refused, match="no archive"):
        archive.run("verify")
    archive.encrypt()
    member = start(cluster, archive)
    ship(member, "key")
    for flag in ["--revision=3", "--time=2020-01-01T00:00:00Z", "--time=2200-01-01T00:00:00Z"]:
        assert re.search("outside the archive.* revisions 1 to 2", refusal(archive, spare, flag))
    assert "give its key" in refusal(archive, spare, "--encryption-key-file=")
    for option in archive.store.options():
        if "ca-file" in option:
            assert "give the CA" in refusal(archive, spare, f"--{option.partition('=')[0]}=")
    with pytest.raises(Refused, match="not empty"):
        archive.run("restore", *bootstrap_flags(member))
    assert Gateway(member).keys() == {"key"}
    archive.encrypt()
    assert "another key" in refusal(archive, spare)


@pytest.mark.server
def test_a_slow_restore_shows_progress_and_can_be_interrupted(cluster, spare, archive):
    ship(start(cluster, archive), "key")
    members = [spare.new_member() for _ in range(2)]
    with archive.store.paused():
        slow, interrupted = [
            archive.begin("restore", *bootstrap_flags(each), "--write-out=json") for each in members
        ]
        wait_for("both to begin", lambda: len(list(spare.folder.iterdir())) == 2)
        interrupted.send_signal(signal.SIGINT)
        assert interrupted.communicate() == ("", "quorate: interrupted\n")
        holds_for("it waits for the bucket", lambda: slow.poll() is None, 2)
    printed, progress = slow.communicate()
    assert re.match(r"Restoring: \d+%\n", progress)
    assert json.loads(printed)["point"]["revision"] == 2
    assert list(spare.folder.iterdir()) == [members[0].data_dir]
