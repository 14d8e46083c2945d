"""Snapshots between Quorate and real etcd, in both directions."""

import base64
import contextlib
import hashlib
import http.client
import json
import os
import random
import re
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from e2e.process.clients import TIMEOUT, Gateway, Grpc, Refused, b64, etcdctl
from e2e.process.members import HOST, QUORATE, Cluster, initial_cluster
from e2e.process.runbooks import ROOT_USER, add_member, enable_auth, promote
from e2e.real_etcd import ETCD, ETCD_3_4, ETCDUTL
from e2e.usage import memory_bytes
from e2e.waiting import wait_for

# The server, and the tool that reads snapshots.
PROGRAMS = {
    "etcd-3.4": (ETCD_3_4, ETCD_3_4.with_name("etcdctl")),
    "etcd": (ETCD, ETCDUTL),
    "quorate": (QUORATE, QUORATE),
}
FLAGS = ["--bcrypt-cost=4", "--heartbeat-interval=50", "--election-timeout=500"]
EVERYTHING = {"key": b64("\0"), "range_end": b64("\0")}
LEASES = {"1": "3600", "256": "7200", "-5": "9000"}
COMPACTED = 9
MB = 1_000_000
INCOMPRESSIBLE = random.Random(0).randbytes(150_000).hex()


def new_cluster(folder, kind):
    return Cluster(folder, binary=PROGRAMS[kind][0], flags=FLAGS)


