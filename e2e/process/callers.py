"""One caller at one port. It summarizes each response in a few words."""

import http.client
import json
import ssl
from contextlib import suppress
from pathlib import Path
from typing import Any

import grpc
import websocket

from e2e.process.access_table import ALLOWED
from e2e.process.clients import TIMEOUT, Refused
from e2e.process.gateway_socket import GatewaySocket
from e2e.process.members import HOST, KeyPair, Member
from e2e.process.rpc import Connection, Message, as_json, methods

NOT_SERVED = "not served"
HUNG_UP = "hung up"


def outcome(connection: Connection, name: str, request: Message, token: str) -> str:
    """The outcome of a gRPC call."""
    try:
        return _of_reply(connection.call(name, request, token))
    except Refused as error:
        code, message = error.code, error.message
    if code == grpc.StatusCode.UNAVAILABLE.value[0] and not message.startswith("etcdserver"):
        return HUNG_UP
    absent = ("unknown method", "unknown service", "serves no gRPC", "status: 404")
    return NOT_SERVED if any(part in message for part in absent) else message


def _of_reply(reply: Message) -> str:
    return str(reply.get("cancel_reason", ALLOWED).rpartition("desc = ")[2])


def _of_json(reply: Message) -> str:
    if "code" in reply or "error" in reply:
        return str(reply["message"] if "message" in reply else reply["error"]["message"])
    return _of_reply(reply.get("result", reply))


class Caller:
    """With a `ca` to verify the server by, it uses TLS."""

    def __init__(
        self, server: Member, port: int, ca: Path | None, cert: KeyPair | None = None
    ) -> None:
        self.token = ""
        self.origin = ""
        self._port = port
        self._tls: dict[str, Any] = {}
        credentials = None
        self._http = http.client.HTTPConnection(HOST, port, timeout=TIMEOUT)
        if ca:
            pair = [cert.key.read_bytes(), cert.cert.read_bytes()] if cert else []
            credentials = grpc.ssl_channel_credentials(ca.read_bytes(), *pair)
            context = ssl.create_default_context(cafile=ca)
            if cert:
                context.load_cert_chain(cert.cert, cert.key)
            self._tls = {"sslopt": {"context": context}}
            self._http = http.client.HTTPSConnection(HOST, port, timeout=TIMEOUT, context=context)
        self.connection = Connection(server, port, credentials)

    def call(self, name: str, request: Message) -> str:
        return outcome(self.connection, name, request, self.token)

    def post(self, path: str, name: str, request: Message) -> str:
        """The same call through the gateway."""
        streams = methods()[name].server_streaming
        status, body = self._request("POST", path, as_json(name, request), streams)
        if not status or (status == 404 and '"code"' not in body):
            return NOT_SERVED if status else HUNG_UP
        return _of_json(json.loads(body))

    def over_websocket(self, path: str, name: str, request: Message, **options: Any) -> str:
        """The same call over a WebSocket. `options` are those of GatewaySocket."""
        if self.token:
            options["subprotocols"] = ["Bearer", self.token]
        try:
            with GatewaySocket(self._port, path, **self._tls, **options) as socket:
                socket.raw.send(as_json(name, request))
                reply = socket.read()
        except websocket.WebSocketBadStatusException as refusal:
            return NOT_SERVED if refusal.status_code == 404 else f"status {refusal.status_code}"
        return HUNG_UP if reply is None else _of_json(reply)

    def get(self, path: str) -> str:
        status, _ = self._request("GET", path)
        return {0: HUNG_UP, 200: ALLOWED, 404: NOT_SERVED}.get(status, f"status {status}")

    def _request(
        self, method: str, path: str, body: str = "", streams: bool = False
    ) -> tuple[int, str]:
        """The status is 0 if there was no response. For a stream, the body is the first line."""
        headers = {"Authorization": self.token} if self.token else {}
        headers |= {"Origin": self.origin} if self.origin else {}
        status, text = 0, b""
        with suppress(ConnectionError, ssl.SSLError):
            self._http.request(method, path, body, headers)
            response = self._http.getresponse()
            status, text = response.status, response.readline() if streams else response.read()
        if streams or not status:
            self._http.close()
        return status, text.decode()

    def close(self) -> None:
        self._http.close()
        self.connection.__exit__()
