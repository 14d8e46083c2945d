"""Compares Quorate's CPU, latency, memory and recovery times with etcd's.

Exits with 1 if a row misses its target or a run fails. docs/performance.md gives the method.
"""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

from e2e.process.members import QUORATE, ROOT
from e2e.real_etcd import ETCD
from tests.bench.plot import draw
from tests.bench.report import Row, table
from tests.bench.scenarios import Figure, Figures, scenarios
from tests.bench.servers import Server
from tests.bench.setting import INSTALL, file_system, find, under_load, version


def new_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench.compare", description=__doc__)
    parser.add_argument("scenarios", nargs="*", help="default: all")
    parser.add_argument("--rounds", type=int, default=5, help="default 5")
    parser.add_argument("--quorate", default=str(QUORATE), help="default: build/bin/quorate")
    parser.add_argument("--etcd", default=str(ETCD), help="default: $ETCD, or from PATH")
    parser.add_argument("--data", type=Path, default=ROOT / "build", help="a folder on the disk")
    parser.add_argument("--plot", type=Path, default=ROOT / "build/performance.svg")
    return parser


def run_rounds(
    scenario: Callable[[Server], Figures], rounds: int, quorate: Server, etcd: Server
) -> list[Row]:
    rows: dict[Figure, Row] = {}
    for number in range(rounds):
        # Alternate the order, so that neither server always inherits the other's disk and caches.
        for server in [quorate, etcd][:: -1 if number % 2 else 1]:
            for figure, value in scenario(server):
                row = rows.setdefault(figure, Row(figure))
                (row.quorate if server is quorate else row.etcd).append(value)
    return list(rows.values())


def main() -> int:
    parser = new_parser()
    arguments = parser.parse_args()
    find("h2load", INSTALL)
    quorate = Server(find(arguments.quorate, "run `make build`"), arguments.data)
    etcd = Server(find(arguments.etcd, INSTALL), arguments.data)
    known = scenarios(etcd)
    if arguments.rounds < 1 or not known.keys() >= set(arguments.scenarios):
        parser.error(f"give at least 1 round, and scenarios from: {', '.join(known)}")
    print(
        f"{version(quorate.binary)} against {version(etcd.binary)}, "
        f"on {len(os.sched_getaffinity(0))} cores and {file_system(arguments.data)}; "
        f"rounds: {arguments.rounds}."
    )
    rows: list[Row] = []
    with under_load():
        for name in arguments.scenarios or known:
            measured = run_rounds(known[name], arguments.rounds, quorate, etcd)
            print(f"\n{name}:\n{table(measured)}", flush=True)
            rows += measured
    draw(rows, arguments.plot)
    missed = [row for row in rows if row.missed]
    print(f"\nTargets missed: {len(missed)}. The plot is {arguments.plot}.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
