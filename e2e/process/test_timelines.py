"""Which timeline a restore follows, up to which time, and from which kinds of bucket."""

import json
import os
import shutil
import signal
from datetime import UTC, datetime

import pytest

from e2e.process.archives import (
    as_root,
    backup_status,
    refusal,
    ship,
    start,
    wait_until_shipped,
)
from e2e.process.clients import Gateway, Refused
from e2e.process.writers import Writers
from e2e.waiting import wait_for


def timeline_of(member):
    return wait_until_shipped(as_root(member))["line"]["name"]


def test_a_drill_is_a_fork_until_it_is_pruned(cluster, spare, archive):
    production = start(cluster, archive)
    ship(production, "before")
    drill = archive.restore(spare)
    assert drill.stop() == 0
    drill.flags += archive.member_flags()
    drill.start()
    drill.wait_healthy()
    ship(drill, "junk")
    own, drills = timeline_of(production), timeline_of(drill)
    ship(production, "order")
    production.kill()

    message = refusal(archive, spare)
    assert "has a fork" in message and own in message and drills in message
    assert "The archive has a fork" in archive.run("list")
    assert [line["parent"] and line["parent"]["name"] for line in archive.lines()] == [None, own]
    wait_for("a warning", lambda: own in str(backup_status(as_root(drill)).get("warnings")))
    assert Gateway(archive.restore(spare, f"--timeline={own}")).keys() == {"before", "order"}
    with pytest.raises(Refused, match="still writes"):
        archive.prune(drills)

    drill.kill()
    assert json.loads(archive.prune(drills))["timeline"] == drills
    assert archive.objects(drills) == []
    assert Gateway(archive.restore(spare)).keys() == {"before", "order"}
    with pytest.raises(Refused, match="only backup"):
        archive.prune(own)
    with pytest.raises(Refused, match="there is no timeline"):
        archive.prune(drills)


def test_a_copy_of_the_volumes_never_answers_for_production(cluster, spare, archive):
    production = start(cluster, archive)
    ship(production, "before")
    copy = spare.new_member()
    with production.paused():
        shutil.copytree(production.data_dir, copy.data_dir)
    ship(production, "order 1")
    copy.flags += archive.member_flags()
    copy.start()
    copy.wait_healthy()
    for number in range(3):
        Gateway(copy).put(f"junk {number}", "value")
    assert timeline_of(copy) != timeline_of(production)
    assert "another cluster has written" in copy.log()
    assert copy.stop() == 0
    ship(production, "order 2")

    assert "has a fork" in refusal(archive, spare)
    restored = archive.restore(spare, f"--timeline={timeline_of(production)}")
    assert Gateway(restored).keys() == {"before", "order 1", "order 2"}


@pytest.mark.parametrize("order", ["one by one", "all at once"])
def test_an_orderly_stop_ships_every_acknowledged_write(cluster, spare, archive, order):
    cluster.flags += archive.member_flags()
    members = cluster.start(3)
    wait_until_shipped(*map(as_root, members))
    with Writers(members) as writers:
        writers.await_progress()
    Gateway(members[0]).put("last", "value")
    if order == "all at once":
        for member in members:
            os.kill(member.pid, signal.SIGTERM)
        assert [member.wait_for_exit() for member in members] == [0, 0, 0]
    else:
        assert [member.stop() for member in members] == [0, 0, 0]
    assert Gateway(archive.restore(spare)).keys() >= {*writers.acknowledged, "last"}
    assert "All are intact" in archive.run("verify")


def test_a_quiet_cluster_is_restored_to_the_present(cluster, spare, archive):
    ship(start(cluster, archive), "key")
    for moment in [datetime.now(UTC).isoformat(), "-1ms"]:
        assert Gateway(archive.restore(spare, "--time", moment)).keys() == {"key"}


@pytest.mark.iam
def test_a_locked_bucket_that_allows_no_deletion_gets_one_version_of_each_object(
    cluster, spare, archive
):
    s3 = archive.store
    with s3.locked_bucket():
        archive.url = f"s3://{s3.bucket}/{archive.prefix}"
        archive.mount(s3.credentials_for("s3:ListBucket", "s3:GetObject", "s3:PutObject"))
        archive.reader = s3.read_only_credentials()
        member = start(cluster, archive)
        for key in "abc":
            status = ship(member, key)
            assert member.stop() == 0
            member.start()
            member.wait_healthy()
        wait_for("a warning", lambda: backup_status(as_root(member)).get("warnings"))
        assert "are not deleted" in backup_status(as_root(member))["warnings"][0]
        assert len(status["line"]["windows"]) == 1
        assert member.stop() == 0
        assert sorted(s3.versions(archive.prefix)) == archive.objects()
        assert len(archive.objects("snapshots")) == 1
        assert Gateway(archive.restore(spare)).keys() == {*"abc"}
