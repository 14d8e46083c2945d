"""A standby of a live etcd or Quorate: the copy, forwarding, refusals and promotion."""

import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from e2e.process.archives import bootstrap_flags
from e2e.process.clients import Refused, etcdctl, leader_of
from e2e.process.members import QUORATE, Cluster, initial_cluster
from e2e.process.standbys import (
    EVERYTHING,
    PASSWORD,
    Clients,
    Root,
    enable_auth,
    follow,
    follow_flags,
    promote,
    start_afar,
    wait_for_status,
    wait_until_proven,
)
from e2e.real_etcd import ETCD, ETCD_3_4, ETCDUTL
from e2e.waiting import wait_for

QUICK = ["--bcrypt-cost=4", "--heartbeat-interval=50", "--election-timeout=500"]


@pytest.fixture
def etcd(tmp_path):
    with Cluster(tmp_path / "etcd", ETCD, flags=QUICK) as cluster:
        yield cluster


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def start_standby(spare, source, size=1):
    spare.flags += QUICK + follow_flags(source, spare.folder / "credentials")
    members = spare.start(size)
    wait_until_proven(members)
    return members


def refusal(call, *arguments, **options):
    with pytest.raises(Refused) as refused:
        call(*arguments, **options)
    return refused.value.message


def history(root, first):
    with root.open("Watch/Watch", root.token) as stream:
        stream.send({"create_request": EVERYTHING | {"start_revision": first, "prev_kv": True}})
        events, last = [], root.revision()
        while not events or events[-1]["kv"]["mod_revision"] < last:
            reply = stream.receive()
            assert not reply.get("canceled")
            events += reply.get("events", [])
        return events


def test_a_standby_has_the_same_history_leases_and_users(upstream, spare):
    (source,) = upstream.start(1)
    enable_auth(source)
    with Root(source) as old:
        lease = old.ask("Lease/LeaseGrant", TTL=600)["ID"]
        for number in range(6):
            old.put(f"a/{number % 4}", str(number), lease=lease if number == 3 else 0)
        old.ask("KV/Compact", revision=4)
        old.ask("KV/DeleteRange", key=b"a/0", range_end=b"a/2")
        (standby,) = start_standby(spare, [source])

        old.ask("Auth/UserAdd", name="alice", password="wonder")
        old.ask("Auth/RoleAdd", name="writer")
        old.ask("Auth/RoleGrantPermission", name="writer", perm={"permType": 2, "key": b"hers"})
        old.ask("Auth/UserGrantRole", user="alice", role="writer")
        old.ask("KV/Txn", success=[{"request_put": {"key": key}} for key in (b"c", b"b")])
        with Root(standby) as new:
            assert new.keys() == old.keys()
            assert history(new, 5) == history(old, 5)
            assert new.ask("Lease/LeaseTimeToLive", ID=lease, keys=True)["keys"] == [b"a/3"]
            assert "compacted" in refusal(new.keys, revision=3)

            def write_as_alice(key):
                return new.call("KV/Put", {"key": key}, new.login("alice", "wonder"))

            written = wait_for("alice", lambda: write_as_alice(b"hers"), ignoring=(Refused,))
            assert written["header"]["revision"] == old.revision()
            assert "permission denied" in refusal(write_as_alice, b"his")

            new.ask("Auth/UserChangePassword", name="alice", password="land")
            assert "authentication failed" in refusal(write_as_alice, b"hers")
            assert old.login("alice", "land")
            refused = refusal(new.ask, "Auth/UserChangePassword", name="root", password="other")
            assert "logs in to its source as that user" in refused

            old.ask("KV/Compact", revision=6)
            wait_for("the compaction", lambda: not readable(new, 5))
            new.ask("KV/Compact", revision=7)
            assert not readable(new, 6)
            assert not readable(old, 6)
            new.ask("Lease/LeaseRevoke", ID=lease)
            assert new.keys() == old.keys()
            assert "leases" not in new.ask("Lease/LeaseLeases")


