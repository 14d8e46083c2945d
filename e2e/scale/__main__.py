"""One operator with hundreds of clusters: its memory, its writes at rest, and how soon it reacts.

The operator and the API server are real. The members, the scheduler and the kubelets are stand-ins.
"""

import argparse
import io
import ipaddress
import re
import signal
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

from e2e.compat.programs import Program
from e2e.harness.cluster import KIND
from e2e.harness.control_plane import ControlPlane, control_plane
from e2e.lab.api import uid_of
from e2e.process.members import HOST, ROOT
from e2e.scale.fleet import add_cluster, add_nodes
from e2e.usage import memory_bytes, process_cpu_seconds
from e2e.waiting import wait_for

# The namespaces of the clusters that keep responding, and of those that stop.
HEALTHY, SILENCED = "sound", "silenced"
STARTING_AT_ONCE = 3
REST_SECONDS = 10
PROBES = 10
LONGEST_BETWEEN_PASSES = 3


def start_stand_ins(plane: ControlPlane, namespace: str, half: int) -> Program:
    plane.api.create("namespaces", {"metadata": {"name": namespace}})
    plane.api.create("serviceaccounts", {"metadata": {"name": "default"}}, namespace)
    network = list(ipaddress.ip_network(f"{HOST}/19", strict=False).subnets())[half]
    arguments = [str(plane.folder), namespace, str(network)]
    command = [sys.executable, "-m", "e2e.scale.stand_ins", *arguments]
    return Program(command, plane.folder / f"{namespace}.log", cwd=ROOT)


def add_clusters(plane: ControlPlane, namespaces: list[str]) -> None:
    """A few at a time, since each that waits for its pods costs the API server more writes."""

    def wait_for_cluster(number: int) -> None:
        def healthy() -> bool:
            resource = plane.api.get(KIND, f"c{number}", namespaces[number])
            return resource.get("status", {}).get("phase") == "Healthy"

        wait_for(f"c{number} to be healthy", healthy, timeout=120, interval=0.2)

    for number, namespace in enumerate(namespaces):
        add_cluster(plane.api, namespace, number)
        if number >= STARTING_AT_ONCE:
            wait_for_cluster(number - STARTING_AT_ONCE)


def scrape(plane: ControlPlane) -> str:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{plane.metrics_url}/metrics") as response:
        return response.read().decode()


def values(page: str, name: str) -> list[float]:
    return [float(each) for each in re.findall(rf"^{name}\S* (.*)", page, re.MULTILINE)]


def wait_until_healthy(plane: ControlPlane, count: int) -> None:
    def exactly() -> bool:
        return scrape(plane).count('phase="Healthy"') == count

    wait_for(f"{count} healthy clusters", exactly, timeout=600, interval=1, ignoring=(OSError,))


def memory_mib(operator: Program, field: str) -> float:
    return memory_bytes(operator.process.pid, field) / 2**20


def seconds_from(cause: Callable[[], object], effect: Callable[[], object]) -> float:
    start = time.monotonic()
    cause()
    wait_for("the operator to react", effect, interval=0.01)
    return time.monotonic() - start


def time_edit(plane: ControlPlane, name: str) -> float:
    edit = {"spec": {"recovery": {"memberReplacement": {"unreachableFor": "6m"}}}}
    return seconds_from(
        lambda: plane.api.patch(KIND, name, edit, HEALTHY),
        lambda: plane.api.get(KIND, name, HEALTHY)["status"]["observedGeneration"] == 2,
    )


def time_lost_pod(plane: ControlPlane, name: str) -> float:
    old = plane.api.get("pods", name, HEALTHY)
    return seconds_from(
        lambda: plane.api.delete("pods", name, HEALTHY, gracePeriodSeconds="0"),
        lambda: uid_of(plane.api.find("pods", name, HEALTHY) or old) != uid_of(old),
    )


def line(what: str, figure: str, target: str = "", met: bool = True) -> str:
    verdict = target and f"target {target}: {'met' if met else 'MISSED'}"
    return f"{what:<44}{figure:>10}  {verdict}".rstrip()


