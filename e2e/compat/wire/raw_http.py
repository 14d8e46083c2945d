"""Sends bytes to a listener, and reduces its HTTP/1 responses to what clients depend on."""

import gzip
import http.client
import io
import json
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from e2e.process.clients import TIMEOUT
from e2e.process.members import HOST

HEADERS_THAT_MATTER = [
    *("Content-Type", "Content-Encoding", "Allow", "Location"),
    *("Access-Control-Allow-Origin", "Access-Control-Allow-Methods"),
    *("Access-Control-Allow-Headers", "Sec-WebSocket-Version"),
]
# Only an open connection answers this.
LAST_REQUEST = b"GET /livez HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n"


@dataclass(frozen=True)
class Listener:
    port: int
    tls: ssl.SSLContext | None = None

    def connect(self) -> socket.socket:
        connection = socket.create_connection((HOST, self.port), TIMEOUT)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return self.tls.wrap_socket(connection, server_hostname=HOST) if self.tls else connection


@dataclass(frozen=True)
class Response:
    version: str
    status: int
    headers: dict[str, str]
    body: Any


def comparable(value: Any) -> Any:
    """JSON without what differs between two clusters, or between two parsers' errors."""
    if isinstance(value, list):
        return [comparable(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "etcdserver" in value:
        return "versions"
    if "code" in value:
        own_words = value["code"] == 3 and not value["message"].startswith("etcdserver")
        return value["code"] if own_words else (value["code"], value["message"])
    ignored = ("cluster_id", "member_id", "raft_term", "revision", "Now")
    return {name: comparable(each) for name, each in value.items() if name not in ignored}


def _comparable_body(body: bytes, status: int, encoding: str | None) -> Any:
    if body and encoding == "gzip":
        body = gzip.decompress(body)
    if body.startswith(b"# HELP"):
        return "metrics"
    if body.startswith(b"{"):
        return [comparable(json.loads(line)) for line in body.splitlines()]
    # Our refusals say more about their cause.
    return "refusal" if status in (400, 417, 501, 505) else body


def _read_body(stream: io.BufferedReader, headers: http.client.HTTPMessage) -> bytes:
    if headers["Transfer-Encoding"] != "chunked":
        return stream.read(int(headers["Content-Length"] or -1))
    body = b""
    while size := int(stream.readline(), 16):
        body += stream.read(size + 2)[:-2]
    http.client.parse_headers(stream)
    return body


def read_response(stream: io.BufferedReader, to_head: bool = False) -> Response | None:
    """Skips 100 Continue. Returns None if the connection has ended."""
    if not (line := stream.readline()):
        return None
    version, status = line.decode().split()[0], int(line.split()[1])
    headers = http.client.parse_headers(stream)
    if status == 100:
        return read_response(stream, to_head)
    body = b"" if to_head else _read_body(stream, headers)
    # The router of older versions of Go redirects with 301.
    if status == 301:
        status, body = 307, body.replace(b"Moved Permanently", b"Temporary Redirect")
    summary = _comparable_body(body, status, headers["Content-Encoding"])
    kept = {name: headers[name] for name in HEADERS_THAT_MATTER if name in headers}
    media_type = kept.pop("Content-Type", "").partition(";")[0]
    if body or to_head:
        kept["Content-Type"] = media_type
    if summary == "refusal":
        return Response("", status, {}, summary)
    if version == "HTTP/1.0" and headers["Connection"] == "keep-alive":
        kept["Connection"] = "keep-alive"
    return Response(version, status, kept, summary)


def converse(listener: Listener, request: bytes, half_close: bool = False) -> list[Response]:
    """The responses to `request`, and then to LAST_REQUEST if the connection stays open."""
    responses = []
    with listener.connect() as connection, connection.makefile("rb") as stream:
        connection.sendall(request)
        if half_close:
            # SSLSocket's own method would also stop decrypting.
            socket.socket.shutdown(connection, socket.SHUT_WR)
        with suppress(ConnectionError, ssl.SSLError):
            response = read_response(stream, request.startswith(b"HEAD "))
            if response and not half_close:
                with suppress(ConnectionError, ssl.SSLError):
                    connection.sendall(LAST_REQUEST)
            while response:
                responses.append(response)
                # A refused HEAD can have a body.
                if response.body == "refusal" and request.startswith(b"HEAD "):
                    break
                response = read_response(stream)
    return responses
