"""What the benchmarks do to a cluster, in the same way for Quorate and etcd."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from e2e.process.clients import Gateway, Refused, b64, etcdctl, leader_of
from e2e.process.members import Cluster, Member, initial_cluster
from e2e.process.rpc import Connection
from e2e.waiting import wait_for
from tests.bench.measure import LoadFailed

QUOTA = f"--quota-backend-bytes={32 << 30}"
POLL_SECONDS = 0.01
# A write that etcd has forwarded to a dead leader hangs, so a client must give up and try again.
TIMEOUT_SECONDS = 0.05


@dataclass(frozen=True)
class Server:
    binary: Path
    # Where its clusters keep their data while they run.
    folder: Path

    @contextmanager
    def cluster(self, size: int, tls: bool = False) -> Iterator[list[Member]]:
        with (
            tempfile.TemporaryDirectory(prefix="bench-", dir=self.folder) as data,
            Cluster(Path(data), self.binary, tls, [QUOTA]) as cluster,
        ):
            yield cluster.start(size)


def enable_auth(members: Sequence[Member]) -> str:
    """Returns the token of a user who is not root, and who may use the workloads' keys."""
    for command in (
        "user add root:secret",
        "user grant-role root root",
        "role add app",
        "role grant-permission app readwrite 0 9",
        "user add app:secret",
        "user grant-role app app",
        "auth enable",
    ):
        etcdctl(members[0], *command.split())
    return Gateway(members[0]).login("app", "secret")


def compact(member: Member) -> None:
    revision = Gateway(member).status()["header"]["revision"]
    Gateway(member).post("kv/compaction", revision=revision, physical=True)


def save_snapshot(member: Member) -> None:
    """Into memory, because a client would not write it to the members' disk."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        etcdctl(member, "snapshot", "save", f"{folder}/snapshot")


def seconds_until_serving(member: Member, keys: int, serializable: bool) -> float:
    """Starts the member, and waits until it responds with the last of the workloads' keys."""
    start = time.monotonic()
    member.start()
    gateway = Gateway(member)
    wait_for(
        f"{member.name} to serve",
        lambda: gateway.post("kv/range", key=b64(f"{keys - 1:08}"), serializable=serializable).get(
            "kvs"
        ),
        timeout=600,
        interval=POLL_SECONDS,
        ignoring=(OSError, Refused),
    )
    seconds = time.monotonic() - start
    every_key = {"key": b64("0"), "range_end": b64("9"), "count_only": True, "serializable": True}
    if (count := int(gateway.post("kv/range", **every_key)["count"])) != keys:
        raise LoadFailed(f"{member.name} serves {count} keys of {keys}")
    return seconds


def restart(member: Member, keys: int) -> float:
    """The seconds from the member's restart until it serves a linearizable read."""
    member.stop()
    return seconds_until_serving(member, keys, serializable=False)


def join(members: Sequence[Member], keys: int) -> float:
    """Adds a learner, and returns the seconds from its start until it serves. It then leaves."""
    leader = Gateway(leader_of(members))
    learner = members[0].cluster.new_member()
    learner.flags += [initial_cluster([*members, learner]), "--initial-cluster-state=existing"]
    added = leader.post("cluster/member/add", peerURLs=[learner.peer_url], isLearner=True)
    # An etcd learner refuses linearizable reads.
    seconds = seconds_until_serving(learner, keys, serializable=True)
    learner.kill()
    leader.post("cluster/member/remove", ID=added["member"]["ID"])
    return seconds


def fail_over(members: Sequence[Member]) -> float:
    """Kills the leader, and returns the seconds until a write through another member succeeds."""
    leader = leader_of(members)
    survivor = next(member for member in members if member is not leader)
    with Connection(survivor, call_timeout=TIMEOUT_SECONDS) as connection:

        def write() -> None:
            wait_for(
                "a write",
                lambda: connection.call("KV/Put", {"key": b"failover"}),
                interval=0.001,
                ignoring=(Refused,),
            )

        write()
        start = time.monotonic()
        leader.kill()
        write()
        return time.monotonic() - start
