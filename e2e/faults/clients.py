"""Clients that record their requests and responses, in the format of
tests/linearizability/text.h."""

import itertools
import random
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from e2e.process.clients import Refused
from e2e.process.members import ROOT
from e2e.process.rpc import Connection, Message, Stream

KEYS = "abcde"
ALL = "a..z"

# These errors promise that the write will never happen, so the history leaves the write out.
NEVER_APPLIED = {"context deadline exceeded", "etcdserver: rpc not supported for learner"}
COMPACTED = "etcdserver: mvcc: required revision has been compacted"
UNAUTHENTICATED = 16


def range_of(span: str) -> Message:
    key, _, end = span.partition("..")
    return {"key": key.encode(), "range_end": end.encode()}


@dataclass(frozen=True)
class Part:
    """A step or a condition, both in the history's format and in etcd's API."""

    text: str
    message: Message


def get(span: str, **options: object) -> Part:
    return Part(f"get {span}", {"request_range": range_of(span) | options})


def put(key: str, value: str) -> Part:
    return Part(
        f"put {key} {value}", {"request_put": {"key": key.encode(), "value": value.encode()}}
    )


def attach(key: str, value: str, lease: int) -> Part:
    request = put(key, value).message["request_put"] | {"lease": lease}
    return Part(f"attach {key} {value} {lease:x}", {"request_put": request})


def delete(span: str) -> Part:
    return Part(f"delete {span}", {"request_delete_range": range_of(span) | {"prev_kv": True}})


def modified_at(key: str, revision: int) -> Part:
    return Part(
        f"if {key}@{revision}", {"key": key.encode(), "target": 2, "mod_revision": revision}
    )


def has_value(key: str, value: bytes) -> Part:
    return Part(f"if {key}={value.decode()}", {"key": key.encode(), "target": 3, "value": value})


def _found(response: Message) -> str:
    entries = [
        f"{each['key'].decode()}={each.get('value', b'').decode()}@{each['mod_revision']}"
        for each in response.get("kvs", response.get("prev_kvs", []))
    ]
    return " ".join(["[", *entries, "]"])


def _change(event: Message) -> str:
    key = event["kv"]["key"].decode()
    return key if event.get("type") else f"{key}={event['kv'].get('value', b'').decode()}"


class Call:
    """The result of a call that is not a transaction. Until it is set, the outcome is unknown."""

    def __init__(self) -> None:
        self.succeeded = False
        self.revision = 0
        self.text_of_response: str | None = None

    def answer(self, yes: bool) -> None:
        self.succeeded, self.text_of_response = yes, "yes" if yes else "no"

    def yes(self, reply: Message, *words: str) -> None:
        """With the reply's revision, which must then be as recent as that of a read."""
        self.succeeded, self.revision = True, reply["header"]["revision"]
        self.text_of_response = " ".join(["yes", str(self.revision), *words])


class History:
    """Any thread may add to it."""

    def __init__(self, late_compactions: bool = False) -> None:
        """With `late_compactions`, one may take effect at any time after its call."""
        self.late_compactions = late_compactions
        self.tally: Counter[str] = Counter()
        self.revision = 1
        # Watchers of all keys have seen every revision up to this. Compaction stays below it, so
        # that the checker need not search for what nobody saw.
        self.witnessed = 1
        self.compacted = 1
        self._lock = threading.Lock()
        self._lines = ["setup 0 0 allow root -> yes"]

    def add(self, kind: str, *lines: str, count: int = 1, revision: int = 0) -> None:
        with self._lock:
            self._lines += lines
            self.tally[kind] += count
            self.revision = max(self.revision, revision)

    @contextmanager
    def call(self, client: str, text: str, kind: str, *noes: str) -> Iterator[Call]:
        """Records the call that the block makes. The errors in `noes` count as a "no", and are
        caught."""
        call, start = Call(), time.monotonic_ns()
        try:
            yield call
        except Refused as error:
            if error.message not in noes:
                raise
            call.answer(False)
        finally:
            line = f"{client} {start} {time.monotonic_ns()} {text}"
            if call.text_of_response is None:
                self.add(f"unanswered {kind}", line)
            else:
                kind = kind if call.succeeded else f"refused {kind}"
                self.add(kind, f"{line} -> {call.text_of_response}", revision=call.revision)

    def check(self, file: Path) -> str:
        """Returns the checker's summary."""
        file.write_text(self.text())
        checked = subprocess.run([ROOT / "build/bin/check-history", file], capture_output=True)
        assert checked.returncode == 0, f"{file}: {checked.stderr.decode()}"
        return checked.stdout.decode()

    def witness(self, first: int, last: int) -> None:
        with self._lock:
            if first <= self.witnessed + 1:
                self.witnessed = max(self.witnessed, last)
                self.revision = max(self.revision, last)

    def text(self) -> str:
        return "".join(f"{line}\n" for line in self._lines)


