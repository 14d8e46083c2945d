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
from e2e.process.members import HOST, CertificateAuthority, paused
from e2e.waiting import wait_for

# The control plane's address in every lab (e2e/lab/common.sh).
LAB_HOST = "10.77.0.1"
REGION = "us-east-1"

# Keyed by the names of the variables, which a Secret and a credentials folder use too.
Credentials = dict[str, str]


def _spare_port() -> int:
    """MinIO also listens on 127.0.0.1, which all runs share. The kernel hands out higher ports."""
    while True:
        port = random.SystemRandom().randrange(26000, 32000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


class S3Server:
    """An S3 server with one bucket. Leaving the `with` block kills it.

    With `tls`, its certificate is signed by the CA in the file `ca`.
    """

    bucket = "backups"

    def __init__(
        self,
        folder: Path,
        tls: bool = False,
        host: str = HOST,
        network: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        self._folder = folder
        self._network = network
        self._address = f"{host}:{_spare_port()}"
        self._process: subprocess.Popen[bytes] | None = None
        self.endpoint = f"{'https' if tls else 'http'}://{self._address}"
        self.credentials: Credentials = {
            "AWS_ACCESS_KEY_ID": "tester",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
        }
        self.ca: Path | None = None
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
        """Returns once it serves. After `stop`, it has the same address and objects."""
        minio = shutil.which("minio")
        assert minio, "minio is missing; run `tools/install test`, then `source tools/env`"
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self._folder),
            "MINIO_ROOT_USER": self.credentials["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": self.credentials["AWS_SECRET_ACCESS_KEY"],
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

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    @property
    def pid(self) -> int:
        assert self._process
        return self._process.pid

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """Within the block, connections are refused."""
        self.stop()
        try:
            yield
        finally:
            self.start()

    def paused(self) -> AbstractContextManager[None]:
        """Within the block, connections are accepted, but get no response."""
        return paused(self.pid)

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

    def alter(self, key: str) -> None:
        """Flips one bit in the middle of the object."""
        content = bytearray(self.read(key))
        content[len(content) // 2] ^= 1
        self.write(key, bytes(content))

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
            aws_access_key_id=self.credentials["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=self.credentials["AWS_SECRET_ACCESS_KEY"],
            config=botocore.config.Config(
                proxies={}, retries={"max_attempts": 0}, defaults_mode="legacy"
            ),
        )
        with self._network(), closing(client):
            yield client

    def __enter__(self) -> "S3Server":
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
