"""The scenarios on the objects of a Kubernetes cluster of one fixed size."""

import time
from collections.abc import Callable

from e2e.process.clients import leader_of
from e2e.process.members import Member
from tests.bench.figure import Figure, Figures
from tests.bench.generator import running
from tests.bench.measure import cost_of, database_bytes, disk_bytes, fill, peak_memory
from tests.bench.node_load import OBJECTS_PER_NODE, SMALL_RESOURCES, fill_nodes, run_nodes
from tests.bench.scenarios import KEYS
from tests.bench.servers import Server, catch_up, check_count, compact, learner_of, revision_of
from tests.bench.sizes import Sizes

# The kernel counts CPU in hundredths of a second.
LEAST_LIST_CPU = 1
CALM_SECONDS = 5
LONGEST_JOIN = 120


def kubernetes(server: Server, sizes: Sizes) -> Figures:
    title = f"Kubernetes with {sizes.nodes:,} nodes"
    with server.cluster(3) as members:
        fill_nodes(members, sizes.nodes)
        report = run_nodes(members, sizes.nodes, sizes.interval)
        yield Figure(title, "% of a core", 1 / 5), 100 * report["cores"]
        yield Figure(title, "ms, p99 of writes"), 1e3 * report["p99"]
        yield Figure(title, "ms, watchers behind"), 1e3 * report["watch_lag"]
        yield Figure(title, "peak MiB"), sum(map(peak_memory, members))


def disk(server: Server, sizes: Sizes) -> Figures:
    for what, resources in (("pods", "pods"), ("all objects", "")):
        with server.cluster(1) as (member,):
            data = fill_nodes([member], sizes.nodes, resources=resources)
            running_total = disk_bytes(member.data_dir)
            # So that the database also holds what was only in the log and in memory.
            member.stop()
            database = database_bytes(member)
        title, unit = f"Disk for {what}", "of their size"
        yield Figure(title, unit, 1 / 3, absolute=True), database / data
        yield Figure(f"{title}, with the log and the reserve", unit), running_total / data


def lists(server: Server, sizes: Sizes) -> Figures:
    kinds: list[tuple[str, float, dict[str, object]]] = [
        ("A paged list of pods", 1 / 2, {"resources": "pods"}),
        ("A paged list of small objects", 1 / 2, {"resources": SMALL_RESOURCES}),
        ("A keys-only list", 1 / 5, {"keys_only": True, "page": 0}),
    ]
    with server.cluster(1) as members:
        fill_nodes(members, sizes.nodes)
        for title, target, flags in kinds:
            cpu = objects = 0.0
            while cpu < LEAST_LIST_CPU:
                used, report = cost_of(members, "list-nodes", nodes=sizes.nodes, **flags)
                cpu, objects = cpu + used, objects + report["objects"]
            yield Figure(title, "µs of CPU per object", target), 1e6 * cpu / objects


def writes_during(event: Callable[[], object], member: Member) -> tuple[float, float]:
    """The writes per second, and the seconds."""
    revision, start = revision_of(member), time.monotonic()
    event()
    made, seconds = revision_of(member) - revision, time.monotonic() - start
    return made / seconds, seconds


def disturbance(when: str, event: Callable[[], object], member: Member, calm: float) -> Figures:
    rate, seconds = writes_during(event, member)
    title = f"Writers' throughput {when}"
    yield Figure(title, "% of before", 90, absolute=True, at_least=True), 100 * rate / calm
    yield Figure(title, "per second"), rate
    yield Figure(title, "s measured"), seconds


def writers(server: Server, sizes: Sizes) -> Figures:
    with server.cluster(3) as members:
        fill_nodes(members, sizes.nodes)
        fill(members, KEYS)
        leader = leader_of(members)

        def calm() -> float:
            time.sleep(CALM_SECONDS / 2)
            return writes_during(lambda: time.sleep(CALM_SECONDS), leader)[0]

        def join(learner: Member) -> None:
            try:
                catch_up(learner, members, LONGEST_JOIN)
            except TimeoutError:
                print(f"{server.binary.name}: the new member did NOT JOIN in {LONGEST_JOIN} s")

        with running(members, "write", keys=KEYS, requests=10**9):
            before = calm()
            with learner_of(members) as learner:
                yield from disturbance(
                    "while a member joins", lambda: join(learner), leader, before
                )
            yield from disturbance("during a compaction", lambda: compact(leader), leader, calm())
        check_count(leader, KEYS + sizes.nodes * OBJECTS_PER_NODE)
