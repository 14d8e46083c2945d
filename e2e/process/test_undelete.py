"""`quorate log` and `quorate undelete`."""

import base64
import random
import re
import subprocess
import time

import pytest

from e2e.process import archives
from e2e.process.archives import as_root, wait_until_shipped
from e2e.process.clients import Refused
from e2e.process.commands import ODD, ROOT, quorate, quorate_json
from e2e.process.formats import FIXTURES, unpack
from e2e.process.members import QUORATE
from e2e.process.proxies import PASSWORD, Proxy, enable_auth_for_proxy
from e2e.process.rpc import Connection
from e2e.process.runbooks import ROOT_USER
from e2e.waiting import wait_for

ALL = {"key": b"\0", "range_end": b"\0"}


def log(member, *arguments):
    return quorate_json(member, "log", "--limit=0", *arguments)["changes"]


def undelete(member, *arguments):
    counts = quorate_json(member, "undelete", *arguments)["counts"]
    return {action: count for action, count in counts.items() if count}


def fields(changes, *names):
    return [tuple(change[name] for name in names) for change in changes]


def values(user):
    found = user.call("KV/Range", ALL).get("kvs", [])
    return {kv["key"]: kv.get("value", b"") for kv in found}


def delete(user, key, end=b""):
    return user.call("KV/DeleteRange", {"key": key, "range_end": end})["header"]["revision"]


def compact(user):
    revision = user.put(b"compacted")
    user.call("KV/Compact", {"revision": revision, "physical": True})
    return revision


def moment():
    """A time that no change has."""
    time.sleep(0.002)
    now = time.time()
    time.sleep(0.002)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now)) + f".{int(now % 1 * 1000):03}Z"


def test_the_log_names_who_changed_a_key_on_every_member_and_after_a_restart(cluster, connect):
    members = cluster.start(3)
    proxy = Proxy(members, *enable_auth_for_proxy(members[0]))
    alice, bob = connect(members[1], "alice"), connect(proxy, "bob")
    began = moment()
    alice.put(b"app/a", b"12345")
    bob.put(b"app/a", b"1")
    alice.call("Lease/LeaseGrant", {"ID": 7, "TTL": 600})
    alice.call("KV/Put", {"key": b"app/b", "lease": 7})
    bob.call("Lease/LeaseRevoke", {"ID": 7})
    delete(bob, b"app/a")
    alice.call("Lease/LeaseGrant", {"ID": 8, "TTL": 2})
    alice.call("KV/Put", {"key": b"app/c", "lease": 8})
    wait_for("the expiry", lambda: len(log(members[0], "app/c", ROOT)) == 2)

    members[2].kill()
    members[2].start()
    members[2].wait_healthy()
    changes = log(members[2], "app/", "--prefix", ROOT)
    assert fields(changes, "key", "change", "user") == [
        ("app/c", "expire", ""),
        ("app/c", "create", "alice"),
        ("app/a", "delete", "bob"),
        ("app/b", "revoke", "bob"),
        ("app/b", "create", "alice"),
        ("app/a", "update", "bob"),
        ("app/a", "create", "alice"),
    ]
    assert all(began < change["time"] < moment() for change in changes)
    assert log(members[0], "app/", "--prefix", ROOT) == changes
    text = quorate(members[1], "log", "app/a", "--limit=1", ROOT)
    assert re.fullmatch(
        r"REVISION .*\n6 +\S+Z +bob +delete +- +app/a\nThere may be older.*\n", text
    )
    assert "permission denied" in quorate(members[0], "log", "a", f"--user=bob:{PASSWORD}", code=1)


