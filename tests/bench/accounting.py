"""Measures what the audit log adds to the CPU of plain requests, on three members with auth on.

With --baseline, it also compares the default settings with another build. Exits with 1 if a figure
misses its target. docs/performance.md gives the method.
"""

import argparse
import statistics
import sys
from collections import defaultdict
from pathlib import Path

from e2e.process.members import QUORATE, ROOT, Cluster
from e2e.process.proxies import PASSWORD, enable_auth_for_proxy
from e2e.process.rpc import Connection
from tests.bench.backup import scratch
from tests.bench.following import show
from tests.bench.measure import fill, run_load

KEYS = 100_000
REQUESTS = {"write": 100_000, "read": 300_000}
MOST_PERCENT = {"default": 5, "audit": 15}


def cpu_per_request(binary: Path, audit: bool, data: Path) -> dict[str, float]:
    with scratch(data) as folder, Cluster(folder, binary) as cluster:
        if audit:
            cluster.flags.append(f"--audit-log-outputs={folder / 'audit'}")
        members = cluster.start(3)
        fill(members, KEYS)
        enable_auth_for_proxy(members[0])
        with Connection(members[0]) as connection:
            token = connection.login("root", PASSWORD)
        return {
            workload: run_load(members, workload, KEYS, requests, token=token).server_cpu
            for workload, requests in REQUESTS.items()
        }


def main() -> int:
    parser = argparse.ArgumentParser("python3 -m tests.bench.accounting", description=__doc__)
    parser.add_argument("--baseline", type=Path, help="a quorate that counts and records nothing")
    parser.add_argument("--rounds", type=int, default=5, help="default 5")
    parser.add_argument("--data", type=Path, default=ROOT / "build", help="a folder on the disk")
    arguments = parser.parse_args()
    sides = {"default": (QUORATE, False), "audit": (QUORATE, True)}
    if arguments.baseline:
        sides["baseline"] = (arguments.baseline, False)
    samples = defaultdict(list)
    for _ in range(arguments.rounds):
        for side, (binary, audit) in sides.items():
            for workload, used in cpu_per_request(Path(binary), audit, arguments.data).items():
                samples[side, workload].append(used)

    cpu = {key: statistics.median(values) for key, values in samples.items()}
    reference = "baseline" if arguments.baseline else "default"
    print("| Measure | Unit | Result | Target |\n| --- | --- | --- | --- |")
    met = True
    for workload in REQUESTS:
        show(f"{workload}, {reference}", cpu[reference, workload], "µs")
        for side in (side for side in MOST_PERCENT if side != reference):
            more = 100 * (cpu[side, workload] / cpu[reference, workload] - 1)
            met &= show(f"{workload}, {side}", more, "% more", MOST_PERCENT[side])
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
