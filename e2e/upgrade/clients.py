"""Clients that run through an upgrade, on one token. After an error they use the next member."""

import itertools
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from e2e.process.clients import Refused
from e2e.process.members import Member
from e2e.process.rpc import Connection, Message
from e2e.waiting import wait_for

WRITTEN = {"key": b"writer/", "range_end": b"writer0"}
UNAUTHENTICATED = 16

# A key, its value, and the revision of its write.
Write = tuple[bytes, bytes, int]


def write_of(pair: Message) -> Write:
    return pair["key"], pair["value"], pair["mod_revision"]


class Traffic:
    """In a `with` block, one client writes new keys and another watches them."""

    def __init__(self, members: Sequence[Member], token: str) -> None:
        self.acknowledged: list[Write] = []
        self.watched: list[Write] = []
        self._token = token
        self._stack = ExitStack()
        self._connections = [
            self._stack.enter_context(Connection(each, call_timeout=1)) for each in members
        ]
        self._next = self._connections[0].call("KV/Range", WRITTEN, token)["header"]["revision"] + 1
        self._stop = threading.Event()

    def _write(self) -> None:
        turn = 0
        for number in itertools.count():
            if self._stop.wait(0.005):
                return
            key, value = b"writer/%d" % number, b"%d" % number
            connection = self._connections[turn % len(self._connections)]
            try:
                reply = connection.call("KV/Put", {"key": key, "value": value}, self._token)
                self.acknowledged.append((key, value, reply["header"]["revision"]))
                # So that members of both versions forward writes.
                turn += number % 20 == 0
            except Refused as error:
                assert error.code != UNAUTHENTICATED, "a member has lost the token"
                turn += 1

    def _watch(self) -> None:
        for connection in itertools.cycle(self._connections):
            if self._stop.wait(0.02):
                return
            with suppress(Refused), connection.open("Watch/Watch", self._token) as stream:
                stream.send({"create_request": WRITTEN | {"start_revision": self._next}})
                while not self._stop.is_set():
                    with suppress(TimeoutError):
                        response = stream.receive(0.1)
                        assert "canceled" not in response, response
                        for event in response.get("events", []):
                            self.watched.append(write_of(event["kv"]))
                            self._next = event["kv"]["mod_revision"] + 1

    def await_progress(self, writes: int = 30) -> None:
        """Waits for that many more writes, and for the watcher to get them."""
        goal = len(self.acknowledged) + writes

        def went_on() -> bool:
            for task in self._tasks:
                if task.done():
                    task.result()
            return len(self.acknowledged) >= goal and self._next > self.acknowledged[goal - 1][2]

        wait_for("writes and their events to go on", went_on, interval=0.02)

    def __enter__(self) -> "Traffic":
        pool = self._stack.enter_context(ThreadPoolExecutor())
        self._tasks = [pool.submit(self._write), pool.submit(self._watch)]
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._stack.close()
        for task in self._tasks:
            task.result()
