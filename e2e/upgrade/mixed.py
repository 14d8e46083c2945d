"""A cluster of local processes whose members run different builds, under a client's writes."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from e2e.process.clients import Gateway, Json, Refused, leader_of
from e2e.process.conftest import CHEAP_PASSWORDS
from e2e.process.members import Cluster, Member
from e2e.process.rpc import Connection
from e2e.process.runbooks import ROOT_USER, add_member, enable_auth, promote
from e2e.process.samples import LASTING_TOKENS, add_samples, dump_data, password_of
from e2e.upgrade import previous
from e2e.upgrade.clients import WRITTEN, Traffic, write_of
from e2e.waiting import wait_for

SNAPSHOT_COUNT = 40
HOLDER = 1000
FLAGS = [
    CHEAP_PASSWORDS,
    LASTING_TOKENS,
    f"--snapshot-count={SNAPSHOT_COUNT}",
    "--corrupt-check-time=1s",
]


class Versioned(Member):
    """It runs the cluster's program until it is given another."""

    binary: Path | None = None

    def command(self) -> list[str]:
        return [str(self.binary or self.cluster.binary), *super().command()[1:]]


class Mixed(Cluster):
    def new_member(self) -> Member:
        self.members.append(Versioned(self, f"m{len(self.members) + 1}"))
        return self.members[-1]


class Upgrade:
    """Three members with data of every kind, and what is done to them."""

    def __init__(self, cluster: Mixed) -> None:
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

    def call(self, member: Member, method: str, /, **request: Any) -> Json:
        with Connection(member) as connection:
            return connection.call(method, request, self.token)

    def id_of(self, member: Member) -> int:
        return Gateway(member, self.token).id()

    def leader(self) -> Member:
        running = [each for each in self.members if each.running]
        return wait_for("a leader", lambda: leader_of(running, self.token), ignoring=(ValueError,))

    def lead_from(self, member: Member) -> None:
        def leads() -> bool:
            if (leader := self.leader()) is not member:
                self.call(leader, "Maintenance/MoveLeader", targetID=self.id_of(member))
            return self.leader() is member

        wait_for(f"{member.name} to lead", leads, ignoring=(Refused,))

    def restart(self, member: Versioned, binary: Path) -> None:
        assert member.stop() == 0
        self.traffic.await_progress(5)
        member.binary = binary
        member.start()
        member.wait_healthy()

    def catch_up_by_snapshot(self, member: Member) -> None:
        installed = member.log().count("installed a snapshot")
        last = self.call(member, "Admin/Inspect")["last_index"]
        member.kill()
        leader = self.leader()

        def trimmed() -> bool:
            return self.call(leader, "Admin/Inspect")["first_index"] > last + SNAPSHOT_COUNT

        wait_for("the leader to trim its log", trimmed)
        member.start()
        member.wait_healthy()
        wait_for("a snapshot", lambda: member.log().count("installed a snapshot") > installed)

    def add_and_remove(self, binary: Path, through: Member) -> None:
        joining, its_id = add_member(through, user=ROOT_USER)
        assert isinstance(joining, Versioned)
        joining.binary = binary
        joining.start()
        joining.wait_healthy()
        promote(through, its_id, user=ROOT_USER)
        self.check([*self.members, joining], previous.FORMAT)
        assert "installed a snapshot" in joining.log()
        self.call(through, "Cluster/MemberRemove", ID=int(its_id, 16))
        joining.wait_for_exit()

    def wins_lock(self, member: Member, seconds: float) -> bool:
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

    def check(self, members: Sequence[Member], cluster_format: int) -> None:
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

    def check_expiry(self) -> None:
        """The leader expires a lease, and members of the other version must apply that alike."""
        lease, first = next(self._leases), self.members[0]
        self.call(first, "Lease/LeaseGrant", ID=lease, TTL=3)
        self.call(first, "KV/Put", key=b"brief", lease=lease)
        wait_for("an expiry", lambda: "kvs" not in self.call(first, "KV/Range", key=b"brief"))

    def check_old_data(self, member: Member) -> None:
        """The history and accounts are those of the start, plus some keys."""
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
