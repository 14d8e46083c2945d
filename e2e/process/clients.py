"""Three ways to talk to a member: stock etcdctl, the JSON gateway and gRPC."""

import base64
import functools
import http.client
import json
import os
import ssl
import subprocess
from collections.abc import Sequence
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

from e2e.process.members import HOST, ROOT, KeyPair, Member

Json = dict[str, Any]

# Only keeps a broken test from hanging.
TIMEOUT = 30


class Refused(Exception):
    """An error from a member. etcdctl does not show the code."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code


def b64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def etcdctl(
    member: Member,
    *arguments: str,
    user: str = "",
    cert: KeyPair | None = None,
    stdin: str = "",
) -> str:
    """What etcdctl prints. `user` is NAME:PASSWORD."""
    command = ["etcdctl", f"--endpoints={member.client_url}", f"--command-timeout={TIMEOUT}s"]
    command.append(f"--dial-timeout={TIMEOUT}s")
    if member.cluster.tls:
        command.append(f"--cacert={member.cluster.client_ca.cert}")
    if cert:
        command += [f"--cert={cert.cert}", f"--key={cert.key}"]
    if user:
        command.append(f"--user={user}")
    environment = {k: v for k, v in os.environ.items() if not k.startswith("ETCD")}
    result = subprocess.run(
        [*command, *arguments], input=stdin, capture_output=True, text=True, env=environment
    )
    if result.returncode != 0:
        raise Refused(result.stderr.strip().rpartition("Error: ")[2])
    return result.stdout


class Gateway:
    """The JSON gateway of one member, as the holder of a token or a certificate."""

    def __init__(self, member: Member, token: str = "", cert: KeyPair | None = None) -> None:
        self._member = member
        self._headers = {"Authorization": token} if token else {}
        self._tls: ssl.SSLContext | None = None
        if member.cluster.tls:
            self._tls = ssl.create_default_context(cafile=member.cluster.client_ca.cert)
            if cert:
                self._tls.load_cert_chain(cert.cert, cert.key)

    def post(self, path: str, /, **fields: Any) -> Json:
        """Calls /v3/`path`."""
        host, port = self._member.host, self._member.client_port
        connection = (
            http.client.HTTPSConnection(host, port, timeout=TIMEOUT, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(host, port, timeout=TIMEOUT)
        )
        try:
            connection.request("POST", f"/v3/{path}", json.dumps(fields), self._headers)
            response = connection.getresponse()
            body: Json = json.load(response)
        finally:
            connection.close()
        if response.status != 200:
            raise Refused(body["message"], body["code"])
        return body

    def put(self, key: str, value: str) -> None:
        self.post("kv/put", key=b64(key), value=b64(value))

    def get(self, key: str, **options: Any) -> str | None:
        found = self.post("kv/range", key=b64(key), **options).get("kvs")
        return base64.b64decode(found[0]["value"]).decode() if found else None

    def keys(self) -> set[str]:
        found = self.post("kv/range", key=b64("\0"), range_end=b64("\0"), keys_only=True)
        return {base64.b64decode(each["key"]).decode() for each in found.get("kvs", [])}

    def login(self, name: str, password: str) -> str:
        return str(self.post("auth/authenticate", name=name, password=password)["token"])

    def status(self) -> Json:
        return self.post("maintenance/status")

    def id(self) -> int:
        return int(self.status()["header"]["member_id"])

    def members(self) -> dict[int, Json]:
        listed = self.post("cluster/member/list", linearizable=True)["members"]
        return {int(each["ID"]): each for each in listed}


def leader_of(members: Sequence[Member], token: str = "") -> Member:
    statuses = [Gateway(member, token).status() for member in members]
    (leader,) = [
        member
        for member, status in zip(members, statuses, strict=True)
        if status.get("leader") == status["header"]["member_id"]
    ]
    return leader


@functools.cache
def protocols() -> Any:
    """The descriptors of member/common/api."""
    sources = [str(path.relative_to(ROOT)) for path in ROOT.glob("member/common/api/*.proto")]
    command = ["protoc", "--include_imports", "--descriptor_set_out=/dev/stdout", *sources]
    compiled = subprocess.run(command, cwd=ROOT, check=True, capture_output=True).stdout
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(compiled).file:
        pool.Add(file)
    return pool


@functools.cache
def class_of(descriptor: Any) -> Any:
    return message_factory.MessageFactory(protocols()).GetPrototype(descriptor)


class JsonMethod:
    """A method such as "etcdserverpb.KV/Put", with its messages in the gateway's JSON shape."""

    def __init__(self, name: str) -> None:
        self._method = protocols().FindMethodByName(name.replace("/", "."))

    def encode(self, request: Json) -> bytes:
        message = json_format.ParseDict(request, class_of(self._method.input_type)())
        return bytes(message.SerializeToString())

    def decode(self, reply: bytes) -> Json:
        message = class_of(self._method.output_type).FromString(reply)
        return dict(json_format.MessageToDict(message, preserving_proto_field_name=True))


def open_channel(
    host: str, port: int, credentials: Any = None, settings: Sequence[tuple[str, int]] = ()
) -> Any:
    """A gRPC channel with a connection of its own."""
    target = f"ipv4:{host}:{port}"
    settings = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1), *settings]
    if credentials:
        return grpc.secure_channel(target, credentials, settings)
    return grpc.insecure_channel(target, settings)


def refusal_of(error: grpc.RpcError) -> Refused:
    return Refused(error.details(), error.code().value[0])


class Grpc:
    """gRPC to a member's client port or, with `admin`, its admin port. Messages are dicts."""

    def __init__(
        self, member: Member, token: str = "", cert: KeyPair | None = None, admin: bool = False
    ) -> None:
        self._port = member.admin_port if admin else member.client_port
        self._metadata = [("token", token)] if token else []
        self._credentials = None
        if member.cluster.tls:
            ca = member.cluster.peer_ca if admin else member.cluster.client_ca
            pair = [cert.key.read_bytes(), cert.cert.read_bytes()] if cert else []
            self._credentials = grpc.ssl_channel_credentials(ca.cert.read_bytes(), *pair)

    def call(self, name: str, /, **fields: Any) -> Json:
        """Calls a method, such as "etcdserverpb.KV/Put"."""
        method = JsonMethod(name)
        return method.decode(self.send(name, [method.encode(fields)]))

    def send(self, name: str, messages: Sequence[bytes], **options: Any) -> bytes:
        """Calls a method with whatever messages it is given."""
        with open_channel(HOST, self._port, self._credentials) as channel:
            method = channel.stream_unary(f"/{name}")
            try:
                return bytes(method(iter(messages), TIMEOUT, self._metadata, **options))
            except grpc.RpcError as error:
                raise refusal_of(error) from None
