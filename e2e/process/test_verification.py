"""The scheduled test restore."""

from e2e.process.archives import (
    Archive,
    as_root,
    backup_status,
    call,
    ship,
    start,
    wait_until_shipped,
)
from e2e.process.clients import b64, leader_of
from e2e.process.proxies import metric
from e2e.process.runbooks import enable_auth
from e2e.process.writers import Writers
from e2e.waiting import holds_for, wait_for

OFTEN = "--backup-verify-schedule=@every 1s"


def last(member):
    return backup_status(as_root(member)).get("verification", {})


def outcome_after(member, ended):
    def newer():
        outcome = last(member)
        return outcome if outcome.get("time_ms") not in (None, ended) else None

    return wait_for("a test restore", newer)


def next_outcome(member):
    """Of a test that begins after this call."""
    for _ in range(2):
        outcome = outcome_after(member, last(member).get("time_ms"))
    return outcome


def test_it_matches_under_writes_compactions_and_a_change_of_leader(cluster, archive):
    archive.encrypt()
    cluster.flags += [*archive.member_flags(), OFTEN, "--backup-schedule=@every 3s"]
    cluster.flags += ["--auto-compaction-mode=periodic", "--auto-compaction-retention=1s"]
    members = cluster.start(3)
    call(as_root(members[0]), "Lease/LeaseGrant", ID=7, TTL=600)
    call(as_root(members[0]), "KV/Put", key=b64("leased"), lease=7)
    with Writers(members):
        first = next_outcome(members[0])
        lost = leader_of(members)
        lost.kill()
        members.remove(lost)
        second = next_outcome(members[0])
    enable_auth(members[0])
    assert next_outcome(members[0]).keys() == {"time_ms", "revision", "succeeded_ms", "location"}
    assert int(second["revision"]) > int(first["revision"]) > 2
    assert not any("fails its test restore" in each.log() for each in cluster.members)


def test_damage_fails_it_by_name(cluster, archive):
    member = start(cluster, archive, OFTEN)
    ship(member, "key")
    (snapshot,) = archive.objects("snapshots")
    good = archive.store.read(snapshot)
    succeeded = next_outcome(member)["succeeded_ms"]
    archive.store.alter(snapshot)
    failed = next_outcome(member)
    assert int(succeeded) <= int(failed["succeeded_ms"]) < int(failed["time_ms"])
    assert "fails its test restore" in member.log() and snapshot in member.log()
    assert metric(member, "quorate_backup_verify_failing") == 1
    archive.store.write(snapshot, good)
    assert "error" not in next_outcome(member)


def test_it_keeps_its_schedule_over_a_restart_and_leaves_nothing_behind(cluster, archive):
    member = start(cluster, archive, "--backup-verify-schedule=@every 24h")
    outcome = wait_for("the first test", lambda: last(member))
    assert not list(member.data_dir.glob("verifying*"))
    incarnation = int(as_root(member).call("quorate.admin.v1.Admin/Inspect")["incarnation"])
    member.kill()
    (member.data_dir / f"verifying-{incarnation:x}/left by a crash").mkdir(parents=True)
    (member.data_dir / "verifying").mkdir()
    member.start()
    member.wait_healthy()
    wait_until_shipped(as_root(member))
    holds_for("no second test", lambda: last(member) == outcome, 1)
    only_the_users = [member.data_dir / "verifying"]
    wait_for("the sweep", lambda: list(member.data_dir.glob("verifying*")) == only_the_users)


def test_a_new_location_is_tested_at_once(cluster, archive, tmp_path):
    daily = "--backup-verify-schedule=@every 24h"
    member = start(cluster, archive, daily)
    first = int(wait_for("the first test", lambda: last(member))["succeeded_ms"])
    assert member.stop() == 0
    member.flags += Archive(archive.store, tmp_path / "another").member_flags()
    member.start()
    member.wait_healthy()
    wait_for("another test", lambda: int(last(member).get("succeeded_ms", 0)) > first)
    assert "fails its test restore" not in member.log()


def test_a_new_location_gets_a_timeline_of_its_own(cluster, archive, tmp_path):
    """So a recovery, which names the timeline, cannot take the old location for current."""
    member = start(cluster, archive)
    wait_for("the record", lambda: backup_status(as_root(member))["ancestry"].get("archived"))
    before = backup_status(as_root(member))["ancestry"]["timeline"]
    assert member.stop() == 0
    another = Archive(archive.store, tmp_path / "another")
    member.flags += another.member_flags()
    member.start()
    member.wait_healthy()
    ship(member, "later")
    ancestry = backup_status(as_root(member))["ancestry"]
    assert ancestry["timeline"] != before == ancestry["ancestors"][0]["timeline"]
    assert all(ancestry["timeline"] in name for name in another.objects("head"))


def test_the_outcome_for_another_location_does_not_count(cluster, archive):
    member = start(cluster, archive, "--backup-verify-schedule=@every 24h")
    wait_for("the first test", lambda: last(member))
    assert member.stop() == 0
    member.flags = [flag for flag in member.flags if not flag.startswith("--backup-")]
    cluster.flags = [flag for flag in cluster.flags if not flag.startswith("--backup-")]
    member.flags += ["--backup-url=file:///dev/null/nowhere", "--backup-verify-schedule=@every 24h"]
    member.start()
    member.wait_healthy()
    assert not last(member)


def test_damage_that_stops_a_plain_restore_fails_it_though_in_the_parent(cluster, spare, archive):
    assert start(cluster, archive).stop() == 0
    (head,) = archive.objects("head")
    spare.flags += [*archive.member_flags(), OFTEN]
    restored = archive.restore(spare)
    assert "error" not in next_outcome(restored)
    archive.store.write(head, b"garbage")
    assert "error" in next_outcome(restored)
