"""etcd and Quorate with the same listeners and the same keys."""

import ssl
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from e2e.compat.wire.raw_http import Listener
from e2e.compat.wire.requests import KEYS
from e2e.process.members import HOST, Cluster, Member, initial_cluster, new_port
from e2e.process.rpc import Connection


@dataclass
class Servers:
    plain: Member
    listeners: dict[str, Listener]


def _context(cluster: Cluster, *protocols: str) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=cluster.client_ca.cert)
    if protocols:
        context.set_alpn_protocols(protocols)
    return context


def start(stack: ExitStack, folder: Path, binary: str | Path) -> Servers:
    """A member without TLS, and one with TLS whose HTTP has a port of its own."""
    plain = stack.enter_context(Cluster(folder / "plain", binary)).new_member()
    cluster = stack.enter_context(Cluster(folder / "tls", binary, tls=True))
    secure, http_port, metrics_port = cluster.new_member(), new_port(), new_port()
    secure.flags += [
        f"--listen-client-http-urls=https://{HOST}:{http_port}",
        f"--listen-metrics-urls=http://{HOST}:{secure.metrics_port},https://{HOST}:{metrics_port}",
    ]
    for member in plain, secure:
        member.flags.append(initial_cluster([member]))
        member.start()
    for member in plain, secure:
        member.wait_healthy()
    with Connection(plain) as connection:
        for key, value in KEYS.items():
            connection.call("KV/Put", {"key": key, "value": value})
    listeners = {
        "client": Listener(plain.client_port),
        "metrics": Listener(plain.metrics_port),
        "peer": Listener(plain.peer_port),
        "https": Listener(http_port, _context(cluster)),
        "https with ALPN": Listener(http_port, _context(cluster, "http/1.1")),
        "https metrics": Listener(metrics_port, _context(cluster)),
    }
    return Servers(plain, listeners)