def test_odd_keys_and_names_stay_text(cluster, connect):
    (member,) = cluster.start(1)
    enable_auth_for_proxy(member)
    root = connect(member, "root")
    for name in (ODD, "(admin)", "n" * 300):
        root.call("Auth/UserAdd", {"name": name, "password": PASSWORD})
        root.call("Auth/UserGrantRole", {"user": name, "role": "root"})
        revision = connect(member, name).put(b"-\xff" + ODD.encode(), b"v")
    delete(root, b"-", b".")
    long, lookalike, odd = log(member, "--prefix", "", ROOT)[1:]
    assert re.fullmatch(r"n{65}\.\.\.[0-9a-f]{8}", long["user"])
    assert (lookalike["user"], odd["user"]) == ("(admin)", ODD)
    assert base64.b64decode(odd["keyBase64"]) == b"-\xff" + ODD.encode()
    text = quorate(member, "log", "--prefix", "", ROOT)
    text += quorate(member, "undelete", "--prefix", "", f"--revision={revision}", ROOT)
    assert '"(admin)"' in text and not set(text) & set("\x1b\u009b\u202e")
    assert values(root) == {b"-\xff" + ODD.encode(): b"v"}


def test_data_of_format_1_has_no_time_and_no_user(cluster, tmp_path):
    unpack(min(FIXTURES.iterdir()), tmp_path / "fixture")
    member = cluster.new_member()
    member.data_dir = tmp_path / "fixture/data"
    member.start()
    member.wait_for_probe("/readyz")
    root = f"--user={ROOT_USER}"
    changes = log(member, "--prefix", "", root)
    assert changes and set(fields(changes, "time", "user")) == {(None, None)}
    assert re.search(r"\(unknown\) +\(unknown\)", quorate(member, "log", "--prefix", "", root))
    refusal = quorate(member, "undelete", "--prefix", "", "--time=-1s", root, code=1)
    assert "does not know the time of revision" in refusal and "--revision" in refusal


def test_undelete_restores_bytes_and_keeps_later_writes(cluster, connect):
    (member,) = cluster.start(1)
    user = connect(member)
    dice = random.Random(1)
    kept = {b"p/%04d\xff\0" % n: dice.randbytes(dice.choice([0, 9, 5000])) for n in range(700)}
    # The largest that a Put takes.
    kept[b"p/large"] = dice.randbytes(1536 * 1024 - 17)
    for key, value in kept.items():
        user.put(key, value)
    with pytest.raises(Refused, match="too large"):
        user.put(b"p/large", kept[b"p/large"] + b"x")
    user.put(b"q", b"outside")
    before = f"--time={moment()}"
    delete(user, b"p/", b"r")
    later = {b"p/0001\xff\0": b"later", b"p/new": b"new"}
    for key, value in later.items():
        user.put(key, value)

    arguments = ("p/", "--prefix", before)
    assert undelete(member, *arguments, "--dry-run") == {"restore": 700, "keep": 1}
    assert values(user) == later
    assert undelete(member, *arguments) == {"restore": 700, "keep": 1}
    assert values(user) == kept | later
    assert undelete(member, *arguments, "--overwrite") == {"overwrite": 1, "unchanged": 700}
    assert values(user) == kept | {b"p/new": b"new"}


def test_undelete_keeps_a_live_lease_and_skips_keys_whose_lease_has_ended(cluster, connect):
    (member,) = cluster.start(1)
    user = connect(member)
    for lease, key in [(10, b"k/lives"), (11, b"k/ended")]:
        user.call("Lease/LeaseGrant", {"ID": lease, "TTL": 600})
        revision = user.call("KV/Put", {"key": key, "lease": lease})["header"]["revision"]
    delete(user, b"k/lives")
    user.call("Lease/LeaseRevoke", {"ID": 11})

    def leases():
        return {kv["key"]: kv.get("lease") for kv in user.call("KV/Range", ALL)["kvs"]}

    arguments = ("k/", "--prefix", f"--revision={revision}")
    text = quorate(member, "undelete", *arguments)
    assert re.search(r"^skip +0 B +b \(ended\) +k/ended\nrestore +0 B +a +k/lives$", text, re.M)
    assert leases() == {b"k/lives": 10}
    assert undelete(member, *arguments, "--without-lease") == {"restore": 1, "unchanged": 1}
    assert leases() == {b"k/lives": 10, b"k/ended": None}


