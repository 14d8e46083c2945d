"""What the tests of standbys share."""

import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from e2e.harness.cluster import WAIT_TIMEOUT, Cluster
from e2e.harness.lab import address_of, is_ready
from e2e.kubernetes.disasters import OPERATION
from e2e.lab.api import ApiError, Object
from e2e.process.members import HOST, Member, new_port
from e2e.relay import Address, Relay
from e2e.storage.s3 import LAB_HOST
from e2e.waiting import wait_for


def ask_to_promote(cluster: Cluster, **spec: object) -> str:
    name = f"promote-{secrets.token_hex(3)}"
    cluster.submit(OPERATION, name, type="Promote", clusterID=cluster.status()["clusterID"], **spec)
    return name


def promote(cluster: Cluster, **spec: object) -> Object:
    return cluster.outcome(OPERATION, ask_to_promote(cluster, **spec))


def wait_until_left_alone(cluster: Cluster) -> None:
    """Until the standby follows, and clients no longer go to its source directly."""

    noticed = [time.monotonic()]

    # A direct write shows in the status only after a few seconds.
    def alone() -> bool:
        if cluster.status().get("follow", {}).get("clientsAtSource") is not False:
            noticed[0] = time.monotonic()
        return time.monotonic() - noticed[0] > 6 and cluster.is_ready()

    wait_for("no client at the source", alone, WAIT_TIMEOUT, interval=0.2)


def any_member_of(cluster: Cluster) -> Callable[[], Address]:
    """What a load balancer in front of the cluster would choose."""

    def choose() -> Address:
        try:
            pods = [pod for pod in cluster.objects("pods").values() if is_ready(pod)]
        except ApiError as error:
            raise LookupError from error
        return address_of(secrets.choice(pods)), 2379

    return choose


class OnKubernetes:
    """A destination for e2e/compat/moves.py. Relays join the lab and the loopback network."""

    def __init__(self, cluster: Cluster, stack: ExitStack) -> None:
        self._cluster = cluster
        self._stack = stack

    def follow(self, source: Sequence[Member], secret: dict[str, str]) -> list[str]:
        cluster, etcd = self._cluster, source[0].cluster
        for member in source:
            target = (HOST, member.client_port)
            relay = Relay((LAB_HOST, member.client_port), target, near=cluster.lab.network)
            self._stack.enter_context(relay)
        tls: Object = {"enabled": etcd.tls}
        if etcd.tls:
            ca = etcd.client_ca.pair
            cluster.put_secret(
                "old-ca", {"tls.crt": ca.cert.read_text(), "tls.key": ca.key.read_text()}
            )
            tls |= {"caSecretName": "old-ca", "extraNames": [HOST]}
        cluster.put_secret("old-root", secret)
        endpoints = [member.client_url.replace(HOST, LAB_HOST) for member in source]
        cluster.create(tls=tls, follow={"endpoints": endpoints, "secretName": "old-root"})
        port = new_port()
        self._stack.enter_context(
            Relay((HOST, port), any_member_of(cluster), far=cluster.lab.network)
        )
        return [f"{'https' if etcd.tls else 'http'}://{HOST}:{port}"]

    def promote(self) -> None:
        wait_until_left_alone(self._cluster)
        status = promote(self._cluster)
        assert status["phase"] == "Succeeded", status
