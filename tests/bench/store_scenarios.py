"""The scenarios that compare one member's store at two sizes."""

import signal
from collections.abc import Callable, Sequence

from e2e.process.members import Member
from tests.bench.figure import Figure, Figures
from tests.bench.measure import Sample, cpu_seconds_once_quiet, fill, resident_memory, run_load
from tests.bench.node_load import SMALL_PER_NODE, SMALL_RESOURCES, fill_nodes
from tests.bench.scenarios import KEYS, LARGE_VALUE, REQUESTS
from tests.bench.servers import Server, restart
from tests.bench.sizes import Sizes

Loads = dict[str, Sample]


def read_and_write(members: Sequence[Member], keys: int, size: int = 256, **flags: int) -> Loads:
    fill(members, keys, value_size=size)
    return {
        name: run_load(members, name, keys, REQUESTS, 1, value_size=size, **flags)
        for name in ("read", "write")
    }


def more_keys(server: Server) -> Figures:
    runs = []
    for keys in (KEYS, 10 * KEYS):
        with server.cluster(1) as members:
            runs.append(read_and_write(members, keys))
        for name, sample in runs[-1].items():
            yield Figure(f"{name.title()}s among {keys:,} keys", "µs of CPU"), sample.server_cpu
    few, many = runs
    for name in few:
        figure = Figure(f"{name.title()}s at ten times the keys", "times the CPU", 2, absolute=True)
        yield figure, many[name].server_cpu / few[name].server_cpu


def restarts(server: Server, sizes: Sizes) -> Figures:
    ways = {"a kill": signal.SIGKILL, "a clean stop": signal.SIGTERM}
    seconds: dict[str, list[float]] = {way: [] for way in ways}
    for size in (LARGE_VALUE // 10, LARGE_VALUE):
        with server.cluster(1) as (member,):
            run_load([member], "fill", sizes.keys, sizes.keys, value_size=size)
            for way, how in ways.items():
                seconds[way].append(restart(member, sizes.keys, how))
                title = f"Restart after {way}, {sizes.keys:,} values of {size:,} bytes"
                yield Figure(title, "s"), seconds[way][-1]
                run_load([member], "read", sizes.keys, 1_000, value_size=size)
    for way, (small, large) in seconds.items():
        title = f"Restart after {way}, at ten times the bytes"
        yield Figure(title, "times as long", 1.5, absolute=True), large / small


def _fill_plain(member: Member, about: int) -> int:
    keys = -(-about // 100) * 100
    fill([member], keys)
    return keys


def _fill_objects(member: Member, about: int) -> int:
    nodes = -(-about // SMALL_PER_NODE)
    fill_nodes([member], nodes, resources=SMALL_RESOURCES)
    return nodes * SMALL_PER_NODE


def _memory_with(
    server: Server, write: Callable[[Member, int], int], about: int
) -> tuple[int, float, float]:
    """The keys, and the MiB after writing them and after a restart."""
    with server.cluster(1) as (member,):
        keys = write(member, about)
        written = resident_memory(member, "RssAnon")
        restart(member, keys)
        cpu_seconds_once_quiet([member])
        return keys, written, resident_memory(member, "RssAnon")


def memory(server: Server, sizes: Sizes) -> Figures:
    for what, write in (("key of 8 bytes", _fill_plain), ("Kubernetes key", _fill_objects)):
        few, many = (_memory_with(server, write, about) for about in (sizes.keys, 3 * sizes.keys))
        keys, written, restarted = (b - a for a, b in zip(few, many, strict=True))
        title = f"Memory for each {what}"
        yield Figure(title, "bytes", 80, absolute=True), 2**20 * restarted / keys
        yield Figure(f"{title}, before a restart", "bytes"), 2**20 * written / keys
