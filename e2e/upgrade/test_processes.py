"""A cluster of local processes goes from the previous release to this build, a member at a time."""

import subprocess

import pytest

from e2e.process.archives import Archive, as_root, keys_at, wait_until_shipped
from e2e.process.clients import Gateway
from e2e.process.formats import current_versions
from e2e.process.members import QUORATE, Cluster
from e2e.process.samples import dump_data
from e2e.storage.s3 import S3Server
from e2e.upgrade import previous
from e2e.upgrade.clients import WRITTEN, write_of
from e2e.upgrade.mixed import FLAGS, Mixed, Upgrade
from e2e.waiting import wait_for

OLD, NEW = previous.QUORATE, QUORATE


@pytest.fixture
def cluster(tmp_path):
    with Mixed(tmp_path, binary=OLD, flags=FLAGS) as cluster:
        yield cluster
    print(f"The members' logs are in {tmp_path}")


def roll(upgrade):
    """Upgrades all members but the last, which is left as it was."""
    members = a, b, c = upgrade.members
    upgrade.check(members, previous.FORMAT)

    # An old leader. Each change of membership goes through a member of the other version.
    upgrade.lead_from(c)
    upgrade.restart(a, NEW)
    upgrade.catch_up_by_snapshot(a)
    upgrade.check_expiry()
    upgrade.add_and_remove(NEW, through=a)

    # A new leader.
    upgrade.lead_from(a)
    upgrade.catch_up_by_snapshot(b)
    upgrade.check_expiry()
    upgrade.add_and_remove(OLD, through=b)
    upgrade.restart(b, NEW)
    upgrade.check(members, previous.FORMAT)

    # A member that has led and taken a snapshot in the new version is rolled back, and leads again.
    upgrade.restart(a, OLD)
    upgrade.lead_from(a)
    upgrade.check(members, previous.FORMAT)
    upgrade.check_old_data(a)
    upgrade.restart(a, NEW)
    upgrade.check(members, previous.FORMAT)


def test_a_rolling_upgrade_keeps_everything_and_can_be_rolled_back_until_its_end(cluster):
    upgrade, newest = Upgrade(cluster), current_versions()["store"]
    members, traffic = upgrade.members, upgrade.traffic
    first, _, last = members

    def formats(field):
        return {upgrade.call(member, "Admin/Inspect")[field] for member in members}

    with traffic:
        roll(upgrade)
        assert formats("format") == {previous.FORMAT, newest}
        upgrade.lead_from(last)
        upgrade.restart(last, NEW)
        wait_for("the newest format", lambda: formats("cluster_format") == {newest})
        upgrade.check(members, newest)

    stored = sorted(
        map(write_of, upgrade.call(last, "KV/Range", **WRITTEN)["kvs"]), key=lambda w: w[2]
    )
    assert set(traffic.acknowledged) - set(stored) == set()
    assert traffic.watched == stored[: len(traffic.watched)]
    for member in members:
        upgrade.check_old_data(member)
    upgrade.call(first, "Lock/Unlock", key=upgrade.lock)
    assert upgrade.wins_lock(last, 30)

    expected = dump_data(first, upgrade.tokens)
    assert first.stop() == 0
    first.binary = OLD
    refusal = subprocess.run(first.command(), capture_output=True, text=True, timeout=30)
    assert refusal.returncode == 1
    assert f"format {newest}, and this version reads up to {previous.FORMAT}" in refusal.stderr
    first.binary = NEW
    first.start()
    first.wait_healthy()
    assert dump_data(first, upgrade.tokens) == expected


def test_the_archive_stays_one_history_whichever_version_ships(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with S3Server(tmp_path / "s3") as s3, Cluster(tmp_path / "spare") as spare:
        archive = Archive(s3, tmp_path / "archive")
        cluster.flags += archive.member_flags()
        upgrade = Upgrade(cluster)
        members = upgrade.members

        def ship_from(member):
            upgrade.lead_from(member)
            upgrade.call(member, "KV/Put", key=f"by {member.name}".encode())
            return wait_until_shipped(as_root(member))

        early = int(ship_from(members[0])["line"]["windows"][-1]["last"]["revision"])
        for member in members:
            assert len(archive.lines()) == 1
            assert member.stop() == 0
            member.binary = NEW
            member.start()
            member.wait_healthy()
            ship_from(member)
            ship_from(members[2])
        wait_for("a timeline of format 2", lambda: "ancestry" in ship_from(members[2]))

        old, new = archive.lines()
        assert new["parent"]["name"] == old["name"]
        root = as_root(members[2])
        assert keys_at(as_root(archive.restore(spare))) == keys_at(root)
        restored = archive.restore(spare, f"--revision={early}")
        assert keys_at(as_root(restored)) == keys_at(root, early)
        assert "All are intact" in archive.run("verify")


def test_the_previous_release_refuses_a_directory_until_its_log_is_back(cluster):
    # The other members keep the cluster at the previous format.
    member, *_ = cluster.start(3)
    Gateway(member).put("old", "value")
    assert member.stop() == 0
    inside, outside = member.data_dir / "wal", cluster.folder / "wal"

    def run(binary, *flags):
        member.binary, member.flags = binary, list(flags)
        member.start()

    # Only this version's stop shows that a moved log is the newest.
    run(NEW)
    member.wait_healthy()
    assert member.stop() == 0
    inside.rename(outside)
    run(NEW, f"--wal-dir={outside}")
    member.wait_healthy()
    Gateway(member).put("new", "value")
    assert member.stop() == 0
    outside.rename(inside)
    run(OLD)
    assert member.wait_for_exit() == 1
    assert "has format 2" in member.log()
    for binary in (NEW, OLD):
        run(binary)
        member.wait_healthy()
        assert Gateway(member).keys() == {"old", "new"}
        assert member.stop() == 0