def readable(root, revision):
    try:
        return root.keys(revision=revision) is not None
    except Refused as refused:
        assert "compacted" in refused.message
        return False


@pytest.mark.parametrize("binary", [ETCD, ETCD_3_4], ids=["etcd", "etcd 3.4"])
def test_no_client_notices_the_move_from_etcd(etcd, spare, binary):
    etcd.binary = binary
    source = etcd.start(3)
    enable_auth(source[0])
    standby = start_standby(spare, source, 3)
    with Root(source[0]) as old, Clients(standby) as clients:
        clients.await_progress()
        old.put("left/behind\xff")
        lease = old.ask("Lease/LeaseGrant", TTL=600)["ID"]
        refused = refusal(follow, standby, "promote")
        assert 'the key "left/behind\\xc3\\xbf" was written' in refused
        logs = "".join(member.log() for member in standby)
        assert "directly: a key was written" in logs and "left/behind" not in logs
        wait_for_status(standby, "the lease", lambda s: f"{lease:016x}" in str(s["stragglers"]))
        old.ask("Lease/LeaseRevoke", ID=lease)

        done = promote(standby)["promotion"]
        assert (done["state"], done["sourceFenced"]) == ("Done", True)
        assert old.revision() == done["lastCopiedRevision"] == done["firstRevision"]
        assert "corrupt" in refusal(old.put, "late")
        for member in source[1:]:
            member.kill()
        clients.await_progress()
    with Root(standby[0]) as new:
        wait_for("the lock to expire", lambda: all("lease" not in each for each in new.keys()))


def test_a_lifted_fence_is_reported(etcd, spare):
    source = etcd.start(1)
    standby = start_standby(spare, source)
    promote(standby)
    etcdctl(source[0], "alarm", "disarm")
    wait_for_status(standby, "the alert", lambda s: not s["promotion"]["sourceFenced"])
    assert "quorate_follow_source_unfenced 1" in standby[0].probe("/metrics")[1]


@pytest.mark.parametrize("binary", [ETCD, ETCD_3_4], ids=["etcd", "etcd 3.4"])
def test_a_second_standby_serves_nothing_stale_once_the_first_is_promoted(
    etcd, cluster, spare, binary
):
    etcd.binary = binary
    source = etcd.start(1)
    first, second = start_standby(cluster, source), start_standby(spare, source)
    with Root(second[0]) as other:
        lease = other.ask("Lease/LeaseGrant", TTL=600)["ID"]
        promote(first)
        assert "has replaced it" in refusal(other.keys)
        assert "has replaced it" in refusal(other.ask, "Lease/LeaseKeepAlive", ID=lease)
    error_of(second, "has replaced it")
    assert "CORRUPT alarm" in refusal(follow, second, "promote")


def test_a_source_without_room_is_named_and_can_be_replaced(upstream, spare):
    (source,) = upstream.start(1)
    standby = start_standby(spare, [source])
    with Root(source) as old, Root(standby[0]) as new:
        old.ask("Maintenance/Alarm", action="ACTIVATE", memberID=1, alarm="NOSPACE")
        assert "database space exceeded" in refusal(new.put, "key")
        error_of(standby, "the source has the alarm NOSPACE")
        promote(standby)
        assert new.put("key") == 2


def test_a_switchover_and_back_needs_no_copy_and_fails_no_request(cluster, spare, stack):
    cluster.flags += QUICK
    east = start_afar(cluster, stack)
    enable_auth(east[0])
    with Root(east[0]) as root:
        root.put("first")
    spare.flags += QUICK + follow_flags(east, spare.folder / "credentials")
    west = start_afar(spare, stack)
    wait_until_proven(west)
    cluster.flags += follow_flags(west, cluster.folder / "credentials")
    for member in east:
        member.stop()
        member.start()
        member.wait_healthy()
    wait_for_status(east, "the primary to know its standby", lambda s: s["standbyClusterID"])
    with Clients([east[0], west[0], east[1], west[1]]) as clients:
        for new, old in ((west, east), (east, west)):
            clients.await_progress()
            assert follow(new, "promote")["phase"] == "Primary"
            clients.await_progress()
            assert wait_until_proven(old)["phase"] == "Standby"
            wait_for_status(new, "the primary to know its standby", lambda s: s["standbyClusterID"])
    assert sum(m.log().count("copying the source") for m in east + west) == 1


