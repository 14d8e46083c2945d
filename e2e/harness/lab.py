"""One lab (e2e/lab), and the faults that it can inject."""

import ctypes
import json
import os
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from e2e.lab.api import Api, ApiError, Object, name_of
from e2e.waiting import wait_for

ROOT = Path(__file__).resolve().parents[2]

# Members and the operator run on the first four nodes. The fifth is kept for clients, which
# must outlive every fault.
NODES = ("node1", "node2", "node3", "node4")
CLIENT_NODE = "node5"

# Simulates a full node. A cordon would also make the operator move members off the node.
FULL = {"key": "lab.quorate.io/full", "effect": "NoSchedule"}


class CommandError(Exception):
    """A command failed. The text holds all that it printed."""


def node_of(pod: Object) -> str:
    return pod["spec"]["nodeName"]


def address_of(pod: Object) -> str:
    return pod["status"]["podIP"]


def addresses_on(node: str) -> str:
    """The range that holds the node's pods, future ones too."""
    return f"10.78.{node.removeprefix('node')}.0/24"


def is_ready(pod: Object) -> bool:
    conditions = {c["type"]: c["status"] for c in pod["status"].get("conditions", [])}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]


def _enter_network(namespace: IO[str]) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0) != 0:
        raise OSError(ctypes.get_errno(), f"cannot enter {namespace.name}")


class Lab:
    def __init__(self, name: str):
        self.name = name
        self.dir = Path("/var/lib/quorate-lab") / name
        self.api = Api(self.dir)

    def is_up(self) -> bool:
        try:
            self._lab("run", "true")
        except CommandError:
            return False
        return True

    def up(self, domain: str = "cluster.local", ends_with_process: bool = False) -> None:
        owner = ["--owner", str(os.getpid())] if ends_with_process else []
        self._lab("up", "--nodes", str(len(NODES) + 1), "--domain", domain, *owner)
        self.reset()

    def down(self) -> None:
        self._lab("down")

    def reset(self) -> None:
        """Ends every fault: all nodes are on, joined and open to pods."""
        self.heal()
        self.power_on(*NODES)
        for node in NODES:
            self.api.patch("nodes", node, {"spec": {"unschedulable": False, "taints": None}})
        self.taint(CLIENT_NODE, {"key": "lab.quorate.io/clients", "effect": "NoSchedule"})

    @property
    def domain(self) -> str:
        return (self.dir / "domain").read_text().strip()

    def run(self, *command: str, stdin: str = "") -> str:
        """Runs a command such as kubectl or helm, from the project's root. Returns its output."""
        return self._lab("run", *command, stdin=stdin)

    @contextmanager
    def network(self) -> Iterator[None]:
        """Within the block, this thread and what it starts are on the control plane's network."""
        control = Path(f"/run/netns/quorate-{self.name}-control")
        with Path("/proc/thread-self/ns/net").open() as own, control.open() as labs:
            _enter_network(labs)
            try:
                yield
            finally:
                _enter_network(own)

    def apply(self, manifest: Object, *flags: str) -> str:
        return self.run("kubectl", "apply", "--filename=-", *flags, stdin=json.dumps(manifest))

    def create_namespace(self, name: str) -> None:
        """Its pods must pass the `restricted` Pod Security level."""
        if not self.api.find("namespaces", name):
            labels = {"pod-security.kubernetes.io/enforce": "restricted"}
            self.api.create("namespaces", {"metadata": {"name": name, "labels": labels}})

    def load(self, *archives: Path) -> None:
        self._lab("load", *map(str, archives))

    def power_off(self, *nodes: str) -> None:
        self._lab("power-off", *nodes)

    def power_on(self, *nodes: str) -> None:
        self._lab("power-on", *nodes)

    def schedule_only_on(self, nodes: Iterable[str]) -> None:
        """Makes the other nodes take no new pod, as if they were full."""
        chosen = set(nodes)
        for node in NODES:
            self._edit_taints(
                node, lambda old: old["key"] != FULL["key"], None if node in chosen else FULL
            )

    def taint(self, node: str, taint: Object | None) -> None:
        """Replaces the node's taints. Kubernetes puts back those that follow from its state."""
        self._edit_taints(node, lambda old: old["key"] == FULL["key"], taint)

    def cordon(self, node: str, cordoned: bool = True) -> None:
        self.api.patch("nodes", node, {"spec": {"unschedulable": cordoned}})

    def _edit_taints(self, node: str, keep: Callable[[Object], bool], add: Object | None) -> None:
        def edit() -> Object:
            seen = self.api.get("nodes", node)
            taints = [*filter(keep, seen["spec"].get("taints", [])), *([add] if add else [])]
            version = {"resourceVersion": seen["metadata"]["resourceVersion"]}
            return self.api.patch("nodes", node, {"metadata": version, "spec": {"taints": taints}})

        wait_for(f"the taints of {node} to be written", edit, ignoring=(ApiError,))

    def signal(self, pod: Object, signal: str) -> None:
        """Signals the pod's container, behind the kubelet's back."""
        container = pod["status"]["containerStatuses"][0]["containerID"]
        self._lab("signal", node_of(pod), container.removeprefix("containerd://"), signal)

    def wipe_disk(self, pod: Object) -> None:
        """Erases the pod's volume. Its container crashes, and the kubelet starts it again."""
        # A stopped process cannot write anything back.
        self.signal(pod, "SIGSTOP")
        self._lab("wipe", self.disk_of(pod).name)
        self.signal(pod, "SIGKILL")

    def disk_of(self, pod: Object) -> Path:
        """The folder that is the pod's volume."""
        (volume,) = (v for v in pod["spec"]["volumes"] if "persistentVolumeClaim" in v)
        name = volume["persistentVolumeClaim"]["claimName"]
        pvc = self.api.get("persistentvolumeclaims", name, pod["metadata"]["namespace"])
        return self.dir / "volumes" / pvc["spec"]["volumeName"]

    def partition(self, these: Iterable[str], those: Iterable[str]) -> None:
        """Drops all traffic between two sets of pod addresses or ranges."""
        self._lab("partition", ",".join(these), ",".join(those))

    def heal(self) -> None:
        self._lab("heal")

    def ready_nodes(self) -> set[str]:
        return {name_of(node) for node in self.api.list("nodes") if is_ready(node)}

    def _lab(self, *arguments: str, stdin: str = "") -> str:
        result = subprocess.run(
            [str(ROOT / "e2e/lab/lab"), *arguments],
            cwd=ROOT,
            env=os.environ | {"QUORATE_LAB": self.name},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=600,
        )
        if result.returncode != 0:
            raise CommandError(f"{result.stdout}{result.stderr}".strip() or " ".join(arguments))
        return result.stdout


@contextmanager
def lab_for(job: str) -> Iterator[Lab]:
    """The lab that QUORATE_LAB names, started if need be and left up; or else a throwaway one.

    A lab started here has an unusual cluster domain, so that nothing can assume cluster.local.
    """
    kept = os.environ.get("QUORATE_LAB")
    lab = Lab(kept or f"{job}-{os.getpid()}")
    try:
        if lab.is_up():
            lab.reset()
        else:
            lab.up(domain="lab.test", ends_with_process=not kept)
        yield lab
    finally:
        if not kept:
            lab.down()
