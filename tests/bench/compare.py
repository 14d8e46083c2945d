"""Compares Quorate's server CPU, memory and throughput with etcd's.

Exits with 1 if a row misses the target or a run fails. docs/performance.md gives the method.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from e2e.process.members import QUORATE, ROOT
from tests.bench.measure import LOAD, WORKLOADS, LoadFailed, measure
from tests.bench.report import Row, table

FULL = {"rounds": 3, "keys": 100_000, "requests": 200_000}
QUICK = {"rounds": 1, "keys": 5_000, "requests": 20_000}

# CPU time is counted in hundredths of a second, so a shorter run could seem to cost nothing.
FEWEST_REQUESTS = 5_000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench.compare", description=__doc__)
    names = [workload.name for workload in WORKLOADS]
    parser.add_argument("--quick", action="store_true", help="short runs, for a rough idea")
    for name, default in FULL.items():
        parser.add_argument(f"--{name}", type=int, help=f"default {default}, quick {QUICK[name]}")
    parser.add_argument("--members", type=int, nargs="+", choices=[1, 3, 5, 7], default=[1, 3])
    parser.add_argument("--workloads", nargs="+", choices=names, default=names)
    parser.add_argument("--quorate", default=str(QUORATE), help="default: build/bin/quorate")
    parser.add_argument("--etcd", default="etcd", help="default: from PATH")
    parser.add_argument(
        "--data", type=Path, default=ROOT / "build", help="a folder on the disk to use"
    )
    parser.set_defaults(**(QUICK if parser.parse_args().quick else FULL))
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.keys) < 1 or arguments.requests < FEWEST_REQUESTS:
        parser.error(f"give at least 1 round, 1 key and {FEWEST_REQUESTS} requests")
    return arguments


def find(program: str | Path, remedy: str) -> Path:
    return Path(shutil.which(program) or sys.exit(f"cannot find {program}; {remedy}"))


def output_lines(*command: str | Path) -> list[str]:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()


def version(binary: Path) -> str:
    """Quorate's first line is the etcd version that it stands in for, so prefer its own."""
    lines = output_lines(binary, "--version")
    return next((line for line in lines if line.startswith("Quorate")), lines[0])


def file_system(folder: Path) -> str:
    if not folder.is_dir():
        sys.exit(f"{folder} is not a folder; give --data one that exists")
    kind = output_lines("findmnt", "--noheadings", "--output=FSTYPE", f"--target={folder}")[-1]
    if kind in ("tmpfs", "ramfs"):
        sys.exit(f"{folder} is in memory, where fsync is free; give --data a folder on a disk")
    return kind


def run_rounds(arguments: argparse.Namespace, quorate: Path, etcd: Path) -> list[Row]:
    workloads = [each for each in WORKLOADS if each.name in arguments.workloads]
    sizes = sorted(set(arguments.members))
    rows = {(each, size): Row(each, size) for each in workloads for size in sizes}
    sides = [("quorate", quorate), ("etcd", etcd)]
    for number in range(1, arguments.rounds + 1):
        for size in sizes:
            for side, binary in sides:
                print(f"round {number}: {side}, members={size}", file=sys.stderr)
                samples = measure(
                    binary, size, workloads, arguments.keys, arguments.requests, arguments.data
                )
                for workload, sample in samples.items():
                    row = rows[workload, size]
                    (row.quorate if side == "quorate" else row.etcd).append(sample)
        # Neither always inherits the disk and caches as the other left them.
        sides.reverse()
    return list(rows.values())


def main() -> int:
    arguments = parse_arguments()
    find(LOAD, "run `ninja -C build quorate-load`")
    quorate = find(arguments.quorate, "run `make build`")
    etcd = find(arguments.etcd, "run `tools/install test`, then `source tools/env`")
    setting = (
        f"{version(quorate)} against {version(etcd)}, "
        f"on {len(os.sched_getaffinity(0))} cores and {file_system(arguments.data)}.\n"
        f"{arguments.requests:,} requests on {arguments.keys:,} keys; rounds: {arguments.rounds}."
    )
    # Unwinding is what stops the members and removes their data.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    try:
        rows = run_rounds(arguments, quorate, etcd)
    except LoadFailed as error:
        sys.exit(str(error))
    print(f"{setting}\n\n{table(rows)}")
    return 0 if all(row.meets_target for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