def connect_when_led(member):
    return wait_for("a leader", lambda: Root(member), ignoring=(Refused,))


def replace(members, lost):
    """Returns the members afterwards."""
    rest = [each for each in members if each is not lost]
    new = lost.cluster.new_member()
    new.flags += [initial_cluster([*rest, new]), "--initial-cluster-state=existing"]
    with connect_when_led(rest[0]) as root:

        def change(method, **request):
            return wait_for(
                method, lambda: root.ask(f"Cluster/{method}", **request), ignoring=(Refused,)
            )

        listed = change("MemberList")["members"]
        change("MemberRemove", ID=next(m["ID"] for m in listed if m["name"] == lost.name))
        added = change("MemberAdd", peerURLs=[new.peer_url], isLearner=True)
        new.start()
        change("MemberPromote", ID=added["member"]["ID"])
    return [new, *rest]


def test_following_survives_the_loss_and_replacement_of_either_leader(etcd, spare):
    sides = {"source": etcd.start(3)}
    sides["standby"] = start_standby(spare, sides["source"], 3)
    for name, members in sides.items():
        lost = leader_of(members)
        lost.kill()
        sides[name] = replace(members, lost)
        with Clients(sides["standby"], name) as clients:
            clients.await_progress()
    for members in sides.values():
        with Root(leader_of(members)) as root:
            listed = root.ask("Cluster/MemberList")["members"]
            root.ask(
                "Maintenance/MoveLeader",
                targetID=next(m["ID"] for m in listed if m["name"] == "m4"),
            )
    assert promote(sides["standby"])["phase"] == "Primary"
    with Root(sides["source"][0]) as old, Root(sides["standby"][0]) as new:
        assert new.keys(revision=old.revision()) == old.keys()


def test_an_outage_longer_than_the_sources_history_takes_a_copy(upstream, spare):
    (source,) = upstream.start(1)
    with Root(source) as old:
        for key in ("kept", "changed", "deleted", "again"):
            old.put(key)
        (standby,) = start_standby(spare, [source])
        standby.stop()
        old.put("changed", "twice")
        for key in (b"deleted", b"again"):
            old.ask("KV/DeleteRange", key=key)
        old.put("new")
        compacted = old.put("newer")
        old.ask("KV/Compact", revision=compacted, physical=True)
        last = old.put("again")
        standby.start()
        wait_until_proven([standby], last)
        for _ in ("as copied", "after a restart"):
            with Root(standby) as new:
                for revision in (compacted, last):
                    assert new.keys(revision=revision) == old.keys(revision=revision)
                assert history(new, compacted) == history(old, compacted)
            standby.kill()
            standby.start()
            standby.wait_healthy()


def test_following_goes_on_after_a_compaction_at_exactly_the_standbys_revision(upstream, spare):
    (source,) = upstream.start(1)
    with Root(source) as old:
        old.put("key", "first")
        copied = old.put("key", "second")
        (standby,) = start_standby(spare, [source])
        standby.stop()
        last = old.put("key", "third")
        old.ask("KV/Compact", revision=copied, physical=True)
        standby.start()
        wait_for_status([standby], "the last write", lambda status: status["revision"] == last)
        with Root(standby) as new:
            assert new.keys(revision=copied) == old.keys(revision=copied)


