"""Every command of etcdctl 3.4, and of the etcdctl of the etcd that Quorate is compared with."""

import itertools
import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from e2e.compat.programs import Program
from e2e.process import runbooks
from e2e.process.clients import Gateway, Refused, etcdctl, leader_of
from e2e.process.members import Cluster, initial_cluster
from e2e.real_etcd import ETCD, ETCD_3_4, ETCDCTL, ETCDUTL, etcd_version
from e2e.waiting import wait_for

# These never call a server. `migrate` rewrites a data directory of etcd's v2 API.
OFFLINE = {"completion", "help", "migrate", "options", "version"}

TESTED = set()
_logs = itertools.count()


def covers(*commands):
    TESTED.update(commands)
    return lambda test: test


@pytest.fixture(autouse=True, params=["3.4", "newer"])
def version(request, monkeypatch):
    old = request.param == "3.4"
    folder = "/usr/bin" if old else os.path.dirname(shutil.which(ETCDCTL))
    monkeypatch.setenv("PATH", folder, prepend=os.pathsep)
    major, minor = (3, 4) if old else etcd_version()[:2]
    assert f"etcdctl version: {major}.{minor}." in offline("version")
    return major, minor


@pytest.fixture
def member(cluster):
    return cluster.start(1)[0]


def offline(*arguments, program="etcdctl"):
    return subprocess.run([program, *arguments], check=True, capture_output=True, text=True).stdout


def run(member, line, **options):
    return etcdctl(member, *line.split(), **options)


def start(member, line):
    command = ["etcdctl", f"--endpoints={member.client_url}", "--dial-timeout=30s", *line.split()]
    return Program(command, member.cluster.folder / f"etcdctl-{next(_logs)}.log")


def test_no_command_is_left_out():
    def commands(*parent):
        """As the shell's completion lists them, since the help has no stable layout."""
        return set(re.findall(r"^([a-z-]+)\t", offline("__complete", *parent, ""), re.MULTILINE))

    listed = set()
    for name in commands() - OFFLINE:
        listed |= {f"{name} {each}" for each in commands(name)} or {name}
    assert {"put", "lease grant"} <= listed <= TESTED


@covers("put", "get", "del", "txn", "compaction")
def test_keys(member, version):
    assert run(member, "put a/1 one") == "OK\n"
    assert run(member, "put a/1 uno --prev-kv") == "OK\na/1\none\n"
    assert run(member, "put a/2", stdin="from stdin") == "OK\n"
    assert run(member, "get a --from-key --sort-by=VALUE --limit=1") == "a/2\nfrom stdin\n"
    assert run(member, "get a/1 --rev=2 --print-value-only --consistency=s") == "one\n"
    if version >= (3, 7):
        assert run(member, "get a --prefix --stream") == run(member, "get a --prefix")
    swap = 'value("a/1") = "uno"\nmod("a/2") > "0"\n\nput a/1 eins\n\nget a/1\n\n'
    assert run(member, "txn", stdin=swap) == "SUCCESS\n\nOK\n"
    assert run(member, "txn", stdin=swap) == "FAILURE\n\na/1\neins\n"
    assert run(member, "del a/ --prefix --prev-kv") == "2\na/1\neins\na/2\nfrom stdin\n"
    assert run(member, "compaction 5 --physical") == "compacted revision 5\n"
    with pytest.raises(Refused, match="required revision has been compacted"):
        run(member, "get a/1 --rev=4")


@covers("watch")
def test_watch(member):
    run(member, "put a/1 past")
    with start(member, "watch a/ --prefix --rev=1 --prev-kv") as watch:
        watch.wait_for_output("past")
        for line in ["put b other", "put a/1 live", "del a/1"]:
            run(member, line)
        watch.wait_for_output("PUT\na/1\npast\nPUT\na/1\npast\na/1\nlive\nDELETE\na/1\nlive\na/1\n")
    run(member, "compaction 4")
    with start(member, "watch a/1 --rev=2") as watch:
        watch.wait_for_output("required revision has been compacted")


