"""The audit log."""

import base64
import json
import os
import stat
import threading
from contextlib import suppress

import pytest

from e2e.process.clients import Refused
from e2e.process.commands import ODD, ROOT, quorate
from e2e.process.members import HOST, new_port
from e2e.process.proxies import PASSWORD, enable_auth_for_proxy, metric
from e2e.waiting import wait_for

SECRET = "do-not-log-this"


def path_of(member):
    return member.cluster.folder / f"{member.name}.audit"


def start_audited(cluster, size, *flags):
    make = cluster.new_member

    def new_member():
        member = make()
        member.flags += [f"--audit-log-outputs={path_of(member)}", *flags]
        return member

    cluster.new_member = new_member
    return cluster.start(size)


def lines(member, **wanted):
    whole = path_of(member).read_text(encoding="ascii").split("\n")[:-1]
    return [line for line in map(json.loads, whole) if wanted.items() <= line.items()]


def await_line(member, **wanted):
    return wait_for(str(wanted), lambda: lines(member, **wanted))[-1]


def refuse(user, name, request):
    with pytest.raises(Refused):
        user.call(name, request)


def test_changes_refusals_and_failed_logins_are_logged_without_secrets(cluster, connect):
    (member,) = start_audited(cluster, 1)
    enable_auth_for_proxy(member)
    alice, root, nobody = connect(member, "alice"), connect(member, "root"), connect(member)
    revision = alice.put(b"a\xff" + ODD.encode(), SECRET.encode())
    alice.call("KV/Range", {"key": b"a-read"})
    alice.call("KV/DeleteRange", {"key": b"a", "range_end": b"b", "prev_kv": True})
    refuse(alice, "KV/Put", {"key": b"z", "value": SECRET.encode()})
    alice.call("Watch/Watch", {"create_request": {"key": b"z-watch"}})
    refuse(nobody, "Auth/Authenticate", {"name": "bob", "password": SECRET})
    refuse(nobody, "Auth/Authenticate", {"name": SECRET, "password": "bob"})
    root.call("Auth/UserChangePassword", {"name": "bob", "password": SECRET})
    url = f"http://{HOST}:{new_port()}"
    root.call("Cluster/MemberAdd", {"peerURLs": [url], "isLearner": True})
    alice.call("Lease/LeaseGrant", {"ID": 26, "TTL": 2})
    alice.call("KV/Put", {"key": b"a-leased", "lease": 26})

    assert await_line(member, action="lease_expiry")["keys"] == [
        {"change": "delete", "key": "a-leased"}
    ]
    (put,) = lines(member, action="put", revision=revision)
    assert (put["audit"], put["user"], bool(put["client"])) == ("change", "alice", True)
    assert base64.b64decode(put["keys"][0]["keyBase64"]) == b"a\xff" + ODD.encode()
    (delete,) = lines(member, action="delete_range", user="alice")
    assert (delete["request"], len(delete["keys"])) == ({"key": "a", "rangeEnd": "b"}, 1)
    assert lines(member, action="lease_grant")[0]["request"] == {"TTL": 2, "ID": "1a"}
    (password,) = lines(member, action="user_change_password", user="root")
    assert password["request"] == {"name": "bob"}
    (added,) = lines(member, audit="call", method="Cluster/MemberAdd", user="root")
    assert added["request"] == {"peerURLs": [url], "isLearner": True}
    refused = lines(member, audit="refused")
    assert [(line["method"], line.get("user"), line["status"]) for line in refused] == [
        ("KV/Put", "alice", "PermissionDenied"),
        ("Watch/Watch", "alice", "PermissionDenied"),
        ("Auth/Authenticate", "bob", "InvalidArgument"),
        ("Auth/Authenticate", None, "InvalidArgument"),
    ]
    assert refused[1]["request"] == {"createRequest": {"key": "z-watch"}}
    text = path_of(member).read_text()
    for absent in (SECRET, PASSWORD, alice.token.partition(".")[0], "$2", "a-read"):
        assert absent not in text
    assert stat.S_IMODE(path_of(member).stat().st_mode) == 0o600


def test_level_all_adds_reads(cluster, connect):
    (member,) = start_audited(cluster, 1, "--audit-level=all")
    enable_auth_for_proxy(member)
    alice = connect(member, "alice")
    reads = [{"request_range": {"key": key}} for key in (b"a1", b"a2")]
    compare = {"key": b"a3", "target": "VALUE", "value": SECRET.encode()}
    alice.call("KV/Txn", {"compare": [compare], "success": reads})
    alice.call("Watch/Watch", {"create_request": {"key": b"a4"}})
    quorate(member, "log", "a5", ROOT)
    assert await_line(member, method="Past/Log", user="root")["request"]["key"] == "a5"
    assert lines(member, method="KV/Txn", user="alice")[0]["request"] == {
        "compare": [{"key": "a3"}],
        "success": [{"requestRange": {"key": "a1"}}, {"requestRange": {"key": "a2"}}],
    }
    assert lines(member, method="Watch/Watch")[0]["request"] == {"createRequest": {"key": "a4"}}
    assert lines(member, method="Auth/Authenticate", user="alice", audit="call")


def test_a_write_is_logged_although_the_member_that_took_it_is_killed(cluster, connect):
    members = start_audited(cluster, 3)
    user, revisions = connect(members[0]), []

    def write():
        with suppress(Refused):
            while True:
                revisions.append(user.put(b"k"))

    writer = threading.Thread(target=write)
    writer.start()
    wait_for("writes", lambda: len(revisions) > 100)
    members[0].kill()
    writer.join()
    last = wait_for("a leader", lambda: connect(members[1]).put(b"last"), ignoring=(Refused,))
    await_line(members[1], revision=last)
    logged = lines(members[1], action="put")
    assert [line["revision"] for line in logged] == list(range(2, last + 1))
    assert all(line["client"] for line in logged)


def test_lines_that_an_output_does_not_take_are_counted(cluster, connect):
    pipe = cluster.folder / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as output:
        cluster.flags.append(f"--audit-log-outputs={pipe}")
        (member,) = cluster.start(1)
        user = connect(member)
        puts = [{"request_put": {"key": b"%01000d" % n}} for n in range(128)]
        for _ in range(100):
            user.call("KV/Txn", {"success": puts})
        wait_for("all lines", lambda: metric(member, "quorate_audit_lines_total") == 100)
        lost = metric(member, "quorate_audit_lines_lost_total")
        os.set_blocking(output.fileno(), True)
        read = [json.loads(output.readline()) for _ in range(101 - int(lost))]
    assert [line["count"] for line in read if line["audit"] == "lost"] == [lost]
    assert read[-1]["revision"] == 101


def test_a_full_disk_is_counted_and_reported_at_the_end(cluster, connect):
    cluster.flags.append("--audit-log-outputs=/dev/full")
    (member,) = cluster.start(1)
    connect(member).put(b"k")
    wait_for("the count", lambda: metric(member, "quorate_audit_lines_lost_total") == 1)
    assert member.stop() == 0
    assert "has not taken all lines since the start lost=1" in member.log()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--audit-level=all", "needs --audit-log-outputs"),
        ("--audit-log-outputs=/dev/null/audit", "cannot write the log: /dev/null/audit"),
    ],
)
def test_a_member_that_could_not_audit_does_not_start(cluster, flag, message):
    member = cluster.new_member()
    member.flags.append(flag)
    member.start()
    assert member.wait_for_exit() != 0
    assert message in member.log()
