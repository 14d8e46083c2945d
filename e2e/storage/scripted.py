"""Small HTTP servers on loopback, for the services that nobody outside a cloud can run."""

import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

from e2e.process.members import HOST


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes


Answer = Callable[[Request], tuple[int, bytes]]


@contextmanager
def serving(answer: Answer, tls: ssl.SSLContext | None = None) -> Iterator[str]:
    """Yields HOST:PORT."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self) -> None:
            url = urlsplit(self.path)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            query = dict(parse_qsl(url.query))
            code, content = answer(
                Request(self.command, unquote(url.path), query, self.headers, body)
            )
            self.send_response(code)
            self.send_header("ETag", '"1"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_PUT = do_POST = do_DELETE = respond

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"{HOST}:{server.server_port}"
        finally:
            server.shutdown()


class GoogleCloud:
    """The metadata server, and the part of the XML API that small objects need."""

    def __init__(self) -> None:
        self.token = "first"
        self._objects: dict[str, bytes] = {}

    def metadata(self, request: Request) -> tuple[int, bytes]:
        path = "/computeMetadata/v1/instance/service-accounts/default/token"
        if request.path != path or request.headers["Metadata-Flavor"] != "Google":
            return 403, b""
        return 200, b'{"access_token": "%s", "expires_in": 3599}' % self.token.encode()

    def storage(self, request: Request) -> tuple[int, bytes]:
        if request.headers["Authorization"] != f"Bearer {self.token}":
            return 401, b"<Error><Code>AuthenticationRequired</Code></Error>"
        key = request.path.removeprefix("/backups").removeprefix("/")
        if not key:
            return 200, self._listing(request.query).encode()
        if request.method == "PUT":
            self._objects[key] = request.body
            return 200, b""
        if key not in self._objects:
            return 404, b"<Error><Code>NoSuchKey</Code></Error>"
        return 200, self._objects.pop(key) if request.method == "DELETE" else self._objects[key]

    def _listing(self, query: dict[str, str]) -> str:
        prefix, entries = query.get("prefix", ""), {}
        for key, content in sorted(self._objects.copy().items()):
            if not key.startswith(prefix) or key <= query.get("start-after", ""):
                continue
            if "delimiter" in query and "/" in key[len(prefix) :]:
                folder = escape(key[: key.index("/", len(prefix)) + 1])
                entries[folder] = f"<CommonPrefixes><Prefix>{folder}</Prefix></CommonPrefixes>"
            else:
                entries[key] = (
                    f"<Contents><Key>{escape(key)}</Key><Size>{len(content)}</Size></Contents>"
                )
        return f"<ListBucketResult>{''.join(entries.values())}</ListBucketResult>"
