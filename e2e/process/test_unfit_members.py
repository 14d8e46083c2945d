"""A member stops serving or leading if its disk hangs, it lacks CPU, or a CORRUPT alarm names
it."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.process.clients import Gateway, Grpc, Refused, b64, leader_of
from e2e.process.hangs import hang_variables, hung
from e2e.process.members import initial_cluster
from e2e.process.streams import GrpcStream
from e2e.process.writers import Writers
from e2e.waiting import wait_for

UNAVAILABLE = 14


@pytest.fixture
def members(cluster):
    """The leader comes first."""
    members = [cluster.new_member() for _ in range(3)]
    for member in members:
        member.flags.append(initial_cluster(members))
        member.start(**hang_variables(member))
    for member in members:
        member.wait_healthy()
    leader = leader_of(members)
    return sorted(members, key=lambda member: member is not leader)


def gauge(member, name):
    lines = member.probe("/metrics")[1].splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(name + " "))


def await_leader_among(members):
    return wait_for("one of them to lead", lambda: leader_of(members), ignoring=(ValueError,))


def open_watch(member):
    stream = GrpcStream(member, "etcdserverpb.Watch/Watch")
    assert stream.send(create_request={"key": b64("watched")}).read()["created"]
    return stream


def test_a_leader_whose_disk_hangs_transfers_leadership_sends_its_clients_away_and_comes_back(
    members,
):
    stalled, *others = members
    with open_watch(stalled) as watch, Writers(others) as writers, hung(stalled):
        with pytest.raises(Refused) as ended:
            watch.read()
        assert ended.value.code == UNAVAILABLE
        await_leader_among(others)
        writers.await_progress()

        for path in ["/readyz", "/health", "/health?serializable=true"]:
            status, body = stalled.probe(path)
            assert (status, "disk hangs" in body) == (503, True), path
        assert stalled.probe("/livez")[0] == 200
        assert gauge(stalled, "quorate_disk_stalled") == 1
        assert gauge(stalled, "quorate_disk_write_pending_seconds") >= 3
        assert int(Grpc(stalled).call("quorate.admin.v1.Admin/Inspect")["stalled_ms"]) >= 3000
        assert "a write to the disk hangs" in stalled.log()
        with pytest.raises(Refused) as refused:
            Gateway(stalled).get("key", serializable=True)
        assert refused.value.code == UNAVAILABLE

        # etcd's client uses its endpoints in turn, and retries even a write after this error.
        endpoints = ",".join(member.client_url for member in members)
        for _ in range(9):
            subprocess.run(["etcdctl", f"--endpoints={endpoints}", "put", "key", "v"], check=True)

    stalled.wait_healthy()
    assert Gateway(stalled).keys() >= set(writers.acknowledged)
    assert "slow sync of the log" in stalled.log()


def test_a_read_that_waits_for_the_disk_blocks_nothing_else(cluster):
    (member,) = cluster.start(1)
    value = "v" * 20_000
    for key in ["first", "cold", "last"]:
        Gateway(member).put(key, value)
    assert member.stop() == 0
    member.start(**hang_variables(member), QUORATE_HANG_READS="1")
    member.wait_healthy()
    with ThreadPoolExecutor() as pool:
        with hung(member):
            read = pool.submit(Gateway(member).get, "cold")
            wait_for("it to say so", lambda: "a write to the disk hangs" in member.log())
            assert member.probe("/livez")[0] == 200
            assert not read.done()
        assert read.result() == value


def test_an_idle_cluster_that_could_not_write_fails_every_probe(members):
    with hung(members[1]), hung(members[2]):
        for member in members:
            wait_for("its probe to fail", lambda member=member: member.probe("/readyz")[0] == 503)
    for member in members:
        member.wait_healthy()
    Gateway(members[0]).put("key", "value")


def test_a_leader_that_is_starved_of_cpu_transfers_leadership(members):
    starved = members[0]

    def starve():
        # Each pause is far too short for an election.
        with starved.paused():
            time.sleep(0.3)
        return "cause=too little CPU" in starved.log()

    wait_for("a handover", starve, interval=0.03)
    await_leader_among(members[1:])


def test_a_member_that_corrupt_names_serves_no_data_and_does_not_lead(members):
    named, *others = members
    Gateway(named).put("key", "value")
    alarm = {"alarm": "CORRUPT", "memberID": Gateway(named).id()}
    with open_watch(named) as watch:
        Gateway(named).post("maintenance/alarm", action="ACTIVATE", **alarm)
        with pytest.raises(Refused, match="corrupt") as ended:
            watch.read()
        assert ended.value.code == UNAVAILABLE

    for serializable in [False, True]:
        with pytest.raises(Refused, match="corrupt"):
            Gateway(named).get("key", serializable=serializable)
    with pytest.raises(Refused, match="corrupt"):
        Gateway(named).post("lease/leases")
    assert Gateway(await_leader_among(others)).get("key") == "value"

    Gateway(named).post("maintenance/alarm", action="DEACTIVATE", **alarm)
    assert wait_for("a read", lambda: Gateway(named).get("key"), ignoring=(Refused,)) == "value"
