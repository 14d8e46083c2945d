"""Each way to set up TLS, auth and the pods."""

import pytest

from e2e.harness.client import TRUST, writing_to
from e2e.harness.lab import CommandError, node_of
from e2e.kubernetes.checks import assert_healthy
from e2e.waiting import wait_for

OFF = {"enabled": False}

# etcdctl waits until its deadline for a connection that is never accepted.
NO_CONNECTION = "deadline exceeded"
BRIEFLY = ("--dial-timeout=2s", "--command-timeout=2s")


def test_without_auth_a_certificate_is_required(cluster):
    cluster.create(auth=OFF)
    with writing_to(cluster) as writer:
        assert_healthy(cluster, writer, 3)
        assert "Status: false" in writer.etcdctl("auth", "status")
        with pytest.raises(CommandError, match=NO_CONNECTION):
            writer.etcdctl(*BRIEFLY, "get", "key", using=writer.address | TRUST)


def test_a_password_does_not_stand_in_for_a_required_certificate(cluster):
    cluster.create(replicas=1, tls={"clientCertificates": "Required"})
    with writing_to(cluster) as writer:
        assert "Status: true" in writer.etcdctl("auth", "status")
        with pytest.raises(CommandError, match=NO_CONNECTION):
            writer.etcdctl(*BRIEFLY, "get", "key", using=writer.address | TRUST | writer.password)


def test_without_tls_a_password_is_required_and_peers_still_use_tls(cluster):
    cluster.create(tls=OFF)
    assert cluster.root_secret()["endpoints"].startswith("http://")
    with writing_to(cluster) as writer:
        assert_healthy(cluster, writer, 3)
        schemes = {url.split(":")[0] for m in writer.member_list() for url in m["peerURLs"]}
        assert schemes == {"https"}
        with pytest.raises(CommandError, match="user name is empty"):
            writer.etcdctl("get", "key", using=writer.address)


def test_without_tls_and_auth_the_address_is_enough(cluster):
    cluster.create(replicas=1, tls=OFF, auth=OFF)
    with writing_to(cluster) as writer:
        writer.etcdctl("put", "key", "value", using=writer.address)
        assert writer.read("key") == {"key": "value"}


def test_the_cluster_waits_for_a_user_supplied_password_and_uses_it(lab, cluster):
    cluster.apply(replicas=1, auth={"rootPasswordSecretRef": {"name": "my-own", "key": "word"}})
    cluster.wait(
        "the status to name the missing Secret",
        lambda: "my-own" in cluster.condition("Ready").get("message", ""),
    )
    password = 'it\'s $(not) a "command"'
    secret = {"metadata": {"name": "my-own"}, "stringData": {"word": password}}
    lab.api.create("secrets", secret, cluster.namespace)
    cluster.wait_until_ready()
    assert cluster.root_secret()["password"] == password
    with writing_to(cluster) as writer:
        writer.etcdctl("put", "key", "value", using=writer.address | TRUST | writer.password)
        assert writer.read("key") == {"key": "value"}


def test_root_gets_the_password_in_its_secret_whatever_happens_to_either(lab, cluster):
    cluster.create(replicas=1)
    with writing_to(cluster) as writer:

        def wait_for_login():
            login = writer.address | TRUST | {"USER": f"root:{cluster.root_secret()['password']}"}
            wait_for(
                "the Secret's password to work",
                lambda: writer.etcdctl("put", "key", "value", using=login),
                ignoring=(CommandError,),
            )

        writer.run("sh", "-c", "echo forgotten | etcdctl user passwd root --interactive=false")
        wait_for_login()

        lab.api.delete("secrets", "demo-root", cluster.namespace)
        cluster.wait("a new Secret", lambda: "demo-root" in cluster.objects("secrets"))
        wait_for_login()
        cluster.edit(replicas=3)
        cluster.wait_until_ready()
        assert_healthy(cluster, writer, 3)


def test_pods_follow_the_template_and_run_under_any_uid(cluster):
    uid = 1000680000
    cluster.create(
        storage={"size": "1Gi", "storageClassName": "local"},
        resources={"requests": {"cpu": "10m", "memory": "48Mi"}},
        podTemplate={
            "labels": {"team": "storage"},
            "annotations": {"example.com/note": "mine"},
            "nodeSelector": {"kubernetes.io/hostname": "node2"},
            "securityContext": {"runAsUser": uid, "runAsGroup": uid, "fsGroup": uid},
        },
    )
    with writing_to(cluster) as writer:
        assert_healthy(cluster, writer, 3)
    for name, pod in cluster.objects("pods").items():
        assert node_of(pod) == "node2"
        assert pod["metadata"]["labels"]["team"] == "storage"
        assert pod["metadata"]["annotations"]["example.com/note"] == "mine"
        assert pod["spec"]["securityContext"]["runAsUser"] == uid
        assert pod["spec"]["containers"][0]["resources"]["requests"]["memory"] == "48Mi"
        pvc = cluster.get("persistentvolumeclaims", name)
        assert pvc["spec"]["resources"]["requests"] == {"storage": "1Gi"}
    redundant = cluster.condition("Redundant")
    assert redundant["status"] == "False"
    assert "node2" in redundant["message"]
