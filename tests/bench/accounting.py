"""Measures what the audit log adds to the CPU of plain requests, on three members with auth on.

With --baseline, it also compares the default settings with another build. Exits with 1 if a figure
misses its target. docs/performance.md gives the method.
"""

import argparse
import random
import statistics
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from e2e.process.members import QUORATE, ROOT, Cluster
from e2e.process.proxies import PASSWORD, enable_auth_for_proxy
from e2e.process.rpc import Connection
from tests.bench.backup import scratch
from tests.bench.following import show
from tests.bench.measure import fill, run_load

KEYS = 100_000
REQUESTS = {"write": 30_000, "read": 100_000}
MOST_PERCENT = {"default": 5, "audit": 15}
RUNS_PER_ROUND = 6


@contextmanager
def loadable(binary: Path, audit: bool, data: Path) -> Iterator[Callable[[str], float]]:
    """Yields what runs a workload on a new cluster, and returns the CPU for each request."""
    with scratch(data) as folder, Cluster(folder, binary) as cluster:
        if audit:
            cluster.flags.append(f"--audit-log-outputs={folder / 'audit'}")
        members = cluster.start(3)
        fill(members, KEYS)
        enable_auth_for_proxy(members[0])
        with Connection(members[0]) as connection:
            token = connection.login("root", PASSWORD)
        yield lambda name: run_load(members, name, KEYS, REQUESTS[name], token=token).server_cpu


def measure_round(
    sides: dict[str, tuple[Path, bool]], data: Path
) -> Iterator[tuple[str, dict[str, float]]]:
    """The machine's speed drifts by more than the targets, so the sides take short turns."""
    with ExitStack() as stack:
        loads = {side: stack.enter_context(loadable(*sides[side], data)) for side in sides}
        for workload in list(REQUESTS) * RUNS_PER_ROUND:
            yield (
                workload,
                {side: loads[side](workload) for side in random.sample(list(sides), len(sides))},
            )


def main() -> int:
    parser = argparse.ArgumentParser("python3 -m tests.bench.accounting", description=__doc__)
    parser.add_argument("--baseline", type=Path, help="a quorate that counts and records nothing")
    parser.add_argument("--rounds", type=int, default=5, help="default 5")
    parser.add_argument("--data", type=Path, default=ROOT / "build", help="a folder on the disk")
    arguments = parser.parse_args()
    sides = {"default": (QUORATE, False), "audit": (QUORATE, True)}
    if arguments.baseline:
        sides["baseline"] = (arguments.baseline, False)
    turns = defaultdict(list)
    for _ in range(arguments.rounds):
        for workload, cpu in measure_round(sides, arguments.data):
            turns[workload].append(cpu)

    reference = "baseline" if arguments.baseline else "default"
    print("| Measure | Unit | Result | Target |\n| --- | --- | --- | --- |")
    met = True
    for workload in REQUESTS:
        show(
            f"{workload}, {reference}",
            statistics.median(cpu[reference] for cpu in turns[workload]),
            "µs",
        )
        for side in (side for side in MOST_PERCENT if side != reference):
            more = 100 * statistics.median(
                cpu[side] / cpu[reference] - 1 for cpu in turns[workload]
            )
            met &= show(f"{workload}, {side}", more, "% more", MOST_PERCENT[side])
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
