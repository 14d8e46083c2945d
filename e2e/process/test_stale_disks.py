"""Disks that have lost what they acknowledged, and peers from another history."""

import shutil
import subprocess

import pytest

from e2e.process.clients import Gateway, Grpc, leader_of
from e2e.process.members import QUORATE, initial_cluster
from e2e.waiting import holds_for, wait_for


def start(*members):
    for member in members:
        member.start()
    for member in members:
        member.wait_healthy()


def stop(*members):
    for member in members:
        assert member.stop() == 0


def put_back(member, copy):
    shutil.rmtree(member.data_dir)
    shutil.copytree(copy, member.data_dir)


def assert_stops_as_diverged(member, value):
    member.start()
    assert member.wait_for_exit() == 1
    assert "has diverged" in member.log().splitlines()[-1]
    export = member.cluster.folder / "export.db"
    command = [QUORATE, "snapshot", "save", "--data-dir", member.data_dir, export]
    subprocess.run(command, check=True)
    assert value.encode() in export.read_bytes()


@pytest.mark.parametrize("zeroed", [False, True], ids=["cut", "zeroed"])
def test_a_voter_that_has_lost_its_tail_elects_nobody_who_lacks_it(cluster, zeroed):
    members = cluster.start(3)
    holder = leader_of(members)
    damaged, behind = (member for member in members if member is not holder)
    stop(behind)
    (segment,) = damaged.data_dir.glob("wal/*.wal")
    kept = (len(segment.read_bytes().rstrip(b"\0")) // 512 + 1) * 512
    for number in range(50):
        Gateway(holder).put("balance", str(number))
    holder.kill()
    damaged.kill()
    whole = segment.read_bytes()
    segment.write_bytes(whole[:kept].ljust(len(whole) if zeroed else 0, b"\0"))

    for member in [damaged, behind]:
        member.start()
        member.wait_for_probe("/livez")
    assert "the log has lost its tail" in damaged.log()
    holds_for("there is no leader", lambda: behind.probe("/health")[0] == 503, 3)
    start(holder)
    for member in members:
        member.wait_healthy()
        assert Gateway(member).get("balance") == "49"
    assert "doubt_index" not in Grpc(damaged).call("quorate.admin.v1.Admin/Inspect")


def test_a_leader_reports_and_refills_an_older_copy(cluster, tmp_path):
    members = cluster.start(3)
    leader = leader_of(members)
    copied, other = (member for member in members if member is not leader)
    stop(copied)
    shutil.copytree(copied.data_dir, tmp_path / "copy")
    start(copied)
    # Otherwise the write could commit before the leader has an acknowledgement from `copied`.
    with other.paused():
        Gateway(copied).put("key", "value")
    stop(copied)
    put_back(copied, tmp_path / "copy")
    start(copied)
    assert Gateway(copied).get("key") == "value"
    wait_for("a report", lambda: "lacks entries that it had acknowledged" in leader.log())


@pytest.mark.parametrize("later_writes", [1, 120], ids=["by the log", "by a snapshot"])
def test_the_true_copy_is_kept_when_an_older_one_forks_the_history(cluster, tmp_path, later_writes):
    cluster.flags.append("--snapshot-count=20")
    holder, copied, behind = cluster.start(3)
    for member in [holder, copied, behind]:
        member.kill()
    shutil.copytree(copied.data_dir, tmp_path / "copy")
    start(holder, copied)
    Gateway(holder).put("key", "precious")
    stop(holder, copied)

    put_back(copied, tmp_path / "copy")
    start(copied, behind)
    for _ in range(later_writes):
        Gateway(behind).put("key", "other")
    assert_stops_as_diverged(holder, "precious")
    assert Gateway(behind).get("key") == "other"


def test_the_true_copy_is_kept_when_a_wiped_seed_member_starts_over_with_a_new_one(cluster):
    members = wiped, holder, late = [cluster.new_member() for _ in range(3)]
    cluster.flags.append(initial_cluster(members))
    start(wiped, holder)
    Gateway(holder).put("key", "precious")
    stop(wiped, holder)
    shutil.rmtree(wiped.data_dir)
    start(wiped, late)
    Gateway(late).put("key", "other")
    assert_stops_as_diverged(holder, "precious")
    assert Gateway(late).get("key") == "other"


def force(stale, majority):
    stale.kill()
    stale.flags.append("--force-new-cluster")


def make_again_without(stale, majority):
    """The stale disk is from a cluster with the same flags, which had removed one of the others."""
    Gateway(stale).put("key", "old")
    Gateway(stale).post("cluster/member/remove", ID=Gateway(majority[0]).id())
    for member in [stale, *majority]:
        member.kill()
    for member in majority:
        shutil.rmtree(member.data_dir)
    start(*majority)


@pytest.mark.parametrize("make_stale", [force, make_again_without])
def test_a_stale_member_does_not_stop_the_majority(cluster, make_stale):
    stale, *majority = cluster.start(3)
    make_stale(stale, majority)
    majority[0].wait_healthy()
    Gateway(majority[0]).put("key", "precious")
    for member in majority:
        member.kill()

    # Each member is alone with the stale one for a while, and so has no leader to believe instead.
    stale.start()
    for member in majority:
        member.start()
        wait_for("a warning", lambda member=member: "ignoring a peer" in member.log())
        member.kill()
    start(*majority)
    assert Gateway(majority[1]).get("key") == "precious"
