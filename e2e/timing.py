"""How long the operator takes to create a cluster, and to replace a lost member."""

import argparse
import statistics
import time

from e2e.harness.cluster import Cluster, replace_after, scratch_cluster
from e2e.harness.installation import Installation
from e2e.harness.lab import lab_for
from e2e.waiting import wait_for

# A finer poll would take processor time from what is measured.
POLL = 0.1


def seconds_until_ready(cluster: Cluster, since: float, without: str = "") -> float:
    wait_for("the cluster to be Ready", lambda: cluster.is_ready(without), interval=POLL)
    return time.monotonic() - since


def time_creation(cluster: Cluster) -> float:
    start = time.monotonic()
    cluster.apply(recovery=replace_after(15))
    return seconds_until_ready(cluster, start)


def time_replacement(cluster: Cluster, operator: Installation) -> float:
    """From the first sign of the replacement, in status or pods, after a node's power is cut."""
    busy = operator.nodes()
    lost = next(name for name in cluster.members() if cluster.node_of(name) not in busy)
    cluster.lab.power_off(cluster.node_of(lost))

    def declared_lost() -> bool:
        return bool(cluster.status().get("operation")) or len(cluster.objects("pods")) > 3

    wait_for(f"{lost} to be declared lost", declared_lost, interval=POLL)
    return seconds_until_ready(cluster, time.monotonic(), without=lost)


def report(what: str, seconds: list[float], target: int) -> None:
    median = statistics.median(seconds)
    spread = f"{min(seconds):.1f} to {max(seconds):.1f}"
    verdict = "met" if median <= target else "MISSED"
    print(f"{what:<28}{median:5.1f} s  ({spread})  target {target} s: {verdict}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, choices=range(1, 21), default=5, metavar="1..20")
    rounds = parser.parse_args().rounds

    creations, replacements = [], []
    with lab_for("timing") as lab:
        operator = Installation(lab)
        operator.install()
        for _ in range(rounds):
            with scratch_cluster(lab) as cluster:
                creations.append(time_creation(cluster))
                replacements.append(time_replacement(cluster, operator))
    print(f"Three members on Kubernetes, median and range of {rounds} rounds")
    report("kubectl apply to Ready", creations, target=15)
    report("declared lost to whole", replacements, target=10)


if __name__ == "__main__":
    main()
