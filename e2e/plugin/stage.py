"""A user with kubectl, and a namespace in which the test stands in for the operator and the
kubelet."""

import os
import secrets
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from e2e.harness.control_plane import ControlPlane
from e2e.lab.api import Object, name_of
from e2e.process.members import ROOT
from e2e.waiting import wait_for

CLUSTER_ID = "5f1c0e7a9b3d2c41"
LABELS = {"app.kubernetes.io/managed-by": "quorate-operator", "quorate.io/cluster": "demo"}

# The exit codes of `status`.
DEGRADED, NOT_SERVING = 3, 4

# Only keeps a broken test from hanging.
WAIT_TIMEOUT = 120

# port-forward needs a kubelet. In its place, this names the address in the file POD:PORT, or stays
# silent as for a node that is down. It notes its arguments. All else goes to the real kubectl.
KUBECTL = """#!/bin/sh
[ "$1" = port-forward ] || exec '{kubectl}' "$@"
echo "$@" >>'{routes}/asked'
route="{routes}/${{2#pod/}}$3"
[ ! -f "$route" ] || echo "Forwarding from $(cat "$route") -> ${{3#:}}"
exec sleep 600
"""


def _kubectl_of_the_server() -> Path:
    server = shutil.which("kube-apiserver")
    assert server, "kube-apiserver is missing; run `tools/install plugin`, then `source tools/env`"
    beside = Path(server).with_name("kubectl")
    return beside if beside.exists() else Path(shutil.which("kubectl") or "kubectl")


class Run:
    """A command that is under way, in a process group of its own as under a shell."""

    def __init__(self, command: list[str], stem: Path, **options: Any) -> None:
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            self.process = subprocess.Popen(command, start_new_session=True, **streams | options)

    @property
    def out(self) -> str:
        return self._out.read_text()

    @property
    def err(self) -> str:
        return self._err.read_text()

    @property
    def code(self) -> int:
        """Waits for the command to exit."""
        return self.process.wait(WAIT_TIMEOUT)

    def wait_until_it_says(self, text: str) -> None:
        wait_for(
            repr(text), lambda: text in self.err or self.process.poll() is not None, WAIT_TIMEOUT
        )
        assert text in self.err

    def press_ctrl_c(self) -> None:
        os.killpg(self.process.pid, signal.SIGINT)

    def descendants(self) -> list[int]:
        """The descendants that still run, even if they have been reparented."""
        found = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                state, _, _, session = stat.read_text().rpartition(")")[2].split()[:4]
                if int(session) == self.process.pid != int(stat.parent.name) and state != "Z":
                    found.append(int(stat.parent.name))
        return found


class Stage:
    def __init__(self, plane: ControlPlane, folder: Path) -> None:
        self.api = plane.api
        self.folder = folder
        self.namespace = self.new_namespace()
        self.runs: list[Run] = []
        for name in ("bin", "routes", "home"):
            (folder / name).mkdir()
        script = KUBECTL.format(kubectl=_kubectl_of_the_server(), routes=folder / "routes")
        (folder / "bin/kubectl").write_text(script)
        (folder / "bin/kubectl").chmod(0o755)
        self.environment = {
            "PATH": f"{folder}/bin:{ROOT}/build/bin:{os.environ['PATH']}",
            "HOME": str(folder / "home"),
            "KUBECONFIG": str(plane.folder / "kubeconfig"),
        }

    def new_namespace(self) -> str:
        name = f"test-{secrets.token_hex(3)}"
        self.api.create("namespaces", {"metadata": {"name": name}})
        self.api.create("serviceaccounts", {"metadata": {"name": "default"}}, name)
        return name

    def start(self, *command: str, env: dict[str, str] | None = None, **options: Any) -> Run:
        stem = self.folder / f"run{len(self.runs)}"
        environment = self.environment | (env or {})
        self.runs.append(Run(list(command), stem, env=environment, cwd=self.folder, **options))
        return self.runs[-1]

    def plugin(self, command: str, *arguments: str, **options: Any) -> Run:
        """Starts `kubectl quorate` in this namespace."""
        return self.start(
            "kubectl", "quorate", command, "-n", self.namespace, *arguments, **options
        )

    def output(self, command: str, *arguments: str, **options: Any) -> str:
        run = self.plugin(command, *arguments, **options)
        assert run.code == 0, run.err
        return run.out

    def status(self, *arguments: str, code: int) -> str:
        """What `status` prints. `code` is the expected exit code."""
        run = self.plugin("status", *arguments)
        assert run.code == code, run.out + run.err
        return run.out

    def refusal(self, command: str, *arguments: str, code: int = 1, **options: Any) -> str:
        run = self.plugin(command, *arguments, **options)
        assert run.code == code, run.out + run.err
        return run.err

    def create_cluster(self, name: str = "demo", namespace: str = "", **spec: object) -> None:
        """With the status of three healthy members."""
        namespace = namespace or self.namespace
        kind = {"apiVersion": "quorate.io/v1alpha1", "kind": "QuorateCluster"}
        self.api.create(
            "quorateclusters", kind | {"metadata": {"name": name}, "spec": spec}, namespace
        )
        status = {
            "observedGeneration": 1,
            "phase": "Healthy",
            "clusterID": CLUSTER_ID,
            "replicas": 3,
            "readyReplicas": 3,
            "members": [{"name": f"{name}-{n}", "role": "Voter"} for n in (1, 2, 3)],
            "conditions": [{"type": "Available", "status": "True"}],
        }
        self.api.patch("quorateclusters", f"{name}/status", {"status": status}, namespace)

    def set_status(self, kind: str, name: str, **status: object) -> None:
        self.api.patch(kind, f"{name}/status", {"status": status}, self.namespace)

    def create_secret(self, name: str, data: dict[str, str]) -> None:
        secret = {"metadata": {"name": name, "labels": LABELS}, "stringData": data}
        self.api.create("secrets", secret, self.namespace)

    def route(self, pod: str, port: int, address: str) -> None:
        (self.folder / f"routes/{pod}:{port}").write_text(address)

    def requests(self) -> list[Object]:
        kinds = ("quorateoperations", "quoratebackups")
        return [each for kind in kinds for each in self.api.list(kind, self.namespace)]

    def await_request(self) -> str:
        (request,) = wait_for("a request", self.requests, WAIT_TIMEOUT)
        return name_of(request)

    def close(self) -> None:
        for run in self.runs:
            run.process.kill()
            run.process.wait()
            # pytest shows this only for a test that failed.
            print(f"---- {run.process.args!r}\n{run.out[-4000:]}{run.err[-4000:]}")
        for run in self.runs:
            wait_for("all that it started to end", lambda: not run.descendants())  # noqa: B023


@contextmanager
def terminal() -> Iterator[tuple[int, int]]:
    """The two ends of a pseudo-terminal: the user's and the program's."""
    ends = os.openpty()
    try:
        yield ends
    finally:
        for end in ends:
            os.close(end)
