"""The same measure of server CPU, with load from h2load."""

import re
import subprocess

from e2e.process.members import Member
from e2e.process.rpc import Message, encode_request, path_of
from tests.bench.generator import LoadFailed
from tests.bench.measure import cpu_seconds, cpu_seconds_once_quiet
from tests.bench.servers import revision_of

VALUE_BYTES = 256
KEY = b"00000000"


def _h2load(member: Member, method: str, request: Message, requests: int) -> tuple[float, int]:
    """Returns the server's microseconds per request, and the bytes in the replies."""
    message = encode_request(method, request)
    body = member.cluster.folder / "request"
    body.write_bytes(b"\0" + len(message).to_bytes(4, "big") + message)
    command = ["h2load", f"--requests={requests}", "--clients=8", "--max-concurrent-streams=32"]
    command += [
        f"--data={body}",
        "--header=content-type: application/grpc",
        "--header=te: trailers",
    ]
    before = cpu_seconds([member])
    report = subprocess.check_output([*command, member.client_url + path_of(method)], text=True)
    used = cpu_seconds_once_quiet([member]) - before
    received = re.search(r"\((\d+)\) data", report)
    if f" {requests} succeeded" not in report or not received:
        raise LoadFailed(f"h2load reports:\n{report}")
    return 1e6 * used / requests, int(received[1])


# h2load does not read gRPC's status, so each of these checks the outcome in another way.


def h2load_writes(member: Member, requests: int) -> float:
    before = revision_of(member)
    cpu, _ = _h2load(member, "KV/Put", {"key": KEY, "value": bytes(VALUE_BYTES)}, requests)
    if (made := revision_of(member) - before) != requests:
        raise LoadFailed(f"{requests} writes made {made} revisions")
    return cpu


def h2load_reads(member: Member, requests: int) -> float:
    cpu, received = _h2load(member, "KV/Range", {"key": KEY}, requests)
    if received < requests * VALUE_BYTES:
        raise LoadFailed(f"{requests} reads brought only {received} bytes")
    return cpu
