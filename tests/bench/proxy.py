"""Compares Quorate's proxy with etcd's, on 10,000 watchers of one key.

Exits with 1 if a target is missed or a run fails. docs/performance.md gives the method.
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from statistics import median

from e2e.process.members import QUORATE, ROOT
from e2e.process.proxies import Proxy, watches_on
from e2e.real_etcd import ETCD
from tests.bench.measure import Sample, run_load
from tests.bench.report import markdown, summary
from tests.bench.scenarios import WATCHERS
from tests.bench.servers import Server
from tests.bench.setting import INSTALL, find, under_load, version

CPU_TARGET = 1 / 3
MEMORY_TARGET = 1 / 2

HEADINGS = ("Proxy", "Upstream watches", "CPU µs per event", "Peak MiB", "Events/s")


def measure(binary: Path, writes: int) -> tuple[Sample, int]:
    """Also returns the most watches that the member had at once."""
    with Server(QUORATE, ROOT / "build").cluster(1) as members, ThreadPoolExecutor() as pool:
        proxy = Proxy(members, f"--data-dir={members[0].cluster.folder}/proxy", binary=binary)
        # etcd's proxy keeps one watch of its own, by which it learns of a lost leader.
        idle = watches_on(members)
        # etcd's proxy drops a stream whose buffer stays full, so no write may run ahead.
        run = pool.submit(
            run_load, [proxy], "watch", 1, writes, WATCHERS, watchers=WATCHERS, paced=True
        )
        most = 0
        while wait([run], timeout=0.1).not_done:
            most = max(most, watches_on(members) - idle)
        return run.result(), most


def cells(name: str, runs: list[tuple[Sample, int]]) -> list[str]:
    return [
        name,
        str(max(watches for _, watches in runs)),
        summary([sample.server_cpu for sample, _ in runs], 2),
        summary([sample.memory for sample, _ in runs], 0),
        summary([sample.throughput for sample, _ in runs], 0),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench.proxy", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="default 3")
    parser.add_argument("--writes", type=int, default=100, help="default 100")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.writes) < 1:
        parser.error("give at least 1 round and 1 write")
    quorate = find(QUORATE, "run `make build`")
    etcd = find(ETCD, INSTALL)
    runs: dict[Path, list[tuple[Sample, int]]] = {quorate: [], etcd: []}
    with under_load():
        for number in range(arguments.rounds):
            for binary in [quorate, etcd][:: -1 if number % 2 else 1]:
                print(f"round {number + 1}: {binary.name} grpc-proxy", file=sys.stderr)
                runs[binary].append(measure(binary, arguments.writes))

    def ratio(figure: str) -> float:
        ours, theirs = (median(getattr(each, figure) for each, _ in runs[side]) for side in runs)
        return float(ours / theirs)

    cpu, memory = ratio("server_cpu"), ratio("memory")
    met = cpu <= CPU_TARGET and memory <= MEMORY_TARGET and {n for _, n in runs[quorate]} == {1}
    print(f"{WATCHERS:,} watchers, {arguments.writes} writes; rounds: {arguments.rounds}.\n")
    print(markdown(HEADINGS, [cells(version(side), runs[side]) for side in runs]))
    print(f"\nCPU ratio {cpu:.2f}, memory ratio {memory:.2f}: {'met' if met else 'MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