class Client:
    def __init__(self, name: str, history: History, connection: Connection) -> None:
        self._name = name
        self._history = history
        self._connection = connection

    def run(self, kind: str, step: Part) -> Message:
        """Runs one step through its own RPC. Raises Refused."""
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
            if error.code == UNAUTHENTICATED:
                self._history.add("lost token", f"{start} {time.monotonic_ns()} use root -> no")
            elif method != "Range" and error.message not in NEVER_APPLIED:
                self._history.add("unknown outcome", f"{start} {time.monotonic_ns()} {text}")
            raise
        line = f"{start} {time.monotonic_ns()} {text} ->"
        revision = request.get("revision") or reply["header"]["revision"]
        words, responses = [line, str(revision)], [reply]
        if method == "Txn":
            responses = [one for each in reply.get("responses", []) for one in each.values()]
            if not reply.get("succeeded"):
                words.append("failed")
                kind = "failed comparison" if responses else f"failed {kind}"
        self._history.add(kind, " ".join([*words, *map(_found, responses)]), revision=revision)
        return reply

    def reread(self, span: str, revision: int) -> None:
        with self._history.call(self._name, f"reread {revision}", "past read", COMPACTED) as call:
            call.yes(self.run("stale read", get(span, revision=revision)))

    def compact(self, revision: int) -> None:
        noes = [] if self._history.late_compactions else [COMPACTED]
        with self._history.call(self._name, f"compact {revision}", "compaction", *noes) as call:
            reply = self._connection.call("KV/Compact", {"revision": revision})
            if not self._history.late_compactions:
                call.yes(reply)
            self._history.compacted = max(self._history.compacted, revision)

    def act(self, rng: random.Random, value: str) -> None:
        """Makes one random call. `value` is unique."""
        key, other = rng.sample(KEYS, 2)
        # The keys of leases and locks sort later, where no delete reaches.
        span = rng.choice([key, key, f"{key}..f"])
        roll, history = rng.random(), self._history
        if roll < 0.17:
            self.run("read", get(span))
        elif roll < 0.245:
            (seen,) = self.run("stale read", get(key, serializable=True)).get("kvs", [{}])
            self.transact(
                "bare comparison", [modified_at(key, seen.get("mod_revision", 0))], [], []
            )
        elif roll < 0.25:
            self.compact(max(1, history.witnessed - rng.randrange(200)))
        elif roll < 0.3:
            self.run("stale read", get(span, serializable=True))
        elif roll < 0.35:
            kept = history.compacted
            self.reread(
                span, rng.choice([max(1, kept - 1), kept, rng.randint(kept, history.revision)])
            )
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
            steps = [put(key, value), rng.choice([put(other, value), delete(other)]), get(ALL)]
            self.transact("transaction", same_two, steps, [get(ALL)])


class Compacted(Exception):
    """A watch was cancelled, because what it needs next has been compacted."""


class Watch:
    """One watcher on one stream. Leaving the block adds it to the history."""

    def __init__(self, history: History, stream: Stream, span: str, start: int) -> None:
        """With a `start` of zero, it gets only the changes that are yet to come."""
        self._history = history
        self._stream = stream
        self._span = span
        self._called = time.monotonic_ns()
        stream.send({"create_request": range_of(span) | {"start_revision": start}})
        created = stream.receive()
        assert created["created"] and "canceled" not in created, created
        self._name = f"member{created['header']['member_id']:x}"
        self._start = self.next = start or created["header"]["revision"] + 1
        self._lines = [f"watch {self._name} {span} {self.next}"]
        self._events = 0

    def receive(self, timeout: float) -> None:
        response = self._stream.receive(timeout)
        now, events = time.monotonic_ns(), response.get("events", [])
        rewatch = f"{self._name} {self._called} {now} rewatch {self.next} ->"
        if "compact_revision" in response:
            self._history.add("compacted watch", f"{rewatch} no {response['compact_revision']}")
            raise Compacted
        assert "canceled" not in response, response
        header = response["header"]["revision"]
        # A watcher of fewer keys may have passed its start with no event, before any compaction.
        if self._span == ALL and events and not self._events:
            self._history.add("watch", f"{rewatch} yes {header}")
        for revision, group in itertools.groupby(events, lambda each: each["kv"]["mod_revision"]):
            self._lines.append(" ".join([f"event {now} {revision}", *map(_change, group)]))
        # Some clients resume after the last header, whatever the events were.
        self._lines.append(f"event {now} {header}")
        self._events += len(events)
        self.next = max(self.next, header + 1)
        if self._span == ALL:
            self._history.witness(self._start, self.next - 1)

    def __enter__(self) -> "Watch":
        return self

    def __exit__(self, *_: object) -> None:
        self._history.add("event", *self._lines, count=self._events)