def test_a_large_copy_is_finished_by_the_next_leader(etcd, spare):
    (source,) = etcd.start(1)
    with Root(source) as old:
        for number in range(60):
            old.put(f"large/{number}", "x" * (1 << 19))
        spare.flags += QUICK + follow_flags([source], spare.folder / "credentials")
        standby = spare.start(3)

        def copier():
            return next((m for m in standby if "copying the source" in m.log()), None)

        wait_for("the copy", copier, interval=0.005).kill()
        old.ask("KV/DeleteRange", key=b"large/1", range_end=b"large/2")
        old.ask("KV/Compact", revision=old.put("meanwhile"), physical=True)
        wait_until_proven(standby, old.revision())
        with Root(next(m for m in standby if m.running)) as new:
            assert new.keys(keys_only=True) == old.keys(keys_only=True)


@pytest.mark.parametrize("victim", ["standby", "source"])
@pytest.mark.parametrize("step", ["promotion begins", "fencing the source", "source is fenced"])
def test_a_leader_that_dies_in_a_promotion_leaves_one_writable_side(upstream, spare, victim, step):
    source = upstream.start(3)
    standby = start_standby(spare, source, 3)
    leaders = {"standby": leader_of(standby), "source": leader_of(source)}
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(follow, standby, "promote")
        wait_for(step, lambda: step in leaders["standby"].log(), interval=0.001)
        leaders[victim].kill()
        outcome.exception()
    status = wait_for_status(
        standby,
        "the outcome",
        lambda s: s["phase"] in ("Primary", "Standby") and s["promotion"]["state"] != "Requested",
    )
    assert (status["phase"] == "Primary") == (outcome.exception() is None)
    old, new = (next(m for m in each if m.running) for each in (source, standby))
    with connect_when_led(old) as theirs, connect_when_led(new) as ours:
        revision = wait_for("a write", lambda: ours.put("after"), ignoring=(Refused,))
        if status["phase"] == "Primary":
            wait_for("the fence", lambda: is_fenced(theirs))
            assert len(theirs.keys(serializable=True)) == 0
        else:
            assert theirs.revision() >= revision


def is_fenced(root):
    message = refusal(root.put, "late")
    return "corrupt" in message or "is a standby" in message


def test_a_forced_promotion_fences_the_old_primary_when_it_returns(upstream, spare):
    (source,) = upstream.start(1)
    (standby,) = start_standby(spare, [source])
    assert "needs no force" in refusal(follow, [standby], "promote", "--force")
    with Root(standby) as new:
        lease = new.ask("Lease/LeaseGrant", TTL=600)["ID"]
        copied = new.put("copied", lease=lease)
    standby.stop()
    with Root(source) as old:
        old.put("lost")
    source.stop()
    standby.start()
    standby.wait_healthy()
    done = follow([standby], "promote", "--force")["promotion"]
    assert (done["lastCopiedRevision"], done["sourceFenced"]) == (copied, False)
    with Root(standby) as new:
        assert new.put("new") > copied + 10**9
        assert not readable(new, copied)
        assert new.ask("Lease/LeaseKeepAlive", ID=lease)["TTL"] == 600
    source.start()
    wait_for_status([standby], "the fence", lambda s: s["promotion"]["sourceFenced"])
    with Root(source) as old:
        assert is_fenced(old)
        assert [each["key"] for each in old.keys(serializable=True)] == [b"copied", b"lost"]


def error_of(members, text):
    return wait_for_status(members, text, lambda status: text in status["error"])


def test_a_wrong_address_or_credential_is_named_and_nothing_is_served(etcd, spare):
    source, absent = etcd.start(1), etcd.new_member()
    enable_auth(source[0])
    standby = spare.new_member()
    for flags, error in (
        (
            follow_flags([absent], spare.folder / "a"),
            f"cannot reach the source at {absent.client_url}",
        ),
        (follow_flags(source, spare.folder / "b", "wrong"), "refuses the standby's credential"),
        (follow_flags([standby], spare.folder / "c"), "no complete copy"),
    ):
        standby.flags = [initial_cluster([standby]), *flags]
        standby.start()
        assert error_of([standby], error)["revision"] == 1
        assert "no complete copy" in refusal(
            etcdctl, standby, "put", "k", "v", "--command-timeout=1s"
        )
        standby.stop()


