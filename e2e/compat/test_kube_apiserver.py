"""A kube-apiserver on Quorate, as docs/kube-apiserver.md sets it up."""

import json
from contextlib import contextmanager

import pytest

from e2e.compat.accounts import create_user, mount_secret
from e2e.compat.api_server import MAPS, RECIPE, WAIT_TIMEOUT, ApiServer, creating
from e2e.process.clients import Gateway, etcdctl, leader_of
from e2e.process.proxies import metric
from e2e.process.runbooks import ROOT_USER
from e2e.waiting import wait_for

OFTEN = {"etcd-compaction-interval": "1s"}


@contextmanager
def api_server(cluster, size, user, flags):
    """Starts the members with auth on, and an API server that logs in as that user of the page."""
    # A test's own flags come last, and so win.
    cluster.flags[:0] = [f"--{name}={value}" for name, value in RECIPE.flags("sh member").items()]
    members = cluster.start(size)
    mount_secret(create_user(members[0], RECIPE, user), cluster.folder)
    api = ApiServer(cluster)
    with api.running(flags) as program:
        yield api, program


def compacted(cluster):
    return metric(cluster.members[0], "etcd_debugging_mvcc_compact_revision")


def write(api, name):
    """Returns the revision of the write."""
    assert api.succeeds(MAPS, {"metadata": {"name": name}})
    return int(api.get(f"{MAPS}/{name}")["metadata"]["resourceVersion"])


@pytest.fixture
def api(tls_cluster):
    with api_server(tls_cluster, 3, "kube-apiserver", {}) as (api, _):
        yield api


def test_lists_and_watches_go_on_when_the_leader_is_killed(tls_cluster, api):
    members = tls_cluster.members
    token = Gateway(members[0]).login("root", "secret")
    start = api.get(MAPS)["metadata"]["resourceVersion"]
    with api.request(f"{MAPS}?watch=true&resourceVersion={start}") as watch:
        with creating(api) as acknowledged:
            # Each member leads and is killed in turn, so one of them is the one that serves the
            # watch.
            for member in members:
                target = Gateway(member, token).id()
                leader = Gateway(leader_of(members, token), token)
                leader.post("maintenance/transfer-leadership", targetID=target)
                member.kill()
                goal = len(acknowledged) + 20

                def lists_until_written(goal=goal):
                    expected = set(acknowledged)
                    assert set(api.names()) >= expected
                    assert set(api.names(page_size=15)) >= expected
                    return len(expected) >= goal

                wait_for("writes to go on", lists_until_written, WAIT_TIMEOUT)
                member.start()
                member.wait_healthy()

        assert api.succeeds(MAPS, {"metadata": {"name": "the-end"}})
        stored = api.names()
        events = [json.loads(watch.readline()) for _ in stored]
    assert {each["type"] for each in events} == {"ADDED"}
    assert sorted(each["object"]["metadata"]["name"] for each in events) == stored
    versions = [int(each["object"]["metadata"]["resourceVersion"]) for each in events]
    assert versions == sorted(set(versions))


def test_with_the_role_root_it_compacts(tls_cluster):
    with api_server(tls_cluster, 1, "kube-apiserver", OFTEN) as (api, program):
        revision = write(api, "old")
        wait_for("a compaction", lambda: compacted(tls_cluster) >= revision)
        assert "compact failed" not in program.output()


def test_with_a_restricted_user_it_seems_healthy_and_never_compacts(tls_cluster):
    with api_server(tls_cluster, 1, "restricted-apiserver", OFTEN) as (api, program):

        def refusals():
            return program.output().count("compact failed: etcdserver: permission denied")

        # Not even the right to write every key is enough.
        grant = "role grant-permission registry readwrite --prefix".split()
        etcdctl(tls_cluster.members[0], *grant, "", user=ROOT_USER)
        root = Gateway(tls_cluster.members[0], cert=tls_cluster.client_ca.issue("root"))
        wait_for("it to get as far as the call", lambda: root.get("compact_rev_key"))
        goal = refusals() + 2
        wait_for("two more attempts to compact", lambda: refusals() >= goal)
        assert compacted(tls_cluster) == -1
        assert api.succeeds("/readyz") and api.succeeds("/livez")
        write(api, "new")


def test_the_members_compact_for_a_restricted_user(tls_cluster):
    # The operator turns the field into the flag. Here it is shorter, so as not to wait.
    assert RECIPE.spec("QuorateCluster", "demo")["maintenance"]["autoCompaction"] != "off"
    tls_cluster.flags.append("--auto-compaction-retention=3s")
    flags = OFTEN | RECIPE.flags("sh kube-apiserver restricted")
    with api_server(tls_cluster, 1, "restricted-apiserver", flags) as (api, program):
        revision = write(api, "old")
        wait_for("a compaction", lambda: compacted(tls_cluster) >= revision)
        write(api, "new")
        assert {"old", "new"} <= set(api.names())
        assert "permission denied" not in program.output()
