"""HTTP/2 frame by frame, for a client that hurries, stalls or errs as no library would.

with Wire(member) as wire:
    wire.send(wire.call("KV/Range", {"key": b"a"}) for _ in range(1000))
    print(wire.outcomes(1000))
"""

import itertools
import socket
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import hpack

from e2e.process.clients import TIMEOUT
from e2e.process.members import HOST, Member
from e2e.process.rpc import Message, encode_request, path_of

DATA, HEADERS, RESET, SETTINGS, GO_AWAY, WINDOW_UPDATE, CONTINUATION = 0, 1, 3, 4, 7, 8, 9
END_STREAM = ACKNOWLEDGE = 1
END_HEADERS = 4
CANCEL = 8
MAX_STREAMS, INITIAL_WINDOW = 3, 4
LARGEST_WINDOW = (1 << 31) - 1
FRAME_BYTES = 16384

Fields = Sequence[tuple[str, str]]


def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3) + struct.pack("!BBI", kind, flags, stream) + payload


def _pieces(payload: bytes) -> list[bytes]:
    return [payload[at : at + FRAME_BYTES] for at in range(0, len(payload) or 1, FRAME_BYTES)]


def grpc_message(name: str, request: Message | bytes) -> bytes:
    encoded = request if isinstance(request, bytes) else encode_request(name, request)
    return struct.pack("!BI", 0, len(encoded)) + encoded


def grpc_fields(name: str) -> Fields:
    start = [(":method", "POST"), (":scheme", "http"), (":path", path_of(name))]
    return [*start, ("content-type", "application/grpc")]


class Wire:
    """A connection without TLS. With a `window` of 0, it lets the server send no body at all.

    The methods that return bytes only make frames, which must be sent in the same order.
    """

    def __init__(self, server: Member, window: int = LARGEST_WINDOW, source: str = "") -> None:
        local = (source, 0) if source else None
        self._socket = socket.create_connection((HOST, server.client_port), TIMEOUT, local)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self._socket.makefile("rb")
        self._encoder, self._decoder = hpack.Encoder(), hpack.Decoder()
        self._ids = itertools.count(1, 2)
        self.stream = 0
        self.received = 0
        self._socket.sendall(
            b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
            + frame(SETTINGS, 0, 0, struct.pack("!HI", INITIAL_WINDOW, window))
            + frame(WINDOW_UPDATE, 0, 0, (LARGEST_WINDOW - 65535).to_bytes(4))
        )
        payload = next(payload for kind, _, payload in self._frames() if kind == SETTINGS)
        self.settings = {name: value for name, value in struct.iter_unpack("!HI", payload)}
        self._socket.sendall(frame(SETTINGS, ACKNOWLEDGE, 0))

    def begin(self, fields: Fields, end: bool = False) -> bytes:
        """Opens the next stream."""
        self.stream = next(self._ids)
        return self.headers(fields, end)

    def headers(self, fields: Fields, end: bool = False) -> bytes:
        pieces = _pieces(self._encoder.encode(fields, huffman=False))
        kinds = [HEADERS] + [CONTINUATION] * (len(pieces) - 1)
        flags = [END_STREAM if end else 0] + [0] * (len(pieces) - 1)
        flags[-1] |= END_HEADERS
        return b"".join(map(frame, kinds, flags, itertools.repeat(self.stream), pieces))

    def body(self, payload: bytes, end: bool = True) -> bytes:
        *pieces, last = _pieces(payload)
        frames = [frame(DATA, 0, self.stream, piece) for piece in pieces]
        return b"".join([*frames, frame(DATA, END_STREAM if end else 0, self.stream, last)])

    def call(self, name: str, request: Message | bytes, end: bool = True, token: str = "") -> bytes:
        fields = [*grpc_fields(name), *([("token", token)] if token else [])]
        return self.begin(fields) + self.body(grpc_message(name, request), end)

    def widen(self, size: int) -> bytes:
        """Lets the server send `size` more bytes on the current stream."""
        return frame(WINDOW_UPDATE, 0, self.stream, size.to_bytes(4))

    def reset(self) -> bytes:
        return frame(RESET, 0, self.stream, CANCEL.to_bytes(4))

    def send(self, frames: bytes | Iterable[bytes]) -> None:
        self._socket.sendall(frames if isinstance(frames, bytes) else b"".join(frames))

    def _frames(self) -> Iterator[tuple[int, int, bytes]]:
        while len(head := self._input.read(9)) == 9:
            yield head[3], head[4], self._input.read(int.from_bytes(head[:3]))
        raise ConnectionResetError("the server has closed the connection")

    def _events(self) -> Iterator[str]:
        """Yields how each call ends, and "data" for each frame of a body."""
        for kind, flags, payload in self._frames():
            if kind == DATA:
                self.received += len(payload)
                yield "ok" if flags & END_STREAM else "data"
            elif kind == HEADERS:
                fields = dict(self._decoder.decode(payload))
                if flags & END_STREAM:
                    yield fields.get("grpc-message") or "ok"
            elif kind == RESET and any(payload):
                yield f"reset {int.from_bytes(payload)}"
            elif kind == GO_AWAY:
                yield "go away"

    def outcomes(self, count: int = 1) -> Counter[str]:
        """How the next calls end: "ok", an error's text, "reset CODE" or "go away"."""
        return Counter(itertools.islice((e for e in self._events() if e != "data"), count))

    def outcome(self) -> str:
        return next(iter(self.outcomes()))

    def response(self) -> tuple[dict[str, str], list[bytes]]:
        """The headers and trailers of the only call, and its messages. A reset has neither."""
        fields: dict[str, str] = {}
        body = b""
        for kind, flags, payload in self._frames():
            if kind == DATA:
                body += payload
            elif kind == HEADERS:
                fields |= dict(self._decoder.decode(payload))
            if kind == RESET or (kind in (DATA, HEADERS) and flags & END_STREAM):
                break
        messages = []
        while body:
            end = 5 + int.from_bytes(body[1:5])
            messages.append(body[5:end])
            body = body[end:]
        return fields, messages

    def read_bodies(self, size: int) -> None:
        """Reads until `size` bytes of bodies have come in all. No call may end meanwhile."""
        while self.received < size:
            event = next(self._events())
            assert event == "data", event

    def __enter__(self) -> "Wire":
        return self

    def __exit__(self, *_: object) -> None:
        self._input.close()
        self._socket.close()
