"""Disks that something else fills, and disks that are just large enough for their quota."""

import itertools
import math
import os
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest

from e2e.faults.hosts import Volume, cut_power
from e2e.faults.test_disks import MIB, Writer
from e2e.process.clients import Refused, leader_of
from e2e.process.members import initial_cluster
from e2e.process.rpc import Connection
from e2e.seeds import seeds
from e2e.waiting import wait_for

EVERYTHING = {"key": b"\0", "range_end": b"\0"}
ALIVE = "/health?exclude=NOSPACE"


def call(host, name, **request):
    with Connection(host, call_timeout=60) as connection:
        return connection.call(name, request)


def put(host, key, size=MIB // 2):
    """Whether there was space for it."""
    try:
        call(host, "KV/Put", key=key, value=os.urandom(size))
    except Refused as refusal:
        if "database space exceeded" not in refusal.message:
            raise
        return False
    return True


def alarms(host):
    return call(host, "Maintenance/Alarm").get("alarms", [])


def disarm(host):
    for alarm in alarms(host):
        call(host, "Maintenance/Alarm", action="DEACTIVATE", **alarm)


def delete_all_and_compact(host):
    revision = call(host, "KV/DeleteRange", **EVERYTHING)["header"]["revision"]
    call(host, "KV/Compact", revision=revision, physical=True)


def fill_disk(host):
    def is_full():
        # It may still be trimming its log, which makes room again.
        host.volume.fill()
        return "the disk is full" in host.log()

    wait_for("it to notice", is_full, interval=1)


def await_nospace(host):
    """A compaction may free more than the writes need, so now and then the disk is filled again."""
    probes = itertools.count(1)

    def is_raised():
        if next(probes) % 30 == 0:
            host.volume.fill()
        return alarms(host)

    wait_for("NOSPACE", is_raised)


def make_room(host):
    def has_room():
        return host.log().rfind("the disk has room again") > host.log().rfind("the disk is full;")

    host.volume.free()
    wait_for("it to see the room", has_room)


def count(host):
    return call(host, "KV/Range", **EVERYTHING, count_only=True).get("count", 0)


def fill_quota(host):
    """Returns how many keys that took."""
    return next(number for number in range(1000) if not put(host, b"key%d" % number))


def test_a_full_disk_raises_nospace_and_is_freed_by_delete_and_compact(site):
    (host,) = site.start(1)
    for number in range(160):
        assert put(host, b"key%d" % number)
    reserve = host.data_dir / "reserve"
    wait_for("the reserve to follow the data", lambda: reserve.stat().st_size >= 99 * MIB)
    host.volume.fill()
    wait_for("NOSPACE", lambda: alarms(host))
    assert not put(host, b"more")

    for stop in [host.kill, host.stop]:
        stop()
        host.volume.fill()
        host.start()
        host.wait_for_probe(ALIVE)
        assert count(host) == 160

    delete_all_and_compact(host)
    call(host, "Maintenance/Defragment")
    disarm(host)
    for number in range(20):
        assert put(host, b"key%d" % number)
    assert reserve.stat().st_size >= 20 * MIB


def test_either_disk_of_a_member_with_a_wal_dir_may_fill(site):
    host, writer, log_disk = site.new_member(), Writer(), Volume("log", 128)
    host.flags.append(f"--wal-dir={log_disk.path}")
    data_disk = host.volume

    def finds_the_disk_full():
        host.volume.fill()
        return "the disk is full;" in host.log().rpartition("member starting")[2]

    try:
        host.start()
        host.wait_healthy()
        wait_for("the reserves", (log_disk.path / "reserve").exists)
        for disk, named in [(log_disk, "wal_dir="), (data_disk, "data_dir=")]:
            host.volume = disk
            with writer.writing(host, MIB):
                host.volume.fill()
                await_nospace(host)
            assert named in host.log().rpartition("the disk is full;")[2].partition("\n")[0]
            host.kill()
            host.volume.fill()
            host.start()
            host.wait_for_probe(ALIVE)
            wait_for("it to notice again", finds_the_disk_full)
            make_room(host)
            disarm(host)
            writer.check(host)

        with writer.writing(host, 5 * MIB):
            host.kill()
            log_disk.power_off()
            cut_power([host])
        log_disk.power_on()
        host.start()
        writer.check(host)
    finally:
        host.kill()
        host.volume = data_disk
        log_disk.destroy()


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("times", [2, pytest.param(40, marks=pytest.mark.soak)])
def test_a_disk_that_fills_under_writes_loses_nothing(site, times, seed):
    rng, (host,), writer = random.Random(seed), site.start(1), Writer()
    for turn in range(times):
        with writer.writing(host, MIB):
            # With little free space the WAL hits the full disk, and with more a flush does.
            host.volume.fill(leaving=int(MIB * rng.uniform(*[(0, 1), (20, 45)][turn % 2])))
            await_nospace(host)
        make_room(host)
        disarm(host)
        writer.check(host)


def test_with_no_reserve_left_a_write_waits_for_room(site):
    (host,) = site.start(1)
    wait_for("the reserve", (host.data_dir / "reserve").exists)
    with host.paused():
        os.truncate(host.data_dir / "reserve", 0)
        host.volume.fill()

    wait_for("it to notice", lambda: "the disk is full" in host.log())

    def log_must_grow():
        # Only small commands are admitted to the log now, and its file is preallocated.
        with suppress(Refused):
            connection.call("KV/DeleteRange", {"key": b"k" * 400})
        return "a write waits for room" in host.log()

    with Connection(host, call_timeout=1) as connection:
        wait_for("a write to wait", log_must_grow, interval=0)
    make_room(host)
    host.wait_for_probe(ALIVE)
    disarm(host)
    assert put(host, b"key")


def test_one_full_disk_stops_new_data_on_all_and_reads_on_none(site):
    hosts = site.start(3)
    leader = wait_for("a leader", lambda: leader_of(hosts), ignoring=(ValueError,))
    full = next(host for host in hosts if host is not leader)
    assert put(leader, b"key")
    full.volume.fill()
    (alarm,) = wait_for("NOSPACE", lambda: alarms(leader))
    assert alarm["memberID"] == call(full, "Maintenance/Status")["header"]["member_id"]
    for host in hosts:
        assert not put(host, b"more")
        assert count(host) == 1
    make_room(full)
    disarm(leader)
    assert put(full, b"more")


def test_a_member_at_its_quota_has_room_on_the_operators_smallest_volume(site):
    site.flags += [f"--quota-backend-bytes={18 * MIB}", "--snapshot-count=10"]
    # Elections would only make the writes below fail.
    site.flags += ["--heartbeat-interval=100", "--election-timeout=2000"]
    hosts = [site.new_member() for _ in range(3)]
    for host in hosts:
        host.volume.destroy()
        host.volume = Volume(host.name, mebibytes=64)
        host.flags.append(initial_cluster(hosts))
        host.start()
    for host in hosts:
        host.wait_healthy()
    leader = wait_for("a leader", lambda: leader_of(hosts), ignoring=(ValueError,))
    lagging = next(host for host in hosts if host is not leader)

    # These take room in the log alone.
    never = {"failure": [{"request_put": {"key": b"k", "value": bytes(MIB)}}]}
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda _: call(leader, "KV/Txn", **never), range(80)))

    fill_quota(leader)
    for _ in range(3):
        assert lagging.stop() == 0
        installed = lagging.log().count("installed a snapshot")
        delete_all_and_compact(leader)
        disarm(leader)
        keys = fill_quota(leader)
        assert keys == 35
        lagging.start()
        lagging.wait_for_probe(ALIVE)
        assert lagging.log().count("installed a snapshot") > installed
        for host in hosts:
            call(host, "Maintenance/Defragment")
            assert count(host) == keys
    for host in hosts:
        assert "the disk is full" not in host.log()


