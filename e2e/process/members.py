"""Member processes on loopback, and their certificates. It starts etcd as well as quorate.

with Cluster(folder, binary="etcd", tls=True) as cluster:
    for member in cluster.start(3):
        print(member.pid, member.client_url)
"""

import http.client
import ipaddress
import itertools
import os
import random
import signal
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from e2e.waiting import wait_for

ROOT = Path(__file__).resolve().parents[2]
QUORATE = Path(os.environ.get("QUORATE_BINARY", ROOT / "build/bin/quorate"))
ETCD = os.environ.get("ETCD", "etcd")

# An address of this run's own, and ports below those that the kernel hands out, so that nothing
# takes the port of a member that is down.
HOST = str(ipaddress.ip_address("127.16.0.0") + random.SystemRandom().randrange(1, 1 << 23))
_ports = itertools.count(21000)


def new_port() -> int:
    return next(_ports)


@contextmanager
def paused(pid: int) -> Iterator[None]:
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@dataclass(frozen=True)
class KeyPair:
    cert: Path
    key: Path


class CertificateAuthority:
    """A certificate authority whose files are in `folder`."""

    def __init__(
        self, folder: Path, name: str, parent: "CertificateAuthority | None" = None
    ) -> None:
        self._folder = folder
        self._name = name
        self._serials = itertools.count()
        signer = parent._as_signer() if parent else []
        self.pair = self._request(name, [*signer, "-addext", "keyUsage=keyCertSign"])
        self.cert = self.pair.cert

    def issue(self, common_name: str, names: Sequence[str] = ()) -> KeyPair:
        """A certificate for a client, and for a server at `names`, such as "IP:127.0.0.1"."""
        options = self._as_signer()
        options += ["-addext", "basicConstraints=CA:FALSE"]
        options += ["-addext", "extendedKeyUsage=serverAuth,clientAuth"]
        if names:
            options += ["-addext", "subjectAltName=" + ",".join(names)]
        return self._request(common_name, options)

    def revocation_list(self, *revoked: KeyPair) -> bytes:
        """A certificate revocation list in PEM."""
        rows = []
        for pair in revoked:
            command = ["openssl", "x509", "-noout", "-serial", "-in", str(pair.cert)]
            serial = subprocess.check_output(command, text=True).strip().removeprefix("serial=")
            rows.append(f"R\t491231000000Z\t200101000000Z\t{serial}\tunknown\t/CN={serial}\n")
        index, settings = self._folder / "revoked.txt", self._folder / "revoked.cnf"
        index.write_text("".join(rows))
        settings.write_text(f"[ca]\ndatabase={index}\ndefault_md=sha256\ndefault_crl_days=2\n")
        command = ["openssl", "ca", "-gencrl", "-name", "ca", "-config", str(settings)]
        command += ["-cert", str(self.pair.cert), "-keyfile", str(self.pair.key)]
        return subprocess.run(command, check=True, capture_output=True).stdout

    def _as_signer(self) -> list[str]:
        return ["-CA", str(self.pair.cert), "-CAkey", str(self.pair.key)]

    def _request(self, common_name: str, options: list[str]) -> KeyPair:
        stem = f"{self._name}-{next(self._serials)}"
        pair = KeyPair(self._folder / f"{stem}.crt", self._folder / f"{stem}.key")
        command = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        files = ["-subj", f"/CN={common_name}", "-out", str(pair.cert), "-keyout", str(pair.key)]
        subprocess.run([*command.split(), *files, *options], check=True, capture_output=True)
        return pair