def test_credentials_may_come_later_and_bad_ones_stop_no_member(etcd, spare):
    source = etcd.start(1)
    enable_auth(source[0])
    folder = spare.folder / "credentials"
    spare.flags += follow_flags(source, folder, password="")
    standby = spare.start(1)
    error_of(standby, f"{folder}/password holds no password")
    (folder / "username").write_text("\ufeffroot\r\n")
    (folder / "password").write_text(f"\ufeff{PASSWORD}\r\n")
    wait_until_proven(standby)
    (folder / "password").unlink()
    error_of(standby, "refuses the standby's credential")
    assert "refuses the standby's credential" in refusal(follow, standby, "promote", "--force")


def test_a_standby_that_requires_auth_never_opens_to_strangers(upstream, spare):
    (source,) = upstream.start(1)
    with Root(source) as old:
        old.put("secret")
    spare.flags += [*follow_flags([source], spare.folder / "credentials"), "--follow-require-auth"]
    standby = spare.start(1)
    assert error_of(standby, "must have auth on")["revision"] == 1
    enable_auth(source)
    wait_until_proven(standby)
    with Root(standby[0]) as new, Root(source) as old:
        assert "must have auth on" in refusal(new.ask, "Auth/AuthDisable")
        old.ask("Auth/AuthDisable")
    error_of(standby, "must have auth on")
    assert "user name is empty" in refusal(etcdctl, standby[0], "get", "secret")
    assert "must have auth on" in refusal(follow, standby, "promote")


def test_a_cluster_with_data_of_its_own_does_not_follow(etcd, cluster):
    source, (member,) = etcd.start(1), cluster.start(1)
    with Root(member) as root:
        root.put("own")
    member.stop()
    member.flags += follow_flags(source, cluster.folder / "credentials")
    member.start()
    assert error_of([member], "has data of its own")["phase"] == "Primary"
    assert "not a standby" in refusal(follow, [member], "promote")
    with Root(member) as root, Root(source[0]) as other:
        assert root.put("more") == 3
        assert other.keys() == []


@pytest.mark.parametrize("values", ["x", "xxxxx", "x120"], ids=["shorter", "longer", "same end"])
def test_a_source_with_another_history_is_refused(upstream, spare, values):
    (source,) = upstream.start(1)
    with Root(source) as old:
        for number in range(3):
            old.put("key", str(number))
    (standby,) = start_standby(spare, [source])
    standby.stop()
    source.stop(signal.SIGKILL)
    shutil.rmtree(source.data_dir)
    source.start()
    source.wait_healthy()
    with Root(source) as old:
        for value in values:
            old.put("key", value)
        # So that its log is the longer one.
        for _ in range(20 * (len(values) > 1)):
            old.ask("Lease/LeaseGrant", TTL=600)
    standby.start()
    assert error_of([standby], "another history")["phase"] == "Diverged"
    with Root(standby) as new:
        assert [each["value"] for each in new.keys(serializable=True)] == [b"2"]
        assert "another history" in refusal(new.put, "key")
    assert "another history" in refusal(follow, [standby], "promote")


def test_an_etcd_that_was_restored_with_a_bump_is_not_taken_for_one_that_went_on(
    etcd, cluster, spare
):
    (source,) = etcd.start(1)
    file = etcd.folder / "etcd.db"
    with Root(source) as old:
        old.put("saved")
        etcdctl(source, "snapshot", "save", str(file))
        old.put("only here")
    (standby,) = start_standby(spare, [source])
    standby.stop()
    source.kill()
    shutil.rmtree(source.data_dir)
    flags = [*bootstrap_flags(source), initial_cluster([source])]
    flags += ["--bump-revision=1000", "--mark-compacted"]
    subprocess.run([ETCDUTL, "snapshot", "restore", file, *flags], check=True, capture_output=True)
    source.start()
    source.wait_healthy()
    with Root(source) as old:
        for _ in range(50):
            old.put("later")
    standby.start()
    assert error_of([standby], "as after a restore")["phase"] == "Diverged"
    with Root(standby) as new:
        assert [each["key"] for each in new.keys(serializable=True)] == [b"only here", b"saved"]

    # etcd's hash counts a record that the bump has left.
    assert promote(start_standby(cluster, [source]))["revision"] == 1052


