"""A kube-apiserver on loopback, and its client."""

import http.client
import itertools
import json
import ssl
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from e2e.compat.accounts import MOUNT
from e2e.compat.programs import Program
from e2e.manual.recipes import Recipe
from e2e.process.members import HOST, CertificateAuthority, Cluster, KeyPair, new_port
from e2e.waiting import wait_for

WAIT_TIMEOUT = 120
MAPS = "/api/v1/namespaces/default/configmaps"
RECIPE = Recipe("kube-apiserver.md")


def api_server_command(
    port: int, ca: CertificateAuthority, own: KeyPair, more: dict[str, object]
) -> list[str]:
    """`own` also signs service account tokens. `more` must have the flags that point to etcd."""
    flags = {
        "bind-address": HOST,
        "advertise-address": HOST,
        "secure-port": port,
        "endpoint-reconciler-type": "none",
        "tls-cert-file": own.cert,
        "tls-private-key-file": own.key,
        "client-ca-file": ca.cert,
        "service-account-issuer": "https://kubernetes.default.svc",
        "service-account-key-file": own.cert,
        "service-account-signing-key-file": own.key,
        "enable-priority-and-fairness": "false",
    }
    return ["kube-apiserver", *(f"--{name}={value}" for name, value in (flags | more).items())]


class ApiServer:
    """On the members of `cluster`, with the flags of the manual and the files in its folder."""

    def __init__(self, cluster: Cluster) -> None:
        self._port = new_port()
        self._ca = cluster.client_ca
        self._folder = cluster.folder
        self._endpoints = ",".join(each.client_url for each in cluster.members)
        admin = self._ca.issue("admin")
        self._tls = ssl.create_default_context(cafile=self._ca.cert)
        self._tls.load_cert_chain(admin.cert, admin.key)

    def command(self, more: dict[str, object]) -> list[str]:
        own = self._ca.issue("serving", [f"IP:{HOST}"])
        flags: dict[str, object] = {
            name: value.replace(MOUNT, str(self._folder))
            for name, value in RECIPE.flags("sh kube-apiserver").items()
        }
        assert str(flags["etcd-servers"]).startswith("https://")
        flags |= {
            "etcd-servers": self._endpoints,
            "service-cluster-ip-range": "10.79.0.0/24",
        } | more
        return api_server_command(self._port, self._ca, own, flags)

    @contextmanager
    def running(self, more: dict[str, object]) -> Iterator[Program]:
        with Program(self.command(more), self._folder / "kube-apiserver.log") as program:

            def ready() -> bool:
                program.require_running()
                return self.succeeds("/readyz") and self.succeeds("/api/v1/namespaces/default")

            wait_for("kube-apiserver", ready, WAIT_TIMEOUT, interval=0.5, ignoring=(OSError,))
            yield program

    @contextmanager
    def request(self, path: str, body: object = None) -> Iterator[http.client.HTTPResponse]:
        connection = http.client.HTTPSConnection(
            HOST, self._port, timeout=WAIT_TIMEOUT, context=self._tls
        )
        with closing(connection):
            headers = {"Content-Type": "application/json"}
            connection.request(
                "POST" if body else "GET", path, json.dumps(body) if body else None, headers
            )
            yield connection.getresponse()

    def succeeds(self, path: str, body: object = None) -> bool:
        with self.request(path, body) as response:
            return response.status in (200, 201)

    def get(self, path: str) -> Any:
        with self.request(path) as response:
            assert response.status == 200, response.read()
            return json.load(response)

    def names(self, page_size: int = 0) -> list[str]:
        names, query = [], ""
        while True:
            page = self.get(f"{MAPS}?limit={page_size}{query}")
            names += [each["metadata"]["name"] for each in page["items"]]
            if "continue" not in page["metadata"]:
                return names
            query = f"&continue={page['metadata']['continue']}"


@contextmanager
def creating(api: ApiServer) -> Iterator[list[str]]:
    """Creates ConfigMaps, and lists those that were acknowledged."""
    acknowledged: list[str] = []
    stop = threading.Event()

    def create() -> None:
        for number in itertools.count():
            if stop.wait(0.01):
                return
            # A request that is in flight to the killed member may fail.
            if api.succeeds(MAPS, {"metadata": {"name": f"map-{number:06}"}}):
                acknowledged.append(f"map-{number:06}")

    thread = threading.Thread(target=create)
    thread.start()
    try:
        yield acknowledged
    finally:
        stop.set()
        thread.join()
