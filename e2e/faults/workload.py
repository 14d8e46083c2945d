"""Clients that record all that they ask and are told, in the form of tests/history/text.h."""

import itertools
import random
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from e2e.faults.roster import PATIENCE, Roster
from e2e.process.clients import Refused
from e2e.process.rpc import Connection, Message, Stream

KEYS = "abcde"
ALL = "a..z"
CLIENTS = 10
WATCHERS = 2

# With these a member promises that the write will never happen, so the history leaves it out.
NEVER_APPLIED = {"context deadline exceeded", "etcdserver: rpc not supported for learner"}


def _range(span: str) -> Message:
    key, _, end = span.partition("..")
    return {"key": key.encode(), "range_end": end.encode()}


@dataclass(frozen=True)
class Part:
    """A step or a condition, as the history and as etcd's API have it."""

    text: str
    message: Message


def get(span: str, **options: object) -> Part:
    return Part(f"get {span}", {"request_range": _range(span) | options})


def put(key: str, value: str) -> Part:
    return Part(
        f"put {key} {value}", {"request_put": {"key": key.encode(), "value": value.encode()}}
    )


def delete(span: str) -> Part:
    return Part(f"delete {span}", {"request_delete_range": _range(span) | {"prev_kv": True}})


def modified_at(key: str, revision: int) -> Part:
    return Part(
        f"if {key}@{revision}", {"key": key.encode(), "target": 2, "mod_revision": revision}
    )


def has_value(key: str, value: bytes) -> Part:
    return Part(f"if {key}={value.decode()}", {"key": key.encode(), "target": 3, "value": value})


def _found(response: Message) -> str:
    entries = [
        f"{each['key'].decode()}={each['value'].decode()}@{each['mod_revision']}"
        for each in response.get("kvs", response.get("prev_kvs", []))
    ]
    return " ".join(["[", *entries, "]"])


def _change(event: Message) -> str:
    key = event["kv"]["key"].decode()
    return key if event.get("type") else f"{key}={event['kv']['value'].decode()}"


class History:
    """Any thread may add to it."""

    def __init__(self) -> None:
        self.tally: Counter[str] = Counter()
        self.revision = 1
        self._lock = threading.Lock()
        self._lines: list[str] = []

    def add(self, kind: str, *lines: str, count: int = 1, revision: int = 0) -> None:
        with self._lock:
            self._lines += lines
            self.tally[kind] += count
            self.revision = max(self.revision, revision)

    def text(self) -> str:
        return "".join(f"{line}\n" for line in self._lines)


class Client:
    def __init__(self, name: str, history: History, connection: Connection) -> None:
        self._name = name
        self._history = history
        self._connection = connection

    def run(self, kind: str, step: Part) -> Message:
        """One step by its own RPC. Raises Refused."""
        ((field, request),) = step.message.items()
        method = field.removeprefix("request_").title().replace("_", "")
        stale = "stale " if request.get("serializable") or request.get("revision") else ""
        return self._record(kind, stale + step.text, method, request)

    def transact(
        self, kind: str, conditions: Sequence[Part], then: Sequence[Part], otherwise: Sequence[Part]
    ) -> Message:
        parts = {"compare": conditions, "success": then, "failure": otherwise}
        request = {name: [part.message for part in each] for name, each in parts.items()}
        words = [*conditions, *then, Part("else", {}), *otherwise]
        return self._record(kind, " ".join(part.text for part in words), "Txn", request)

    def _record(self, kind: str, text: str, method: str, request: Message) -> Message:
        start = f"{self._name} {time.monotonic_ns()}"
        try:
            reply = self._connection.call(f"KV/{method}", request)
        except Refused as error:
            if method != "Range" and error.message not in NEVER_APPLIED:
                self._history.add("unknown outcome", f"{start} {time.monotonic_ns()} {text}")
            raise
        line = f"{start} {time.monotonic_ns()} {text} ->"
        revision = request.get("revision") or reply["header"]["revision"]
        words, responses = [line, str(revision)], [reply]
        if method == "Txn":
            responses = [one for each in reply.get("responses", []) for one in each.values()]
            if not reply.get("succeeded"):
                words.append("failed")
                kind = "failed comparison"
        self._history.add(kind, " ".join([*words, *map(_found, responses)]), revision=revision)
        return reply

    def act(self, dice: random.Random, value: str) -> None:
        """Does one thing of many. No other call has this `value`."""
        key, other = dice.sample(KEYS, 2)
        span = dice.choice([key, key, f"{key}..z"])
        roll = dice.random()
        if roll < 0.25:
            self.run("read", get(span))
        elif roll < 0.3:
            self.run("stale read", get(span, serializable=True))
        elif roll < 0.35:
            self.run("stale read", get(span, revision=dice.randint(1, self._history.revision)))
        elif roll < 0.55:
            self.run("put", put(key, value))
        elif roll < 0.62:
            self.run("delete", delete(span))
        elif roll < 0.7:
            self.transact("read", [], [get(key), get(other)], [])
        elif roll < 0.85:
            (seen,) = self.run("read", get(key)).get("kvs", [{}])
            same = has_value(key, seen["value"]) if seen else modified_at(key, 0)
            self.transact("swap", [same], [put(key, value)], [get(key)])
        else:
            found = self.run("read", get(ALL)).get("kvs", [])
            modified = {each["key"].decode(): each["mod_revision"] for each in found}
            same_two = [modified_at(each, modified.get(each, 0)) for each in (key, other)]
            steps = [put(key, value), dice.choice([put(other, value), delete(other)]), get(ALL)]
            self.transact("transaction", same_two, steps, [get(ALL)])


