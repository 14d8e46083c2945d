"""The lab's Kubernetes API, through the socket of `kubectl proxy`.

A call costs a hundredth of what starting kubectl does, which matters to tests that poll.
"""

import http.client
import json
import socket
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

Object = dict[str, Any]

_GROUPS = {
    "customresourcedefinitions": "apis/apiextensions.k8s.io/v1",
    "deployments": "apis/apps/v1",
    "endpointslices": "apis/discovery.k8s.io/v1",
    "leases": "apis/coordination.k8s.io/v1",
    "mutatingwebhookconfigurations": "apis/admissionregistration.k8s.io/v1",
    "poddisruptionbudgets": "apis/policy/v1",
    "podmonitors": "apis/monitoring.coreos.com/v1",
    "prometheusrules": "apis/monitoring.coreos.com/v1",
    "quorateclusters": "apis/quorate.io/v1alpha1",
    "quorateoperations": "apis/quorate.io/v1alpha1",
    "quoratebackups": "apis/quorate.io/v1alpha1",
    "quoratequotas": "apis/quorate.io/v1alpha1",
    "quorateroles": "apis/quorate.io/v1alpha1",
    "quorateusers": "apis/quorate.io/v1alpha1",
    "rolebindings": "apis/rbac.authorization.k8s.io/v1",
    "roles": "apis/rbac.authorization.k8s.io/v1",
    "storageclasses": "apis/storage.k8s.io/v1",
}


class ApiError(Exception):
    """An error from the API server."""

    def __init__(self, code: int, message: str):
        super().__init__(f"{code}: {message}")
        self.code = code


def name_of(item: Object) -> str:
    return item["metadata"]["name"]


def uid_of(item: Object) -> str:
    return item["metadata"]["uid"]


def _path(kind: str, namespace: str = "", name: str = "", **query: str) -> str:
    scope = namespace and f"namespaces/{namespace}"
    parts = filter(None, [_GROUPS.get(kind, "api/v1"), scope, kind, name])
    return f"/{'/'.join(parts)}?{urlencode(query)}"


class Api:
    """`kind` is a plural such as "pods". A `name` may end in a subresource: "demo-1/log".

    With no namespace, a call is about the whole cluster. Any thread may call.
    """

    def __init__(self, lab_dir: Path, as_user: str = ""):
        self._socket = str(lab_dir / "api.sock")
        self._identity = {"Impersonate-User": as_user} if as_user else {}

    def get(self, kind: str, name: str, namespace: str = "") -> Object:
        return json.loads(self._call("GET", _path(kind, namespace, name)))

    def find(self, kind: str, name: str, namespace: str = "") -> Object | None:
        try:
            return self.get(kind, name, namespace)
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    def list(self, kind: str, namespace: str = "", **query: str) -> list[Object]:
        return json.loads(self._call("GET", _path(kind, namespace, **query)))["items"]

    def create(self, kind: str, body: Object, namespace: str = "", **query: str) -> Object:
        return json.loads(self._call("POST", _path(kind, namespace, **query), body))

    def patch(
        self, kind: str, name: str, patch: Object, namespace: str = "", **query: str
    ) -> Object:
        return json.loads(self._call("PATCH", _path(kind, namespace, name, **query), patch))

    def delete(self, kind: str, name: str, namespace: str = "", **query: str) -> None:
        """Does not wait for the object to go. One that is gone already is no error."""
        try:
            self._call("DELETE", _path(kind, namespace, name, **query))
        except ApiError as error:
            if error.code != 404:
                raise

    def log(self, pod: str, namespace: str, **query: str) -> str:
        path = _path("pods", namespace, f"{pod}/log", **query)
        return self._call("GET", path).decode(errors="replace")

    def evict(self, pod: str, namespace: str, dry_run: bool = False) -> bool:
        """Asks as `kubectl drain` does. False means that a PodDisruptionBudget refused."""
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        query = {"dryRun": "All"} if dry_run else {}
        try:
            self._call("POST", _path("pods", namespace, f"{pod}/eviction", **query), eviction)
        except ApiError as error:
            if error.code != 429:
                raise
            return False
        return True

    def watch(self, kind: str, namespace: str = "") -> Iterator[Object]:
        """Yields each existing object, then each change, until the server ends the watch."""
        with closing(self._connect(timeout=None)) as connection:
            for line in self._send(connection, "GET", _path(kind, namespace, watch="true"), None):
                event = json.loads(line)
                if event["type"] in ("ADDED", "MODIFIED"):
                    yield event["object"]

    def _call(self, method: str, path: str, body: Object | None = None) -> bytes:
        with closing(self._connect(timeout=60)) as connection:
            return self._send(connection, method, path, body).read()

    def _connect(self, timeout: float | None) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(timeout)
        connection.sock.connect(self._socket)
        return connection

    def _send(
        self, connection: http.client.HTTPConnection, method: str, path: str, body: Object | None
    ) -> http.client.HTTPResponse:
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        text = None if body is None else json.dumps(body)
        connection.request(method, path, text, {"Content-Type": media} | self._identity)
        response = connection.getresponse()
        if response.status >= 400:
            raise ApiError(response.status, response.read().decode())
        return response
