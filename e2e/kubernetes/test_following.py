"""Standbys that the operator runs: the move from etcd, a second Kubernetes, and a lost quorum."""

import json
import os
from contextlib import ExitStack

import pytest

from e2e.compat.moves import move_api_server, move_patroni
from e2e.harness.client import RetryingWriter, writing_to
from e2e.harness.cluster import Cluster
from e2e.harness.installation import Installation
from e2e.harness.lab import Lab
from e2e.kubernetes.disasters import (
    OPERATION,
    archive_in,
    archived_writes,
    assert_refused,
    destroy,
    dump,
    wait_for_successor,
    wait_until_it_says,
)
from e2e.kubernetes.standbys import (
    OnKubernetes,
    any_member_of,
    ask_to_promote,
    promote,
    wait_until_left_alone,
)
from e2e.kubernetes.test_import import PASSWORD, URL, contents, running_etcd
from e2e.kubernetes.test_plugin import quorate
from e2e.relay import Relay
from e2e.storage.s3 import LAB_HOST

FOLLOW = {"endpoints": [URL], "secretName": "old-root"}


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def test_an_etcd_is_followed_and_replaced_though_the_operator_dies(
    lab, operator, cluster, tmp_path
):
    with running_etcd(lab, tmp_path) as (etcdctl, ca):
        cluster.put_secret("old-root", {"password": f"{PASSWORD}\n", "ca.crt": ca.cert.read_text()})
        cluster.create(follow=FOLLOW)
        assert (cluster.status()["phase"], cluster.condition("Following")["status"]) == (
            "Standby",
            "True",
        )
        assert cluster.root_secret()["password"] == PASSWORD
        cluster.submit("QuorateUser", "later")
        with writing_to(cluster, RetryingWriter) as writer:
            assert dump(writer, "app/")[1] == contents(etcdctl)[1]
            etcdctl("lease", "revoke", f"{contents(etcdctl)[1][0]['lease']:x}")
            etcdctl("put", "left/behind", "1")
            cluster.wait(
                "a straggler", lambda: "left/behind" in quorate(cluster, "follow", "status")
            )
            assert_refused(promote(cluster), "directly: a key was written")
            assert "later" not in etcdctl("user", "list")

            wait_until_left_alone(cluster)
            name = ask_to_promote(cluster)
            cluster.wait(
                "it to run", lambda: "startedAt" in cluster.get("quorateoperations", name)["status"]
            )
            operator.kill()
            assert "with nothing lost" in cluster.outcome(OPERATION, name)["message"]
            writer.check()
            assert "CORRUPT" in etcdctl("alarm", "list")
            cluster.wait("the declared user", lambda: "later" in writer.ask("user", "list"))
            cluster.wait_until_ready()
            assert cluster.status()["phase"] == "Healthy"
            assert cluster.root_secret()["password"] == PASSWORD


@pytest.mark.slow
@pytest.mark.parametrize("move", [move_api_server, move_patroni])
def test_a_real_program_does_not_notice_the_promotion(move, cluster, stack, tmp_path):
    move(tmp_path / "etcd", OnKubernetes(cluster, stack))


@pytest.mark.slow
def test_a_standby_names_a_wrong_password_and_stays_one_after_a_lost_quorum(lab, cluster, tmp_path):
    with running_etcd(lab, tmp_path) as (etcdctl, ca):
        cluster.put_secret("old-root", {"password": "wrong", "ca.crt": ca.cert.read_text()})
        cluster.apply(follow=FOLLOW, recovery={"quorumLoss": {"policy": "FromSurvivor"}})
        wait_until_it_says(cluster, "refuses the standby's credential")
        assert_refused(promote(cluster), "has not finished copying")
        cluster.put_secret("old-root", {"password": PASSWORD, "ca.crt": ca.cert.read_text()})
        cluster.wait_until_ready()

        old_id = cluster.status()["clusterID"]
        destroy(cluster, sorted(cluster.members())[:2])
        assert wait_for_successor(cluster, old_id)["phase"] == "Standby"
        with writing_to(cluster) as writer:
            assert dump(writer, "app/")[1] == contents(etcdctl)[1]
            assert "writer/" in etcdctl("get", "--prefix", "writer/")


@pytest.fixture
def other_lab():
    lab = Lab(f"other-{os.getpid()}")
    try:
        lab.up(domain="other.test", ends_with_process=True)
        Installation(lab).install()
        yield lab
    finally:
        lab.down()


@pytest.mark.slow
def test_two_labs_switch_over_and_back_and_the_last_is_forced_from_the_bucket(
    cluster, other_lab, s3, stack
):
    west, east = cluster, Cluster(other_lab, "east")
    other_lab.create_namespace(east.namespace)
    bucket = LAB_HOST, int(s3.endpoint.rpartition(":")[2])
    stack.enter_context(Relay(bucket, bucket, near=other_lab.network, far=west.lab.network))
    for near, far in ((west, east), (east, west)):
        relay = Relay(
            (LAB_HOST, 32379), any_member_of(far), 0.05, near.lab.network, far.lab.network
        )
        stack.enter_context(relay)
    tls, follow = {"extraNames": [LAB_HOST]}, {"endpoints": [URL], "secretName": "other-root"}

    east.create(tls=tls, backup=archive_in(s3, east))
    west.put_secret("other-root", east.root_secret())
    west.create(tls=tls, follow=follow)
    with writing_to(west, RetryingWriter) as writer:
        east.put_secret("other-root", west.root_secret())
        east.edit(follow=follow)
        wait_until_it_says(east, "names this cluster's standby", "Following")
        east.wait_until_ready()
        with writing_to(east, RetryingWriter) as at_home:
            for new, old in ((west, east), (east, west)):
                assert "succeeded" in quorate(new, "follow", "promote", "demo", "--yes")
                old.wait(
                    "the old primary to follow", lambda old=old: old.status()["phase"] == "Standby"
                )
                wait_until_it_says(new, "names this cluster's standby", "Following")
                writer.check()
                at_home.check()
            archived = archived_writes(east, writer)

    west.edit(follow={"endpoints": None, "secretName": None, "archive": archive_in(s3, west)})
    quorate(east, "etcdctl", "--", "put", "only/archived", "1")
    west.wait_until_ready()
    assert_refused(promote(west), "no live source to fence")
    last = json.loads(quorate(east, "etcdctl", "--", "put", "only/last", "1", "-w", "json"))
    east.wait(
        "the upload",
        lambda: (
            east.status()["backup"]["windows"][-1]["to"]["revision"] >= last["header"]["revision"]
        ),
    )
    other_lab.down()

    assert "is lost" in quorate(west, "follow", "promote", "demo", "--force", "--yes")
    with writing_to(west) as writer:
        assert writer.read("only/") == {"only/archived": "1", "only/last": "1"}
        assert {int(value) for value in writer.read(writer.PREFIX).values()} >= archived