def test_a_full_disk_is_freed_by_deleting_a_little_from_all_over(site):
    site.flags.append(f"--quota-backend-bytes={32 * MIB}")
    (host,) = site.start(1)
    for number in itertools.count():
        if not put(host, b"%d/%d" % (number % 4, number), size=MIB // 16):
            break
    call(host, "Maintenance/Defragment")
    fill_disk(host)
    revision = call(host, "KV/DeleteRange", key=b"0", range_end=b"1")["header"]["revision"]
    call(host, "KV/Compact", revision=revision, physical=True)
    call(host, "Maintenance/Defragment")
    wait_for("it to see the room", lambda: "the disk has room again" in host.log())
    disarm(host)
    assert put(host, b"key")


@pytest.mark.parametrize("filled", [False, True], ids=["at its quota", "on a full disk"])
def test_data_that_is_all_keys_is_freed_piece_by_piece(site, filled):
    site.flags.append(f"--quota-backend-bytes={18 * MIB}")
    host = site.new_member()
    host.volume.destroy()
    host.volume = Volume(host.name, mebibytes=64)
    host.flags.append(initial_cluster([host]))
    host.start()
    host.wait_healthy()
    # Each piece is a fortieth of the quota.
    for number in itertools.count():
        if not put(host, bytes([1 + number // 4]) + os.urandom(MIB // 9), size=0):
            break
    if filled:
        fill_disk(host)

    with pytest.raises(Refused, match="delete narrower ranges"):
        call(host, "KV/DeleteRange", **EVERYTHING)

    def delete_piece(first):
        """As fast as it is allowed to, without waiting for the space to come back."""
        try:
            return call(host, "KV/DeleteRange", key=bytes([first]), range_end=bytes([first + 1]))
        except Refused as refusal:
            assert "delete narrower ranges" in refusal.message
            return None

    for first in range(1, 1 + math.ceil(number / 4)):
        deleted = wait_for("room for a delete", partial(delete_piece, first), timeout=20)
        call(host, "KV/Compact", revision=deleted["header"]["revision"], physical=True)
    call(host, "Maintenance/Defragment")
    disarm(host)
    assert (count(host), put(host, b"key")) == (0, True)
    assert "a write waits for room" not in host.log()
    assert filled or "the disk is full" not in host.log()
