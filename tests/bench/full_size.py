"""Takes three Quorate members through their duties with ten million objects and 30 GB.

It prints each figure as soon as it has it. It exits with 1 if a step fails or the data is wrong.
docs/performance.md gives the method.
"""

import argparse
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from e2e.process.archives import Archive, backup_status, bootstrap_flags
from e2e.process.clients import Gateway, Grpc, Refused, leader_of
from e2e.process.members import QUORATE, ROOT, Member
from e2e.process.rpc import Connection
from e2e.storage.s3 import S3Server
from e2e.waiting import wait_for
from tests.bench.backup import new_archive, scratch, time_restore
from tests.bench.generator import LoadFailed, Overloaded, running, send
from tests.bench.measure import (
    cpu_seconds,
    cpu_seconds_once_quiet,
    database_bytes,
    disk_bytes,
    peak_memory,
    resident_memory,
)
from tests.bench.node_load import (
    BYTES_PER_NODE,
    OBJECTS_PER_NODE,
    carried,
    describe,
    fill_nodes,
    run_nodes,
)
from tests.bench.servers import (
    LONGEST_WAIT,
    Server,
    add_learner,
    catch_up,
    discard,
    remove,
    restart,
    revision_of,
    until_serving,
)
from tests.bench.setting import INSTALL, file_system, find, free_bytes, under_load
from tests.bench.sizes import positive

# Three members and the archive.
COPIES = 4
# For logs, reserves and the load's history.
SPARE_DISK = 6 * 10**9
FILL_PARTS = 10


@contextmanager
def step(title: str, members: Sequence[Member]) -> Iterator[None]:
    """`members` is read again at the end, so a step may change it."""
    print(f"\n{title}")
    start = time.monotonic()
    yield
    print(f"  the step took {time.monotonic() - start:,.1f} s")
    for member in members:
        print(
            f"  {member.name}: {resident_memory(member):,.0f} MiB, peak {peak_memory(member):,.0f};"
            f" {disk_bytes(member.data_dir) / 1e9:.2f} GB of disk, of which the database has"
            f" {database_bytes(member) / 1e9:.2f}; {cpu_seconds([member]):,.0f} s of CPU so far"
        )


def require_room(folder: Path, copy: float, used: float = 0) -> None:
    needed = COPIES * copy + SPARE_DISK - used
    if needed > (free := free_bytes(folder)):
        raise LoadFailed(
            f"{folder} needs {needed / 1e9:.0f} GB more and has {free / 1e9:.0f} GB free; "
            "give fewer --nodes, or another --data"
        )


