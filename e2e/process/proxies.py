"""Proxy processes, and clients that handle an expired token as real clients do."""

import re
from collections.abc import Sequence
from pathlib import Path

from e2e.process.clients import Refused
from e2e.process.members import HOST, QUORATE, Member
from e2e.process.rpc import Connection, Message, Stream
from e2e.waiting import wait_for

EXPIRED = "etcdserver: invalid auth token"
PASSWORD = "secret"
PROXY_USER = "quorate:proxy"


class Proxy(Member):
    """A proxy in front of `members`, which stops with their cluster. To clients it is a member."""

    def __init__(
        self, members: Sequence[Member], *flags: str, binary: str | Path = QUORATE
    ) -> None:
        cluster = members[0].cluster
        super().__init__(cluster, f"proxy{len(cluster.members) + 1}")
        cluster.members.append(self)
        self._binary = binary
        self.flags = ["--endpoints=" + ",".join(each.client_url for each in members), *flags]
        self.start()
        self.wait_healthy()

    def command(self) -> list[str]:
        return [
            *(str(self._binary), "grpc-proxy", "start"),
            f"--listen-addr={HOST}:{self.client_port}",
            f"--advertise-client-url={self.client_url}",
            f"--metrics-addr=http://{HOST}:{self.metrics_port}",
            *self.flags,
        ]


def metric(server: Member, series: str) -> float:
    """The sum of the series that begin with `series`, of which there must be one."""
    pattern = rf"^{re.escape(series)}\S* (\S+)$"
    values = re.findall(pattern, server.probe("/metrics")[1], re.MULTILINE)
    assert values, f"{server.name} has no {series}"
    return sum(map(float, values))


def watches_on(members: Sequence[Member]) -> int:
    """The watchers as the members count them."""
    name = "etcd_debugging_mvcc_watcher_total"
    return int(sum(metric(each, name) for each in members if each.running))


def enable_auth_for_proxy(member: Member) -> list[str]:
    """Alice and bob may use the keys that start with "a", and eve none. Returns the proxy's flags.

    Its user is root only on etcd, where nobody else may read roles.
    """
    with Connection(member) as connection:
        for role, first, end, kind in [
            ("alice", b"a", b"b", "READWRITE"),
            ("bob", b"a", b"b", "READWRITE"),
            ("eve", b"a", b"b", "WRITE"),
            (PROXY_USER, b"\0", b"\0", "READ"),
        ]:
            permission = {"key": first, "range_end": end, "permType": kind}
            connection.call("Auth/RoleAdd", {"name": role})
            connection.call("Auth/RoleGrantPermission", {"name": role, "perm": permission})
        for user in ["root", "alice", "bob", "eve", PROXY_USER]:
            connection.call("Auth/UserAdd", {"name": user, "password": PASSWORD})
            connection.call("Auth/UserGrantRole", {"user": user, "role": user})
        if member.cluster.binary != QUORATE:
            connection.call("Auth/UserGrantRole", {"user": PROXY_USER, "role": "root"})
        connection.call("Auth/AuthEnable")
    file = member.cluster.folder / "password"
    file.write_bytes(b"\xef\xbb\xbf" + PASSWORD.encode() + b"\r\n")
    return [f"--user={PROXY_USER}", f"--password-file={file}"]


class User:
    """One user's connection. With no name, it never logs in."""

    def __init__(self, server: Member, name: str = "") -> None:
        self.connection = Connection(server)
        self.token = ""
        self._name = name
        self._streams: list[Stream] = []

    def log_in(self) -> None:
        if self._name:
            self.token = wait_for(
                f"a login of {self._name}",
                lambda: self.connection.login(self._name, PASSWORD),
                ignoring=(Refused,),
            )

    def call(self, name: str, request: Message | None = None) -> Message:
        if not self.token:
            self.log_in()
        while True:
            try:
                return self.connection.call(name, request, self.token)
            except Refused as error:
                if not error.message.endswith("invalid auth token"):
                    raise
                self.log_in()

    def put(self, key: bytes, value: bytes = b"") -> int:
        """Returns the revision."""
        return int(self.call("KV/Put", {"key": key, "value": value})["header"]["revision"])

    def open(self, name: str) -> Stream:
        self._streams.append(self.connection.open(name, self.token))
        return self._streams[-1]

    def wait_for_expiry(self) -> None:
        """For a TTL of 1 s. A use renews a token, so the tries are further apart than that."""

        def expired() -> bool:
            try:
                self.connection.call("KV/Range", {"key": b"a"}, self.token)
            except Refused as error:
                return error.message == EXPIRED
            return False

        wait_for("the token to expire", expired, interval=2.5)

    def close(self) -> None:
        for stream in self._streams:
            stream.__exit__()
        self.connection.__exit__()


class Watcher:
    """Watches on its own stream. When its token is rejected, it logs in and resumes."""

    def __init__(self, user: User, **request: object) -> None:
        self.user = user
        self.revisions: list[int] = []
        self.interruptions = 0
        self._request = {"key": b"a"} | request
        self.created = self._create()
        self._request.setdefault("start_revision", self.created["header"].get("revision", 0) + 1)

    def _create(self) -> Message:
        while True:
            self.user.log_in()
            self.stream = self.user.open("Watch/Watch")
            self.stream.send({"create_request": self._request})
            reply = self.stream.receive()
            if not reply.get("cancel_reason", "").endswith(EXPIRED):
                return reply

    def read_through(self, revision: int) -> list[int]:
        """Reads up to that revision, and returns the revisions of all events so far."""
        while not self.revisions or self.revisions[-1] < revision:
            reply = self.stream.receive()
            self.revisions += [event["kv"]["mod_revision"] for event in reply.get("events", [])]
            if reply.get("canceled"):
                reason = reply.get("cancel_reason")
                assert reason == f"rpc error: code = Unauthenticated desc = {EXPIRED}", reply
                self.interruptions += 1
                if self.revisions:
                    self._request["start_revision"] = self.revisions[-1] + 1
                self._create()
        return self.revisions