@pytest.mark.parametrize("binary", [QUORATE, ETCD], ids=["quorate", "etcd"])
def test_a_source_with_tls(binary, tmp_path, spare):
    with Cluster(tmp_path / "source", binary, tls=True, flags=QUICK) as upstream:
        source = upstream.start(1)
        enable_auth(source[0])
        with Root(start_standby(spare, source)[0]) as new:
            new.put("key")
        assert etcdctl(source[0], "get", "key", user=f"root:{PASSWORD}") == "key\nvalue\n"


def test_a_standby_of_an_archive_is_forced_from_the_bucket_alone(cluster, spare, archive):
    archive.encrypt()
    cluster.flags += archive.member_flags()
    (primary,) = cluster.start(1)
    enable_auth(primary)
    spare.flags += archive.standby_flags()
    with Root(primary) as old:
        old.put("before")
        standby = spare.start(1)
        wait_for_status(standby, "the copy", lambda s: s["phase"] == "Standby")
        lease = old.ask("Lease/LeaseGrant", TTL=600)["ID"]
        old.ask("Auth/UserAdd", name="alice", password="wonder")
        last = old.put("after", lease=lease)
        keys = old.keys()
    wait_for_status(standby, "the changes", lambda s: s["revision"] == last)
    with Root(standby[0]) as new:
        assert new.keys(serializable=True) == keys
        assert new.login("alice", "wonder")
        assert "is a standby" in refusal(new.put, "key")
        assert "is a standby" in refusal(new.keys)
        assert "no live source to fence" in refusal(follow, standby, "promote")
        primary.kill()
        assert follow(standby, "promote", "--force")["promotion"]["lastCopiedRevision"] == last
        assert new.keys() == keys
        assert new.ask("Lease/LeaseKeepAlive", ID=lease)["TTL"] == 600
        assert new.put("key") > last + 10**9


@pytest.mark.parametrize("newest", [True, False], ids=["recovery", "earlier point"])
def test_a_standby_of_an_archive_follows_only_a_restore_that_has_its_history(
    cluster, spare, archive, newest
):
    cluster.flags += archive.member_flags()
    (primary,) = cluster.start(1)
    spare.flags += archive.standby_flags()
    with Root(primary) as old:
        good = old.put("good")
        wait_for("the snapshot", lambda: restorable(archive) == good)
        bad = old.put("bad")
    standby = spare.start(1)
    wait_for_status(standby, "the changes", lambda s: s["revision"] == bad)
    primary.stop()
    with Root(archive.restore(cluster, *([] if newest else [f"--revision={good}"]))) as restored:
        last, keys = restored.put("later"), restored.keys()
    if newest:
        wait_for_status(standby, "the new timeline", lambda s: s["revision"] == last)
        with Root(standby[0]) as new:
            assert new.keys(serializable=True) == keys
    else:
        error_of(standby, "another history")
        assert "older history" in refusal(follow, standby, "promote", "--force")


def test_a_standby_with_backup_is_continuous_backup_for_etcd(etcd, cluster, spare, archive):
    source = etcd.start(1)
    with Root(source[0]) as old:
        old.put("before")
        spare.flags += archive.member_flags()
        start_standby(spare, source)
        wait_for("the snapshot", lambda: restorable(archive) == old.revision())
        revisions = [old.put("after", str(number)) for number in range(20)]
        wait_for("the changes", lambda: restorable(archive) == revisions[-1])
        with Root(archive.restore(cluster, f"--revision={revisions[7]}")) as restored:
            assert restored.keys() == old.keys(revision=revisions[7])


def restorable(archive):
    ends = [each["last"]["revision"] for line in archive.lines() for each in line["windows"]]
    return max(ends, default=0)
