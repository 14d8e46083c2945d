"""Members keep the same history and configuration through kills, snapshots and defragmentation."""

import os
import threading
from contextlib import contextmanager, suppress

import pytest

from e2e.process.clients import Gateway, Grpc, Refused, b64, etcdctl, leader_of
from e2e.process.runbooks import ROOT_USER, add_member, enable_auth, promote
from e2e.process.writers import Writers
from e2e.waiting import wait_for


@pytest.fixture
def members(cluster):
    cluster.flags.append("--snapshot-count=50")
    return cluster.start(3)


def inspect(member, token=""):
    return Grpc(member, token).call("quorate.admin.v1.Admin/Inspect")


def restart(*members):
    for member in members:
        member.kill()
    for member in members:
        member.start()
    for member in members:
        member.wait_healthy()


def write_until_snapshot_needed(others, token=""):
    """Writes until a member that is away now can catch up only by snapshot."""
    reached = max(int(inspect(each, token)["last_index"]) for each in others)
    while any(int(inspect(each, token)["first_index"]) <= reached + 1 for each in others):
        for _ in range(25):
            Gateway(others[0], token).put("filler", "value")


def assert_same_history(members, token=""):
    # A linearizable read brings each member up to date.
    revisions = [
        Gateway(each, token).post("kv/range", key=b64("any"))["header"]["revision"]
        for each in members
    ]
    hashes = {
        Gateway(each, token).post("maintenance/hashkv", revision=revisions[0])["hash"]
        for each in members
    }
    assert len(hashes) == 1


def assert_each_write_applied_once(members, writers):
    assert_same_history(members)
    for member in members:
        stored = Gateway(member).post("kv/range", key=b64("m"), range_end=b64("n"))["kvs"]
        assert {each["version"] for each in stored} == {"1"}
        assert {each["key"] for each in stored} >= set(map(b64, writers.acknowledged))


@contextmanager
def defragmenting(member):
    """Asks the member to defragment, over and over, whenever it is up."""
    stop = threading.Event()
    done = []

    def repeat():
        while not stop.wait(0.005):
            with suppress(Refused):
                done.append(Grpc(member).call("etcdserverpb.Maintenance/Defragment"))

    def await_one():
        before = len(done)
        wait_for("a defragmentation", lambda: len(done) > before, interval=0.005)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield await_one
    finally:
        stop.set()
        thread.join()


def test_members_that_are_killed_under_load_end_with_the_same_history(members):
    with Writers(members) as writers:
        for victims in [*([each] for each in members), members]:
            writers.await_progress()
            restart(*victims)
    assert_each_write_applied_once(members, writers)


def test_a_kill_during_defragmentation_neither_skips_nor_repeats_a_write(members):
    with Writers(members) as writers, defragmenting(members[0]) as await_defragmentation:
        for _ in range(4):
            writers.await_progress()
            await_defragmentation()
            restart(members[0])
    assert_each_write_applied_once(members, writers)


def noise():
    return os.urandom(100_000).hex()


def test_a_member_that_is_far_behind_is_sent_files_and_starts_from_them(members):
    lagging, *others = members
    lagging.kill()
    for number in range(15):
        Gateway(others[0]).put(f"large/{number}", noise())
    with Writers(others) as writers:
        write_until_snapshot_needed(others)
        lagging.start()
        lagging.wait_healthy()
    assert "files=true" in lagging.log()
    restart(lagging)
    assert_each_write_applied_once(members, writers)
    for each in members:
        wait_for("its pins to go", lambda m=each: not any(m.data_dir.glob("state/incoming/*")))


def test_a_leader_that_sends_a_damaged_file_stops_and_the_damage_does_not_spread(members):
    leader = leader_of(members)
    lagging, sound = (each for each in members if each is not leader)
    lagging.kill()
    for number in range(5):
        Gateway(leader).put(f"large/{number}", noise())
    Gateway(leader).post("maintenance/defragment")
    write_until_snapshot_needed([leader, sound])
    table = max(leader.data_dir.glob("state/*.sst"), key=lambda path: path.stat().st_size)
    with table.open("r+b") as file:
        file.seek(table.stat().st_size // 2)
        file.write(b"damage")

    lagging.start()
    wait_for("the leader to find the damage", lambda: "checksum mismatch" in leader.log())
    assert "cannot use the leader's files" in lagging.log()
    lagging.wait_healthy()
    assert_same_history([lagging, sound])


def test_a_snapshot_that_arrives_during_defragmentation_is_installed_in_full(members):
    lagging, *others = members
    with Writers(others) as writers, defragmenting(lagging) as await_defragmentation:
        await_defragmentation()
        # Unlike a restarted member, a paused one accepts Defragment while it catches up.
        with lagging.paused():
            wait_for("it to be cut off", lambda: all("gone silent" in m.log() for m in others))
            write_until_snapshot_needed(others)
        lagging.wait_healthy()
        await_defragmentation()
    assert "installed a snapshot" in lagging.log()
    assert_each_write_applied_once(members, writers)


@pytest.mark.parametrize("by_snapshot", [False, True])
def test_a_member_that_comes_back_authorizes_callers_and_expires_leases_as_the_others_do(
    members, by_snapshot
):
    returning, *others = members
    if by_snapshot:
        returning.kill()
    enable_auth(others[0])
    root = Gateway(others[0]).login("root", "secret")
    alice = Gateway(others[0]).login("alice", "wonder")
    if by_snapshot:
        write_until_snapshot_needed(others, root)
    lease = Gateway(others[0], alice).post("lease/grant", TTL=5)["ID"]
    Gateway(others[0], alice).post("kv/put", key=b64("a/leased"), lease=lease)
    restart(returning)

    for member in members:
        Gateway(member, alice).put(f"a/{member.name}", "value")
        with pytest.raises(Refused, match="permission denied"):
            Gateway(member, alice).put("b", "value")
    target = Gateway(returning, root).id()
    Gateway(leader_of(members, root), root).post("maintenance/transfer-leadership", targetID=target)
    wait_for("the lease to expire", lambda: "a/leased" not in Gateway(returning, root).keys())
    assert etcdctl(returning, "lease", "list", user=ROOT_USER) == "found 0 leases\n"
    assert Gateway(returning, root).keys() - {"filler"} == {"a/m1", "a/m2", "a/m3"}
    assert_same_history(members, root)


def test_a_promotion_survives_restarts_and_reaches_a_member_by_snapshot(members):
    absent, *others = members
    learner, learner_id = add_member(absent)
    learner.start()
    learner.wait_healthy()
    absent.kill()
    promote(others[0], learner_id)
    write_until_snapshot_needed([*others, learner])
    everyone = [*members, learner]
    for returning in [[absent], everyone]:
        restart(*returning)
        for member in everyone:
            listed = Gateway(member).members().values()
            assert [each.get("isLearner", False) for each in listed] == [False] * 4

    # Three of the four voters are a quorum only if the new one counts.
    others[0].kill()
    absent.wait_healthy()
    Gateway(absent).put("key", "value")


def test_forcing_a_new_cluster_leaves_one_member_with_its_data(members):
    survivor, *others = members
    add_member(survivor)
    Gateway(survivor).put("key", "value")
    assert len(Gateway(survivor).members()) == 4
    for member in others:
        member.kill()

    for flags in [[*survivor.flags, "--force-new-cluster"], survivor.flags]:
        survivor.flags = flags
        restart(survivor)
        assert [each["name"] for each in Gateway(survivor).members().values()] == [survivor.name]
        assert Gateway(survivor).get("key") == "value"
        Gateway(survivor).put("another", "value")
