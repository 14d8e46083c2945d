"""Azurite, Microsoft's server for Azure Blob Storage, with TLS."""

import base64
import http.client
import json
import secrets
import shutil
import ssl
import subprocess
import time
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

from e2e.process.members import HOST, CertificateAuthority
from e2e.storage.s3 import spare_port
from e2e.storage.store import Credentials, Store
from e2e.waiting import wait_for

ACCOUNT = "tester"


def token(audience: str = "https://storage.azure.com") -> str:
    """Azurite checks a token's issuer, audience and times, but not its signature."""
    now = int(time.time())
    claims = {"aud": audience, "iss": "https://sts.windows.net/tenant/"}
    times = {"iat": now - 60, "nbf": now - 60, "exp": now + 3600}
    parts = [json.dumps(part).encode() for part in ({"alg": "RS256"}, claims | times, {})]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


class Azurite(Store):
    scheme = "azblob"

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._port = spare_port()
        self.endpoint = f"https://{HOST}:{self._port}/{ACCOUNT}"
        self.credentials = {"AZURE_STORAGE_KEY": base64.b64encode(secrets.token_bytes(64)).decode()}
        ca = CertificateAuthority(folder, "azure-ca")
        self._pair = ca.issue("azure", [f"IP:{HOST}"])
        self.ca = ca.cert

    def start(self) -> None:
        program = shutil.which("azurite-blob")
        assert program, "azurite is missing; run `tools/install test`, then `source tools/env`"
        command = ["setpriv", "--pdeathsig=KILL", program, "--silent", "--disableTelemetry"]
        command += [f"--blobHost={HOST}", f"--blobPort={self._port}", "--location=."]
        command += ["--oauth=basic", f"--cert={self._pair.cert}", f"--key={self._pair.key}"]
        accounts = {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{self.credentials['AZURE_STORAGE_KEY']}"}
        with (self._folder / "azurite.log").open("ab") as log:
            self._process = process = subprocess.Popen(
                command,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=accounts | {"PATH": "/usr/bin:/bin"},
            )

        def has_container() -> bool:
            assert process.poll() is None, (self._folder / "azurite.log").read_text()
            self._send("PUT", "", restype="container", accepted=409)
            return True

        wait_for("azurite to serve", has_container, ignoring=(OSError,))

    def stop(self) -> None:
        """It writes its index to disk only now and then, and when it is asked to stop."""
        if self._process:
            self._process.terminate()
            self._process.wait()

    def options(self) -> list[str]:
        return [*super().options(), f"storage-account={ACCOUNT}"]

    def location(self, prefix: str, credentials: Credentials) -> dict[str, Any]:
        return {
            "kind": "AZURE",
            "endpoint": self.endpoint,
            "account": ACCOUNT,
            "bucket": self.bucket,
            "prefix": prefix,
            "authority": self.ca.read_text() if self.ca else "",
            "secret_access_key": credentials["AZURE_STORAGE_KEY"],
        }

    def keys(self, prefix: str = "") -> list[str]:
        listing = self._send("GET", "", restype="container", comp="list", prefix=prefix)
        return [name.text or "" for name in ElementTree.fromstring(listing).iter("Name")]

    def read(self, key: str) -> bytes:
        return self._send("GET", key)

    def write(self, key: str, content: bytes) -> None:
        self._send("PUT", key, content)

    def remove(self, key: str) -> None:
        self._send("DELETE", key)

    def _send(
        self, method: str, key: str, body: bytes = b"", accepted: int = 200, **query: str
    ) -> bytes:
        path = quote(f"/{ACCOUNT}/{self.bucket}/{key}".rstrip("/"))
        headers = {"Authorization": f"Bearer {token()}", "x-ms-version": "2024-11-04"}
        if method == "PUT" and key:
            headers["x-ms-blob-type"] = "BlockBlob"
        context = ssl.create_default_context(cafile=self.ca)
        with closing(http.client.HTTPSConnection(HOST, self._port, context=context)) as connection:
            connection.request(method, f"{path}?{urlencode(query, quote_via=quote)}", body, headers)
            response = connection.getresponse()
            content = response.read()
        assert response.status < 300 or response.status == accepted, content
        return content
