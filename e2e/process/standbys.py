"""Standbys of members on loopback, `quorate follow`, and clients that must not notice a move."""

import itertools
import json
import subprocess
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from e2e.process.clients import Json, Refused, etcdctl
from e2e.process.members import QUORATE, Cluster, Member, initial_cluster, new_port
from e2e.process.rpc import Connection, Message
from e2e.relay import Relay
from e2e.waiting import wait_for

PASSWORD = "the source's"
EVERYTHING: Message = {"key": b"\0", "range_end": b"\0"}


def enable_auth(member: Member) -> None:
    etcdctl(member, "user", "add", f"root:{PASSWORD}")
    etcdctl(member, "role", "add", "root")
    etcdctl(member, "user", "grant-role", "root", "root")
    etcdctl(member, "auth", "enable")


def start_afar(cluster: Cluster, stack: ExitStack, size: int = 3) -> list[Member]:
    """Members that advertise relays with a round trip of 50 ms. Tests call them directly."""
    members = [cluster.new_member() for _ in range(size)]
    for member in members:
        port = new_port()
        direct = (member.host, member.client_port)
        stack.enter_context(Relay((member.host, port), direct, delay=0.05))
        member.flags += [f"--advertise-client-urls=http://{member.host}:{port}"]
        member.flags += [initial_cluster(members)]
        member.start()
    for member in members:
        member.wait_healthy()
    return members


def _advertised(member: Member) -> str:
    flag = "--advertise-client-urls="
    return [each for each in member.command() if each.startswith(flag)][-1].removeprefix(flag)


def follow_flags(source: Sequence[Member], folder: Path, password: str = PASSWORD) -> list[str]:
    """`folder` is made, and gets the credentials."""
    folder.mkdir(exist_ok=True)
    (folder / "password").write_text(password + "\n")
    if source[0].cluster.tls:
        (folder / "ca.crt").write_bytes(source[0].cluster.client_ca.cert.read_bytes())
    return [
        "--follow-endpoints=" + ",".join(map(_advertised, source)),
        f"--follow-credentials-dir={folder}",
        "--follow-quiet-time=1s",
    ]


def follow(members: Sequence[Member], *arguments: str) -> Json:
    """Runs `quorate follow`. A failure raises Refused, with the message and the exit code."""
    endpoints = ",".join(member.client_url for member in members if member.running)
    flags = [f"--endpoints={endpoints}", f"--user=root:{PASSWORD}", "--write-out=json"]
    if members[0].cluster.tls:
        flags.append(f"--cacert={members[0].cluster.client_ca.cert}")
    done = subprocess.run([QUORATE, "follow", *arguments, *flags], capture_output=True, text=True)
    if done.returncode != 0:
        raise Refused(done.stderr, done.returncode)
    return dict(json.loads(done.stdout))


def wait_for_status(members: Sequence[Member], what: str, holds: Callable[[Json], object]) -> Json:
    seen: list[Json] = [{}]

    def probe() -> Json | None:
        seen[0] = follow(members, "status")
        return seen[0] if holds(seen[0]) else None

    try:
        return wait_for(what, probe, ignoring=(Refused,))
    except TimeoutError as error:
        error.add_note(str(seen[0]))
        raise


def wait_until_proven(members: Sequence[Member], revision: int = 1) -> Json:
    def proven(status: Json) -> object:
        return (status["proof"] or {}).get("revision", 0) >= revision and not status["error"]

    return wait_for_status(members, "equal hashes", proven)


def promote(members: Sequence[Member]) -> Json:
    """Tries until the clients that the test has moved no longer count as stragglers."""

    def attempt() -> Json | None:
        try:
            return follow(members, "promote")
        except Refused as refused:
            if "clients still use the source directly" not in refused.message:
                raise
            return None

    return wait_for("the promotion", attempt)


