"""Long-lived calls, over gRPC and the gateway. Plain connections only.

Both kinds give responses in the gateway's JSON shape, so that one test serves for both. Unlike
rpc.Stream they read only when asked, so they can play a slow reader.
"""

import http.client
import json
import queue
import socket
from collections.abc import Mapping
from typing import Any

import grpc

from e2e.process.clients import TIMEOUT, Json, JsonMethod, Refused, open_channel, refusal_of
from e2e.process.members import HOST, Member


class GrpcStream:
    """A call of any kind, such as "etcdserverpb.Watch/Watch". Leaving the block cancels it."""

    def __init__(self, member: Member, name: str, **metadata: str) -> None:
        self._method = JsonMethod(name)
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._channel = open_channel(HOST, member.client_port)
        self._call = self._channel.stream_stream(f"/{name}")(
            iter(self._requests.get, None), 4 * TIMEOUT, list(metadata.items())
        )

    def send(self, **fields: Any) -> "GrpcStream":
        self._requests.put(self._method.encode(fields))
        return self

    def half_close(self) -> "GrpcStream":
        self._requests.put(None)
        return self

    def read(self) -> Json | None:
        """The next response, or None once the call has ended successfully."""
        try:
            reply = next(self._call, None)
        except grpc.RpcError as error:
            raise refusal_of(error) from None
        return None if reply is None else self._method.decode(reply)

    def __enter__(self) -> "GrpcStream":
        return self

    def __exit__(self, *_: object) -> None:
        self._call.cancel()
        self.half_close()
        self._channel.close()


class GatewayStream:
    """A POST to /v3/`path` whose body is sent, and whose reply is read, chunk by chunk."""

    def __init__(self, member: Member, path: str, headers: Mapping[str, str] | None = None) -> None:
        self._socket = socket.create_connection((HOST, member.client_port), TIMEOUT)
        self._input = self._socket.makefile("rb")
        fields = {"Host": HOST, "Transfer-Encoding": "chunked", **(headers or {})}
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        self._socket.sendall(f"POST /v3/{path} HTTP/1.1\r\n{head}\r\n".encode())
        self.status = 0

    def send_text(self, text: str) -> "GatewayStream":
        self._socket.sendall(b"%x\r\n%b\r\n" % (len(text.encode()), text.encode()))
        return self

    def send(self, **fields: Any) -> "GatewayStream":
        return self.send_text(json.dumps(fields))

    def half_close(self) -> "GatewayStream":
        return self.send_text("")

    def read_chunk(self) -> Json | None:
        """The next chunk, which must be one line of JSON. None at the end of the reply."""
        if not self.status:
            self.status = int(self._input.readline().split()[1])
            assert http.client.parse_headers(self._input)["Transfer-Encoding"] == "chunked"
        chunk = self._input.read(int(self._input.readline(), 16) + 2).removesuffix(b"\r\n")
        if not chunk:
            return None
        assert chunk.index(b"\n") == len(chunk) - 1
        return dict(json.loads(chunk))

    def read(self) -> Json | None:
        """As GrpcStream.read."""
        chunk = self.read_chunk()
        if chunk and "error" in chunk:
            raise Refused(chunk["error"]["message"], chunk["error"]["code"])
        return dict(chunk["result"]) if chunk else None

    def __enter__(self) -> "GatewayStream":
        return self

    def __exit__(self, *_: object) -> None:
        self._input.close()
        self._socket.close()
