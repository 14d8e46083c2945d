"""How long writes pause when the leader of three members is restarted on purpose.

Exits with 1 if a pause misses the target or a write is lost. docs/operations.md gives the method.
"""

import argparse
import itertools
import os
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from e2e.process.clients import Gateway, Refused, leader_of
from e2e.process.members import ROOT, Cluster, Member
from e2e.process.rpc import Connection
from e2e.waiting import wait_for

TARGET_MS = 100


class Client:
    """Writes one key after another through one member, and turns to the next when that fails."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.acknowledged: dict[str, float] = {}
        self._members = members
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._write)

    def _write(self) -> None:
        with ExitStack() as stack:
            connections = itertools.cycle(
                [stack.enter_context(Connection(m)) for m in self._members]
            )
            connection = next(connections)
            while not self._stop.is_set():
                key = f"{self._thread.name}/{len(self.acknowledged)}"
                try:
                    connection.call("KV/Put", {"key": key.encode(), "value": b"value"})
                    self.acknowledged[key] = time.monotonic()
                except Refused:
                    connection = next(connections)

    def await_progress(self) -> None:
        goal = len(self.acknowledged) + 100
        wait_for("writes to go on", lambda: len(self.acknowledged) >= goal, interval=0.01)

    def longest_pause_ms(self) -> float:
        return 1000 * max(b - a for a, b in itertools.pairwise(self.acknowledged.values()))

    def __enter__(self) -> "Client":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()


def time_restart(members: list[Member], hand_over: bool) -> float:
    """The client starts on the leader, so it sees both the leadership transfer and the stop."""
    leader = leader_of(members)
    followers = [member for member in members if member is not leader]
    with Client([leader, *followers]) as client:
        client.await_progress()
        if hand_over:
            successor = str(Gateway(followers[0]).id())
            Gateway(leader).post("maintenance/transfer-leadership", targetID=successor)
        leader.stop()
        leader.start()
        leader.wait_healthy()
        client.await_progress()
    if lost := client.acknowledged.keys() - Gateway(leader).keys():
        sys.exit(f"{len(lost)} acknowledged writes are lost")
    return client.longest_pause_ms()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench.restart", description=__doc__)
    parser.add_argument("--rounds", type=int, choices=range(1, 101), default=10, metavar="1..100")
    rounds = parser.parse_args().rounds

    print(f"Longest pause in writes while the leader restarts, median and range of {rounds} rounds")
    worst = 0.0
    # Otherwise the members' syncs would queue behind what an earlier job has left to write.
    os.sync()
    with (
        tempfile.TemporaryDirectory(dir=ROOT / "build") as folder,
        Cluster(Path(folder)) as cluster,
    ):
        members = cluster.start(3)
        for what, hand_over in (("handover, then SIGTERM", True), ("SIGTERM alone", False)):
            pauses = [time_restart(members, hand_over) for _ in range(rounds)]
            worst = max(worst, *pauses)
            verdict = "met" if max(pauses) < TARGET_MS else "MISSED"
            print(
                f"{what:<28}{statistics.median(pauses):5.1f} ms  "
                f"({min(pauses):.1f} to {max(pauses):.1f})  target {TARGET_MS} ms: {verdict}"
            )
    return 0 if worst < TARGET_MS else 1


if __name__ == "__main__":
    sys.exit(main())
