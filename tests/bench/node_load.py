"""The load of a Kubernetes cluster, from tests/bench/nodes, and whether members carry it."""

from collections.abc import Sequence

from e2e.process.members import Member
from tests.bench.generator import LoadFailed, Report, running, send
from tests.bench.measure import cpu_seconds, cpu_seconds_once_quiet

OBJECTS_PER_NODE = 100
BYTES_PER_NODE = 305_000
SMALL_RESOURCES = (
    "configmaps,deployments,endpointslices,events,replicasets,secrets,serviceaccounts,services"
)
SMALL_PER_NODE = 88

MOST_P99 = 0.1
MOST_WATCH_LAG = 1
# A new store has no history for the first to remove.
COMPACTIONS = 4


def fill_nodes(members: Sequence[Member], nodes: int, **flags: object) -> float:
    """Returns the bytes of the new keys and values, once the members are quiet."""
    report = send(members, "fill-nodes", nodes=nodes, **flags)
    cpu_seconds_once_quiet(members)
    return report["bytes"]


def run_nodes(members: Sequence[Member], nodes: int, interval: int, percent: int = 100) -> Report:
    """The report also has `cores`: the members' CPU, deferred work included, for each second."""
    seconds = COMPACTIONS * interval + max(1, interval // 3)
    flags = {"nodes": nodes, "compaction_seconds": interval, "seconds": seconds, "percent": percent}
    with running(members, "nodes", True, **flags) as report:
        before = cpu_seconds(members)
    if not report["progress_reports"]:
        raise LoadFailed("no progress request was answered")
    return report | {"cores": (cpu_seconds_once_quiet(members) - before) / seconds}


def carried(report: Report) -> bool:
    return (
        report["p99"] < MOST_P99
        and report["watch_lag"] < MOST_WATCH_LAG
        and report["compactions"] >= COMPACTIONS
    )


def describe(report: Report) -> str:
    return (
        f"{report['requests']:,} writes, median {1e3 * report['median']:.1f} ms, "
        f"p99 {1e3 * report['p99']:.0f} ms, slowest {1e3 * report['slowest']:.0f} ms; "
        f"watchers up to {1e3 * report['watch_lag']:.0f} ms behind; "
        f"{report['compactions']} compactions, {report['pod_lists']} lists of pods and "
        f"{report['key_lists']} of keys; the generator used "
        f"{report['cpu_seconds'] / report['seconds']:.2f} cores"
    )
