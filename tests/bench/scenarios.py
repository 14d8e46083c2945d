"""The scenarios about single requests and watchers, on little data."""

import functools
import time
from collections.abc import Callable
from statistics import median

from e2e.process.clients import leader_of
from tests.bench.figure import Figure, Figures
from tests.bench.generator import running
from tests.bench.measure import (
    Sample,
    cpu_seconds_once_quiet,
    fill,
    p99_during,
    resident_memory,
    run_load,
)
from tests.bench.outside import h2load_reads, h2load_writes
from tests.bench.servers import (
    Server,
    compact,
    enable_auth,
    fail_over,
    join,
    restart,
    save_snapshot,
)

KEYS = 100_000
REQUESTS = 100_000
WATCHERS = 10_000
LARGE_VALUE = 4_000
GIGABYTE_KEYS = 10**9 // LARGE_VALUE
SIZES = {1: "1 member", 3: "3 members"}


def costs(title: str, target: float, sample: Sample) -> Figures:
    yield Figure(title, "µs of CPU", target), sample.server_cpu
    yield Figure(title, "per second"), sample.throughput
    yield Figure(title, "µs of the generator"), sample.generator_cpu


def plain(server: Server) -> Figures:
    for size, on in SIZES.items():
        with server.cluster(size) as members:
            fill(members, KEYS)
            reads = run_load(members, "read", KEYS, REQUESTS)
            yield from costs(f"Reads, {on}", {1: 1 / 5, 3: 1 / 8}[size], reads)
            writes = run_load(members, "write", KEYS, 2 * REQUESTS)
            yield from costs(f"Writes, {on}", {1: 1 / 4, 3: 1 / 7}[size], writes)
            for workload in ("read", "write"):
                alone = run_load(members, workload, KEYS, 1_500, paced=True, connections=size)
                yield Figure(f"One caller's median {workload}, {on}", "ms", 1), alone.median


def secure(server: Server) -> Figures:
    for size, on in SIZES.items():
        with server.cluster(size, tls=True) as members:
            token = enable_auth(members)
            fill(members, KEYS, token=token)
            reads = run_load(members, "read", KEYS, REQUESTS, token=token)
            yield from costs(f"Reads with TLS and auth, {on}", 1 / 5, reads)
            writes = run_load(members, "write", KEYS, REQUESTS, token=token)
            yield from costs(f"Writes with TLS and auth, {on}", 1 / 4, writes)


def watchers(server: Server) -> Figures:
    for size, on in SIZES.items():
        for where, keys, writes in (("one key", 1, 400), ("distinct keys", WATCHERS, 50_000)):
            with server.cluster(size) as members:
                title = f"{WATCHERS:,} watchers of {where}, {on}"
                run = run_load(members, "watch", keys, writes, WATCHERS // keys, watchers=WATCHERS)
                yield from costs(title, 1 / 3, run)
                yield Figure(title, "peak MiB", 1), run.memory


@functools.cache
def half_of_maximum(etcd: Server) -> dict[str, int]:
    """Requests per second, by workload."""
    with etcd.cluster(3) as members:
        fill(members, KEYS)
        return {
            workload: round(
                median(run_load(members, workload, KEYS, 30_000).throughput for _ in range(3)) / 2
            )
            for workload in ("read", "write")
        }


def tail(server: Server, etcd: Server) -> Figures:
    rates = half_of_maximum(etcd)
    with server.cluster(3) as members:
        fill(members, KEYS)
        # History for the compaction, and more than etcd keeps of its log, so that it must send a
        # snapshot to a new member.
        run_load(members, "write", KEYS, 110_000)
        leader = leader_of(members)
        windows: list[tuple[str, str, Callable[[], object]]] = [
            ("read", "", lambda: time.sleep(3)),
            ("write", "", lambda: time.sleep(3)),
            ("write", ", during a snapshot", lambda: save_snapshot(leader)),
            ("write", ", during a join", lambda: join(members, KEYS)),
            ("write", ", during a compaction", lambda: compact(leader)),
        ]
        for workload, when, event in windows:
            title = f"99th percentile of {rates[workload]:,} {workload}s a second{when}"
            p99 = p99_during(event, members, workload, KEYS, rates[workload])
            yield Figure(title, "ms", 1 / 2), p99
            cpu_seconds_once_quiet(members)
        yield (
            Figure("Writes resume after the leader is killed", "ms", 1 / 3),
            1e3 * fail_over(members),
        )


def gigabyte(server: Server) -> Figures:
    with server.cluster(1) as members:
        (member,) = members
        cpu_seconds_once_quiet(members)
        yield Figure("Memory when idle", "MiB", 1.25), resident_memory(member)
        run_load(members, "fill", GIGABYTE_KEYS, GIGABYTE_KEYS, value_size=LARGE_VALUE)
        reads = run_load(members, "read", GIGABYTE_KEYS, 50_000, value_size=LARGE_VALUE)
        yield Figure("Reads of 4,000 bytes from 1 GB", "µs of CPU"), reads.server_cpu
        yield Figure("Memory with 1 GB", "MiB", 1 / 3), resident_memory(member)
        yield Figure("Memory with 1 GB", "MiB without files"), resident_memory(member, "RssAnon")
        yield Figure("Restart with 1 GB", "s", 1 / 2), restart(member, GIGABYTE_KEYS)
        # An etcd that has applied no entry since its snapshot takes itself for overloaded, and
        # refuses the proposal by which it would become ready. So a few writes must go on.
        with running(members, "write", keys=GIGABYTE_KEYS, value_size=LARGE_VALUE, rate=20):
            seconds = join(members, GIGABYTE_KEYS)
        yield Figure("A new member with 1 GB", "s", 1 / 2), seconds


def h2load(server: Server) -> Figures:
    with server.cluster(1) as (member,):
        writes, reads = h2load_writes(member, REQUESTS), h2load_reads(member, REQUESTS)
        yield Figure("h2load's reads of one key", "µs of CPU", 1 / 5), reads
        yield Figure("h2load's writes of one key", "µs of CPU", 1 / 4), writes
