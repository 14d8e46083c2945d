"""A TCP relay, for a link with a delay or between two networks."""

import queue
import socket
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress

Address = tuple[str, int]
Network = Callable[[], AbstractContextManager[object]]


class Relay:
    """Listens at `address` in the network `near`, until its `with` block ends.

    Each connection goes to `target`, or to what it returns then, in the network `far`. `delay` is
    the round trip's, in seconds.
    """

    def __init__(
        self,
        address: Address,
        target: Address | Callable[[], Address],
        delay: float = 0,
        near: Network = nullcontext,
        far: Network = nullcontext,
    ) -> None:
        self._target, self._delay, self._far = target, delay, far
        with near():
            self._listener = socket.create_server(address)
        self._sockets = [self._listener]

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                _start(self._connect, self._listener.accept()[0])

    def _connect(self, client: socket.socket) -> None:
        self._sockets.append(client)
        try:
            target = self._target() if callable(self._target) else self._target
            with self._far():
                server = socket.create_connection(target, timeout=2)
        except (OSError, LookupError):
            return client.close()
        server.settimeout(None)
        self._sockets.append(server)
        for source, sink in ((client, server), (server, client)):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            in_flight: queue.Queue[tuple[float, bytes]] = queue.Queue(256)
            _start(self._read, source, in_flight)
            _start(_write, in_flight, sink)

    def _read(self, source: socket.socket, in_flight: queue.Queue[tuple[float, bytes]]) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                in_flight.put((time.monotonic() + self._delay / 2, data))
        in_flight.put((0, b""))

    def __enter__(self) -> "Relay":
        _start(self._accept)
        return self

    def __exit__(self, *_: object) -> None:
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()


def _start(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


def _write(in_flight: queue.Queue[tuple[float, bytes]], sink: socket.socket) -> None:
    with suppress(OSError):
        while (piece := in_flight.get())[1]:
            time.sleep(max(0, piece[0] - time.monotonic()))
            sink.sendall(piece[1])
        sink.shutdown(socket.SHUT_RDWR)
