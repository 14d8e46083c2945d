"""Members as the operator runs them: controlled through the admin listener."""

import socket
from collections.abc import Sequence
from typing import Any

import pytest

from e2e.process.clients import Grpc, Json
from e2e.process.members import HOST, Cluster
from e2e.waiting import wait_for

CLUSTER_ID = 77


class Managed:
    """A member that waits for calls on its admin listener."""

    def __init__(
        self, cluster: Cluster, host: str = HOST, peer_port: int = 0, flags: Sequence[str] = ()
    ) -> None:
        self.member = member = cluster.new_member()
        member.peer_port = peer_port or member.peer_port
        member.peer_url = f"https://{HOST}:{member.peer_port}"
        self.id = len(cluster.members)
        self.peer_url = f"https://{host}:{member.peer_port}"
        peer = cluster.peer_ca.issue(member.name, [f"IP:{HOST}", "DNS:localhost"])
        member.flags += [
            "--await-bootstrap",
            f"--listen-admin-urls=https://{HOST}:{member.admin_port}",
            f"--peer-cert-file={peer.cert}",
            f"--peer-key-file={peer.key}",
            *flags,
        ]
        self.grpc = Grpc(member, cert=cluster.peer_ca.issue("operator"), admin=True)
        self.start()
        self.incarnation = self.call("Inspect")["incarnation"]

    def start(self) -> None:
        self.member.start()
        self.member.wait_for_probe("/livez")

    def call(self, method: str, /, **fields: Any) -> Json:
        return self.grpc.call(f"quorate.admin.v1.Admin/{method}", **fields)

    def record(self) -> Json:
        return {
            "id": self.id,
            "incarnation": self.incarnation,
            "name": self.member.name,
            "peer_urls": [self.peer_url],
            "client_urls": [self.member.client_url],
        }

    def wait_for_state(self, state: str) -> None:
        wait_for(state, lambda: self.call("Inspect")["state"] == state, interval=0.02)

    def bootstrap(self, **fields: Any) -> None:
        self.call("Found", cluster_id=CLUSTER_ID, member=self.record(), **fields)
        self.wait_for_state("SERVING")

    def join(self, through: "Managed", cluster_id: int = CLUSTER_ID) -> None:
        assert "applied" in through.call("ChangeMembership", add=self.record())
        self.call("Join", cluster_id=cluster_id, member_id=self.id, incarnation=self.incarnation)

    def assert_out_of_service(self, state: str) -> None:
        self.wait_for_state(state)
        assert self.call("Inspect")["reason"]
        assert self.member.probe("/livez")[0] == 200
        assert self.member.probe("/readyz")[0] == 503
        for port in [self.member.client_port, self.member.peer_port]:
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection((HOST, port))
