"""Measures the archive's lag, what backup costs writers, and a restore against etcd's.

Exits with 1 if a figure misses its target. docs/performance.md gives the method.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from e2e.process.archives import (
    Archive,
    backup_status,
    bootstrap_flags,
    wait_until_shipped,
)
from e2e.process.clients import Grpc, etcdctl, leader_of
from e2e.process.members import QUORATE, ROOT, Cluster, Member, initial_cluster
from e2e.real_etcd import ETCD, ETCDUTL
from e2e.storage.s3 import S3Server
from e2e.usage import process_cpu_seconds
from tests.bench.generator import LoadFailed, send
from tests.bench.measure import peak_memory, run_load
from tests.bench.report import summary
from tests.bench.servers import check_count, until_serving
from tests.bench.setting import INSTALL, file_system, find, under_load

KEYS = 100_000
RESTORED_VALUE_BYTES = 4000

MOST_LAG_SECONDS = 5
MOST_COST = 0.1
MOST_RESTORE_MIB = 256


@dataclass(frozen=True)
class Writing:
    throughput: float
    member_cpu: float  # Microseconds per write, like the next.
    store_cpu: float
    lag: float  # The most seconds that the archive was behind.


@dataclass(frozen=True)
class Restoring:
    seconds: float  # Until it serves.
    memory: float  # In MiB: the higher of the tool's peak and the server's.


@contextmanager
def scratch(data: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="bench-", dir=data) as folder:
        yield Path(folder)


def new_archive(s3: S3Server, folder: Path) -> Archive:
    archive = Archive(s3, folder)
    archive.encrypt()
    return archive


def measure_writing(s3: S3Server, backup: bool, requests: int, data: Path) -> Writing:
    with scratch(data) as folder:
        flags = new_archive(s3, folder / "archive").member_flags() if backup else []
        with Cluster(folder, flags=flags) as cluster, ThreadPoolExecutor() as pool:
            members = cluster.start(3)
            leader = Grpc(leader_of(members))
            if backup:
                wait_until_shipped(leader)
            store_cpu = process_cpu_seconds(s3.pid)
            load = pool.submit(run_load, members, "write", KEYS, requests)
            # Polled without backup too, so that both runs bear the cost of polling.
            behind_ms = [0]
            while not load.done() or behind_ms[-1] > 0:
                time.sleep(0.25)
                status = backup_status(leader)
                if "error" in status or backup != ("line" in status):
                    raise LoadFailed(f"backup failed, or the leader changed: {status}")
                behind_ms.append(int(status.get("behind_ms", 0)))
            store_cpu = 1e6 * (process_cpu_seconds(s3.pid) - store_cpu) / requests
            sample = load.result()
            return Writing(sample.throughput, sample.server_cpu, store_cpu, max(behind_ms) / 1000)


def time_restore(tool: subprocess.Popen[str], member: Member, keys: int) -> Restoring:
    """`tool` has just been started, to make the member's data directory."""
    start = time.monotonic()
    _, status, usage = os.wait4(tool.pid, 0)
    if status != 0:
        raise LoadFailed(f"the restore failed: {tool.communicate()[1]}")
    member.start()
    until_serving(member, revision=1)
    seconds = time.monotonic() - start
    memory = max(usage.ru_maxrss / 1024, peak_memory(member))
    check_count(member, keys)
    return Restoring(seconds, memory)


def make_backups(changes: Archive, snapshot: Archive, file: Path, keys: int) -> None:
    """Puts the same keys into all three."""
    unlimited = ["--quota-backend-bytes=-1", f"--backup-backlog-bytes={1 << 40}"]
    with Cluster(file.parent, flags=[*changes.member_flags(), *unlimited]) as cluster:
        (member,) = cluster.start(1)
        wait_until_shipped(Grpc(member))
        send([member], "fill", keys=keys, requests=keys, value_size=RESTORED_VALUE_BYTES)
        wait_until_shipped(Grpc(member))
        member.stop()
        # At a new prefix it begins with a snapshot.
        member.flags += snapshot.member_flags()
        member.start()
        member.wait_healthy()
        wait_until_shipped(Grpc(member))
        etcdctl(member, "--command-timeout=5m", "snapshot", "save", str(file))


def restore(source: Archive | Path, keys: int, data: Path) -> Restoring:
    """A file is restored by etcd."""
    binary = ETCD if isinstance(source, Path) else QUORATE
    with scratch(data) as target, Cluster(target, binary) as cluster:
        member = cluster.new_member()
        # So that no run waits for the writes of the one before.
        os.sync()
        if isinstance(source, Path):
            return time_restore(begin_etcdutl(source, member), member, keys)
        return time_restore(source.begin("restore", *bootstrap_flags(member)), member, keys)


