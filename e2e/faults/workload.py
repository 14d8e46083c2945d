"""All the clients of a run, each on a thread of its own."""

import itertools
import random
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from e2e.faults.calls import AuthClient, LeaseClient, LockClient, RoamingClient
from e2e.faults.clients import ALL, Client, Compacted, History, Watch
from e2e.faults.membership import CALL_TIMEOUT, Members
from e2e.process.clients import Refused
from e2e.process.rpc import Connection

CLIENTS = 10
WATCHERS = 3
ROAMING_CLIENTS = [
    LeaseClient,
    LeaseClient,
    LockClient,
    LockClient,
    LockClient,
    AuthClient,
    AuthClient,
]


class Workload:
    """Runs in a `with` block. Each client keeps to one member, so a fault blocks only some."""

    def __init__(
        self,
        membership: Members,
        history: History,
        seed: int,
        roaming: Sequence[type[RoamingClient]] = ROAMING_CLIENTS,
    ) -> None:
        self._roaming = roaming
        self._membership = membership
        self._history = history
        self._seed = seed
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(CLIENTS + WATCHERS + len(ROAMING_CLIENTS))

    def _connection(self, number: int) -> Connection:
        hosts = self._membership.hosts
        return self._membership.connection(hosts[number % len(hosts)])

    def _call(self, number: int) -> None:
        rng = random.Random(f"client {number} {self._seed}")
        for count in itertools.count():
            client = Client(f"c{number}", self._history, self._connection(number))
            try:
                client.act(rng, f"v{number}-{count}")
                rest = rng.uniform(0, 0.02)
            except Refused:
                rest = 0.05
            if self._stop.wait(rest):
                return

    def _roam(self, number: int, kind: type[RoamingClient]) -> None:
        rng = random.Random(f"wanderer {number} {self._seed}")
        client = kind(f"{kind.__name__.lower()}{number}", self._membership, self._history, rng)
        for story in itertools.count(number + 1, len(ROAMING_CLIENTS)):
            with suppress(Refused):
                client.act(story)
            if self._stop.wait(0.05):
                return

    def _watch(self, number: int) -> None:
        """Moves from member to member, and usually resumes from the last header that it got.

        The first watcher skips no revision. The second often starts near the last compaction.
        """
        rng, history = random.Random(f"watcher {number} {self._seed}"), self._history
        span, position = "b..d" if number == 2 else ALL, 2
        while not self._stop.wait(0.02):
            starts = [position, position, max(2, position - 50), 0]
            if number == 0:
                starts = [history.witnessed + 1]
            elif number == 1:
                starts += [max(2, history.compacted - back) for back in (0, 1, 1, 40)]
            try:
                with (
                    self._connection(rng.randrange(60)).open("Watch/Watch") as stream,
                    Watch(history, stream, span, rng.choice(starts)) as watch,
                ):
                    while rng.random() > (0.02 if number == 1 else 0.002):
                        if self._stop.is_set():
                            return
                        if rng.random() < 0.05:
                            stream.send({"progress_request": {}})
                        watch.receive(4 * CALL_TIMEOUT)
                        position = watch.next
            except Compacted:
                position = max(position, history.compacted)
            except (Refused, TimeoutError):
                pass

    def __enter__(self) -> "Workload":
        self._tasks = [self._pool.submit(self._call, number) for number in range(CLIENTS)]
        self._tasks += [self._pool.submit(self._watch, number) for number in range(WATCHERS)]
        self._tasks += [self._pool.submit(self._roam, *each) for each in enumerate(self._roaming)]
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._pool.shutdown()
        for task in self._tasks:
            task.result()
