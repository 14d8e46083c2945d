"""Clients in the test's own process. They call each member directly, through its JSON gateway."""

import base64
import http.client
import itertools
import json
import socket
import ssl
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from e2e.harness.cluster import WAIT_TIMEOUT, Cluster
from e2e.harness.lab import address_of, is_ready
from e2e.lab.api import Object
from e2e.process.clients import Refused, b64
from e2e.waiting import wait_for

# What a call raises if it is refused, by TLS or by the member.
FAILURES = (Refused, OSError, http.client.HTTPException)


def ready_addresses(cluster: Cluster) -> list[str]:
    return [address_of(pod) for pod in cluster.objects("pods").values() if is_ready(pod)]


class Login:
    """The holder of a Secret like NAME-root. It presents a certificate if the Secret has one."""

    def __init__(self, cluster: Cluster, secret: dict[str, str], token: str = ""):
        self._cluster = cluster
        self._secret = secret
        self._token = token
        self._tls = ssl.create_default_context(cadata=secret["ca.crt"])
        if "tls.crt" in secret:
            with tempfile.TemporaryDirectory() as folder:
                pair = Path(folder) / "pair.pem"
                pair.write_text(secret["tls.crt"] + secret["tls.key"])
                self._tls.load_cert_chain(pair)

    def anonymous(self) -> "Login":
        return Login(self._cluster, {key: self._secret[key] for key in ("ca.crt", "host")})

    def by_password(self) -> "Login":
        anonymous = self.anonymous()
        name, password = self._secret["username"], self._secret["password"]
        token = anonymous.post("auth/authenticate", name=name, password=password)["token"]
        return Login(self._cluster, anonymous._secret, token)

    def post(self, path: str, /, at: str = "", **fields: object) -> Object:
        """Calls /v3/`path` on the member with the address `at`, or on any."""
        with closing(http.client.HTTPConnection(self._secret["host"])) as connection:
            connection.sock = self._connect(at)
            headers = {"Authorization": self._token} if self._token else {}
            connection.request("POST", f"/v3/{path}", json.dumps(fields), headers)
            response = connection.getresponse()
            body: Object = json.load(response)
        if response.status != 200:
            raise Refused(body["message"], body["code"])
        return body

    def put(self, key: str, at: str = "") -> Object:
        return self.post("kv/put", at, key=b64(key), value=b64("value"))

    def stored(self) -> set[str]:
        found = self.post("kv/range", key=b64("\0"), range_end=b64("\0"), keys_only=True)
        return {base64.b64decode(each["key"]).decode() for each in found.get("kvs", [])}

    def served(self) -> set[bytes | None]:
        """The certificates, in DER, that the members present."""
        certificates = set()
        for address in ready_addresses(self._cluster):
            with self._connect(address) as connection:
                certificates.add(connection.getpeercert(binary_form=True))
        return certificates

    def _connect(self, address: str) -> ssl.SSLSocket:
        address = address or wait_for("a ready member", lambda: ready_addresses(self._cluster))[0]
        with self._cluster.lab.network():
            plain = socket.create_connection((address, 2379), timeout=20)
        return self._tls.wrap_socket(plain, server_hostname=self._secret["host"])


def _write_once(cluster: Cluster, name: str, key: str, address: str) -> None:
    while True:
        secret = cluster.secret(name)
        try:
            Login(cluster, secret).put(key, address)
            return
        except FAILURES:
            if cluster.secret(name) == secret:
                raise


def _write_with_retries(cluster: Cluster, name: str, key: str) -> None:
    def write() -> Object:
        return Login(cluster, cluster.secret(name)).put(key)

    wait_for(f"the write of {key}", write, timeout=WAIT_TIMEOUT / 5, ignoring=FAILURES)


@contextmanager
def always_writing(cluster: Cluster, secret: str, retries: bool = False) -> Iterator[None]:
    """Raises if a write with that Secret, as it is at the time, fails or is lost within the block.

    Without `retries`, each member in turn must take a write on a new connection at the first try,
    unless the Secret has changed meanwhile.
    """
    done = threading.Event()
    addresses = itertools.cycle(ready_addresses(cluster))
    written: list[str] = []

    def write() -> None:
        while not done.wait(0.1):
            key = f"steady/{len(written)}"
            if retries:
                _write_with_retries(cluster, secret, key)
            else:
                _write_once(cluster, secret, key, next(addresses))
            written.append(key)

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            wait_for("a first write", lambda: written or writing.done())
            yield
        finally:
            done.set()
        writing.result()
    if lost := set(written) - Login(cluster, cluster.root_secret()).stored():
        raise AssertionError(f"acknowledged writes are lost: {sorted(lost)}")
