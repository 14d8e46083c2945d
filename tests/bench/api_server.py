"""A real kube-apiserver on three members: it creates, watches and lists pods, and restarts."""

import base64
import hashlib
import http.client
import json
import ssl
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any

from e2e.compat.api_server import api_server_command
from e2e.compat.programs import Program
from e2e.process.clients import Gateway, Json, b64
from e2e.process.members import HOST, CertificateAuthority, Member, new_port
from e2e.waiting import wait_for
from tests.bench.figure import Figure, Figures
from tests.bench.generator import LoadFailed
from tests.bench.measure import (
    cpu_seconds,
    cpu_seconds_once_quiet,
    database_bytes,
    disk_bytes,
    peak_memory,
    resident_memory,
)
from tests.bench.servers import LONGEST_WAIT, Server
from tests.bench.setting import find
from tests.bench.sizes import Sizes

PODS = "/api/v1/namespaces/default/pods"
CREATORS = 8
# With these and their managedFields, a pod is stored in about 10 KB.
VARIABLES = 56
NAMES_ONLY = "application/json;as=Table;v=v1;g=meta.k8s.io"


def name_of(number: int) -> str:
    return f"pod-{number:08}"


def pod(number: int) -> Json:
    def variable(index: int) -> Json:
        token = hashlib.sha256(f"{number}/{index}".encode()).hexdigest()
        host = f"service-{token[:8]}.team-{number % 997}.svc.cluster.local"
        url = f"https://{host}:8443/v1/{token[8:32]}"
        return {"name": f"SERVICE_{index}_ENDPOINT", "value": url}

    container = {"name": "app", "image": "registry.example.com/app:v1"}
    return {
        "metadata": {"name": name_of(number), "labels": {"name": name_of(number)}},
        "spec": {"containers": [container | {"env": list(map(variable, range(VARIABLES)))}]},
    }


class ApiServer:
    def __init__(self, members: Sequence[Member]) -> None:
        self._folder = members[0].cluster.folder
        self._port = new_port()
        ca = CertificateAuthority(self._folder, "api-ca")
        flags: dict[str, object] = {
            "etcd-servers": ",".join(member.client_url for member in members),
            "service-cluster-ip-range": "10.79.0.0/24",
            # No controller manager creates the account that it asks for.
            "disable-admission-plugins": "ServiceAccount",
        }
        self._command = api_server_command(self._port, ca, ca.issue("api", [f"IP:{HOST}"]), flags)
        admin = ca.issue("admin")
        self._tls = ssl.create_default_context(cafile=ca.cert)
        self._tls.load_cert_chain(admin.cert, admin.key)

    @contextmanager
    def started(self, path: str) -> Iterator[Any]:
        """Enters the block with the first successful response to `path`."""
        program = Program(self._command, self._folder / "kube-apiserver.log")

        def answer() -> Any:
            program.require_running()
            return self.get(path)

        try:
            yield wait_for("kube-apiserver", answer, LONGEST_WAIT, 0.2, (OSError, LoadFailed))
        finally:
            program.process.kill()
            program.process.wait()

    def _connect(self) -> closing[http.client.HTTPSConnection]:
        return closing(
            http.client.HTTPSConnection(HOST, self._port, timeout=120, context=self._tls)
        )

    @staticmethod
    def _response(connection: http.client.HTTPSConnection) -> http.client.HTTPResponse:
        response = connection.getresponse()
        if response.status not in (200, 201):
            raise LoadFailed(f"kube-apiserver says {response.status}: {response.read()[:500]!r}")
        return response

    def get(self, path: str, accept: str = "application/json") -> Any:
        with self._connect() as connection:
            connection.request("GET", path, headers={"Accept": accept})
            return json.load(self._response(connection))

    def create(self, numbers: range) -> None:
        headers = {
            "Content-Type": "application/json",
            "Accept": "application/vnd.kubernetes.protobuf",
        }
        with self._connect() as connection:
            for number in numbers:
                connection.request("POST", PODS, json.dumps(pod(number)), headers)
                self._response(connection).read()

    def watch(self, version: str, count: int) -> list[str]:
        """The names in the next `count` events. The API server may end a watch, so it resumes."""
        names: list[str] = []
        while len(names) < count:
            with self._connect() as connection:
                connection.request("GET", f"{PODS}?watch=true&resourceVersion={version}")
                for event in map(json.loads, self._response(connection)):
                    if event["type"] != "ADDED":
                        raise LoadFailed(f"the watch of pods was sent {str(event)[:500]}")
                    version = event["object"]["metadata"]["resourceVersion"]
                    names.append(event["object"]["metadata"]["name"])
                    if len(names) == count:
                        break
        return names

    def names(self) -> list[str]:
        names: list[str] = []
        token = ""
        while True:
            page = self.get(f"{PODS}?limit=500&includeObject=None&continue={token}", NAMES_ONLY)
            names += [row["cells"][0] for row in page["rows"]]
            if not (token := page["metadata"].get("continue")):
                return names


