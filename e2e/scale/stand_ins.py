"""Plays the scheduler, the kubelets and the members for one namespace, until it is killed.

    python3 -m e2e.scale.stand_ins FOLDER NAMESPACE NETWORK

Each pod gets an address in NETWORK, a range on loopback, and a gRPC server there that demands
mutual TLS with the certificates that the operator issued.
"""

import asyncio
import base64
import crypt
import ipaddress
import sys
from pathlib import Path
from typing import Any

import grpc

from e2e.lab.api import Api, Object, name_of, uid_of
from e2e.process.rpc import Message, encode_reply
from e2e.scale.fleet import CONFIG_INDEX, Member, members_of

ADMIN_PORT = 2382
CHEAP_BCRYPT = "$2a$04$" + "." * 22


def view_of(member: Member) -> Message:
    """All are healthy voters, and the first leads."""
    leader, *others = members = members_of(member.cluster)
    configuration_members = [
        {"id": m.id, "name": m.name, "role": "VOTER", "incarnation": 1} for m in members
    ]
    peers = [{"id": other.id, "caught_up": True, "active": True} for other in others]
    return {
        "state": "SERVING",
        "name": member.name,
        "version": "stand-in",
        "cluster_id": member.cluster_id,
        "member_id": member.id,
        "incarnation": 1,
        "term": 1,
        "leader": leader.id,
        "auth_enabled": True,
        "configuration": {"index": CONFIG_INDEX, "members": configuration_members},
        "latest_config_index": CONFIG_INDEX,
        "peers": peers if member == leader else [],
    }


def accounts_with(root_password: bytes) -> Message:
    hashed = crypt.crypt(root_password.decode(), CHEAP_BCRYPT).encode()
    root = {"name": b"root", "password": hashed, "roles": ["root"]}
    return {"auth_enabled": True, "users": [root], "roles": [{"name": b"root"}]}


def handler_for(service: str, **replies: Message) -> Any:
    def always(reply: bytes) -> Any:
        async def serve(*_: Any) -> bytes:
            return reply

        return grpc.unary_unary_rpc_method_handler(serve)

    methods = {name: always(encode_reply(f"{service}/{name}", r)) for name, r in replies.items()}
    return grpc.method_handlers_generic_handler(f"quorate.admin.v1.{service}", methods)


def running_status(pod: Object, address: str) -> Object:
    """As large as a kubelet's."""
    now = pod["metadata"]["creationTimestamp"]
    (container,) = pod["spec"]["containers"]
    kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    state = {
        "name": container["name"],
        "image": container["image"],
        "imageID": f"sha256:{'0' * 64}",
        "containerID": f"containerd://{'0' * 64}",
        "ready": True,
        "started": True,
        "restartCount": 0,
        "state": {"running": {"startedAt": now}},
        "resources": container["resources"],
        "allocatedResources": container["resources"]["requests"],
        "volumeMounts": [
            {"name": mount["name"], "mountPath": mount["mountPath"]}
            for mount in container["volumeMounts"]
        ],
    }
    return {
        "phase": "Running",
        "startTime": now,
        "podIP": address,
        "podIPs": [{"ip": address}],
        "conditions": [{"type": k, "status": "True", "lastTransitionTime": now} for k in kinds],
        "containerStatuses": [state],
    }


class StandIns:
    def __init__(self, api: Api, namespace: str, network: str):
        self._api = api
        self._namespace = namespace
        self._addresses = map(str, ipaddress.ip_network(network).hosts())
        self._servers: dict[str, Any] = {}

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        await asyncio.to_thread(self._follow_pods, loop)

    def _follow_pods(self, loop: asyncio.AbstractEventLoop) -> None:
        started = set()
        for pod in self._api.watch("pods", self._namespace):
            if uid_of(pod) in started:
                continue
            started.add(uid_of(pod))
            name, address = name_of(pod), next(self._addresses)
            binding = {"metadata": {"name": name}, "target": {"name": Member.named(name).node}}
            self._api.create(f"pods/{name}/binding", binding, self._namespace)
            serve = self._serve(name, address, self._secret(f"{name}-tls"), self._handlers(name))
            asyncio.run_coroutine_threadsafe(serve, loop).result()
            status = {"status": running_status(pod, address)}
            self._api.patch("pods", f"{name}/status", status, self._namespace)

    def _secret(self, name: str) -> dict[str, bytes]:
        data = self._api.get("secrets", name, self._namespace)["data"]
        return {key: base64.b64decode(value) for key, value in data.items()}

    def _handlers(self, name: str) -> list[Any]:
        member = Member.named(name)
        accounts = accounts_with(self._secret(f"c{member.cluster}-root")["password"])
        return [
            handler_for("Admin", Inspect=view_of(member), HintAddresses={}),
            handler_for("Access", List=accounts),
        ]

    async def _serve(
        self, name: str, address: str, files: dict[str, bytes], handlers: list[Any]
    ) -> None:
        if name in self._servers:
            await self._servers[name].stop(grace=None)
        tls = grpc.ssl_server_credentials(
            [(files["peer.key"], files["peer.crt"])], files["peer-ca.crt"], require_client_auth=True
        )
        server = self._servers[name] = grpc.aio.server(handlers=handlers)
        server.add_secure_port(f"{address}:{ADMIN_PORT}", tls)
        await server.start()


if __name__ == "__main__":
    folder, namespace, network = sys.argv[1:]
    asyncio.run(StandIns(Api(Path(folder)), namespace, network).run())
