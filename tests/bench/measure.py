"""Runs workloads on new clusters, and measures what they cost its members."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from e2e.process.members import ROOT, Cluster, Member
from e2e.usage import memory_bytes, process_cpu_seconds

LOAD = ROOT / "build/bin/quorate-load"

# A cluster counts as quiet once it uses less than this share of a core for one interval.
QUIET_SHARE = 0.1
QUIET_INTERVAL = 0.25
LONGEST_SETTLING = 30

WATCHERS = 10_000


class LoadFailed(Exception):
    """A request failed, or a reply was wrong."""


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    # The most that Quorate may use of etcd's server CPU.
    target: float
    # How many keys the watchers are dealt to. Zero for a workload without watchers.
    watched_keys: int = 0


WORKLOADS = (
    Workload("read", "Linearizable reads", 0.5),
    Workload("write", "Writes", 0.5),
    Workload("watch-one", f"{WATCHERS:,} watchers on one key", 1, watched_keys=1),
    Workload("watch-many", f"{WATCHERS:,} on distinct keys", 1, watched_keys=WATCHERS),
)


@dataclass(frozen=True)
class Sample:
    """An operation is a request or, where there are watchers, an event that one of them gets."""

    server_cpu: float  # Microseconds per operation, all members summed.
    generator_cpu: float  # Microseconds per operation.
    throughput: float  # Operations per second.
    memory: float  # The members' peak resident MiB, summed.


def peak_memory(member: Member) -> float:
    """In MiB."""
    return memory_bytes(member.pid, "VmHWM") / 2**20


def cpu_seconds(members: Sequence[Member]) -> float:
    for member in members:
        if not member.running:
            raise LoadFailed(f"{member.name} has exited:\n{member.log()}")
    return sum(process_cpu_seconds(member.pid) for member in members)


def cpu_seconds_once_quiet(members: Sequence[Member]) -> float:
    """Waits for work that the members put off, so that the run that caused it pays for it."""
    deadline = time.monotonic() + LONGEST_SETTLING
    used = cpu_seconds(members)
    while time.monotonic() < deadline:
        time.sleep(QUIET_INTERVAL)
        before, used = used, cpu_seconds(members)
        if used - before < QUIET_SHARE * QUIET_INTERVAL:
            return used
    raise LoadFailed(f"the members are still busy {LONGEST_SETTLING} s after the last request")


def run_load(
    members: Sequence[Member],
    workload: str,
    keys: int,
    requests: int,
    operations_each: int = 1,
    paced: bool = False,
) -> Sample:
    endpoints = ",".join(member.client_url.removeprefix("http://") for member in members)
    flags = {"endpoints": endpoints, "workload": workload, "keys": keys, "requests": requests}
    flags |= {"watchers": WATCHERS, "paced": paced}
    command = [str(LOAD), *(f"--{name}={value}" for name, value in flags.items())]
    before = cpu_seconds(members)
    load = subprocess.run(command, capture_output=True, text=True)
    if load.returncode != 0:
        raise LoadFailed(f"{workload} ended with {load.returncode}: {load.stderr.strip()}")
    used = cpu_seconds_once_quiet(members) - before
    report = json.loads(load.stdout)
    operations = requests * operations_each
    return Sample(
        server_cpu=1e6 * used / operations,
        generator_cpu=1e6 * report["cpu_seconds"] / operations,
        throughput=operations / report["seconds"],
        memory=sum(map(peak_memory, members)),
    )


def run_watchers(members: Sequence[Member], keys: int, requests: int) -> Sample:
    """Makes `requests` events or, where a write makes many, twenty times as many."""
    events_per_write = WATCHERS // keys
    writes = requests if events_per_write == 1 else 20 * requests // events_per_write
    return run_load(members, "watch", keys, writes, events_per_write)


@contextmanager
def new_cluster(binary: Path, size: int, folder: Path) -> Iterator[list[Member]]:
    with (
        tempfile.TemporaryDirectory(prefix="bench-", dir=folder) as data,
        Cluster(Path(data), binary) as cluster,
    ):
        yield cluster.start(size)


def measure(
    binary: Path, size: int, workloads: Sequence[Workload], keys: int, requests: int, folder: Path
) -> dict[Workload, Sample]:
    """Raises LoadFailed. The clusters' data is kept under `folder`, and removed at the end."""
    samples = {}
    if plain := [each for each in workloads if not each.watched_keys]:
        with new_cluster(binary, size, folder) as members:
            run_load(members, "fill", keys, keys)
            samples = {each: run_load(members, each.name, keys, requests) for each in plain}
    # Each has a cluster of its own, so that the peak of memory is its own too.
    for each in workloads:
        if each.watched_keys:
            with new_cluster(binary, size, folder) as members:
                samples[each] = run_watchers(members, each.watched_keys, requests)
    return samples