class Member:
    """One member's ports and files, and its process while it runs."""

    def __init__(self, cluster: "Cluster", name: str, host: str = HOST) -> None:
        scheme = "https" if cluster.tls else "http"
        self.cluster = cluster
        self.name = name
        self.host = host
        self.data_dir = cluster.folder / name
        self.client_port = new_port()
        self.peer_port = new_port()
        self.metrics_port = new_port()
        self.admin_port = new_port()
        self.client_url = f"{scheme}://{host}:{self.client_port}"
        self.peer_url = f"{scheme}://{host}:{self.peer_port}"
        # The member's own flags, which come last and so override the cluster's.
        self.flags: list[str] = []
        self._log = cluster.folder / f"{name}.log"
        self._process: subprocess.Popen[bytes] | None = None

    def command(self) -> list[str]:
        return [
            str(self.cluster.binary),
            f"--name={self.name}",
            f"--data-dir={self.data_dir}",
            f"--listen-client-urls={self.client_url}",
            f"--advertise-client-urls={self.client_url}",
            f"--listen-peer-urls={self.peer_url}",
            f"--initial-advertise-peer-urls={self.peer_url}",
            f"--listen-metrics-urls=http://{self.host}:{self.metrics_port}",
            *self.cluster.flags,
            *self.flags,
        ]

    def start(self, arguments: Sequence[str] | None = None, **variables: str) -> None:
        """`arguments` replace all of the member's flags."""
        assert not self.running, f"{self.name} runs already"
        environment = {k: v for k, v in os.environ.items() if not k.startswith("ETCD")}
        environment |= variables
        command = self.command() if arguments is None else [str(self.cluster.binary), *arguments]
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment
            )

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def log(self) -> str:
        return self._log.read_text(errors="replace") if self._log.exists() else ""

    def probe(self, path: str) -> tuple[int, str]:
        """The status and body of a GET on the metrics listener."""
        connection = http.client.HTTPConnection(self.host, self.metrics_port, timeout=30)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def wait_for_probe(self, path: str) -> None:
        def passes() -> bool:
            assert self.running, f"{self.name} has exited:\n{self.log()}"
            return self.probe(path)[0] == 200

        wait_for(f"{path} of {self.name}", passes, 30, interval=0.02, ignoring=(OSError,))

    def wait_healthy(self) -> None:
        """Waits until it serves clients and reaches a quorum. A learner can be healthy."""
        self.wait_for_probe("/health")

    def wait_for_exit(self) -> int:
        assert self._process
        return self._process.wait(timeout=30)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Sends the signal, and returns the exit code."""
        assert self._process
        self._process.send_signal(how)
        return self.wait_for_exit()

    def paused(self) -> AbstractContextManager[None]:
        return paused(self.pid)

    def kill(self) -> None:
        if self.running:
            self.stop(signal.SIGKILL)


def initial_cluster(members: Iterable[Member]) -> str:
    return "--initial-cluster=" + ",".join(f"{each.name}={each.peer_url}" for each in members)


class Cluster:
    """Members with their files in `folder`. Leaving the `with` block kills them.

    With `tls`, peers and clients both use it. Clients need a certificate only if `flags` say so.
    """

    def __init__(
        self,
        folder: Path,
        binary: str | Path = QUORATE,
        tls: bool = False,
        flags: Sequence[str] = (),
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.binary = binary
        self.tls = tls
        self.flags = list(flags)
        self.members: list[Member] = []
        if tls:
            self.client_ca = CertificateAuthority(folder, "client-ca")
            self.peer_ca = CertificateAuthority(folder, "peer-ca")
            self.flags = self._tls_flags() + self.flags

    def _tls_flags(self) -> list[str]:
        # etcd wants a peer's certificate to cover the address that it dials from.
        names = [f"IP:{HOST}", "IP:127.0.0.1"]
        server = self.client_ca.issue("server", names)
        peer = self.peer_ca.issue("peer", names)
        return [
            f"--cert-file={server.cert}",
            f"--key-file={server.key}",
            f"--peer-cert-file={peer.cert}",
            f"--peer-key-file={peer.key}",
            f"--peer-trusted-ca-file={self.peer_ca.cert}",
            "--peer-client-cert-auth",
        ]

    def new_member(self) -> Member:
        """A member that is not started, and that no other knows of."""
        self.members.append(Member(self, f"m{len(self.members) + 1}"))
        return self.members[-1]

    def start(self, size: int) -> list[Member]:
        """Starts a new cluster, and waits until each of its members is healthy."""
        members = [self.new_member() for _ in range(size)]
        for member in members:
            member.flags.append(initial_cluster(members))
            member.start()
        for member in members:
            member.wait_healthy()
        return members

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, *_: object) -> None:
        for member in self.members:
            member.kill()
