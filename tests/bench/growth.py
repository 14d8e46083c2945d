"""Shows how one member's CPU per request and memory grow with ten times the work.

Exits with 1 if the CPU per request more than doubles. docs/performance.md gives the method.
"""

import argparse
import itertools
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

from e2e.process.members import QUORATE, ROOT, Member
from tests.bench.measure import run_load
from tests.bench.report import markdown, summary
from tests.bench.scenarios import GIGABYTE_KEYS, KEYS, LARGE_VALUE, REQUESTS
from tests.bench.servers import Server
from tests.bench.setting import file_system, find, under_load
from tests.bench.store_scenarios import Loads, read_and_write

MOST_GROWTH = 2
HEADINGS = ("What grows", "To", "Load", "µs of CPU", "Growth", "Peak MiB")


def with_megabytes(members: Sequence[Member], megabytes: int) -> Loads:
    return read_and_write(members, megabytes * GIGABYTE_KEYS // 1000, LARGE_VALUE)


def with_watchers(members: Sequence[Member], count: int) -> Loads:
    return {"watch": run_load(members, "watch", count, 3 * REQUESTS, watchers=count)}


def with_connections(members: Sequence[Member], count: int) -> Loads:
    return read_and_write(members, KEYS, connections=count, callers=count)


SERIES: dict[str, tuple[Callable[[Sequence[Member], int], Loads], int]] = {
    "Megabytes": (with_megabytes, 100),
    "Watchers": (with_watchers, 10_000),
    "Connections": (with_connections, 256),
}


def compare_sizes(server: Server, rounds: int) -> bool:
    """Prints the table, and returns whether every cost stays within MOST_GROWTH."""
    rows = []
    level = True
    for what, (run, small) in SERIES.items():
        runs: dict[int, list[Loads]] = {small: [], 10 * small: []}
        for _, size in itertools.product(range(rounds), runs):
            with server.cluster(1) as members:
                runs[size].append(run(members, size))
        for load, size in itertools.product(runs[small][0], runs):
            cpu = [each[load].server_cpu for each in runs[size]]
            growth = median(cpu) / median(each[load].server_cpu for each in runs[small])
            memory = summary([each[load].memory for each in runs[size]], 0)
            rows.append((what, f"{size:,}", load, summary(cpu), f"{growth:.2f}", memory))
            level &= growth <= MOST_GROWTH
    print(markdown(HEADINGS, rows), flush=True)
    return level


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench.growth", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="default 3")
    parser.add_argument("--data", type=Path, default=ROOT / "build", help="a folder on the disk")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("give at least 1 round")
    file_system(arguments.data)
    server = Server(find(QUORATE, "run `make build`"), arguments.data)
    with under_load():
        level = compare_sizes(server, arguments.rounds)
    return 0 if level else 1


if __name__ == "__main__":
    sys.exit(main())