def fill(members: Sequence[Member], nodes: int) -> None:
    """In parts, each of which shows whether the whole will fit."""
    filled, data = 0, 0.0
    for end in sorted({-(-nodes * part // FILL_PARTS) for part in range(1, FILL_PARTS + 1)}):
        data += fill_nodes(members, end, filled_nodes=filled)
        filled = end
        print(f"  {filled * OBJECTS_PER_NODE:,} objects, {data / 1e9:.2f} GB")
        used = sum(map(database_bytes, members))
        require_room(members[0].cluster.folder, used / len(members) * nodes / filled, used)


def load(members: Sequence[Member], nodes: int, interval: int, percent: int) -> int:
    """Halves the pace until the members carry it, and returns it."""
    while percent:
        try:
            report = run_nodes(members, nodes, interval, percent)
        except Overloaded as error:
            print(f"  at {percent}% of the pace: {error}")
            cpu_seconds_once_quiet(members)
        else:
            verdict = "carried" if carried(report) else "NOT carried"
            print(f"  at {percent}% of the pace: {verdict} on {report['cores']:.2f} cores")
            print(f"  {describe(report)}")
            if carried(report):
                return percent
        percent //= 2
    raise Overloaded("the members carry no share of the load")


def a_follower(members: Sequence[Member]) -> Member:
    leader = leader_of(members)
    return next(member for member in members if member is not leader)


def replace_follower(members: list[Member], nodes: int, interval: int, percent: int) -> bool:
    """Returns whether the load went on throughout."""
    old = a_follower(members)
    members.remove(old)
    flags = {"nodes": nodes, "compaction_seconds": interval, "percent": percent}
    try:
        with running(members, "nodes", False, seconds=2 * LONGEST_WAIT, **flags) as report:
            remove(old, Gateway(old).id(), members)
            learner, learner_id = add_learner(members)
            start = time.monotonic()
            print(f"  the new member serves after {catch_up(learner, members):,.1f} s")

            def promote() -> object:
                return Gateway(members[0]).post("cluster/member/promote", ID=str(learner_id))

            wait_for("the promotion", promote, LONGEST_WAIT, 0.5, (Refused,))
            print(f"  it votes after {time.monotonic() - start:,.1f} s")
            members.append(learner)
    except Overloaded as error:
        print(f"  FAILED: {error}")
        return False
    print(f"  meanwhile, at {percent}% of the pace: {describe(report)}")
    return True


def compare_members(members: Sequence[Member]) -> None:
    cpu_seconds_once_quiet(members)
    revision = revision_of(leader_of(members))
    hashes = set()
    for member in members:
        until_serving(member, revision)
        start = time.monotonic()
        with Connection(member, call_timeout=LONGEST_WAIT) as connection:
            hashes.add(connection.call("Maintenance/HashKV", {"revision": revision})["hash"])
        print(f"  HashKV of {member.name}: {time.monotonic() - start:,.1f} s")
    if len(hashes) != 1:
        raise LoadFailed(f"the members' hashes differ: {hashes}")
    if alarms := Gateway(members[0]).post("maintenance/alarm", action="GET").get("alarms"):
        raise LoadFailed(f"the members raised {alarms}")
    print("  the hashes agree, and the corruption check has raised no alarm")


def digest_of_objects(member: Member, nodes: int) -> float:
    """Lists and checks every object."""
    report = send([member], "list-nodes", nodes=nodes, page=2_000)
    print(f"  {member.name} lists {report['objects']:,} objects in {report['seconds']:,.1f} s")
    return report["digest"]


def back_up(members: Sequence[Member], archive: Archive) -> None:
    revision = revision_of(leader_of(members))
    for member in members:
        member.stop()
    start = time.monotonic()
    for member in members:
        member.flags += archive.member_flags()
        member.start()
    for member in members:
        until_serving(member, revision)
    print(f"  all members serve {time.monotonic() - start:,.1f} s after they start, with backup on")

    def shipped() -> bool:
        statuses = [backup_status(Grpc(member)) for member in members]
        if errors := [status["error"] for status in statuses if "error" in status]:
            raise LoadFailed(f"the backup failed: {errors}")
        windows = [
            each for status in statuses for each in status.get("line", {}).get("windows", [])
        ]
        return any(int(each["last"]["revision"]) >= revision for each in windows)

    wait_for("the backup", shipped, LONGEST_WAIT, 1)
    print(f"  the snapshot is in the archive after {time.monotonic() - start:,.1f} s")


def run(members: list[Member], nodes: int, interval: int, percent: int) -> bool:
    cluster, objects = members[0].cluster, nodes * OBJECTS_PER_NODE
    with step("Fill", members):
        fill(members, nodes)
    with step("Load", members):
        percent = load(members, nodes, interval, percent)
    with step("Restart a follower, until its data is verified and it serves", members):
        for way, how in (("a kill", signal.SIGKILL), ("a clean stop", signal.SIGTERM)):
            print(f"  after {way}: {restart(a_follower(members), objects, how):,.1f} s")
    with step("Replace a follower while the load runs", members):
        kept_up = replace_follower(members, nodes, interval, percent)
    with step("Compare the members", members):
        compare_members(members)
        digest = digest_of_objects(members[-1], nodes)
    with scratch(cluster.folder) as folder, S3Server(folder) as s3:
        archive = new_archive(s3, folder / "archive")
        with step("Back up", members):
            back_up(members, archive)
            print(f"  the archive has {disk_bytes(folder) / 1e9:.2f} GB")
        for member in members:
            discard(member)
        restored = cluster.new_member()
        with step("Restore", [restored]):
            tool = archive.begin("restore", *bootstrap_flags(restored))
            result = time_restore(tool, restored, objects)
            print(f"  it serves after {result.seconds:,.1f} s; peak {result.memory:,.0f} MiB")
            if digest_of_objects(restored, nodes) != digest:
                raise LoadFailed("the restored objects have other revisions or versions")
    return kept_up


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tests.bench.full_size", description=__doc__)
    for flag, default, meaning in (
        ("--nodes", 100_000, "each with 100 objects and 300 KB"),
        ("--interval", 60, "seconds between compactions"),
        ("--percent", 100, "of the writes and lists that so many nodes cause"),
    ):
        parser.add_argument(
            flag, type=positive, default=default, help=f"{meaning}; default {default:,}"
        )
    parser.add_argument("--data", type=Path, default=ROOT / "build", help="a folder on the disk")
    arguments = parser.parse_args()
    server = Server(find(QUORATE, "run `make build`"), arguments.data)
    find("minio", INSTALL)
    print(f"On {len(os.sched_getaffinity(0))} cores and {file_system(arguments.data)}.")
    os.environ["no_proxy"] = "*"
    with under_load():
        require_room(arguments.data, arguments.nodes * BYTES_PER_NODE / 4)
        with server.cluster(3, flags=["--corrupt-check-time=5s"]) as members:
            return 0 if run(members, arguments.nodes, arguments.interval, arguments.percent) else 1


if __name__ == "__main__":
    sys.exit(main())
