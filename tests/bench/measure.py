"""Sends load to members, and measures what it costs them."""

import json
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from e2e.process.members import ROOT, Member
from e2e.usage import memory_bytes, process_cpu_seconds

LOAD = ROOT / "build/bin/quorate-load"

# A cluster counts as quiet once it uses less than this share of a core for one interval.
QUIET_SHARE = 0.1
QUIET_INTERVAL = 0.25
LONGEST_SETTLING = 60

# The bounds of a run at a fixed rate, in seconds.
SHORTEST_WINDOW = 1
LONGEST_WINDOW = 120


class LoadFailed(Exception):
    """A request failed, or a reply was wrong."""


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


def _start(members: Sequence[Member], **flags: object) -> subprocess.Popen[str]:
    flags["endpoints"] = ",".join(member.client_url.partition("//")[2] for member in members)
    if members[0].cluster.tls:
        flags["cacert"] = members[0].cluster.client_ca.cert
    command = [str(LOAD), *(f"--{name}={value}" for name, value in flags.items())]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def _report_of(load: subprocess.Popen[str]) -> Any:
    output, errors = load.communicate()
    if load.returncode != 0:
        raise LoadFailed(f"the load ended with {load.returncode}: {errors.strip()}")
    return json.loads(output)


def run_load(
    members: Sequence[Member],
    workload: str,
    keys: int,
    requests: int,
    operations_each: int = 1,
    **flags: object,
) -> Sample:
    """`flags` are further flags of quorate-load."""
    before = cpu_seconds(members)
    report = _report_of(_start(members, workload=workload, keys=keys, requests=requests, **flags))
    used = cpu_seconds_once_quiet(members) - before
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
    with _start(members, workload=workload, keys=keys, requests=requests, rate=rate) as load:
        try:
            assert load.stdout
            load.stdout.readline()
            earliest_end = time.monotonic() + SHORTEST_WINDOW
            event()
            time.sleep(max(0, earliest_end - time.monotonic()))
        finally:
            load.send_signal(signal.SIGINT)
        return float(1e3 * _report_of(load)["p99"])