def test_a_later_lease_with_the_same_id_is_another_lease(cluster, connect):
    (member,) = cluster.start(1)
    user = connect(member)
    user.call("Lease/LeaseGrant", {"ID": 7, "TTL": 600})
    revision = user.call("KV/Put", {"key": b"lock", "lease": 7})["header"]["revision"]
    user.call("Lease/LeaseRevoke", {"ID": 7})
    user.call("Lease/LeaseGrant", {"ID": 7, "TTL": 600})
    assert undelete(member, "lock", f"--revision={revision}") == {"skip": 1}


def test_both_wait_for_changes_that_are_compacted_but_not_uploaded(cluster, archive, connect):
    member = archives.start(cluster, archive)
    user = connect(member)
    for key in ["first", "second"]:
        revision = user.put(key.encode(), b"value")
        delete(user, key.encode())
        compact(user)
        if key == "first":
            assert fields(log(member, key), "change") == [("delete",), ("create",)]
    assert undelete(member, "second", f"--revision={revision}") == {"restore": 1}


def test_changes_that_a_restore_undid_are_marked(cluster, spare, archive, connect):
    member = archives.start(cluster, archive)
    kept, undone = connect(member).put(b"k", b"1"), connect(member).put(b"k", b"2")
    assert member.stop() == 0
    spare.flags += archive.member_flags()
    restored = archive.restore(spare, f"--revision={kept}")
    wait_until_shipped(as_root(restored))
    changes = log(restored, "k")
    assert [(each["revision"], "undone" in each) for each in changes] == [
        (undone, True),
        (kept, False),
    ]
    text = quorate(restored, "log", "k")
    assert "update (undone)" in text and "skipped by a restore" in text


def test_an_interrupted_undelete_is_finished_by_the_next(cluster, connect):
    (member,) = cluster.start(1)
    user = connect(member)
    for batch in range(40):
        keys = (b"p/%02d/%080d" % (batch, n) for n in range(100))
        puts = [{"request_put": {"key": key, "value": key}} for key in keys]
        user.call("KV/Txn", {"success": puts})
    expected, before = values(user), moment()
    delete(user, b"p/", b"p0")
    command = [QUORATE, "undelete", "p/", "--prefix", f"--time={before}"]
    # It cannot get further than the pipe holds.
    with subprocess.Popen([*command, f"--endpoints={member.client_url}"], stdout=-1) as first:
        revision = int(re.search(rb"revision (\d+)", first.stdout.readline())[1])
        first.stdout.readline()
        first.kill()
    assert 0 < len(values(user)) < len(expected)
    counts = undelete(member, "p/", "--prefix", f"--revision={revision}")
    assert counts.keys() == {"restore", "unchanged"}
    assert values(user) == expected


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["k"], 1, "give either --time or --revision"),
        (["k", "--time=10:00"], 1, "is not a time with a zone"),
        (["k", "--revision=0"], 2, "a whole number from 1"),
        (["k", "--revision=99"], 1, "has not happened yet; the newest is 3"),
        (["k", "--revision=2"], 1, "compacted past revision 2, and the cluster has no backup"),
        (["k", "--time=-1h"], 1, "compacted past that time"),
        (["typo", "--revision=3"], 1, 'there was no key "typo" at revision 3'),
        (["", "--revision=3"], 1, "for all keys, add --prefix"),
        (["k", "l", "--revision=3"], 2, "not expected"),
        (["k", "--revision=3", "--s3-region=x"], 2, "--s3-region needs --archive"),
    ],
)
def test_undelete_refuses_by_name(cluster, connect, arguments, code, message):
    (member,) = cluster.start(1)
    user = connect(member)
    user.put(b"k")
    compact(user)
    assert message in quorate(member, "undelete", *arguments, code=code)