def tool(kind, *arguments, **options):
    command = [PROGRAMS[kind][1], "snapshot", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def succeed(kind, *arguments):
    result = tool(kind, *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def restore_flags(member, members):
    return [
        f"--name={member.name}",
        f"--data-dir={member.data_dir}",
        f"--initial-advertise-peer-urls={member.peer_url}",
        initial_cluster(members),
    ]


def start_from(file, cluster, kind, size=1, flags=()):
    members = [cluster.new_member() for _ in range(size)]
    for member in members:
        succeed(kind, "restore", file, *restore_flags(member, members), *flags)
        member.start()
    for member in members:
        member.wait_healthy()
    return members


def as_root(member):
    return Grpc(member, Gateway(member).login(*ROOT_USER.split(":")))


def call(client, method, /, **fields):
    reply = client.call(f"etcdserverpb.{method}", **fields)
    return reply | {"header": reply.get("header", {}).get("revision")}


def open_gateway_stream(member, token=""):
    connection = http.client.HTTPConnection(HOST, member.client_port, timeout=TIMEOUT)
    headers = {"Authorization": token} if token else {}
    connection.request("POST", "/v3/maintenance/snapshot", "{}", headers)
    return connection


def read_gateway_stream(member, token):
    with contextlib.closing(open_gateway_stream(member, token)) as connection:
        return [json.loads(line)["result"] for line in connection.getresponse()]


def put(key, value, lease=0):
    return {"request_put": {"key": b64(key), "value": b64(value), "lease": lease}}


def delete(key, end=""):
    return {"request_delete_range": {"key": b64(key), "range_end": b64(end)}}


def populate(member):
    client = Grpc(member)
    for lease, ttl in LEASES.items():
        call(client, "Lease/LeaseGrant", ID=lease, TTL=ttl)
    # Long keys and many records give the file trees of several levels.
    many = [[put(f"many/{i}/{j:0200}", "v" * 5 * j) for j in range(100)] for i in range(6)]
    for operations in [
        *many,
        [put("a", "1"), put("gone", "1")],
        [put("a", "2")],
        [put("a", "3"), put("large", INCOMPRESSIBLE), put("empty", "")],
        [delete("gone"), delete("many/1", "many/6")],
        [put(f"leased/{lease}", "\0\xff", lease) for lease in LEASES],
        [put("gone", "back")],
        [delete("large")],
    ]:
        call(client, "KV/Txn", success=operations)
    call(client, "KV/Compact", revision=COMPACTED, physical=True)
    etcdctl(member, "user", "add", "certified", "--no-password")
    enable_auth(member)


def describe(member):
    """All the data that a migration must keep, as clients see it."""
    root = as_root(member)
    revision = int(call(root, "KV/Range", key=b64("a"))["header"])
    with pytest.raises(Refused, match="compacted"):
        call(root, "KV/Range", key=b64("a"), revision=COMPACTED - 1)
    leases = {}
    for lease in call(root, "Lease/LeaseLeases")["leases"]:
        found = call(root, "Lease/LeaseTimeToLive", ID=lease["ID"], keys=True)
        leases[lease["ID"]] = (found["grantedTTL"], found["keys"])
    hashed = call(root, "Maintenance/HashKV")
    users = call(root, "Auth/UserList")["users"]
    roles = call(root, "Auth/RoleList")["roles"]
    return {
        "revision": revision,
        "history": [
            call(root, "KV/Range", **EVERYTHING, revision=each)
            for each in range(COMPACTED, revision + 1)
        ],
        "hash": (hashed["hash"], hashed["compact_revision"]),
        "leases": leases,
        "users": {name: call(root, "Auth/UserGet", name=name) for name in users},
        "roles": {name: call(root, "Auth/RoleGet", role=name) for name in roles},
    }


def check_that_it_works(member, revision):
    with pytest.raises(Refused, match="user name is empty"):
        Gateway(member).put("a", "anonymous")
    alice = Gateway(member, Gateway(member).login("alice", "wonder"))
    with pytest.raises(Refused, match="permission denied"):
        alice.put("b", "not hers")
    alice.put("a", "4")
    root = as_root(member)
    (found,) = call(root, "KV/Range", key=b64("a"))["kvs"]
    assert (found["version"], int(found["mod_revision"])) == ("4", revision + 1)
    call(root, "Lease/LeaseRevoke", ID=-5)
    assert "kvs" not in call(root, "KV/Range", key=b64("leased/-5"))
    # etcd deletes from the file's trees now, and rewrites them.
    call(root, "KV/Compact", revision=revision + 2, physical=True)
    call(root, "Maintenance/Defragment")
    assert call(root, "KV/Range", **EVERYTHING, count_only=True)["count"] == "105"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Gives a snapshot that a kind of server made, and what that server held."""
    made = {}

    def save(kind):
        if kind not in made:
            folder = tmp_path_factory.mktemp(kind)
            with new_cluster(folder, kind) as cluster:
                (member,) = cluster.start(1)
                populate(member)
                etcdctl(member, "snapshot", "save", str(folder / "saved.db"), user=ROOT_USER)
                made[kind] = (folder / "saved.db", describe(member))
                member.stop()
        return made[kind]

    return save


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("etcd-3.4", "quorate"),
        ("etcd", "quorate"),
        ("quorate", "etcd-3.4"),
        ("quorate", "etcd"),
        ("quorate", "quorate"),
    ],
)
def test_everything_survives_a_move(saved, tmp_path, source, target):
    file, expected = saved(source)
    assert {lease: ttl for lease, (ttl, _) in expected["leases"].items()} == LEASES
    succeed(target, "status", file)
    with new_cluster(tmp_path, target) as cluster:
        (member,) = start_from(file, cluster, target)
        assert describe(member) == expected
        check_that_it_works(member, expected["revision"])


def test_three_members_restore_one_file_and_a_fourth_joins(saved, cluster, tmp_path):
    file, expected = saved("etcd")
    members = start_from(file, cluster, "quorate", size=3)
    members[0].kill()
    members[0].start()
    members[0].wait_healthy()
    fourth, fourth_id = add_member(members[0], user=ROOT_USER)
    fourth.start()
    fourth.wait_healthy()
    # A learner does not serve logins, but accepts a token from another member.
    messages = read_gateway_stream(fourth, Gateway(members[0]).login("root", "secret"))
    (tmp_path / "back.db").write_bytes(b"".join(base64.b64decode(m["blob"]) for m in messages))
    promote(members[0], fourth_id, user=ROOT_USER)
    wait_for("the fourth to vote", lambda: as_root(fourth), ignoring=(Refused,))
    for member in cluster.members:
        assert describe(member) == expected
    with new_cluster(tmp_path / "etcd", "etcd") as etcd:
        assert describe(start_from(tmp_path / "back.db", etcd, "etcd")[0]) == expected


def test_a_member_that_restored_another_file_stays_out(saved, cluster):
    members = [cluster.new_member() for _ in range(3)]
    for member, kind in zip(members, ["etcd", "etcd", "etcd-3.4"], strict=True):
        succeed("quorate", "restore", saved(kind)[0], *restore_flags(member, members))
        member.start()
    members[0].wait_healthy()
    wait_for("the refusal", lambda: "belongs to cluster" in members[2].log())
    assert members[2].probe("/health")[0] != 200


def test_a_bump_is_kept_on_the_way_back(saved, cluster, tmp_path):
    file, expected = saved("etcd")
    bumped = expected["revision"] + 1000

    def check(member):
        root = as_root(member)
        found = call(root, "KV/Range", **EVERYTHING)
        assert (int(found["header"]), found["kvs"]) == (bumped, expected["history"][-1]["kvs"])
        with pytest.raises(Refused, match="compacted"):
            call(root, "KV/Range", key=b64("a"), revision=bumped - 1)

    bump = ["--bump-revision", "1000", "--mark-compacted"]
    (member,) = start_from(file, cluster, "quorate", flags=bump)
    check(member)
    back = tmp_path / "back.db"
    etcdctl(member, "snapshot", "save", str(back), user=ROOT_USER)
    assert json.loads(succeed("etcd", "status", back, "-w", "json"))["revision"] == bumped
    with new_cluster(tmp_path / "etcd", "etcd") as etcd:
        (member,) = start_from(back, etcd, "etcd")
        check(member)
        etcdctl(member, "snapshot", "save", str(tmp_path / "again.db"), user=ROOT_USER)
    check(start_from(tmp_path / "again.db", cluster, "quorate")[0])


def test_an_alarm_survives_both_ways_and_can_be_cleared(cluster, tmp_path):
    alarm = {"memberID": "7", "alarm": "NOSPACE"}

    def restore_with_alarm(source, target, kind):
        file = str(tmp_path / f"{kind}.db")
        etcdctl(source, "snapshot", "save", file)
        member = target.new_member()
        succeed(kind, "restore", file, *restore_flags(member, [member]))
        member.start()
        member.wait_for_probe("/health?exclude=NOSPACE")
        assert call(Grpc(member), "Maintenance/Alarm")["alarms"] == [alarm]
        with pytest.raises(Refused, match="space exceeded"):
            Gateway(member).put("a", "1")
        return member

    (first,) = cluster.start(1)
    call(Grpc(first), "Maintenance/Alarm", action="ACTIVATE", **alarm)
    with new_cluster(tmp_path / "etcd", "etcd") as etcd:
        last = restore_with_alarm(restore_with_alarm(first, etcd, "etcd"), cluster, "quorate")
    etcdctl(last, "alarm", "disarm")
    Gateway(last).put("a", "1")


def test_a_database_from_a_data_directory_needs_the_flag(saved, cluster, tmp_path):
    file, expected = saved("etcd")
    copied = file.parent / "m1/member/snap/db"
    refused = tool("quorate", "restore", copied, cwd=tmp_path)
    assert "add --skip-hash-check" in refused.stderr
    succeed("quorate", "status", copied)
    (member,) = start_from(copied, cluster, "quorate", flags=["--skip-hash-check"])
    assert describe(member) == expected


@pytest.mark.parametrize("source", ["etcd", "quorate"])
def test_status_agrees_with_etcdutl(saved, source):
    file, expected = saved(source)
    theirs = json.loads(succeed("etcd", "status", file, "--write-out=json"))
    crc, revision, _, size = succeed("etcd", "status", file).strip().split(", ")[:4]
    keys = expected["history"][-1]["count"]
    version = "3.6.0" if source == "quorate" else theirs.get("version", "")
    ours = json.loads(succeed("quorate", "status", "-w", "json", file))
    assert ours == theirs | {"totalKey": int(keys), "version": version}
    cells = [crc, revision, keys, size, version]
    assert succeed("quorate", "status", file) == ", ".join(cells) + "\n"
    table = succeed("quorate", "status", file, "-w", "table").splitlines()
    assert [cell.strip() for cell in table[3].split("|")[1:-1]] == cells
    assert f'"Keys" : {keys}\n' in succeed("quorate", "status", file, "-w", "fields")


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda intact: intact[: len(intact) // 2], "is truncated"),
        (lambda intact: intact[:-1], "is truncated"),
        (lambda intact: intact + b"\n", "has bytes added"),
        (
            lambda intact: intact.replace(
                INCOMPRESSIBLE.encode(), b"x" + INCOMPRESSIBLE[1:].encode(), 1
            ),
            "does not match its SHA-256",
        ),
        (lambda intact: b"", "not an etcd snapshot"),
        (base64.b64encode, "not an etcd snapshot"),
    ],
)
def test_a_bad_file_is_refused_by_name(saved, tmp_path, corrupt, message):
    (tmp_path / "bad.db").write_bytes(corrupt(saved("etcd")[0].read_bytes()))
    for command in ["restore", "status"]:
        result = tool("quorate", command, "bad.db", cwd=tmp_path)
        assert result.returncode == 1
        assert re.search(f"bad.db: .*{message}", result.stderr)
    assert os.listdir(tmp_path) == ["bad.db"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("restore", "FILE is required"),
        ("restore missing.db", "missing.db: cannot open"),
        ("restore .", "is a directory"),
        ("restore saved.db --data-dir=.", "is not empty: it holds saved.db"),
        ("restore saved.db --bump-revision=5", "go together"),
        ("restore saved.db --mark-compacted", "go together"),
        ("restore saved.db --bump-revision=-5 --mark-compacted", "whole number"),
        ("restore saved.db --wal-dir=default.etcd", "--wal-dir"),
        ("restore saved.db --initial-cluster=b=http://b:2380", 'no member "default"'),
        ("restore saved.db --name= --skip-hash-check", "--name must be"),
        ("restore saved.db --nonsense", "--nonsense"),
        ("status saved.db -w yaml", "table"),
        ("save saved.db", "etcdctl snapshot save"),
    ],
)
def test_a_wrong_command_is_refused_and_makes_nothing(saved, tmp_path, arguments, message):
    (tmp_path / "saved.db").symlink_to(saved("etcd")[0])
    result = tool("quorate", *arguments.split(), cwd=tmp_path)
    assert result.returncode != 0
    assert message in result.stderr
    assert os.listdir(tmp_path) == ["saved.db"]


@pytest.mark.parametrize("mounted", [False, True])
@pytest.mark.parametrize("killed", [False, True])
def test_a_restore_that_ends_halfway_leaves_no_member(saved, cluster, mounted, killed):
    file, expected = saved("etcd")
    member = cluster.new_member()
    if mounted:
        (member.data_dir / "lost+found").mkdir(parents=True)
    before = sorted(cluster.folder.rglob("*"))

    def limit_files():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    # Passing the limit kills a process in mid-write or, if it ignores the signal as Python does,
    # fails the write as a full disk would.
    arguments = ["restore", file, *restore_flags(member, [member])]
    result = tool("quorate", *arguments, preexec_fn=limit_files, restore_signals=killed)
    assert result.returncode < 0 if killed else result.returncode == 1
    assert member.data_dir.exists() == mounted
    if not killed:
        assert sorted(cluster.folder.rglob("*")) == before
    elif mounted:
        member.start()
        assert member.wait_for_exit() != 0
        assert "unfinished-restore" in member.log()
    succeed("quorate", *arguments)
    assert not list(cluster.folder.rglob("*unfinished*"))
    member.start()
    member.wait_healthy()
    assert describe(member) == expected


def test_only_root_saves_and_no_token_leaves(saved, cluster, tmp_path):
    (member,) = start_from(saved("etcd")[0], cluster, "quorate")
    for user, message in [("", "user name is empty"), ("alice:wonder", "permission denied")]:
        with pytest.raises(Refused, match=message):
            etcdctl(member, "snapshot", "save", str(tmp_path / "stolen.db"), user=user)

    token = Gateway(member).login("root", "secret")
    *parts, last = read_gateway_stream(member, token)
    blobs = [base64.b64decode(part["blob"]) for part in parts]
    database = b"".join(blobs)
    assert {len(blob) for blob in blobs[:-1]} == {32768}
    assert int(parts[0]["remaining_bytes"]) == len(database) - 32768
    digest = hashlib.sha256(database).digest()
    assert last == {"blob": base64.b64encode(digest).decode(), "version": "3.6.0"}

    (tmp_path / "gateway.db").write_bytes(database + digest)
    (restored,) = start_from(tmp_path / "gateway.db", cluster, "quorate")
    with pytest.raises(Refused, match="invalid auth token"):
        Gateway(restored, token).get("a")


def run_measured(*arguments):
    """The tool's peak memory, and its errors. A child's peak starts at that of its parent."""
    small_parent = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", small_parent, QUORATE, "snapshot", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return 1024 * int(result.stdout.split()[-1]), result.stderr


def test_a_large_snapshot_streams_in_little_memory(cluster, tmp_path):
    (member,) = cluster.start(1)
    client = Grpc(member)
    for i in range(100):
        call(client, "KV/Txn", success=[put(f"{i}/{j}", "v" * 10_000) for j in range(100)])
    # After a restart it has no write buffers to free, which would hide what the snapshot takes.
    member.stop()
    member.start()
    member.wait_healthy()
    Path(f"/proc/{member.pid}/clear_refs").write_text("5")
    before = memory_bytes(member.pid, "VmRSS")

    stalled = open_gateway_stream(member)
    response = stalled.getresponse()
    assert "result" in json.loads(response.readline())
    file = tmp_path / "large.db"
    etcdctl(member, "snapshot", "save", str(file))
    assert file.stat().st_size > 100 * MB
    assert memory_bytes(member.pid, "VmHWM") - before < 30 * MB
    response.close()
    stalled.close()
    wait_for("the member to give up", lambda: "snapshot abandoned" in member.log())

    copy = cluster.new_member()
    for arguments in [["status", file], ["restore", file, *restore_flags(copy, [copy])]]:
        peak, errors = run_measured(*arguments)
        assert peak < 50 * MB
        assert "large.db: 50%" in errors
    succeed("etcd", "status", file)
    copy.start()
    copy.wait_healthy()
    assert call(Grpc(copy), "Maintenance/HashKV") == call(Grpc(member), "Maintenance/HashKV")
