"""A folder in place of a bucket."""

from pathlib import Path
from typing import Any

from e2e.storage.store import Credentials, Store


class Folder(Store):
    """While it is stopped, it is gone, like a share that is not mounted."""

    scheme = "file"

    def __init__(self, folder: Path) -> None:
        self.credentials = {}
        self._path = folder / self.bucket
        self._unmounted = folder / "unmounted"
        self._unmounted.mkdir(parents=True)

    def start(self) -> None:
        self._unmounted.rename(self._path)

    def stop(self) -> None:
        self._path.rename(self._unmounted)

    def url(self, prefix: str) -> str:
        """Creates that folder, which a member never does."""
        (self._path / prefix).mkdir(parents=True, exist_ok=True)
        return f"file://{self._path / prefix}"

    def options(self) -> list[str]:
        return []

    def location(self, prefix: str, credentials: Credentials) -> dict[str, Any]:
        return {"kind": "FOLDER", "prefix": str(self._path / prefix)}

    def keys(self, prefix: str = "") -> list[str]:
        files = (each for each in self._path.rglob("*") if each.is_file())
        keys = (str(each.relative_to(self._path)) for each in files)
        return sorted(key for key in keys if key.startswith(prefix) and "/.uploads/" not in key)

    def read(self, key: str) -> bytes:
        return (self._path / key).read_bytes()

    def write(self, key: str, content: bytes) -> None:
        (self._path / key).parent.mkdir(parents=True, exist_ok=True)
        (self._path / key).write_bytes(content)

    def remove(self, key: str) -> None:
        (self._path / key).unlink()
