"""A cluster for which no pod runs, so that it waits for its first member."""

from e2e.harness.control_plane import ControlPlane
from e2e.lab.api import Object
from e2e.resources.authors import manifest
from e2e.waiting import wait_for

CLUSTERS = "quorateclusters"


class Demo:
    def __init__(self, plane: ControlPlane, namespace: str) -> None:
        self.api = plane.api
        self.namespace = namespace

    def create(self, **spec: object) -> None:
        self.api.create(
            CLUSTERS, manifest("QuorateCluster", {"replicas": 1} | spec), self.namespace
        )

    def edit(self, **spec: object) -> None:
        self.api.patch(CLUSTERS, "demo", {"spec": spec}, self.namespace)

    def wait_for_reason(self, *reasons: str) -> str:
        """Returns the message of the condition Ready."""

        def message() -> str:
            resource = self.api.get(CLUSTERS, "demo", self.namespace)
            ready = resource["status"]["conditions"][0]
            assert ready["observedGeneration"] == resource["metadata"]["generation"]
            assert ready["reason"] in reasons, ready
            return str(ready["message"])

        return wait_for(str(reasons), message, ignoring=(KeyError, AssertionError))

    def pod(self) -> Object:
        return wait_for("a pod", lambda: self.api.find("pods", "demo-1", self.namespace))

    def arguments(self) -> list[str]:
        return list(self.pod()["spec"]["containers"][0]["args"])
