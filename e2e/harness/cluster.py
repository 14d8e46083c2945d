"""One QuorateCluster, as its owner sees it through Kubernetes."""

import base64
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from e2e.harness.lab import Lab
from e2e.lab.api import Object, name_of, uid_of
from e2e.waiting import wait_for

KIND = "quorateclusters"

# Far more than anything should take, even on a busy machine.
WAIT_TIMEOUT = 150


def replace_after(seconds: int) -> Object:
    """A value for `spec.recovery`."""
    return {"memberReplacement": {"unreachableFor": f"{seconds}s"}}


def steps_of(operations: list[Object]) -> list[tuple[str, str]]:
    """The membership changes of those history entries, as (action, member)."""
    return [
        (step["action"], step["member"])
        for operation in operations
        for step in operation.get("steps", [])
        if step["action"] in ("AddLearner", "Promote", "Remove")
    ]


class Cluster:
    def __init__(self, lab: Lab, namespace: str, name: str = "demo"):
        self.lab = lab
        self.namespace = namespace
        self.name = name
        self._api = lab.api

    def manifest(self, **spec: object) -> Object:
        return {
            "apiVersion": "quorate.io/v1alpha1",
            "kind": "QuorateCluster",
            "metadata": {"name": self.name, "namespace": self.namespace},
            "spec": spec,
        }

    def apply(self, **spec: object) -> None:
        self.lab.apply(self.manifest(**spec))

    def create(self, **spec: object) -> None:
        """Applies the spec, and waits until the cluster matches it."""
        self.apply(**spec)
        self.wait_until_ready()

    def edit(self, **spec: object) -> None:
        self._api.patch(KIND, self.name, {"spec": spec}, self.namespace)

    def submit(self, kind: str, name: str, **spec: object) -> None:
        """Creates a resource that names this cluster, such as a QuorateOperation."""
        manifest: Object = self.manifest(cluster=self.name, **spec) | {"kind": kind}
        manifest["metadata"]["name"] = name
        self._api.create(f"{kind.lower()}s", manifest, self.namespace)

    def outcome(self, kind: str, name: str) -> Object:
        """The status of a QuorateOperation or a QuorateBackup, once it has ended."""

        def ended() -> Object | None:
            status = self.get(f"{kind.lower()}s", name).get("status", {})
            return status if status.get("phase") in ("Succeeded", "Failed") else None

        return wait_for(f"{kind} {name} to end", ended, timeout=WAIT_TIMEOUT, interval=0.2)

    def put_secret(self, name: str, values: dict[str, str]) -> None:
        metadata = {"name": name, "namespace": self.namespace}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values}
        self.lab.apply(secret)

    def kubectl(self, *arguments: str) -> str:
        return self.lab.run("kubectl", "--namespace", self.namespace, *arguments)

    def delete(self) -> None:
        """Waits until the resource and its pods are gone."""
        self._api.delete(KIND, self.name, self.namespace)
        self.wait("the resource to go", lambda: not self._api.find(KIND, self.name, self.namespace))
        self.wait("the pods to go", lambda: not self.objects("pods"))

    def resource(self) -> Object:
        return self._api.get(KIND, self.name, self.namespace)

    def status(self) -> Object:
        return self.resource().get("status", {})

    def condition(self, kind: str) -> Object:
        conditions = self.status().get("conditions", [])
        return next((c for c in conditions if c["type"] == kind), {"status": "Unknown"})

    def members(self) -> dict[str, Object]:
        return {member["name"]: member for member in self.status().get("members", [])}

    def member_ids(self) -> dict[str, str]:
        return {name: member.get("id", "") for name, member in self.members().items()}

    def leader(self) -> str:
        return wait_for("a leader", lambda: self.status().get("leader"))

    def followers(self) -> list[str]:
        return sorted(self.members().keys() - {self.leader()})

    def node_of(self, member: str) -> str:
        return self.members()[member]["node"]

    def history(self) -> list[Object]:
        return self.status().get("history", [])

    def get(self, kind: str, name: str) -> Object:
        return self._api.get(kind, name, self.namespace)

    def pod(self, member: str) -> Object:
        return self.get("pods", member)

    def objects(self, kind: str) -> dict[str, Object]:
        """The objects of that kind that were made for this cluster, by name."""
        found = self._api.list(
            kind, self.namespace, labelSelector=f"quorate.io/cluster={self.name}"
        )
        return {name_of(item): item for item in found}

    def uids(self, kind: str) -> dict[str, str]:
        return {name: uid_of(item) for name, item in self.objects(kind).items()}

    def processes(self) -> dict[str, tuple[str, int]]:
        """A value that changes when any member is restarted, in whatever way."""
        return {
            name: (uid_of(pod), pod["status"]["containerStatuses"][0]["restartCount"])
            for name, pod in self.objects("pods").items()
        }

    def root_secret(self) -> dict[str, str]:
        return self.secret(f"{self.name}-root")

    def secret(self, name: str) -> dict[str, str]:
        data = self.get("secrets", name)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def is_ready(self, without: str = "") -> bool:
        """Ready is true for the current spec, and the member `without` is not among the members."""
        resource = self.resource()
        status = resource.get("status", {})
        wanted = ("Ready", "True", resource["metadata"]["generation"])
        ready = any(
            (c["type"], c["status"], c.get("observedGeneration")) == wanted
            for c in status.get("conditions", [])
        )
        return ready and all(member["name"] != without for member in status["members"])

    def wait(self, what: str, probe: Callable[[], object]) -> None:
        wait_for(what, probe, timeout=WAIT_TIMEOUT, interval=0.2)

    def wait_until_ready(self, without: str = "") -> None:
        what = f"{self.name} to be Ready" + (without and f" without {without}")
        self.wait(what, lambda: self.is_ready(without))

    def wait_for_cleanup(self) -> None:
        """Waits until only the members' pods and PVCs are left."""

        def tidy() -> bool:
            pods, pvcs = self.objects("pods"), self.objects("persistentvolumeclaims")
            return pods.keys() == pvcs.keys() == self.members().keys()

        self.wait("the pods and PVCs of former members to go", tidy)


@contextmanager
def scratch_cluster(lab: Lab) -> Iterator[Cluster]:
    """A cluster that is not yet applied, in a new namespace. Afterwards the lab is as before."""
    cluster = Cluster(lab, f"test-{secrets.token_hex(3)}")
    lab.create_namespace(cluster.namespace)
    try:
        yield cluster
    finally:
        lab.reset()
        lab.api.delete("namespaces", cluster.namespace)
        cluster.delete()
