"""Measures a standby: its first copy, its lag, and the pause of writes at a promotion.

Exits with 1 if a figure misses its target. docs/performance.md gives the method.
"""

import argparse
import os
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from e2e.process.clients import etcdctl, leader_of
from e2e.process.members import QUORATE, ROOT, Cluster, Member
from e2e.process.rpc import Connection
from e2e.process.standbys import follow_flags, promote, wait_for_status, wait_until_proven
from e2e.real_etcd import ETCD, ETCDUTL
from e2e.storage.s3 import S3Server
from tests.bench.backup import KEYS, RESTORED_VALUE_BYTES, new_archive, restore, scratch
from tests.bench.generator import running, send
from tests.bench.measure import cpu_seconds_once_quiet, peak_memory
from tests.bench.servers import QUOTA, check_count, revision_of, until_serving
from tests.bench.setting import INSTALL, file_system, find, under_load

MOST_PAUSE_SECONDS = 0.25
MOST_LAG_SECONDS = 1
MOST_ARCHIVE_LAG_SECONDS = 5
LOAD_SECONDS = 20
SAMPLE_SECONDS = 0.1


def show(title: str, value: float, unit: str, most: float | None = None) -> bool:
    met = most is None or value <= most
    target = "" if most is None else f"{most:,.2f}{'' if met else ', **missed**'}"
    print(f"| {title} | {unit} | {value:,.2f} | {target} |", flush=True)
    return met


def lag_under_load(source: Sequence[Member], standby: Member) -> tuple[float, float]:
    """The longest time until the standby had a revision of the source, and writes a second."""
    # A follower of etcd that falls behind refuses writes.
    leader = leader_of(source)
    with Connection(leader) as old, Connection(standby) as new:

        def revision_at(connection: Connection) -> int:
            reply = connection.call("KV/Range", {"key": b"any", "serializable": True})
            return int(reply["header"]["revision"])

        waiting: list[tuple[float, int]] = []

        def lag() -> float:
            copied = revision_at(new)
            waiting[:] = [each for each in waiting if each[1] > copied]
            return time.monotonic() - waiting[0][0] if waiting else 0

        longest, end = 0.0, time.monotonic() + LOAD_SECONDS
        with running([leader], "write", keys=KEYS, requests=10**9) as report:
            while time.monotonic() < end:
                revision = revision_at(old)
                waiting.append((time.monotonic(), revision))
                time.sleep(SAMPLE_SECONDS)
                longest = max(longest, lag())
        while waiting:
            time.sleep(SAMPLE_SECONDS)
            longest = max(longest, lag())
    return longest, report["requests"] / report["seconds"]


def pause_at_promotion(standby: Sequence[Member]) -> float:
    """The slowest of one client's writes, within a second of the promotion."""
    leader = leader_of(standby)
    writes: list[tuple[float, float]] = []
    with (
        Connection(next(m for m in standby if m is not leader)) as client,
        ThreadPoolExecutor() as pool,
    ):
        promoted = pool.submit(promote, standby)
        done_at = None
        while done_at is None or time.monotonic() < done_at + 1:
            start = time.monotonic()
            client.call("KV/Put", {"key": b"pause"})
            writes.append((start, time.monotonic() - start))
            done_at = done_at or (time.monotonic() if promoted.done() else None)
        promoted.result()
    return max(seconds for start, seconds in writes if start + seconds > done_at - 1)


def start_standby(cluster: Cluster, source: Sequence[Member], size: int) -> list[Member]:
    cluster.flags += follow_flags(source, cluster.folder / "credentials")
    return cluster.start(size)


def measure_large(megabytes: int, data: Path) -> list[bool]:
    keys = megabytes * 10**6 // RESTORED_VALUE_BYTES
    with scratch(data) as folder, Cluster(folder / "etcd", ETCD, flags=[QUOTA]) as etcd:
        source = etcd.start(1)
        send(source, "fill", keys=keys, requests=keys, value_size=RESTORED_VALUE_BYTES)
        cpu_seconds_once_quiet(source)
        os.sync()
        start = time.monotonic()
        etcdctl(source[0], "--command-timeout=5m", "snapshot", "save", str(folder / "etcd.db"))
        theirs = time.monotonic() - start + restore(folder / "etcd.db", keys, data).seconds
        met = [show(f"etcd's snapshot and restore of {megabytes:,} MB, on one member", theirs, "s")]
        for size in (1, 3):
            with Cluster(folder / str(size), flags=[QUOTA]) as cluster:
                os.sync()
                start = time.monotonic()
                standby = start_standby(cluster, source, size)
                until_serving(leader_of(standby), revision_of(source[0]))
                seconds = time.monotonic() - start
                check_count(leader_of(standby), keys)
                title = f"The first copy, to {size} member{'s' * (size > 1)}"
                met.append(show(title, seconds, "s", theirs if size == 1 else None))
                show("Peak memory of its leader", peak_memory(leader_of(standby)), "MiB")
                if size == 3:
                    wait_until_proven(standby)
                    pause = pause_at_promotion(standby)
                    met.append(show("The pause at its promotion", pause, "s", MOST_PAUSE_SECONDS))
    return met


def measure_live(binary: Path, data: Path) -> list[bool]:
    with (
        scratch(data) as folder,
        Cluster(folder / "source", binary, flags=[QUOTA]) as upstream,
        Cluster(folder / "standby", flags=[QUOTA]) as cluster,
    ):
        source = upstream.start(3)
        standby = start_standby(cluster, source, 3)
        wait_until_proven(standby)
        lag, rate = lag_under_load(source, standby[0])
        title = f"Lag behind {binary.name}, at {rate:,.0f} writes a second"
        return [
            show(title, lag, "s", MOST_LAG_SECONDS if binary == ETCD else None),
            show(
                "The pause at its promotion", pause_at_promotion(standby), "s", MOST_PAUSE_SECONDS
            ),
        ]


def measure_archive(data: Path) -> list[bool]:
    with scratch(data) as folder, S3Server(folder / "s3") as s3:
        archive = new_archive(s3, folder / "archive")
        with (
            Cluster(folder / "primary", flags=[QUOTA, *archive.member_flags()]) as primary,
            Cluster(folder / "standby", flags=[QUOTA, *archive.standby_flags()]) as cluster,
        ):
            source, standby = primary.start(3), cluster.start(3)
            wait_for_status(standby, "the copy", lambda status: status["phase"] == "Standby")
            lag, rate = lag_under_load(source, standby[0])
    title = f"Lag through an archive, at {rate:,.0f} writes a second"
    return [show(title, lag, "s", MOST_ARCHIVE_LAG_SECONDS)]


def main() -> int:
    parser = argparse.ArgumentParser("python3 -m tests.bench.following", description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000, help="to copy; default 1,000")
    parser.add_argument("--data", type=Path, default=ROOT / "build", help="a folder on the disk")
    arguments = parser.parse_args()
    if arguments.megabytes < 1:
        parser.error("give at least 1 megabyte")
    find(ETCDUTL, INSTALL)
    print(f"On {len(os.sched_getaffinity(0))} cores and {file_system(arguments.data)}.\n")
    print("| Measure | Unit | Result | Target |\n| --- | --- | --- | --- |")
    os.environ["no_proxy"] = "*"
    with under_load():
        met = measure_live(ETCD, arguments.data) + measure_live(QUORATE, arguments.data)
        met += measure_archive(arguments.data) + measure_large(arguments.megabytes, arguments.data)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
