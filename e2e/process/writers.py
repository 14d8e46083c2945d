"""A steady load of writes, for tests that inject faults."""

import http.client
import itertools
import threading
from collections.abc import Sequence

from e2e.process.clients import Gateway, Refused
from e2e.process.members import Member
from e2e.waiting import wait_for


class Writers:
    """Write new keys through each member, and note those that were acknowledged."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.acknowledged: list[str] = []
        self._stop = threading.Event()
        self._threads = [threading.Thread(target=self._write, args=[each]) for each in members]

    def _write(self, member: Member) -> None:
        for number in itertools.count():
            if self._stop.is_set():
                return
            key = f"{member.name}/{number}"
            try:
                Gateway(member).put(key, "value")
                self.acknowledged.append(key)
            except (Refused, OSError, http.client.HTTPException):
                self._stop.wait(0.02)

    def await_progress(self) -> None:
        goal = len(self.acknowledged) + 100
        wait_for("writes to go on", lambda: len(self.acknowledged) >= goal, interval=0.01)

    def __enter__(self) -> "Writers":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()
