"""Stopping, killing and pausing members."""

import os
import signal
import socket

import pytest

from e2e.process.clients import Gateway, leader_of
from e2e.process.members import HOST, initial_cluster
from e2e.process.writers import Writers
from e2e.waiting import wait_for


@pytest.mark.parametrize("size", [1, 3])
def test_no_acknowledged_write_is_lost_to_kills(cluster, size):
    cluster.flags.append("--snapshot-count=50")
    members = cluster.start(size)
    with Writers(members) as writers:
        for whom in ["leader", "all", "leader", "all"]:
            writers.await_progress()
            victims = members if whom == "all" else [leader_of(members)]
            for member in victims:
                member.kill()
            if len(victims) < size:
                writers.await_progress()
            for member in victims:
                member.start()
            for member in members:
                member.wait_healthy()
    for member in members:
        assert Gateway(member).keys() >= set(writers.acknowledged)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_leader_that_is_told_to_stop_transfers_leadership_first(cluster, how):
    members = cluster.start(3)
    leader = leader_of(members)
    with socket.create_connection((HOST, leader.client_port)):
        assert leader.stop(how) == 0
    # It saw the new leader, so the election came before its exit.
    assert "new leader" in leader.log().partition("member stopping")[2]


def test_a_paused_leader_is_replaced_and_comes_back(cluster):
    members = cluster.start(3)
    paused = leader_of(members)
    other = next(member for member in members if member is not paused)
    os.kill(paused.pid, signal.SIGSTOP)
    wait_for("the silence to be noticed", lambda: "gone silent" in other.log())
    other.wait_healthy()
    Gateway(other).put("key", "value")
    os.kill(paused.pid, signal.SIGCONT)
    assert Gateway(paused).get("key") == "value"


def test_without_a_quorum_a_member_is_alive_but_not_ready(cluster):
    survivor, *others = cluster.start(3)
    Gateway(survivor).put("key", "value")
    for member in others:
        member.kill()
    wait_for("it to miss the leader", lambda: "RAFT NO LEADER" in survivor.probe("/health")[1])
    assert survivor.probe("/readyz")[0] == 503
    assert survivor.probe("/livez") == (200, "ok\n")
    assert survivor.probe("/health?serializable=true")[0] == 200
    assert Gateway(survivor).get("key", serializable=True) == "value"
    others[0].start()
    survivor.wait_for_probe("/readyz")


def test_clients_are_refused_until_the_member_can_serve_them(cluster):
    first, second = cluster.new_member(), cluster.new_member()
    cluster.flags.append(initial_cluster([first, second]))
    first.start()
    first.wait_for_probe("/livez")
    with pytest.raises(ConnectionRefusedError):
        Gateway(first).status()
    second.start()
    first.wait_for_probe("/readyz")
    assert Gateway(first).get("key") is None


def test_a_member_is_alive_while_its_data_directory_is_slow_to_open(cluster):
    member = cluster.new_member()
    member.data_dir.mkdir()
    # Opening a named pipe blocks, as a disk can.
    os.mkfifo(member.data_dir / "identity")
    member.start()
    member.wait_for_probe("/livez")
    status, checks = member.probe("/readyz")
    assert status == 503
    assert "the data directory is being opened" in checks
