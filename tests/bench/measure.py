"""Measures what a load costs the members."""

import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from e2e.process.members import Member
from e2e.usage import memory_bytes, process_cpu_seconds
from tests.bench.generator import LoadFailed, Report, running, send

# A cluster counts as quiet once it uses less than this share of a core for one interval.
QUIET_SHARE = 0.1
QUIET_INTERVAL = 0.25
LONGEST_SETTLING = 600

# The bounds of a run at a fixed rate, in seconds.
SHORTEST_WINDOW = 1
LONGEST_WINDOW = 120


@dataclass(frozen=True)
class Sample:
    """An operation is a request or, where there are watchers, an event that one of them gets."""

    server_cpu: float  # Microseconds per operation, all members summed.
    generator_cpu: float  # Microseconds per operation.
    throughput: float  # Operations per second.
    median: float  # Milliseconds per request.
    memory: float  # The members' peak resident MiB, summed.


def peak_memory(member: Member) -> float:
    """In MiB."""
    return memory_bytes(member.pid, "VmHWM") / 2**20


def resident_memory(member: Member, field: str = "VmRSS") -> float:
    """In MiB."""
    return memory_bytes(member.pid, field) / 2**20


def cpu_seconds(members: Sequence[Member]) -> float:
    for member in members:
        if not member.running:
            raise LoadFailed(f"{member.name} has exited:\n{member.log()}")
    return sum(process_cpu_seconds(member.pid) for member in members)


def cpu_seconds_once_quiet(members: Sequence[Member]) -> float:
    """Waits for the members' background work, so that the run that caused it pays for it."""
    deadline = time.monotonic() + LONGEST_SETTLING
    used = cpu_seconds(members)
    while time.monotonic() < deadline:
        time.sleep(QUIET_INTERVAL)
        before, used = used, cpu_seconds(members)
        if used - before < QUIET_SHARE * QUIET_INTERVAL:
            return used
    raise LoadFailed(f"the members are still busy {LONGEST_SETTLING} s after the last request")


def disk_bytes(folder: Path, without: Sequence[str] = ()) -> int:
    """The blocks of its files, but for those with a name from `without` in their path."""
    command = ["du", "--summarize", "--block-size=1", *(f"--exclude={name}" for name in without)]
    # A file that vanishes meanwhile makes du exit with 1, but it still prints the sum.
    return int(subprocess.run([*command, folder], capture_output=True).stdout.split()[0])


def database_bytes(member: Member) -> int:
    """Its disk without the log and the reserve, whose sizes have bounds of their own."""
    return disk_bytes(member.data_dir, without=["wal", "reserve"])


def cost_of(members: Sequence[Member], workload: str, **flags: object) -> tuple[float, Report]:
    """Runs the workload. Returns the members' seconds of CPU, deferred work included."""
    before = cpu_seconds(members)
    report = send(members, workload, **flags)
    return cpu_seconds_once_quiet(members) - before, report


def run_load(
    members: Sequence[Member],
    workload: str,
    keys: int,
    requests: int,
    operations_each: int = 1,
    **flags: object,
) -> Sample:
    """`flags` are further flags of quorate-load."""
    used, report = cost_of(members, workload, keys=keys, requests=requests, **flags)
    operations = requests * operations_each
    return Sample(
        server_cpu=1e6 * used / operations,
        generator_cpu=1e6 * report["cpu_seconds"] / operations,
        throughput=operations / report["seconds"],
        median=1e3 * report["median"],
        memory=sum(map(peak_memory, members)),
    )


def fill(members: Sequence[Member], keys: int, **flags: Any) -> None:
    run_load(members, "bulk-fill", keys, keys // 100, callers=8, **flags)


def p99_during(
    event: Callable[[], object], members: Sequence[Member], workload: str, keys: int, rate: int
) -> float:
    """The 99th percentile in milliseconds, of requests at `rate` a second while `event` runs."""
    requests = LONGEST_WINDOW * rate
    with running(members, workload, keys=keys, requests=requests, rate=rate) as report:
        earliest_end = time.monotonic() + SHORTEST_WINDOW
        event()
        time.sleep(max(0, earliest_end - time.monotonic()))
    return 1e3 * report["p99"]
