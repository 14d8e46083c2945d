"""The gateway over a WebSocket, through Debian's websocket-client."""

import json
from typing import Any

import websocket

from e2e.process.clients import TIMEOUT, Json
from e2e.process.members import HOST


class GatewaySocket:
    """A WebSocket to `path`. `options` are those of websocket.create_connection."""

    def __init__(self, port: int, path: str, **options: Any) -> None:
        scheme = "wss" if "sslopt" in options else "ws"
        url = f"{scheme}://{HOST}:{port}{path}"
        self.raw = websocket.create_connection(url, TIMEOUT, http_no_proxy=[HOST], **options)

    def send(self, **fields: Any) -> "GatewaySocket":
        self.raw.send(json.dumps(fields))
        return self

    def read(self) -> Json | None:
        """The next message, or None once the server has ended the call."""
        try:
            kind, payload = self.raw.recv_data()
        except (websocket.WebSocketConnectionClosedException, ConnectionError):
            return None
        if kind == websocket.ABNF.OPCODE_CLOSE:
            return None
        assert kind == websocket.ABNF.OPCODE_TEXT and b"\n" not in payload
        return dict(json.loads(payload))

    def result(self) -> Json:
        message = self.read()
        assert message and "result" in message, message
        return dict(message["result"])

    def __enter__(self) -> "GatewaySocket":
        return self

    def __exit__(self, *_: object) -> None:
        self.raw.shutdown()
