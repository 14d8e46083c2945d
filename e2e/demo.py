"""`make demo`: a cluster on a local Kubernetes loses a node, and replaces its member."""

import os
import sys
import time

import yaml

from e2e.harness.client import NAMESPACE as CLIENTS
from e2e.harness.client import Client, Writer, writing_to
from e2e.harness.cluster import Cluster, replace_after
from e2e.harness.installation import INSTALL, Installation
from e2e.harness.installation import NAMESPACE as OPERATOR
from e2e.harness.lab import NODES, CommandError, Lab, node_of
from e2e.lab.api import ApiError, Object

UNREACHABLE_FOR = 10
DATA = {"/shop/apples": "12", "/shop/pears": "7", "/shop/plums": "30"}

BOLD, DIM, GREEN = "1", "2", "32"
LAB = "sudo e2e/lab/lab"


def styled(text: str, style: str) -> str:
    plain = os.environ.get("NO_COLOR") or not sys.stdout.isatty()
    return text if plain else f"\033[{style}m{text}\033[0m"


def heading(text: str) -> None:
    print(f"\n{styled(text, BOLD)}", flush=True)


def say(text: str) -> None:
    for line in text.splitlines():
        print(f"   {line}".rstrip(), flush=True)


def show(command: str, output: str = "") -> None:
    say(styled(f"$ {command}", DIM))
    say(output)


class ProgressPrinter:
    """Prints each new fact in the status once, with the time since the commentary started."""

    def __init__(self, cluster: Cluster):
        self._cluster = cluster
        self._start = time.monotonic()
        self._told = set(self._operations(cluster.status()))

    def follow_until_ready(self, without: str = "") -> None:
        def ready() -> bool:
            done = self._cluster.is_ready(without)
            status = self._cluster.status()
            for line in self._problems(status, without) + self._operations(status):
                self.tell(line)
            return done

        self._cluster.wait("the cluster to be Ready", ready)
        self.tell(styled("Ready", GREEN))

    def tell(self, line: str) -> None:
        if line not in self._told:
            self._told.add(line)
            say(f"{styled(f'{time.monotonic() - self._start:5.1f} s', DIM)}  {line}")

    @staticmethod
    def _problems(status: Object, lost: str) -> list[str]:
        if not lost:
            return []
        lines = [
            f"{m['name']} does not respond"
            for m in status["members"]
            if m["name"] == lost and not m.get("healthy")
        ]
        if status.get("leader") not in (None, "", lost):
            lines.append(f"{status['leader']} is the leader now")
        return lines

    @staticmethod
    def _operations(status: Object) -> list[str]:
        lines = []
        for operation in [*status.get("history", []), status.get("operation") or {}]:
            if operation.get("kind") == "ReplaceMember":
                lines.append(f"{operation['kind']}: {operation['reason']}")
            lines += [
                f"{step['action']:<10} {step['member']} at index {step['configIndex']}, "
                f"confirmed by {', '.join(step['confirmedBy'])}"
                for step in operation.get("steps", [])
                if step.get("confirmedBy")
            ]
        return lines


def show_members(cluster: Cluster) -> None:
    say(f"\n{'MEMBER':<9}{'ID':<18}{'NODE':<7}ROLE")
    leader = cluster.leader()
    for name, member in cluster.members().items():
        role = "Leader" if name == leader else member["role"]
        say(f"{name:<9}{member['id']:<18}{member['node']:<7}{role}")


def start_kubernetes(lab: Lab) -> None:
    heading("1. Start a Kubernetes on this machine")
    if lab.is_up():
        say("Stopping the one from the last demo.")
        lab.down()
    lab.up()
    show("kubectl get nodes", lab.run("kubectl", "get", "nodes"))


def install_operator(lab: Lab) -> Installation:
    heading("2. Install the operator")
    show(INSTALL)
    operator = Installation(lab)
    operator.install()
    say(f"It runs on {' and '.join(sorted(operator.nodes()))}.")
    return operator


def create_cluster(lab: Lab) -> Cluster:
    heading("3. Create a cluster: three members, with TLS and auth")
    cluster = Cluster(lab, "default")
    manifest = cluster.manifest(recovery=replace_after(UNREACHABLE_FOR))
    show("kubectl apply -f -", yaml.safe_dump(manifest, sort_keys=False) + "\n")
    lab.apply(manifest)
    ProgressPrinter(cluster).follow_until_ready()
    show_members(cluster)
    return cluster


def write_data(cluster: Cluster) -> Client:
    heading("4. Write data with etcdctl, from a pod that has the Secret demo-root")
    client = Client(cluster.lab, "client", cluster.root_secret())
    client.start()
    for key, value in DATA.items():
        show(f"etcdctl put {key} {value}", client.etcdctl("put", key, value))
    say("A second pod now writes new keys without pause.")
    return client


def cut_power(cluster: Cluster, operator: Installation) -> str:
    leader = cluster.leader()
    node = cluster.node_of(leader)
    heading(f"5. Cut the power of {node}, which holds the leader {leader} and its disk")
    if node == node_of(operator.active()):
        say("The active operator is there too, so its standby must take over first.")
    say(f"A member is replaced after {UNREACHABLE_FOR} s of silence here; the default is 5 min.")
    say("A step counts only once the members themselves confirm it.\n\n")
    printer = ProgressPrinter(cluster)
    cluster.lab.power_off(node)
    printer.tell(f"{node} is off")
    printer.follow_until_ready(without=leader)
    show_members(cluster)
    return node


def check_data(client: Client, writer: Writer) -> None:
    heading("6. Check the data")
    show("etcdctl get --prefix /shop/", client.ask("get", "--prefix", "/shop/"))
    if client.read("/shop/") != DATA:
        raise AssertionError(f"the cluster should hold {DATA}")
    writer.check()
    count = len(writer.acknowledged())
    say(styled(f"All {count} writes that were acknowledged to the second pod are there.", GREEN))


def invite(dead: str) -> None:
    heading("The cluster is still running. Try:")
    for command in (
        "run kubectl get qc demo -o yaml",
        f"run kubectl exec -n {CLIENTS} client -- etcdctl member list -w table",
        f"power-on {dead}",
        "run kubectl scale qc demo --replicas=5",
        f"power-off {min(set(NODES) - {dead})}",
    ):
        say(f"{LAB} {command}")
    heading("To stop it and delete its data:")
    say(f"{LAB} down")


def main() -> None:
    lab = Lab("demo")
    try:
        start_kubernetes(lab)
        operator = install_operator(lab)
        cluster = create_cluster(lab)
        client = write_data(cluster)
        with writing_to(cluster) as writer:
            dead = cut_power(cluster, operator)
            check_data(client, writer)
    except KeyboardInterrupt:
        sys.exit(f"\nInterrupted. To stop what is running: {LAB} down")
    except (ApiError, AssertionError, CommandError, TimeoutError) as error:
        sys.exit(
            f"\nThe demo failed: {error}\n"
            f"To look around: {LAB} run kubectl describe qc demo\n"
            f"                {LAB} run kubectl describe pods -n {OPERATOR}\n"
            f"To stop it:     {LAB} down"
        )
    invite(dead)


if __name__ == "__main__":
    main()
