"""One watch stream on each side.

How events are batched, and how watchers interleave, is a matter of timing. So each watcher's
events are compared as one list, once a progress response has shown that the list is complete.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from e2e.compat.differential.comparison import Comparison
from e2e.compat.differential.sides import Side
from e2e.process.clients import TIMEOUT
from e2e.process.rpc import Message, Stream

WATCH = "Watch/Watch"


class _Reader:
    """Sorts a stream's events by watcher, and passes its other responses on."""

    def __init__(self, side: Side, stream: Stream) -> None:
        self._side = side
        self._stream = stream
        self._events: dict[int, list[Message]] = defaultdict(list)
        self._complete_through: dict[int, int] = defaultdict(int)

    def exchange(self, request: Message, next_revision: int) -> Message:
        self._stream.send(request)
        return self._side.watch_response(self.notice(), next_revision)

    def create(self, request: Message) -> Message:
        return self.exchange(self._side.watch_request(request), request.get("start_revision", 0))

    def notice(self, timeout: float = TIMEOUT) -> Message:
        """The next response that is not about events or progress."""
        while True:
            response = self._next(timeout)
            if "created" in response or "canceled" in response:
                return response

    def events_through(self, revision: int) -> Message:
        """Takes the events that have come, and the progress response that follows them."""
        deadline = time.monotonic() + TIMEOUT
        while time.monotonic() < deadline:
            # A request for progress is dropped while any watcher is behind.
            self._stream.send({"progress_request": {}})
            try:
                while "events" in (response := self._next(0.03)):
                    pass
            except TimeoutError:
                continue
            assert "canceled" not in response, f"a watcher ended unasked: {response}"
            if response["header"]["revision"] >= revision:
                events, self._events = dict(self._events), defaultdict(list)
                return {"progress": response, "watchers": events}
        raise TimeoutError(f"{type(self._side).__name__} sent no progress through {revision}")

    def _next(self, timeout: float) -> Message:
        response = self._side.without_ids(self._stream.receive(timeout))
        watcher = response.get("watch_id", 0)
        if "created" in response:
            self._complete_through[watcher] = 0
        if events := response.get("events"):
            first, last = (events[index]["kv"]["mod_revision"] for index in (0, -1))
            assert first > self._complete_through[watcher], f"a revision was split: {response}"
            complete = self._complete_through[watcher] = (
                last - 1 if "fragment" in response else last
            )
            assert complete <= response["header"]["revision"], f"the header is behind: {response}"
            self._events[watcher] += events
            if "fragment" in response:
                self._events[watcher].append({"fragment": True})
        return response


class Watches:
    def __init__(self, comparison: Comparison, caller: str, readers: list[_Reader]) -> None:
        self._comparison = comparison
        self._caller = caller
        self._readers = readers
        # The create requests of the running watchers, by id.
        self.running: dict[int, Message] = {}

    def create(self, request: Message, compacted: int) -> None:
        reply = self._compare(request, lambda each: each.create(request))
        if "canceled" in reply:
            return
        watcher = reply.get("watch_id", 0)
        self.running[watcher] = request
        if 0 < request.get("start_revision", 0) < compacted:
            self._compare(request, _Reader.notice)
            self.cancel(watcher, request["start_revision"])

    def cancel(self, watcher: int, next_revision: int = 0) -> None:
        """Events on their way may be dropped, so compare them first."""
        request = {"cancel_request": {"watch_id": watcher}}
        self._compare(request, lambda each: each.exchange(request, next_revision))
        del self.running[watcher]

    def last_start(self) -> int:
        return max((each.get("start_revision", 0) for each in self.running.values()), default=0)

    def compare_events(self) -> None:
        """The store must have reached `last_start`, or there is no progress to wait for."""
        if self.running:
            revision = self._comparison.revision
            self._compare({"watchers": self.running}, lambda each: each.events_through(revision))

    def _compare(self, request: Message, read: Callable[[_Reader], Message]) -> Message:
        expected, actual = map(read, self._readers)
        self._comparison.compare(WATCH, request, self._caller, expected, actual)
        return expected


@contextmanager
def watches(comparison: Comparison, caller: str) -> Iterator[Watches]:
    with ExitStack() as stack:
        readers = [
            _Reader(side, stack.enter_context(side.open(WATCH, caller)))
            for side in comparison.sides
        ]
        yield Watches(comparison, caller, readers)
