"""All the clients of a run, each on a thread of its own."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from e2e.faults.calls import Contender, Tenant, Wanderer, Warden
from e2e.faults.clients import ALL, Client, Compacted, History, Watch
from e2e.faults.roster import PATIENCE, Roster
from e2e.process.clients import Refused
from e2e.process.rpc import Connection

CLIENTS = 10
WATCHERS = 3
WANDERERS = [Tenant, Tenant, Contender, Contender, Contender, Warden, Warden]


class Workload:
    """Runs in a `with` block. Each client keeps to one member, so a fault holds up only some."""

    def __init__(self, roster: Roster, history: History, seed: int) -> None:
        self._roster = roster
        self._history = history
        self._seed = seed
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(CLIENTS + WATCHERS + len(WANDERERS))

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

    def _wander(self, number: int, kind: type[Wanderer]) -> None:
        dice = random.Random(f"wanderer {number} {self._seed}")
        wanderer = kind(f"{kind.__name__.lower()}{number}", self._roster, self._history, dice)
        for story in itertools.count(number + 1, len(WANDERERS)):
            with suppress(Refused):
                wanderer.act(story)
            if self._stop.wait(0.05):
                return

    def _watch(self, number: int) -> None:
        """Goes from member to member, mostly on from the last header that it got.

        The first leaves out no revision. The second often starts near the last compaction.
        """
        dice, history = random.Random(f"watcher {number} {self._seed}"), self._history
        span, position = "b..d" if number == 2 else ALL, 2
        while not self._stop.wait(0.02):
            starts = [position, position, max(2, position - 50), 0]
            if number == 0:
                starts = [history.witnessed + 1]
            elif number == 1:
                starts += [max(2, history.compacted - back) for back in (0, 1, 1, 40)]
            try:
                with (
                    self._connection(dice.randrange(60)).open("Watch/Watch") as stream,
                    Watch(history, stream, span, dice.choice(starts)) as watch,
                ):
                    while dice.random() > (0.02 if number == 1 else 0.002):
                        if self._stop.is_set():
                            return
                        if dice.random() < 0.05:
                            stream.send({"progress_request": {}})
                        watch.receive(4 * PATIENCE)
                        position = watch.next
            except Compacted:
                position = max(position, history.compacted)
            except (Refused, TimeoutError):
                pass

    def __enter__(self) -> "Workload":
        self._tasks = [self._pool.submit(self._call, number) for number in range(CLIENTS)]
        self._tasks += [self._pool.submit(self._watch, number) for number in range(WATCHERS)]
        self._tasks += [self._pool.submit(self._wander, *each) for each in enumerate(WANDERERS)]
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._pool.shutdown()
        for task in self._tasks:
            task.result()
