"""The operator, installed from the chart and images as they are shipped."""

import json
from collections.abc import Iterator
from pathlib import Path

from e2e.harness.lab import ROOT, Lab, is_ready, node_of
from e2e.lab.api import Object, name_of, uid_of
from e2e.waiting import wait_for

NAMESPACE = "quorate-system"
CHART = "charts/quorate"
IMAGES = ROOT / "build/images"
INSTALL = f"helm install quorate {CHART} -n {NAMESPACE} --create-namespace"
REPLICAS = 2


class Installation:
    def __init__(self, lab: Lab):
        self._lab = lab
        self._api = lab.api

    def install(self, *values: str, chart: str | Path = CHART, images: Path = IMAGES) -> None:
        """Replaces an earlier installation, so that a lab that stays up runs the current build.

        Each of `values` is KEY=VALUE.
        """
        self._lab.load(images / "quorate.tar", images / "quorate-operator.tar")
        if self._api.find("namespaces", NAMESPACE):
            self.uninstall()
        self._lab.create_namespace(NAMESPACE)
        command = [str(chart) if word == CHART else word for word in INSTALL.split()]
        self._lab.run(*command, *(f"--set={value}" for value in values))
        self.wait_until_available()

    def upgrade(self, *values: str) -> None:
        """All other values return to their defaults."""
        command = f"helm upgrade quorate charts/quorate -n {NAMESPACE} --reset-values"
        self._lab.run(*command.split(), *(f"--set={value}" for value in values))

    def uninstall(self) -> None:
        self._lab.run("helm", "uninstall", "quorate", "-n", NAMESPACE, "--ignore-not-found")
        wait_for("the old operator to stop", lambda: not self.pods())
        # The operator lost its rights before it could release the lease.
        self._lab.run("kubectl", "delete", "leases", "--all", "-n", NAMESPACE)

    def pods(self) -> list[Object]:
        return self._api.list(
            "pods", NAMESPACE, labelSelector="app.kubernetes.io/name=quorate-operator"
        )

    def nodes(self) -> set[str]:
        return {node_of(pod) for pod in self.pods()}

    def active(self) -> Object:
        """The pod that holds the lease. Waits until a ready pod holds it."""

        def holder() -> Object | None:
            leases = self._api.list("leases", NAMESPACE)
            holders = " ".join(lease["spec"].get("holderIdentity") or "" for lease in leases)
            return next((p for p in self.pods() if is_ready(p) and name_of(p) in holders), None)

        return wait_for("a replica of the operator to hold the lease", holder, timeout=90)

    def wait_until_available(self) -> None:
        """Waits until both replicas are ready, and one of them is active."""

        def available() -> bool:
            return [is_ready(pod) for pod in self.pods()] == [True] * REPLICAS

        wait_for("both replicas of the operator", available, timeout=120, interval=0.25)
        self._wait_for_renewal()

    def _wait_for_renewal(self) -> None:
        # A lease keeps the name of a dead holder until it expires.
        def renewals() -> list[str | None]:
            return [item["spec"].get("renewTime") for item in self._api.list("leases", NAMESPACE)]

        before = renewals()
        wait_for("the operator to renew its lease", lambda: renewals() != before, timeout=90)
        self.active()

    def kill(self) -> None:
        """Kills the active replica with no warning, and waits until a replica is active again."""
        self._lab.signal(self.active(), "SIGKILL")
        self._wait_for_renewal()

    def restart(self) -> None:
        """Replaces both pods."""
        old = self.pods()
        for pod in old:
            self._api.delete("pods", name_of(pod), NAMESPACE)
        uids = set(map(uid_of, old))
        wait_for("the old operator to stop", lambda: uids.isdisjoint(map(uid_of, self.pods())))
        self.wait_until_available()

    def writes_in(self, namespace: str) -> list[str]:
        """Every write that the operator has sent there, even one that changed nothing."""
        return [
            _describe(request)
            for request in self._requests()
            if request["verb"] not in ("get", "list", "watch")
            and request.get("objectRef", {}).get("namespace") == namespace
        ]

    def forbidden_in(self, namespace: str) -> set[str]:
        """The operator's requests there that its roles do not allow."""
        return {
            _describe(request)
            for request in self._requests()
            if request.get("annotations", {}).get("authorization.k8s.io/decision") == "forbid"
            and request.get("objectRef", {}).get("namespace") == namespace
        }

    def _requests(self) -> Iterator[Object]:
        # What follows the last newline is still being written.
        for line in (self._lab.dir / "control/audit.log").read_text().split("\n")[:-1]:
            request = json.loads(line)
            if request["user"]["username"].startswith(f"system:serviceaccount:{NAMESPACE}:"):
                yield request


def _describe(request: Object) -> str:
    return f"{request['verb']} {request['requestURI']}"
