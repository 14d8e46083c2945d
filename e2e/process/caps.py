"""Caps on a server's memory and time, so that a limit that fails takes only that process along."""

import re
import resource
from pathlib import Path
from typing import TypeVar

from e2e.process.members import Member
from e2e.process.rpc import Connection

MIB = 1 << 20
TOO_MANY = "etcdserver: too many requests"

Server = TypeVar("Server", bound=Member)


def capped(server: Server) -> Server:
    resource.prlimit(server.pid, resource.RLIMIT_DATA, (2048 * MIB, 2048 * MIB))
    resource.prlimit(server.pid, resource.RLIMIT_CPU, (120, 120))
    return server


def peak_memory(server: Member) -> int:
    (kib,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())
    return int(kib) << 10


def fill(connection: Connection, prefix: bytes, count: int, value: bytes = b"v") -> None:
    """Puts `count` keys, up to 10,000 in a Txn, which --max-txn-ops must allow."""
    batch = max(1, min(10_000, MIB // (len(value) + 32)))
    for first in range(0, count, batch):
        keys = [b"%b%07d" % (prefix, i) for i in range(first, min(first + batch, count))]
        puts = [{"request_put": {"key": key, "value": value}} for key in keys]
        connection.call("KV/Txn", {"success": puts})


def under(prefix: bytes) -> dict[str, bytes]:
    return {"key": prefix, "range_end": prefix + b"\xff"}
