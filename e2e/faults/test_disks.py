"""Power cuts, under writes so large that RocksDB flushes and the log is trimmed."""

import hashlib
import itertools
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from e2e.faults.hosts import cut_power
from e2e.process.clients import Refused
from e2e.process.rpc import Connection
from e2e.seeds import seeds
from e2e.waiting import wait_for

MIB = 1 << 20
KEYS = 16


def value_of(number):
    """From nothing to half a megabyte. It does not compress, so it fills disks."""
    return b"%d " % number + hashlib.shake_128(b"%d" % number).digest(32 * (number * 7919 % 16384))


class Writer:
    """Overwrites a few keys in turn, and compacts now and then."""

    def __init__(self):
        self._numbers = itertools.count()
        self._acknowledged = {}
        self._bytes = 0

    def _write(self, host, stop):
        with Connection(host, call_timeout=0.5) as connection:
            while not stop.is_set():
                number = next(self._numbers)
                key, value = b"key%d" % (number % KEYS), value_of(number)
                with suppress(Refused):
                    reply = connection.call("KV/Put", {"key": key, "value": value})
                    self._acknowledged[key] = (reply["header"]["revision"], number)
                    self._bytes += len(value)
                    if number % 300 == 299:
                        connection.call("KV/Compact", {"revision": reply["header"]["revision"]})

    @contextmanager
    def writing(self, host, first):
        """Enters the block after `first` bytes, and keeps writing until the block ends."""
        stop, goal = threading.Event(), self._bytes + first
        with ThreadPoolExecutor() as pool:
            task = pool.submit(self._write, host, stop)
            try:
                wait_for("writes to go on", lambda: self._bytes >= goal, interval=0.002)
                yield
            finally:
                stop.set()
                task.result()

    def write(self, host, count):
        with self.writing(host, count):
            pass

    def check(self, host):
        """Each key has its acknowledged value, or the complete value of a later write."""
        host.wait_healthy()
        with Connection(host, call_timeout=30) as connection:
            for key, (revision, number) in self._acknowledged.items():
                (found,) = connection.call("KV/Range", {"key": key})["kvs"]
                stored = int(found["value"].split()[0])
                assert found["mod_revision"] >= revision
                assert (stored == number) == (found["mod_revision"] == revision)
                assert found["value"] == value_of(stored)


def is_trimmed(host):
    return not (host.data_dir / "wal/0000000000000001.wal").exists()


def test_a_power_cut_drops_what_was_not_synced(site):
    host = site.new_member()
    with (host.volume.path / "file").open("wb", buffering=0) as file:
        file.write(b"synced")
        os.fsync(file.fileno())
        os.pwrite(file.fileno(), b"overwritten", 0)
    (host.volume.path / "new").write_text("never synced")
    cut_power([host])
    assert (host.volume.path / "file").read_bytes() == b"synced"
    assert not (host.volume.path / "new").exists()


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("cuts", [4, pytest.param(60, marks=pytest.mark.soak)])
def test_power_cuts_of_all_members_lose_nothing(site, cuts, size, seed):
    rng, hosts, writer = random.Random(seed), site.start(size), Writer()
    for cut in range(cuts):
        # A member flushes after 32 MiB of log, and then trims.
        amount = rng.uniform(31, 42) if cut % 2 == 0 else rng.uniform(0.1, 20)
        with writer.writing(rng.choice(hosts), amount * MIB):
            cut_power(hosts)
        # Once more, somewhere in the recovery.
        for host in hosts:
            host.start()
        time.sleep(rng.uniform(0, 0.15))
        cut_power(hosts)
        for host in hosts:
            host.start()
        for host in hosts:
            writer.check(host)
    wait_for("the log to be trimmed", lambda: all(map(is_trimmed, hosts)))