@covers("lease grant", "lease keep-alive", "lease list", "lease revoke", "lease timetolive")
def test_leases(member):
    lease = re.fullmatch(r"lease (\w+) granted with TTL\(600s\)\n", run(member, "lease grant 600"))[
        1
    ]
    run(member, f"put key value --lease={lease}")
    assert run(member, "lease list") == f"found 1 leases\n{lease}\n"
    described = run(member, f"lease timetolive {lease} --keys")
    assert re.search(r"TTL\(600s\), remaining\((5\d\d|600)s\), attached keys\(\[key\]\)", described)
    renewed = f"lease {lease} keepalived with TTL(600)\n"
    assert run(member, f"lease keep-alive --once {lease}") == renewed
    with start(member, f"lease keep-alive {lease}") as renewing:
        renewing.wait_for_output(renewed)
    assert run(member, f"lease revoke {lease}") == f"lease {lease} revoked\n"
    assert run(member, f"lease timetolive {lease}") == f"lease {lease} already expired\n"
    assert run(member, "get key") == ""


@covers("lock")
def test_lock(member):
    with start(member, "lock door") as holder:
        holder.wait_for_output("door/")
        with start(member, "lock door echo entered") as waiter:
            wait_for("the second to queue", lambda: len(Gateway(member).keys()) == 2)
            assert waiter.output() == ""
            holder.process.send_signal(signal.SIGINT)
            assert waiter.process.wait(60) == 0
            assert waiter.output() == "entered\n"
    assert Gateway(member).keys() == set()


@covers("elect")
def test_elect(member):
    with start(member, "elect --listen seat") as observer, start(member, "elect seat one") as first:
        observer.wait_for_output("\none\n")
        first.wait_for_output("\none\n")
        with start(member, "elect seat two") as second:
            wait_for("the second to queue", lambda: len(Gateway(member).keys()) == 2)
            assert second.output() == ""
            first.process.send_signal(signal.SIGINT)
            second.wait_for_output("\ntwo\n")
            observer.wait_for_output("\ntwo\n")


@covers("make-mirror")
def test_make_mirror(member, tmp_path):
    with Cluster(tmp_path / "mirror") as other:
        (mirror,) = other.start(1)
        run(member, "put a/old 1")
        with start(member, f"make-mirror --prefix=a/ --dest-prefix=b/ {mirror.client_url}"):
            wait_for("the copy", lambda: Gateway(mirror).keys() == {"b/old"})
            for line in ["put other 2", "put a/new 3", "del a/old"]:
                run(member, line)
            wait_for("the changes", lambda: Gateway(mirror).keys() == {"b/new"})


@covers("alarm list", "alarm disarm", "defrag")
def test_recovery_from_a_full_store(cluster):
    cluster.flags.append("--quota-backend-bytes=4000000")
    (member,) = cluster.start(1)
    with pytest.raises(Refused, match="database space exceeded"):
        for _ in range(50):
            Gateway(member).put("key", os.urandom(250_000).hex())
    alarm = [f"memberID:{Gateway(member).id()}", "alarm:NOSPACE"]
    assert run(member, "alarm list").split() == alarm
    run(member, f"compaction --physical {Gateway(member).status()['header']['revision']}")
    assert "Finished defragmenting" in run(member, "defrag")
    assert run(member, "alarm disarm").split() == alarm
    assert run(member, "alarm list") == ""
    assert run(member, "put key value") == "OK\n"


@covers("endpoint hashkv", "endpoint health", "endpoint status", "move-leader")
@covers("downgrade cancel", "downgrade enable", "downgrade validate")
def test_endpoints(cluster, version):
    members = cluster.start(3)
    run(members[0], "put a 1")

    def of_all(command, field):
        listed = json.loads(run(members[0], f"endpoint {command} --cluster -w json"))
        return [each[field] for each in listed]

    assert of_all("health", "health") == [True] * 3
    # This is what etcd gives for the same history.
    assert [each["hash"] for each in of_all("hashkv", "HashKV")] == [2587454935] * 3
    leader = leader_of(members)
    successor = next(each for each in members if each is not leader)
    target = Gateway(successor).id()
    assert "Leadership transferred" in run(leader, f"move-leader {target:x}")
    wait_for(
        "all to name the new leader",
        lambda: [each.get("leader") for each in of_all("status", "Status")] == [target] * 3,
    )
    assert run(leader, "endpoint status --cluster -w table").count(" 3.7.1 ") == 3
    if version >= (3, 6):
        for command in ["validate 3.6", "enable 3.6", "cancel"]:
            with pytest.raises(Refused, match="downgrade is not supported"):
                run(leader, f"downgrade {command}")


