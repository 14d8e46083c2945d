"""Each kind of storage, by the field of the spec that names it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from e2e.storage.azurite import Azurite
from e2e.storage.folder import Folder
from e2e.storage.s3 import GcsStandIn, S3Server
from e2e.storage.store import Store

KINDS: dict[str, Callable[[Path], Store]] = {
    "s3": partial(S3Server, tls=True),
    "gcs": partial(GcsStandIn, tls=True),
    "azure": Azurite,
    "volume": Folder,
}
