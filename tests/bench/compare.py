"""Compares Quorate's CPU, latency, memory and recovery times with etcd's.

Exits with 1 if a row misses its target or a run fails. docs/performance.md gives the method.
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from e2e.process.clients import Refused
from e2e.process.members import QUORATE, ROOT
from e2e.real_etcd import ETCD
from tests.bench.api_server import api_server
from tests.bench.capacity import most_nodes
from tests.bench.figure import Figure, Figures, Row
from tests.bench.generator import LoadFailed
from tests.bench.node_scenarios import disk, kubernetes, lists, writers
from tests.bench.plot import draw
from tests.bench.report import table
from tests.bench.scenarios import gigabyte, h2load, plain, secure, tail, watchers
from tests.bench.servers import Server
from tests.bench.setting import INSTALL, file_system, find, under_load, version
from tests.bench.sizes import Sizes, add_size_flags, sizes_from
from tests.bench.store_scenarios import memory, more_keys, restarts

# In the order to run them. Deleting gigabytes can slow a disk's syncs, so that comes last.
SMALL = ["tail", "secure", "watchers", "h2load", "gigabyte"]
SIZE = ["plain", "keys", "kubernetes", "lists", "disk", "writers", "restart", "memory", "nodes"]
GROUPS = {"small": SMALL, "size": SIZE}
RUN_ONCE = {"nodes", "apiserver"}


def scenarios(etcd: Server, sizes: Sizes) -> dict[str, Callable[[Server], Figures]]:
    """Each runs once on one server, and yields its figures."""

    def nodes(server: Server) -> Figures:
        return most_nodes(server, sizes.etcd_from if server is etcd else sizes.quorate_from, sizes)

    return {
        **{each.__name__: each for each in (plain, secure, watchers, h2load, gigabyte, nodes)},
        **{
            each.__name__: partial(each, sizes=sizes)
            for each in (kubernetes, lists, disk, writers, memory)
        },
        "tail": partial(tail, etcd=etcd),
        "keys": more_keys,
        "restart": partial(restarts, sizes=sizes),
        "apiserver": partial(api_server, sizes=sizes),
    }


def new_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench.compare", description=__doc__)
    groups = "; ".join(f"{group} is {', '.join(names)}" for group, names in GROUPS.items())
    parser.add_argument(
        "scenarios",
        nargs="*",
        default=list(GROUPS),
        help=f"default: small and size; {groups}; apiserver is in neither",
    )
    add_size_flags(parser)
    parser.add_argument("--quorate", default=str(QUORATE), help="default: build/bin/quorate")
    parser.add_argument("--etcd", default=str(ETCD), help="default: $ETCD, or from PATH")
    parser.add_argument("--data", type=Path, default=ROOT / "build", help="a folder on the disk")
    parser.add_argument("--plot", type=Path, default=ROOT / "build/performance.svg")
    parser.add_argument(
        "--keep", type=Path, help="a JSON file that collects several runs for the plot"
    )
    return parser


def read_results(path: Path | None) -> dict[str, list[Row]]:
    kept = json.loads(path.read_text()) if path and path.exists() else {}
    return {
        name: [Row(Figure(**row["figure"]), row["quorate"], row["etcd"]) for row in rows]
        for name, rows in kept.items()
    }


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
    sizes = sizes_from(arguments)
    known = scenarios(etcd, sizes)
    names = [name for given in arguments.scenarios for name in GROUPS.get(given, [given])]
    if not known.keys() >= set(names):
        parser.error(f"give scenarios from: {', '.join([*GROUPS, *known])}")
    print(
        f"{version(quorate.binary)} against {version(etcd.binary)}, "
        f"on {len(os.sched_getaffinity(0))} cores and {file_system(arguments.data)}; {sizes}."
    )
    results = read_results(arguments.keep)
    missed = failed = 0
    with under_load():
        for name in names:
            print(f"\n{name}:")
            start = time.monotonic()
            rounds = 1 if name in RUN_ONCE else sizes.rounds
            try:
                results[name] = run_rounds(known[name], rounds, quorate, etcd)
            except (LoadFailed, Refused, TimeoutError) as error:
                print(f"FAILED: {error}")
                failed += 1
                continue
            print(f"{table(results[name])}\nIt took {time.monotonic() - start:,.0f} s.")
            missed += sum(row.missed for row in results[name])
            if arguments.keep:
                arguments.keep.write_text(json.dumps(results, default=asdict, indent=1))
    draw([row for rows in results.values() for row in rows], arguments.plot)
    print(f"\nTargets missed: {missed}. Scenarios failed: {failed}. The plot is {arguments.plot}.")
    return 1 if missed or failed else 0


if __name__ == "__main__":
    sys.exit(main())