def check_names(what: str, names: Sequence[str], count: int) -> None:
    if sorted(names) != list(map(name_of, range(count))):
        raise LoadFailed(f"{what} has {len(names)} pods, and not each of the {count} once")


def create_and_watch(api: ApiServer, count: int) -> None:
    version = api.get(PODS)["metadata"]["resourceVersion"]
    # Not a `with` block, which after a failure would wait for the other threads.
    pool = ThreadPoolExecutor(CREATORS + 1)
    watch = pool.submit(api.watch, version, count)
    list(pool.map(api.create, [range(first, count, CREATORS) for first in range(CREATORS)]))
    check_names("the watch", watch.result(), count)
    pool.shutdown()


def stored_size(member: Member) -> int:
    reply = Gateway(member).post("kv/range", key=b64(f"/registry/pods/default/{name_of(0)}"))
    return len(base64.b64decode(reply["kvs"][0]["value"]))


def api_server(server: Server, sizes: Sizes) -> Figures:
    find("kube-apiserver", "run `tools/install compat`, then `source tools/env`")
    count = sizes.pods
    with server.cluster(3) as members:
        api = ApiServer(members)

        def now() -> tuple[float, float]:
            return time.monotonic(), cpu_seconds(members)

        def since(start: tuple[float, float], what: str) -> Figures:
            for unit, first, last in zip(("s", "s of the store's CPU"), start, now(), strict=True):
                yield Figure(f"kube-apiserver {what} {count:,} pods", unit), last - first

        with api.started("/api/v1/namespaces/default"):
            start = now()
            create_and_watch(api, count)
            yield from since(start, "creates and watches")
            start = now()
            check_names("the list", api.names(), count)
            yield from since(start, "lists")
        start = now()
        # Only a full cache answers this: until then, a list with a selector gets 429.
        last = f"{PODS}?resourceVersion=0&labelSelector=name%3D{name_of(count - 1)}"
        with api.started(last) as found:
            yield from since(start, "restarts and caches")
            if len(found["items"]) != 1:
                raise LoadFailed("the API server's cache lacks the last pod")
            check_names("the list after the restart", api.names(), count)
        cpu_seconds_once_quiet(members)
        title = f"3 members with {count:,} pods"
        yield Figure(title, "bytes in a pod"), stored_size(members[0])
        yield Figure(title, "peak MiB"), sum(map(peak_memory, members))
        yield (
            Figure(title, "MiB without files"),
            sum(resident_memory(m, "RssAnon") for m in members),
        )
        yield Figure(title, "MB of disk"), sum(disk_bytes(m.data_dir) for m in members) / 1e6
        for member in members:
            member.stop()
        yield Figure(title, "MB of database"), sum(database_bytes(m) for m in members) / 1e6
