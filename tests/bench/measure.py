"""Runs workloads on one new cluster, and measures what they cost its members."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from e2e.process.members import ROOT, Cluster, Member

LOAD = ROOT / "build/bin/quorate-load"

# A cluster counts as quiet once it uses less than this share of a core for one interval.
QUIET_SHARE = 0.1
QUIET_INTERVAL = 0.25
LONGEST_SETTLING = 30


class LoadFailed(Exception):
    """A request failed, or a reply was wrong."""


@dataclass(frozen=True)
class Workload:
    name: str  # As quorate-load knows it.
    title: str


# They run in this order on the same cluster, after every key has been written once.
WORKLOADS = (Workload("read", "Linearizable reads"), Workload("write", "Writes"))


@dataclass(frozen=True)
class Sample:
    server_cpu: float  # Microseconds per request, all members summed.
    generator_cpu: float  # Microseconds per request.
    throughput: float  # Requests per second.


def cpu_seconds(members: Sequence[Member]) -> float:
    """User and system time of all the members' threads, including those that have ended."""
    ticks = 0
    for member in members:
        if not member.running:
            raise LoadFailed(f"{member.name} has exited:\n{member.log()}")
        after_name = Path(f"/proc/{member.pid}/stat").read_text().rpartition(")")[2].split()
        user, system = after_name[11:13]
        ticks += int(user) + int(system)
    return ticks / os.sysconf("SC_CLK_TCK")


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


def run_load(members: Sequence[Member], workload: str, keys: int, requests: int) -> Sample:
    endpoints = ",".join(member.client_url.removeprefix("http://") for member in members)
    flags = {"endpoints": endpoints, "workload": workload, "keys": keys, "requests": requests}
    command = [str(LOAD), *(f"--{name}={value}" for name, value in flags.items())]
    before = cpu_seconds(members)
    load = subprocess.run(command, capture_output=True, text=True)
    if load.returncode != 0:
        raise LoadFailed(f"{workload} ended with {load.returncode}: {load.stderr.strip()}")
    used = cpu_seconds_once_quiet(members) - before
    report = json.loads(load.stdout)
    return Sample(
        server_cpu=1e6 * used / requests,
        generator_cpu=1e6 * report["cpu_seconds"] / requests,
        throughput=requests / report["seconds"],
    )


def measure(
    binary: Path, size: int, workloads: Sequence[Workload], keys: int, requests: int, folder: Path
) -> dict[Workload, Sample]:
    """Raises LoadFailed. The cluster's data is kept under `folder`, and removed at the end."""
    with (
        tempfile.TemporaryDirectory(prefix="bench-", dir=folder) as data,
        Cluster(Path(data), binary) as cluster,
    ):
        members = cluster.start(size)
        run_load(members, "fill", keys, keys)
        return {each: run_load(members, each.name, keys, requests) for each in workloads}
