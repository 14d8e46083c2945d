"""What the benchmarks do to a cluster, in the same way for Quorate and etcd."""

import shutil
import signal
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from e2e.process.archives import EVERYTHING
from e2e.process.clients import Gateway, Refused, b64, etcdctl, leader_of
from e2e.process.members import Cluster, Member, initial_cluster
from e2e.process.rpc import Connection
from e2e.waiting import wait_for
from tests.bench.generator import LoadFailed

QUOTA = f"--quota-backend-bytes={64 << 30}"
POLL_SECONDS = 0.01
# For anything that takes longer with more data.
LONGEST_WAIT = 1800
# A write that etcd has forwarded to a dead leader hangs, so a client must give up and try again.
TIMEOUT_SECONDS = 0.05


@dataclass(frozen=True)
class Server:
    binary: Path
    # Where its clusters keep their data while they run.
    folder: Path

    @contextmanager
    def cluster(
        self, size: int, tls: bool = False, flags: Sequence[str] = ()
    ) -> Iterator[list[Member]]:
        with (
            tempfile.TemporaryDirectory(prefix="bench-", dir=self.folder) as data,
            Cluster(Path(data), self.binary, tls, [QUOTA, *flags]) as cluster,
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


def revision_of(member: Member) -> int:
    return int(Gateway(member).status()["header"]["revision"])


def compact(member: Member) -> None:
    """Returns when the history is removed."""
    with Connection(member, call_timeout=LONGEST_WAIT) as connection:
        connection.call("KV/Compact", {"revision": revision_of(member), "physical": True})


def save_snapshot(member: Member) -> None:
    """Into memory, because a client would not write it to the members' disk."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        etcdctl(member, "snapshot", "save", f"{folder}/snapshot")


def until_serving(
    member: Member, revision: int, serializable: bool = False, timeout: float = LONGEST_WAIT
) -> None:
    """Waits until it answers a read at `revision` or later."""

    def serves() -> bool:
        if not member.running:
            raise LoadFailed(f"{member.name} has exited:\n{member.log()[-4000:]}")
        reply = Gateway(member).post("kv/range", key=b64("any"), serializable=serializable)
        return int(reply["header"]["revision"]) >= revision

    wait_for(f"{member.name} to serve", serves, timeout, POLL_SECONDS, (OSError, Refused))


def check_count(member: Member, keys: int) -> None:
    reply = Gateway(member).post("kv/range", **EVERYTHING, count_only=True, serializable=True)
    if (count := int(reply.get("count", 0))) != keys:
        raise LoadFailed(f"{member.name} serves {count} keys of {keys}")


def restart(member: Member, keys: int, how: signal.Signals = signal.SIGTERM) -> float:
    """The seconds from the member's start until it serves a linearizable read."""
    revision = revision_of(member)
    member.stop(how)
    start = time.monotonic()
    member.start()
    until_serving(member, revision)
    seconds = time.monotonic() - start
    check_count(member, keys)
    return seconds


def add_learner(members: Sequence[Member]) -> tuple[Member, int]:
    """Returns it, not yet started, and its id."""
    learner = members[0].cluster.new_member()
    learner.flags += [initial_cluster([*members, learner]), "--initial-cluster-state=existing"]
    request = {"peerURLs": [learner.peer_url], "isLearner": True}
    added = Gateway(leader_of(members)).post("cluster/member/add", **request)
    return learner, int(added["member"]["ID"])


def discard(member: Member) -> None:
    member.kill()
    shutil.rmtree(member.data_dir)


def remove(member: Member, member_id: int, others: Sequence[Member]) -> None:
    discard(member)
    Gateway(leader_of(others)).post("cluster/member/remove", ID=str(member_id))


@contextmanager
def learner_of(members: Sequence[Member]) -> Iterator[Member]:
    """A learner that is not yet started, and that leaves when the block ends."""
    learner, learner_id = add_learner(members)
    yield learner
    remove(learner, learner_id, members)


def catch_up(learner: Member, members: Sequence[Member], timeout: float = LONGEST_WAIT) -> float:
    """Starts it, and returns the seconds until it serves what the cluster held then."""
    revision = revision_of(members[0])
    start = time.monotonic()
    learner.start()
    # An etcd learner refuses linearizable reads.
    until_serving(learner, revision, serializable=True, timeout=timeout)
    return time.monotonic() - start


def join(members: Sequence[Member], keys: int) -> float:
    """Adds a learner, and returns the seconds from its start until it serves. It then leaves."""
    with learner_of(members) as learner:
        seconds = catch_up(learner, members)
        check_count(learner, keys)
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