def measure_restores(
    s3: S3Server, megabytes: int, rounds: int, data: Path
) -> dict[str, list[Restoring]]:
    keys = megabytes * 10**6 // RESTORED_VALUE_BYTES
    with scratch(data) as folder:
        changes, snapshot = (new_archive(s3, folder / name) for name in ["changes", "snapshot"])
        file = folder / "etcd.db"
        make_backups(changes, snapshot, file, keys)
        sources: dict[str, Archive | Path] = {
            "`etcdutl snapshot restore`, and etcd's start": file,
            "Quorate, from a snapshot": snapshot,
            "Quorate, from changes alone": changes,
        }
        results: dict[str, list[Restoring]] = {title: [] for title in sources}
        for number in range(rounds):
            for title, source in sources.items():
                print(f"round {number + 1}: {title}", file=sys.stderr)
                results[title].append(restore(source, keys, data))
    return results


def begin_etcdutl(file: Path, member: Member) -> subprocess.Popen[str]:
    command = [str(ETCDUTL), "snapshot", "restore", str(file), *bootstrap_flags(member)]
    return subprocess.Popen(
        [*command, initial_cluster([member])], stderr=subprocess.PIPE, text=True
    )


def report_writing(plain: Sequence[Writing], backed_up: Sequence[Writing]) -> bool:
    print("| Backup | Writes per second | Members, µs of CPU | MinIO, µs of CPU |")
    print("| --- | --- | --- | --- |")
    for title, runs in [("Off", plain), ("On", backed_up)]:
        print(
            f"| {title} | {summary([run.throughput for run in runs], 0)} "
            f"| {median(run.member_cpu for run in runs):.1f} "
            f"| {median(run.store_cpu for run in runs):.1f} |"
        )
    pairs = zip(plain, backed_up, strict=True)
    cost = median(1 - on.throughput / off.throughput for off, on in pairs)
    lag = max(run.lag for run in backed_up)
    print(f"\nBackup costs writers {cost:.1%}; the target is under {MOST_COST:.0%}.")
    print(f"The archive was at most {lag:.1f} s behind; the target is {MOST_LAG_SECONDS} s.\n")
    return cost < MOST_COST and lag <= MOST_LAG_SECONDS


def report_restores(results: dict[str, list[Restoring]], megabytes: int) -> bool:
    print(f"| Restoring {megabytes:,} MB | Seconds | Peak MiB |\n| --- | --- | --- |")
    for title, runs in results.items():
        seconds = summary([run.seconds for run in runs], 1)
        print(f"| {title} | {seconds} | {max(run.memory for run in runs):,.0f} |")
    print(f"\nThe targets: under {MOST_RESTORE_MIB} MiB and, from a snapshot, no slower than etcd.")
    etcd, snapshot, changes = results.values()
    ours, theirs = (median(run.seconds for run in runs) for runs in (snapshot, etcd))
    return ours <= theirs and max(run.memory for run in snapshot + changes) < MOST_RESTORE_MIB


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench.backup", description=__doc__)
    parser.add_argument("--pairs", type=int, default=11, help="of writing runs; default 11")
    parser.add_argument("--rounds", type=int, default=5, help="of restores; default 5")
    parser.add_argument("--requests", type=int, default=250_000, help="default 250,000")
    parser.add_argument("--megabytes", type=int, default=1000, help="to restore; default 1,000")
    parser.add_argument("--data", type=Path, default=ROOT / "build", help="a folder on the disk")
    arguments = parser.parse_args()
    if min(arguments.pairs, arguments.rounds, arguments.requests, arguments.megabytes) < 1:
        parser.error("give at least 1 pair, 1 round, 1 request and 1 megabyte")
    find(ETCDUTL, INSTALL)
    print(f"On {len(os.sched_getaffinity(0))} cores and {file_system(arguments.data)}.\n")
    os.environ["no_proxy"] = "*"
    runs: dict[bool, list[Writing]] = {False: [], True: []}
    with under_load():
        with scratch(arguments.data) as folder, S3Server(folder) as s3:
            for number in range(arguments.pairs):
                for backup in [True, False] if number % 2 else [False, True]:
                    print(f"pair {number + 1}: backup={backup}", file=sys.stderr)
                    run = measure_writing(s3, backup, arguments.requests, arguments.data)
                    runs[backup].append(run)
            restores = measure_restores(s3, arguments.megabytes, arguments.rounds, arguments.data)
    met = [report_writing(runs[False], runs[True]), report_restores(restores, arguments.megabytes)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
