"""Caps on a server's memory and CPU time, so that a broken limit kills only that process."""

import resource
from typing import TypeVar

from e2e.process.members import Member
from e2e.process.rpc import Connection
from e2e.usage import memory_bytes

MIB = 1 << 20
TOO_MANY = "etcdserver: too many requests"

Server = TypeVar("Server", bound=Member)


def capped(server: Server) -> Server:
    resource.prlimit(server.pid, resource.RLIMIT_DATA, (2048 * MIB, 2048 * MIB))
    resource.prlimit(server.pid, resource.RLIMIT_CPU, (120, 120))
    return server


def peak_memory(server: Member) -> int:
    return memory_bytes(server.pid, "VmHWM")


def fill(connection: Connection, prefix: bytes, count: int, value: bytes = b"v") -> None:
    """Puts `count` keys, up to 10,000 in a Txn, which --max-txn-ops must allow."""
    batch = max(1, min(10_000, MIB // (len(value) + 32)))
    for first in range(0, count, batch):
        keys = [b"%b%07d" % (prefix, i) for i in range(first, min(first + batch, count))]
        puts = [{"request_put": {"key": key, "value": value}} for key in keys]
        connection.call("KV/Txn", {"success": puts})


def under(prefix: bytes) -> dict[str, bytes]:
    return {"key": prefix, "range_end": prefix + b"\xff"}
