"""An admission webhook that rewrites images, as those of registry mirrors do."""

import base64
import json
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from e2e.harness.lab import Lab
from e2e.lab.api import Object
from e2e.process.members import CertificateAuthority

KIND = "mutatingwebhookconfigurations"


def _review(request: Object, images: dict[str, str]) -> Object:
    image = request["object"]["spec"]["containers"][0]["image"]
    patch = [
        {"op": "replace", "path": "/spec/containers/0/image", "value": images.get(image, image)}
    ]
    response = {
        "uid": request["uid"],
        "allowed": True,
        "patchType": "JSONPatch",
        "patch": base64.b64encode(json.dumps(patch).encode()).decode(),
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}


def _registration(namespace: str, port: int, ca: Path) -> Object:
    webhook = {
        "name": "mirror.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [
            {
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "operations": ["CREATE"],
                "resources": ["pods"],
            }
        ],
        "clientConfig": {
            "url": f"https://127.0.0.1:{port}",
            "caBundle": base64.b64encode(ca.read_bytes()).decode(),
        },
    }
    return {"metadata": {"name": namespace}, "webhooks": [webhook]}


@contextmanager
def mirror(lab: Lab, namespace: str, folder: Path, images: dict[str, str]) -> Iterator[None]:
    """Within the block, a new pod whose image is a key of `images` gets that key's value
    instead."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(_review(asked["request"], images)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    ca = CertificateAuthority(folder, "mirror")
    pair = ca.issue("webhook", ["IP:127.0.0.1"])
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pair.cert, pair.key)
    with lab.network():
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever).start()
    try:
        lab.api.create(KIND, _registration(namespace, server.server_port, ca.cert))
        yield
    finally:
        server.shutdown()
        server.server_close()
        lab.api.delete(KIND, namespace)