def peak_memory(what: str, operator: Program) -> str:
    peak = memory_mib(operator, "VmHWM")
    return line(what, f"{peak:.0f} MiB", "100 MiB", peak < 100)


def measure_rest(plane: ControlPlane, operator: Program) -> list[str]:
    def written() -> int:
        return len(plane.operator_writes())

    # Events are written from a queue, and so trail the steps that they are about.
    time.sleep(2)
    writes, cpu = written(), process_cpu_seconds(operator.process.pid)
    assert writes, "the audit log has missed the operator"
    time.sleep(REST_SECONDS)
    cpu, writes = process_cpu_seconds(operator.process.pid) - cpu, written() - writes
    return [
        line(
            f"writes in {REST_SECONDS} s at rest, but for the Lease", str(writes), "0", not writes
        ),
        line("processor at rest, of one core", f"{cpu / REST_SECONDS:.0%}"),
        line("memory at rest", f"{memory_mib(operator, 'VmRSS'):.0f} MiB"),
    ]


def measure_reactions(plane: ControlPlane, silenced: Program) -> list[str]:
    """From the moment that the members fall silent, through the timeouts that follow."""
    silenced.process.send_signal(signal.SIGSTOP)
    edits, losses = [], []
    for number in range(PROBES):
        edits.append(time_edit(plane, f"c{number}"))
        losses.append(time_lost_pod(plane, f"c{number}-2"))
        time.sleep(0.5)
    return [
        line(f"{what}, slowest of {PROBES}", f"{max(times):.2f} s", "2 s", max(times) < 2)
        for what, times in (("edit to status", edits), ("deleted pod to new pod", losses))
    ]


def measure_restart(plane: ControlPlane, operator: Program, clusters: int) -> list[str]:
    """A new process lists everything, reads every certificate and dials every member."""
    start, earlier = time.monotonic(), len(plane.operator_writes())

    def caught_up() -> bool:
        page = scrape(plane)
        (passes,) = values(page, "quorate_operator_passes_total")
        unobserved = values(page, "quorate_cluster_unobserved_seconds")
        return passes > 3 * clusters and max(unobserved) < LONGEST_BETWEEN_PASSES

    wait_for("a pass over each cluster", caught_up, 600, interval=1, ignoring=(OSError,))
    seconds = time.monotonic() - start
    time.sleep(REST_SECONDS)
    # An operator that is too busy to read the members' responses would report them as down.
    writes = sum(f"/{HEALTHY}/" in write for write in plane.operator_writes()[earlier:])
    return [
        line("after a restart: seeing them all", f"{seconds:.0f} s"),
        line("  writes about those that answer", str(writes), "0", not writes),
        peak_memory("  memory at its peak", operator),
    ]


def measure(folder: Path, clusters: int, unreachable: int) -> list[str]:
    with control_plane(folder) as plane, ExitStack() as stack:
        add_nodes(plane.api)
        stack.enter_context(start_stand_ins(plane, HEALTHY, half=0))
        silenced = stack.enter_context(start_stand_ins(plane, SILENCED, half=1))
        operator = stack.enter_context(plane.operator())

        start = time.monotonic()
        add_clusters(plane, [HEALTHY] * (clusters - unreachable) + [SILENCED] * unreachable)
        wait_until_healthy(plane, clusters)
        lines = [line("taking them all over", f"{time.monotonic() - start:.0f} s")]
        lines += measure_rest(plane, operator)
        lines += measure_reactions(plane, silenced)
        wait_until_healthy(plane, clusters - unreachable)
        lines.append(peak_memory("memory at its peak", operator))

        operator.process.terminate()
        operator.process.wait()
        lines += measure_restart(plane, stack.enter_context(plane.operator()), clusters)
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--clusters", type=int, choices=range(20, 1001), default=200, metavar="20..1000"
    )
    clusters = parser.parse_args().clusters
    unreachable = clusters // 10
    logs = io.StringIO()
    try:
        with tempfile.TemporaryDirectory() as folder, redirect_stdout(logs):
            lines = measure(Path(folder), clusters, unreachable)
    except Exception:
        print(logs.getvalue(), file=sys.stderr)
        raise
    print(f"{clusters} clusters of three stand-in members; {unreachable} of them fall silent")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
