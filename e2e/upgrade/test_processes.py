"""A cluster of local processes goes from the previous release to this build, a member at a time."""

import itertools
import subprocess

import pytest

from e2e.process.archives import Archive, as_root, keys_at, wait_until_shipped
from e2e.process.clients import Gateway, Refused, leader_of
from e2e.process.conftest import CHEAP_PASSWORDS
from e2e.process.formats import current_versions
from e2e.process.members import QUORATE, Cluster, Member
from e2e.process.rpc import Connection
from e2e.process.runbooks import ROOT_USER, add_member, enable_auth, promote
from e2e.process.samples import LASTING_TOKENS, add_samples, dump_data, password_of
from e2e.storage.s3 import S3Server
from e2e.upgrade import previous
from e2e.upgrade.clients import WRITTEN, Traffic, write_of
from e2e.waiting import wait_for

OLD, NEW = previous.QUORATE, QUORATE
SNAPSHOT_COUNT = 40
HOLDER = 1000


class Versioned(Member):
    binary = OLD

    def command(self):
        return [str(self.binary), *super().command()[1:]]


class Mixed(Cluster):
    def new_member(self):
        self.members.append(Versioned(self, f"m{len(self.members) + 1}"))
        return self.members[-1]


@pytest.fixture
def cluster(tmp_path):
    flags = [CHEAP_PASSWORDS, LASTING_TOKENS, f"--snapshot-count={SNAPSHOT_COUNT}"]
    with Mixed(tmp_path, flags=[*flags, "--corrupt-check-time=1s"]) as cluster:
        yield cluster
    print(f"The members' logs are in {tmp_path}")


class Upgrade:
    """Three members of the previous release with data of every kind, and what is done to them."""

    def __init__(self, cluster):
        self.members = cluster.start(3)
        first = self.members[0]
        enable_auth(first)
        self.tokens = dict(add_samples(first, number) for number in [1, 2])
        self.token = Gateway(first).login(*ROOT_USER.split(":"))
        self.call(first, "Lease/LeaseGrant", ID=HOLDER, TTL=3600)
        self.lock = self.call(first, "Lock/Lock", name=b"lock", lease=HOLDER)["key"]
        self.before = dump_data(first, self.tokens)
        self.traffic = Traffic(self.members, self.token)
        self._leases = itertools.count(HOLDER + 1)

    def call(self, member, method, /, **request):
        with Connection(member) as connection:
            return connection.call(method, request, self.token)

    def id_of(self, member):
        return Gateway(member, self.token).id()

    def leader(self):
        running = [each for each in self.members if each.running]
        return wait_for("a leader", lambda: leader_of(running, self.token), ignoring=(ValueError,))

    def lead_from(self, member):
        def leads():
            if (leader := self.leader()) is not member:
                self.call(leader, "Maintenance/MoveLeader", targetID=self.id_of(member))
            return self.leader() is member

        wait_for(f"{member.name} to lead", leads, ignoring=(Refused,))

    def restart(self, member, binary):
        assert member.stop() == 0
        self.traffic.await_progress(5)
        member.binary = binary
        member.start()
        member.wait_healthy()

    def catch_up_by_snapshot(self, member):
        installed = member.log().count("installed a snapshot")
        last = self.call(member, "Admin/Inspect")["last_index"]
        member.kill()
        leader = self.leader()

        def trimmed():
            return self.call(leader, "Admin/Inspect")["first_index"] > last + SNAPSHOT_COUNT

        wait_for("the leader to trim its log", trimmed)
        member.start()
        member.wait_healthy()
        wait_for("a snapshot", lambda: member.log().count("installed a snapshot") > installed)

    def add_and_remove(self, binary, through):
        joining, its_id = add_member(through, user=ROOT_USER)
        joining.binary = binary
        joining.start()
        joining.wait_healthy()
        promote(through, its_id, user=ROOT_USER)
        self.check([*self.members, joining], previous.FORMAT)
        assert "installed a snapshot" in joining.log()
        self.call(through, "Cluster/MemberRemove", ID=int(its_id, 16))
        joining.wait_for_exit()

    def wins_lock(self, member, seconds):
        """With a new lease, which is then revoked."""
        lease = next(self._leases)
        self.call(member, "Lease/LeaseGrant", ID=lease, TTL=3600)
        try:
            with Connection(member, call_timeout=seconds) as connection:
                return bool(
                    connection.call("Lock/Lock", {"name": b"lock", "lease": lease}, self.token)
                )
        except Refused as error:
            assert error.message == "Deadline Exceeded"
            return False
        finally:
            self.call(member, "Lease/LeaseRevoke", ID=lease)

    def check(self, members, cluster_format):
        """Each member serves all that was written, and the same as the others."""
        self.traffic.await_progress()
        acknowledged = set(self.traffic.acknowledged)
        revision = max(each[2] for each in acknowledged)
        hashes = set()
        for member in members:
            stored = self.call(member, "KV/Range", **WRITTEN)["kvs"]
            assert acknowledged - set(map(write_of, stored)) == set(), member.name
            hashes.add(self.call(member, "Maintenance/HashKV", revision=revision)["hash"])
            assert self.call(member, "Admin/Inspect")["cluster_format"] == cluster_format
            for user, token in self.tokens.items():
                assert Gateway(member, token).get(f"{user}/key0") == "swapped"
            assert self.call(member, "Lease/LeaseKeepAlive", ID=HOLDER)["TTL"] == 3600
            assert not self.wins_lock(member, 0.1)
        assert len(hashes) == 1
        assert "alarms" not in self.call(members[0], "Maintenance/Alarm")

    def check_expiry(self):
        """The leader expires a lease, and members of the other version must apply that alike."""
        lease, first = next(self._leases), self.members[0]
        self.call(first, "Lease/LeaseGrant", ID=lease, TTL=3)
        self.call(first, "KV/Put", key=b"brief", lease=lease)
        wait_for("an expiry", lambda: "kvs" not in self.call(first, "KV/Range", key=b"brief"))

    def check_old_data(self, member):
        """The history and accounts are those that the previous release had, plus some keys."""
        before, after = self.before, dump_data(member, self.tokens)
        assert after["changes"][: len(before["changes"])] == before["changes"]
        assert [
            each for each in before["contents"]["keys"] if each not in after["contents"]["keys"]
        ] == []
        for part in ["leases", "auth", "users", "roles"]:
            assert after["contents"][part] == before["contents"][part]
        for part in ["oldest keys", "members", "alarms", "read by token"]:
            assert after[part] == before[part]
        for user in self.tokens:
            assert Gateway(member).login(user, password_of(user))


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