def test_both_go_past_compactions_snapshots_and_a_restore(cluster, spare, archive, connect):
    archive.encrypt()
    member = archives.start(cluster, archive, "--backup-schedule=@every 1s")
    user = connect(member)
    written, times = [], []
    for number in range(3):
        for value in (b"first", b"second %d" % number):
            written.append(user.put(b"k/a", value))
        written.append(user.put(b"k/stays%d" % number))
        times.append(moment())
        written.append(delete(user, b"k/a"))
        compact(user)
        seen = len(archive.objects("snapshots"))
        wait_for("a snapshot", lambda seen=seen: len(archive.objects("snapshots")) > seen)
    written.append(user.put(b"k/last"))
    wait_until_shipped(as_root(member))

    changes = log(member, "k/", "--prefix")
    assert [change["revision"] for change in changes] == written[::-1]
    assert [change["source"] for change in changes] == ["store"] + ["archive"] * 12
    assert all(change["time"] for change in changes)
    for limit in (1, 2, 6):
        found = quorate_json(member, "log", "k/", "--prefix", f"--limit={limit}")
        assert (found["changes"], found["reachedEnd"]) == (changes[:limit], False)
    assert undelete(member, "k/a", f"--time={times[1]}") == {"restore": 1}
    assert values(user)[b"k/a"] == b"second 1"
    assert "is outside the archive" in quorate(member, "undelete", "k/a", "--time=-1h", code=1)

    # This one has no backup, and knows its ancestors.
    wait_until_shipped(as_root(member))
    restored = archive.restore(spare)
    own = quorate_json(restored, "log", "k/", "--prefix")
    assert len(own["changes"]) == 5 and own["compactedRevisions"][0]["first"] == 1
    assert all(change["time"] for change in own["changes"])
    elsewhere = archive.reading_flags()
    assert fields(log(restored, "k/", "--prefix", *elsewhere)[1:], "revision", "time") == fields(
        changes, "revision", "time"
    )
    counts = undelete(restored, "k/a", f"--time={times[0]}", "--overwrite", *elsewhere)
    assert (counts, values(connect(restored))[b"k/a"]) == ({"overwrite": 1}, b"second 0")


def test_more_of_the_archive_than_a_page_comes_back(cluster, archive, connect):
    user = connect(member := archives.start(cluster, archive))
    dice = random.Random(2)
    for number in dice.sample(range(40), 40):
        revision = user.put(b"k/%d" % number, dice.randbytes(1 << 20))
    expected = values(user)
    delete(user, b"k/", b"k0")
    compact(user)
    wait_until_shipped(as_root(member))
    assert undelete(member, "k/", "--prefix", f"--revision={revision}") == {"restore": 40}
    assert values(user) == expected | {b"compacted": b""}


def test_the_archive_of_another_cluster_is_not_taken_for_this_ones(
    cluster, spare, archive, connect
):
    other = archives.start(spare, archive)
    archives.ship(other, "k")
    (member,) = cluster.start(1)
    user = connect(member)
    user.put(b"x")
    compact(user)
    refusal = quorate(member, "undelete", "k", "--revision=2", *archive.reading_flags(), code=1)
    assert "cluster" in refusal and b"k" not in values(user)
    # A client must not make a member call a bucket of its choice.
    with Connection(member) as connection, pytest.raises(Refused, match="--listen-admin-urls"):
        connection.call("Past/Log", {"key": b"k", "limit": 1, "archive": {"url": archive.url}})


def test_a_standby_of_an_archive_has_its_authors(cluster, spare, archive, connect):
    source = archives.start(spare, archive)
    connect(source).put(b"k", b"copied")
    quorate(source, "quota", "set", "--prefix=k", "--bytes=1MB")
    wait_until_shipped(as_root(source))
    cluster.flags += archive.standby_flags()
    standby = cluster.new_member()
    standby.start()
    wait_for("the copy", lambda: log(standby, "k"), ignoring=(AssertionError,))
    quorate(source, "quota", "set", "--prefix=k", "--bytes=2MB")
    delete(connect(source), b"k")
    wait_for("the delete", lambda: len(log(standby, "k")) == 2)
    assert log(standby, "k") == log(source, "k")
    assert "is a standby" in quorate(standby, "undelete", "k", "--revision=2", code=1)
