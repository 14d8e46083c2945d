"""Kubernetes' API server alone, on loopback, and the operator as a process beside it.

It has no controllers and no nodes, so it starts in seconds, and nothing schedules or runs a pod.
"""

import json
import re
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml

from e2e.compat.api_server import api_server_command
from e2e.compat.programs import Program
from e2e.harness.installation import NAMESPACE
from e2e.lab.api import Api, ApiError
from e2e.process.members import HOST, ROOT, CertificateAuthority, Cluster, new_port
from e2e.waiting import wait_for

DOCKERFILE = ROOT / "docker/quorate-operator.Dockerfile"

AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {
            "level": "Metadata",
            "userGroups": ["system:serviceaccounts"],
            "verbs": ["create", "update", "patch", "delete", "deletecollection"],
        }
    ],
}

# Gives a program the files that a pod has, in a mount namespace of its own.
AS_IN_A_POD = """
mount -t tmpfs tmpfs /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
cp -r "$0" /var/run/secrets/kubernetes.io/serviceaccount && exec "$@"
"""


class ControlPlane:
    def __init__(self, folder: Path):
        self.folder = folder
        self.api = Api(folder)
        self.metrics_url = f"http://{HOST}:{new_port()}"
        self._port = new_port()
        self.ca = CertificateAuthority(folder, "kubernetes")
        self._kubeconfig = f"--kubeconfig={folder / 'kubeconfig'}"

    def start(self, stack: ExitStack) -> None:
        (store,) = stack.enter_context(Cluster(self.folder / "store")).start(1)
        self._write_files()
        proxy = ["kubectl", self._kubeconfig, "proxy", f"--unix-socket={self.folder}/api.sock"]
        server = stack.enter_context(self._run(self._server_command(store.client_url)))
        stack.enter_context(self._run(proxy))

        def ready() -> object:
            server.require_running()
            return self.api.find("namespaces", "default")

        wait_for("kube-apiserver", ready, 120, interval=0.5, ignoring=(OSError, ApiError))

    def install_chart(self) -> None:
        """The operator's Deployment gets no pods, but its CRDs and its rights are in place."""
        chart = str(ROOT / "charts/quorate")
        self._call("helm", "install", "quorate", chart, "-n", NAMESPACE, "--create-namespace")

        # The API server refuses to list a new kind until it has filled its cache.
        def lists() -> list[object]:
            kinds = (file.stem for file in (ROOT / "charts/quorate/crds").iterdir())
            return [self.api.list(kind) for kind in kinds]

        wait_for("the new kinds", lists, ignoring=(ApiError,))

        # With a mutating policy, it refuses a new kind until it has loaded the kind's schema too.
        def names_requesters() -> bool:
            kind = {"apiVersion": "quorate.io/v1alpha1", "kind": "QuorateOperation"}
            probe = {"metadata": {"name": "probe"}, "spec": {"cluster": "demo", "type": "Restart"}}
            created = self.api.create("quorateoperations", kind | probe, NAMESPACE, dryRun="All")
            return "annotations" in created["metadata"]

        if "mutatingadmissionpolicies" in self.kubectl("api-resources", "--output=name"):
            wait_for("the mutating policy", names_requesters, ignoring=(ApiError,))

    def upgrade_chart(self, *values: str) -> None:
        """Each of `values` is KEY=VALUE. All others return to their defaults."""
        flags = ["-n", NAMESPACE, "--reset-values", *(f"--set={value}" for value in values)]
        self._call("helm", "upgrade", "quorate", str(ROOT / "charts/quorate"), *flags)

    def kubectl(self, *arguments: str) -> str:
        return self._call("kubectl", *arguments)

    def operator(self) -> Program:
        """Starts build/bin/quorate-operator, as the chart's service account. Needs root."""
        account = self.folder / "account"
        account.mkdir(exist_ok=True)
        token = self.kubectl("create", "token", "quorate-operator", "-n", NAMESPACE)
        (account / "token").write_text(token)
        (account / "namespace").write_text(NAMESPACE)
        (account / "ca.crt").write_text(self.ca.cert.read_text())
        command = [
            *("unshare", "--mount", "sh", "-c", AS_IN_A_POD, str(account), "env"),
            f"KUBERNETES_SERVICE_HOST={HOST}",
            f"KUBERNETES_SERVICE_PORT={self._port}",
            "HOSTNAME=operator",
            *re.findall(r"^ENV (.*)", DOCKERFILE.read_text(), re.MULTILINE),
            # The image has no CA certificates of its own.
            "SSL_CERT_FILE=/dev/null",
            str(ROOT / "build/bin/quorate-operator"),
            "--member-image=localhost/quorate",
            "--cluster-domain=cluster.local",
            "--trust-requesters",
            f"--listen-metrics-url={self.metrics_url}",
        ]
        return Program(command, self.folder / "operator.log")

    def operator_writes(self) -> list[str]:
        """Each write that the operator has sent, even a no-op, except those to its Lease."""
        # What follows the last newline is still being written.
        lines = (self.folder / "audit.log").read_text().split("\n")[:-1]
        writes = (f"{each['verb']} {each['requestURI']}" for each in map(json.loads, lines))
        return [write for write in writes if "/leases" not in write]

    def _run(self, command: list[str]) -> Program:
        return Program(command, self.folder / f"{command[0]}.log", cwd=self.folder)

    def _call(self, program: str, *arguments: str) -> str:
        return subprocess.check_output([program, self._kubeconfig, *arguments], text=True)

    def _write_files(self) -> None:
        token = secrets.token_hex()
        (self.folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        (self.folder / "audit.yaml").write_text(yaml.dump(AUDIT_POLICY))
        server = {
            "server": f"https://{HOST}:{self._port}",
            "certificate-authority": str(self.ca.cert),
        }
        config = {
            "clusters": [{"name": "local", "cluster": server}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "admin"}}],
            "current-context": "local",
        }
        (self.folder / "kubeconfig").touch(mode=0o600)
        (self.folder / "kubeconfig").write_text(yaml.dump(config))

    def _server_command(self, store_url: str) -> list[str]:
        own = self.ca.issue("kube-apiserver", [f"IP:{HOST}"])
        flags: dict[str, object] = {
            "etcd-servers": store_url,
            "token-auth-file": self.folder / "tokens.csv",
            "authorization-mode": "RBAC",
            # The lab runs without them, as Kubernetes 1.34 does by default.
            "feature-gates": "MutatingAdmissionPolicy=true",
            "runtime-config": "admissionregistration.k8s.io/v1beta1=true",
            "service-cluster-ip-range": "10.79.0.0/16",
            "audit-policy-file": self.folder / "audit.yaml",
            "audit-log-path": self.folder / "audit.log",
        }
        return api_server_command(self._port, self.ca, own, flags)


@contextmanager
def control_plane(folder: Path) -> Iterator[ControlPlane]:
    """A control plane with the chart installed, and its files in `folder`."""
    with ExitStack() as stack:
        plane = ControlPlane(folder)
        plane.start(stack)
        plane.install_chart()
        yield plane
