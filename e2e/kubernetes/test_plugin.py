"""`kubectl quorate` with real tunnels, logs and an operator. e2e/plugin has the other cases."""

import base64
import json
import os
import tarfile

import pytest

from e2e.harness.lab import ROOT, CommandError
from e2e.storage.s3 import S3Server


def with_plugin(lab, *command):
    return lab.run("env", f"PATH={ROOT}/build/bin:{os.environ['PATH']}", *command)


def quorate(cluster, command, *arguments):
    plugin = ("kubectl", "quorate", command, "-n", cluster.namespace)
    return with_plugin(cluster.lab, *plugin, *arguments)


def status_text(cluster, code, *arguments):
    """`code` is a shell pattern for the expected exit code."""
    plugin = ("kubectl", "quorate", "status", "-n", cluster.namespace, *arguments)
    script = f'"$@"; case $? in {code}) ;; *) exit 1 ;; esac'
    return with_plugin(cluster.lab, "sh", "-c", script, "sh", *plugin)


def status(cluster, code):
    return json.loads(status_text(cluster, code, "-o", "json"))


def get(cluster, key):
    return quorate(cluster, "etcdctl", "--", "get", key, "--print-value-only").strip()


def test_sees_and_reaches_members_through_the_api_server(lab, cluster, tmp_path):
    cluster.create()
    quorate(cluster, "etcdctl", "--", "put", "greeting", "hello")
    successor, frozen = cluster.followers()
    former = cluster.leader()
    assert "succeeded" in quorate(cluster, "move-leader", "demo", successor)
    # A new leader may not have heard from every member yet.
    seen = status(cluster, "0|3")
    assert seen["leader"] == successor
    assert {m["name"]: m["id"] for m in seen["members"]} == cluster.member_ids()

    logs = quorate(cluster, "logs", "--tail=1")
    assert all(f"[pod/{member}/quorate]" in logs for member in cluster.members())
    assert "[pod/" not in quorate(cluster, "logs", "demo", successor)
    quorate(cluster, "report", f"--file={tmp_path}/report.tar.gz")
    with tarfile.open(tmp_path / "report.tar.gz") as tar:
        files = {os.path.basename(m.name): tar.extractfile(m).read() for m in tar if m.isfile()}
    assert "missing.txt" not in files
    assert all(files[f"{member}.log"] for member in cluster.members())
    everything = b"".join(files.values())
    assert f"step taken cluster={cluster.namespace}/demo".encode() in everything
    for secret in cluster.objects("secrets").values():
        for key, value in secret["data"].items():
            if key == "password" or key.endswith(".key"):
                assert max(base64.b64decode(value).splitlines(), key=len) not in everything
                assert value.encode() not in everything

    for member in (former, frozen):
        lab.signal(cluster.pod(member), "SIGSTOP")
    cluster.wait("quorum to be lost", lambda: cluster.status()["phase"] == "QuorumLost")
    seen = status(cluster, "4")
    assert "leader" not in seen
    assert {m["name"]: m["revision"] for m in seen["members"] if "error" not in m} == {successor: 2}
    local = ("--member", successor, "--", "get", "greeting", "--consistency=s")
    assert quorate(cluster, "etcdctl", *local) == "greeting\nhello\n"
    for member in (former, frozen):
        lab.signal(cluster.pod(member), "SIGCONT")


@pytest.mark.slow
def test_each_request_is_carried_out(lab, cluster, tmp_path):
    with S3Server.in_lab(lab, tmp_path) as s3:
        secret = {"metadata": {"name": "s3"}, "stringData": s3.credentials}
        lab.api.create("secrets", secret, cluster.namespace)
        place = {"endpoint": s3.endpoint, "bucket": s3.bucket, "credentialsSecretName": "s3"}
        cluster.create(replicas=1, backup={"s3": place})
        quorate(cluster, "etcdctl", "--", "put", "greeting", "hello")
        quorate(cluster, "etcdctl", "--", "del", "greeting")
        location = quorate(cluster, "backup", "demo").split(f"s3://{s3.bucket}/")[1].split()[0]
        assert location in s3.keys()

        with pytest.raises(CommandError, match="was refused"):
            quorate(cluster, "restore", "demo", "--revision=999", "--yes")
        quorate(cluster, "restore", "demo", "--revision=2", "--yes")
        cluster.wait_until_ready()
        assert get(cluster, "greeting") == "hello"

        before = cluster.processes()
        quorate(cluster, "restart", "demo")
        assert cluster.pod(cluster.leader())["metadata"]["uid"] != before[cluster.leader()][0]
        old = cluster.leader()
        quorate(cluster, "replace", "demo", old, "--yes")
        cluster.wait_until_ready(without=old)

        cluster.edit(replicas=3)
        cluster.wait_until_ready()
        operators = {pod["spec"]["nodeName"] for pod in lab.api.list("pods", "quorate-system")}
        survivor = max(cluster.members(), key=lambda name: cluster.node_of(name) in operators)
        lab.power_off(*(cluster.node_of(name) for name in cluster.members().keys() - {survivor}))
        cluster.wait("advice", lambda: cluster.status().get("recovery", {}).get("command"))
        advice = status_text(cluster, "4").splitlines()[-1]
        assert advice.startswith("To recover  kubectl quorate recover demo")
        with_plugin(lab, *advice.split()[2:], "--yes")
        assert get(cluster, "greeting") == "hello"

        history = json.loads(quorate(cluster, "history", "-o", "json"))
        assert [(each["kind"], each["outcome"]) for each in history if "name" in each] == [
            ("Backup", "Succeeded"),
            ("Restore", "Refused"),
            ("Restore", "Succeeded"),
            ("Restart", "Succeeded"),
            ("ReplaceMember", "Succeeded"),
            ("RecoverQuorum", "Succeeded"),
        ]
