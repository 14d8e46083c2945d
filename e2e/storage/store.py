"""What the tests need of any place that holds archives."""

import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

from e2e.process.members import paused

# Keyed by the names of the variables, which a Secret and a credentials folder use too.
Credentials = dict[str, str]


class Store(ABC):
    """One bucket. Leaving the `with` block kills its server."""

    bucket = "backups"
    scheme: str
    endpoint = ""
    ca: Path | None = None
    credentials: Credentials
    _process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def start(self) -> None:
        """Returns once it serves. After `stop`, it has the same address and objects."""

    @abstractmethod
    def keys(self, prefix: str = "") -> list[str]: ...

    @abstractmethod
    def read(self, key: str) -> bytes: ...

    @abstractmethod
    def write(self, key: str, content: bytes) -> None: ...

    @abstractmethod
    def remove(self, key: str) -> None: ...

    @abstractmethod
    def location(self, prefix: str, credentials: Credentials) -> dict[str, Any]:
        """For the Admin service."""

    def url(self, prefix: str) -> str:
        return f"{self.scheme}://{self.bucket}/{prefix}"

    def options(self) -> list[str]:
        """The flags that lead to it, without what they start with."""
        return [f"storage-endpoint={self.endpoint}", f"storage-ca-file={self.ca or ''}"]

    def read_only_credentials(self) -> Credentials:
        return self.credentials

    def alter(self, key: str) -> None:
        """Flips one bit in the middle of the object."""
        content = bytearray(self.read(key))
        content[len(content) // 2] ^= 1
        self.write(key, bytes(content))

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

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