@covers("member add", "member list", "member promote", "member remove", "member update")
def test_members(member):
    learner, learner_id = runbooks.add_member(member)
    assert f"{learner_id}, unstarted, , {learner.peer_url}, , true" in run(member, "member list")
    learner.start()
    learner.wait_healthy()
    runbooks.promote(member, learner_id)
    urls = f"{learner.peer_url},{member.cluster.new_member().peer_url}"
    assert "updated in cluster" in run(member, f"member update {learner_id} --peer-urls={urls}")
    listed = f"{learner_id}, started, m2, {urls}, {learner.client_url}, false"
    assert listed in run(member, "member list")
    assert "removed from cluster" in run(member, f"member remove {learner_id}")
    assert learner_id not in run(member, "member list")


@covers("auth disable", "auth enable", "auth status")
@covers("user add", "user delete", "user get", "user list", "user passwd")
@covers("user grant-role", "user revoke-role", "role grant-permission", "role revoke-permission")
@covers("role add", "role delete", "role get", "role list")
def test_users_and_roles(member, version):
    def as_root(line, **options):
        return run(member, line, user=runbooks.ROOT_USER, **options)

    runbooks.enable_auth(member)
    if version >= (3, 5):
        assert "Authentication Status: true" in run(member, "auth status")
    assert as_root("user list") == "alice\nroot\n"
    assert as_root("user get alice") == "User: alice\nRoles: writer\n"
    assert "writer\n" in as_root("role list")
    assert as_root("role get writer").count("[a, b) (prefix a)") == 2
    as_root("user passwd alice --interactive=false", stdin="new\n")
    assert run(member, "put a 1", user="alice:new") == "OK\n"
    as_root("role revoke-permission writer a --prefix")
    with pytest.raises(Refused, match="permission denied"):
        run(member, "put a 2", user="alice:new")
    as_root("user revoke-role alice writer")
    assert as_root("user get alice") == "User: alice\nRoles:\n"
    as_root("role delete writer")
    as_root("user delete alice")
    as_root("auth disable")
    assert run(member, "user list") == "root\n"
    assert "writer" not in run(member, "role list")


@covers("snapshot save", "snapshot status", "snapshot restore")
def test_snapshots(member, tmp_path, version):
    tool = ETCDUTL if version >= (3, 6) else "etcdctl"
    run(member, "put key old")
    run(member, "put key new")
    file = tmp_path / "snapshot.db"
    run(member, f"snapshot save {file}")
    status = offline("snapshot", "status", file, "-w", "json", program=tool)
    assert json.loads(status)["revision"] == 3

    # What the tool restores is a data directory for its own version of etcd.
    with Cluster(tmp_path / "etcd", ETCD_3_4 if version == (3, 4) else ETCD) as etcd:
        restored = etcd.new_member()
        place = [f"--name={restored.name}", f"--data-dir={restored.data_dir}"]
        peers = [initial_cluster([restored]), f"--initial-advertise-peer-urls={restored.peer_url}"]
        offline("snapshot", "restore", file, *place, *peers, program=tool)
        restored.start()
        restored.wait_healthy()
        assert [Gateway(restored).get("key", revision=each) for each in [2, 3]] == ["old", "new"]


@pytest.mark.soak
@covers("check perf")
def test_check_perf_runs_to_its_verdict(member):
    with start(member, "check perf --load=s --auto-compact --auto-defrag") as check:
        check.process.wait(300)
        # Whether it passes depends on the machine.
        assert re.search(r"Throughput (is|too low:) \d+ writes/s", check.output())
        assert "too many errors" not in check.output()
    assert Gateway(member).keys() == set()


@pytest.mark.soak
@covers("check datascale")
def test_check_datascale(member):
    with start(member, "check datascale --load=s --auto-compact --auto-defrag") as check:
        assert check.process.wait(300) == 0
        assert "PASS: Approximate system memory used" in check.output()