class Root(Connection):
    """Calls as root, whether or not auth is on."""

    def __init__(self, member: Member) -> None:
        super().__init__(member)
        self.token = ""
        try:
            self.token = self.login("root", PASSWORD)
        except Refused as refused:
            if "not enabled" not in refused.message:
                raise

    def __enter__(self) -> "Root":
        return self

    def ask(self, name: str, /, **request: object) -> Message:
        return self.call(name, request, self.token)

    def put(self, key: str, value: str = "value", **options: object) -> int:
        reply = self.ask("KV/Put", key=key.encode(), value=value.encode(), **options)
        return int(reply["header"]["revision"])

    def revision(self) -> int:
        return int(self.ask("KV/Range", key=b"any")["header"]["revision"])

    def keys(self, **options: object) -> list[Message]:
        return list(self.ask("KV/Range", **EVERYTHING, **options).get("kvs", []))


class Clients:
    """A writer, a reader, a watcher and a lock holder, which fail at the first wrong thing.

    They use `members` in turn, and their threads end with the `with` block.
    """

    LOCK_SECONDS = 3

    def __init__(self, members: Sequence[Member], name: str = "clients") -> None:
        self.writes = 0
        self._name = name
        self._stack = ExitStack()
        self._roots = [self._stack.enter_context(Root(member)) for member in members]
        self._stop = threading.Event()
        self._watched = self._written = self._roots[0].revision()
        self._lease = self._roots[0].ask("Lease/LeaseGrant", TTL=self.LOCK_SECONDS)["ID"]
        self._lock = self._roots[0].ask("Lock/Lock", name=name.encode(), lease=self._lease)["key"]
        self._pool = ThreadPoolExecutor()
        self._tasks: list[Future[None]] = []

    def _write(self) -> None:
        key, modified = f"{self._name}-counter".encode(), 0
        for writer, reader in itertools.pairwise(itertools.cycle(self._roots)):
            if self._stop.is_set():
                return
            value = str(self.writes + 1).encode()
            reply = writer.ask(
                "KV/Txn",
                compare=[{"key": key, "target": "MOD", "mod_revision": modified}],
                success=[{"request_put": {"key": key, "value": value}}],
            )
            assert reply.get("succeeded"), "a write was lost, or was made twice"
            modified = self._written = reply["header"]["revision"]
            self.writes += 1
            (read,) = reader.ask("KV/Range", key=key)["kvs"]
            assert (read["value"], read["mod_revision"]) == (value, modified)

    def _watch(self) -> None:
        root = self._roots[-1]
        with root.open("Watch/Watch", root.token) as stream:
            stream.send({"create_request": EVERYTHING | {"start_revision": self._watched + 1}})
            while not self._stop.is_set() or self._watched < self._written:
                try:
                    reply = stream.receive(0.2)
                except TimeoutError:
                    continue
                assert not reply.get("canceled"), reply
                revisions = sorted({each["kv"]["mod_revision"] for each in reply.get("events", [])})
                assert revisions == list(
                    range(self._watched + 1, self._watched + 1 + len(revisions))
                )
                self._watched += len(revisions)

    def _hold_lock(self) -> None:
        for root in itertools.cycle(self._roots):
            assert root.ask("Lease/LeaseKeepAlive", ID=self._lease).get("TTL") == self.LOCK_SECONDS
            assert root.ask("KV/Range", key=self._lock).get("count") == 1
            if self._stop.wait(0.3):
                return

    def await_progress(self) -> None:
        goal = self.writes + 20

        def reached() -> bool:
            for task in self._tasks:
                if task.done():
                    task.result()
            return self.writes >= goal

        wait_for("writes to go on", reached, interval=0.01)

    def __enter__(self) -> "Clients":
        self._tasks = [
            self._pool.submit(each) for each in (self._write, self._watch, self._hold_lock)
        ]
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._stop.set()
        if failure:
            self._written = 0
        with self._stack, self._pool:
            for task in self._tasks:
                task.result(60)