class Watch:
    """One watcher on one stream. Leaving the block adds it to the history."""

    def __init__(self, history: History, stream: Stream, span: str, start: int) -> None:
        """With a `start` of zero, it gets only the changes that are yet to come."""
        self._history = history
        self._stream = stream
        stream.send({"create_request": _range(span) | {"start_revision": start}})
        created = stream.receive()
        assert created["created"] and "canceled" not in created, created
        self.next = start or created["header"]["revision"] + 1
        self._lines = [f"watch member{created['header']['member_id']:x} {span} {self.next}"]
        self._events = 0

    def receive(self, timeout: float) -> None:
        response = self._stream.receive(timeout)
        assert "canceled" not in response, response
        now, events = time.monotonic_ns(), response.get("events", [])
        revision = response["header"]["revision"]
        if not events:
            self._lines.append(f"event {now} {revision}")
        for revision, group in itertools.groupby(events, lambda each: each["kv"]["mod_revision"]):
            self._lines.append(" ".join([f"event {now} {revision}", *map(_change, group)]))
        self._events += len(events)
        self.next = max(self.next, revision + 1)

    def __enter__(self) -> "Watch":
        return self

    def __exit__(self, *_: object) -> None:
        self._history.add("event", *self._lines, count=self._events)


class Workload:
    """Runs in a `with` block. Each client keeps to one member, so a fault holds up only some."""

    def __init__(self, roster: Roster, history: History, seed: int) -> None:
        self._roster = roster
        self._history = history
        self._seed = seed
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(CLIENTS + WATCHERS)

    def _connection(self, number: int) -> Connection:
        hosts = self._roster.hosts
        return self._roster.connection(hosts[number % len(hosts)])

    def _call(self, number: int) -> None:
        dice = random.Random(f"client {number} {self._seed}")
        for count in itertools.count():
            client = Client(f"c{number}", self._history, self._connection(number))
            try:
                client.act(dice, f"v{number}-{count}")
                rest = dice.uniform(0, 0.02)
            except Refused:
                rest = 0.05
            if self._stop.wait(rest):
                return

    def _watch(self, number: int) -> None:
        """Goes from member to member, mostly on from where it was."""
        dice = random.Random(f"watcher {number} {self._seed}")
        span, position = "b..d" if number else ALL, 2
        while not self._stop.wait(0.02):
            start = dice.choice([position, position, max(2, position - 50), 0])
            with (
                suppress(Refused, TimeoutError),
                self._connection(dice.randrange(60)).open("Watch/Watch") as stream,
                Watch(self._history, stream, span, start) as watch,
            ):
                while dice.random() > 0.002 and not self._stop.is_set():
                    if dice.random() < 0.05:
                        stream.send({"progress_request": {}})
                    watch.receive(4 * PATIENCE)
                    position = watch.next

    def __enter__(self) -> "Workload":
        self._tasks = [self._pool.submit(self._call, number) for number in range(CLIENTS)]
        self._tasks += [self._pool.submit(self._watch, number) for number in range(WATCHERS)]
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._pool.shutdown()
        for task in self._tasks:
            task.result()
