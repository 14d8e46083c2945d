"""Searches for the most nodes that three members carry."""

import os
from collections.abc import Sequence

from e2e.process.members import Member
from tests.bench.figure import Figure, Figures
from tests.bench.generator import Overloaded
from tests.bench.measure import disk_bytes, resident_memory
from tests.bench.node_load import BYTES_PER_NODE, carried, describe, fill_nodes, run_nodes
from tests.bench.servers import Server
from tests.bench.setting import free_bytes
from tests.bench.sizes import Sizes

FEWEST_NODES = 100
SPARE_DISK = 4 * 10**9
MEMORY_MIB = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**20


def lacks_room(members: Sequence[Member], filled: int, nodes: int) -> str:
    """What the machine lacks for growing the store, to judge by its size so far."""
    folder = members[0].cluster.folder
    each = disk_bytes(folder) / filled if filled else len(members) * BYTES_PER_NODE
    if (nodes - filled) * each + SPARE_DISK > free_bytes(folder):
        return "disk"
    memory = sum(resident_memory(member, "RssAnon") for member in members)
    return "memory" if filled and memory * nodes / filled > 0.8 * MEMORY_MIB else ""


def climb(server: Server, first: int, last: int, sizes: Sizes) -> int:
    """Grows one cluster step by step, and returns the last size that it carried, or 0."""
    filled, nodes = 0, first
    with server.cluster(3) as members:
        while nodes <= last:
            title = f"{server.binary.name}, {nodes:,} nodes"
            if lack := lacks_room(members, filled, nodes):
                print(f"{title}: NOT TRIED, for lack of {lack}; the result is a lower bound")
                break
            try:
                fill_nodes(members, nodes, filled_nodes=filled)
                report = run_nodes(members, nodes, sizes.interval)
            except Overloaded as error:
                print(f"{title}: not carried: {error}")
                for member in (each for each in members if not each.running):
                    print(f"{member.name} has EXITED:\n{member.log()[-2000:]}")
                break
            verdict = "carried" if carried(report) else "not carried"
            print(f"{title}: {verdict} on {report['cores']:.2f} cores: {describe(report)}")
            if not carried(report):
                break
            filled, nodes = nodes, nodes + max(1, nodes * sizes.step // 100)
    return filled


def most_nodes(server: Server, first: int, sizes: Sizes) -> Figures:
    first = min(first, sizes.most_nodes)
    most = climb(server, first, sizes.most_nodes, sizes)
    # A store cannot shrink, so a first step that fails means a new and smaller one.
    while not most and first // 3 >= FEWEST_NODES:
        first, failed = first // 3, first
        most = climb(server, first, failed - 1, sizes)
    yield Figure("Most nodes that 3 members carry", "nodes", 5, at_least=True), most
