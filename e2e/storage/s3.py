"""A real S3 server, MinIO, for tests and benchmarks.

with S3Server(folder) as s3:                # on loopback
    print(s3.endpoint, s3.bucket, s3.credentials, s3.keys("demo/"))
with S3Server.in_lab(lab, folder) as s3:    # where pods reach it, and no node's fault does
    ...
"""

import json
import os
import random
import secrets
import shutil
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import botocore.config
import botocore.exceptions
import botocore.session

from e2e.harness.lab import Lab
from e2e.process.members import HOST, CertificateAuthority
from e2e.storage.store import Credentials, Store
from e2e.waiting import wait_for

# The control plane's address in every lab (e2e/lab/common.sh).
LAB_HOST = "10.77.0.1"
REGION = "us-east-1"
USER = "tester"


def spare_port() -> int:
    """MinIO also listens on 127.0.0.1, which all runs share. The kernel hands out higher ports."""
    while True:
        port = random.SystemRandom().randrange(26000, 32000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


class S3Server(Store):
    """With `tls`, its certificate is signed by the CA in the file `ca`."""

    scheme = "s3"

    def __init__(
        self,
        folder: Path,
        tls: bool = False,
        host: str = HOST,
        network: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        self._folder = folder
        self._network = network
        self._address = f"{host}:{spare_port()}"
        self.endpoint = f"{'https' if tls else 'http'}://{self._address}"
        self._secret = secrets.token_hex(16)
        self.credentials = {"AWS_ACCESS_KEY_ID": USER, "AWS_SECRET_ACCESS_KEY": self._secret}
        (folder / "data" / self.bucket).mkdir(parents=True)
        (folder / "certs").mkdir()
        if tls:
            ca = CertificateAuthority(folder, "s3-ca")
            pair = ca.issue("s3", [f"IP:{host}"])
            shutil.copy(pair.cert, folder / "certs/public.crt")
            shutil.copy(pair.key, folder / "certs/private.key")
            self.ca = ca.cert
        self._session = botocore.session.Session()

    @classmethod
    def in_lab(cls, lab: Lab, folder: Path, tls: bool = False) -> "S3Server":
        return cls(folder, tls, LAB_HOST, lab.network)

    def start(self) -> None:
        minio = shutil.which("minio")
        assert minio, "minio is missing; run `tools/install test`, then `source tools/env`"
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self._folder),
            "MINIO_ROOT_USER": USER,
            "MINIO_ROOT_PASSWORD": self._secret,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
        }
        command = ["setpriv", "--pdeathsig=KILL", minio, "server", "--quiet"]
        command += [f"--address={self._address}", "--certs-dir=certs", "data"]
        with self._network(), (self._folder / "minio.log").open("ab") as log:
            self._process = process = subprocess.Popen(
                command,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
            )

        def serves() -> bool:
            assert process.poll() is None, (self._folder / "minio.log").read_text()
            return bool(self._call("list_objects_v2", MaxKeys=1))

        not_yet = (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError)
        wait_for("minio to serve", serves, ignoring=not_yet)

    def options(self) -> list[str]:
        return [f"s3-endpoint={self.endpoint}", f"s3-ca-file={self.ca or ''}"]

    def location(self, prefix: str, credentials: Credentials) -> dict[str, Any]:
        return {
            "endpoint": self.endpoint,
            "bucket": self.bucket,
            "prefix": prefix,
            "path_style": True,
            "authority": self.ca.read_text() if self.ca else "",
            **{name[len("AWS_") :].lower(): text for name, text in credentials.items()},
        }

    def keys(self, prefix: str = "") -> list[str]:
        with self._client("s3") as client:
            paginator = client.get_paginator("list_objects_v2")
            pages = paginator.paginate(Bucket=self.bucket, Prefix=prefix)
            return [each["Key"] for page in pages for each in page.get("Contents", [])]

    def versions(self, prefix: str) -> list[str]:
        """A key for each version."""
        listed = self._call("list_object_versions", Prefix=prefix)
        return [each["Key"] for each in listed.get("Versions", [])]

    @contextmanager
    def locked_bucket(self) -> Iterator[None]:
        """Within the block, `bucket` is a new one that locks each version for a day."""
        self.bucket = f"locked-{secrets.token_hex(4)}"
        try:
            self._call("create_bucket", ObjectLockEnabledForBucket=True)
            rule = {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": 1}}
            self._call(
                "put_object_lock_configuration",
                ObjectLockConfiguration={"ObjectLockEnabled": "Enabled", "Rule": rule},
            )
            yield
        finally:
            del self.bucket

    def read(self, key: str) -> bytes:
        with self._client("s3") as client:
            return bytes(client.get_object(Bucket=self.bucket, Key=key)["Body"].read())

    def write(self, key: str, content: bytes) -> None:
        self._call("put_object", Key=key, Body=content)

    def remove(self, key: str) -> None:
        self._call("delete_object", Key=key)

    def credentials_for(self, *actions: str) -> Credentials:
        """Temporary credentials that allow only `actions`, such as "s3:GetObject"."""
        resources = [f"arn:aws:s3:::{self.bucket}", f"arn:aws:s3:::{self.bucket}/*"]
        statement = {"Effect": "Allow", "Action": actions, "Resource": resources}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        with self._client("sts") as client:
            issued = client.assume_role(
                RoleArn="arn:aws:iam::0:role/test", RoleSessionName="test", Policy=policy
            )["Credentials"]
        return {
            "AWS_ACCESS_KEY_ID": issued["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": issued["SecretAccessKey"],
            "AWS_SESSION_TOKEN": issued["SessionToken"],
        }

    def read_only_credentials(self) -> Credentials:
        return self.credentials_for("s3:ListBucket", "s3:GetObject")

    def _call(self, operation: str, **fields: Any) -> Any:
        with self._client("s3") as client:
            return getattr(client, operation)(Bucket=self.bucket, **fields)

    @contextmanager
    def _client(self, service: str) -> Iterator[Any]:
        client = self._session.create_client(
            service,
            region_name=REGION,
            endpoint_url=self.endpoint,
            verify=str(self.ca) if self.ca else None,
            aws_access_key_id=USER,
            aws_secret_access_key=self._secret,
            config=botocore.config.Config(
                proxies={}, retries={"max_attempts": 0}, defaults_mode="legacy"
            ),
        )
        with self._network(), closing(client):
            yield client


class GcsStandIn(S3Server):
    """Google has no server to run, and with an HMAC key its XML API takes S3's requests."""

    scheme = "gs"

    def __init__(self, folder: Path, tls: bool = False) -> None:
        super().__init__(folder, tls)
        self.credentials = {"GCS_ACCESS_KEY_ID": USER, "GCS_SECRET_ACCESS_KEY": self._secret}

    def options(self) -> list[str]:
        return Store.options(self)

    def location(self, prefix: str, credentials: Credentials) -> dict[str, Any]:
        return super().location(prefix, credentials) | {"kind": "GCS"}

    def read_only_credentials(self) -> Credentials:
        return self.credentials
