"""Quorum that is permanently lost, and quorum that only seems lost."""

import json
import os
import re
import signal
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest

from e2e.harness.client import NAMESPACE as CLIENTS
from e2e.harness.client import Client, writing_to
from e2e.harness.installation import NAMESPACE, REPLICAS
from e2e.harness.lab import ROOT, CommandError, address_of, node_of
from e2e.kubernetes.checks import create_leaving_free, unchanged
from e2e.kubernetes.disasters import (
    OPERATION,
    archive_in,
    archived_writes,
    destroy,
    dump,
    served_pods,
    wait_for_successor,
)
from e2e.waiting import holds_for, wait_for

pytestmark = pytest.mark.slow


def policy(name):
    return {"quorumLoss": {"policy": name}}


def assert_three_new_voters(cluster, writer, old_members):
    status = cluster.status()
    assert status["readyReplicas"] == 3
    assert status["retiredClaims"] == sorted(old_members)
    assert [entry["kind"] for entry in status["history"]].count("RecoverQuorum") == 1
    writer.wait_for_write()
    assert writer.voters().keys() == cluster.members().keys()
    assert writer.voters().keys().isdisjoint(old_members)
    cluster.wait("the Service to follow", lambda: served_pods(cluster) == cluster.members().keys())


class Watcher(Client):
    """A member with no leader cancels the watch. Like a controller, this watcher then resumes."""

    COMMAND = [
        "sh",
        "-c",
        """
        log=/dev/shm/watched
        next=0
        until grep -qs compacted $log; do
          etcdctl watch --prefix writer/ --rev=$next -w json 2>&1 | tee -a $log
          last=`grep -o 'mod_revision":[0-9]*' $log | tail -n 1 | cut -d : -f 2`
          next=`expr ${last:--1} + 1`
          sleep 0.25
        done
        sleep 2147483647
        """,
    ]

    def output(self):
        return self._lab.api.log(self.name, CLIENTS)


def test_with_two_of_three_destroyed_the_survivors_writes_all_come_back(lab, cluster, operator):
    create_leaving_free(cluster, node_of(operator.active()), recovery=policy("FromSurvivor"))
    watcher = Watcher(lab, f"watcher-{cluster.namespace}", cluster.root_secret())
    with writing_to(cluster) as writer:
        watcher.start()
        cluster.wait("the watcher to see a write", lambda: "Events" in watcher.output())
        old_id, old_members = cluster.status()["clusterID"], list(cluster.members())
        # A leader holds every write that was acknowledged.
        survivor = cluster.leader()
        destroy(cluster, cluster.followers())

        origin = wait_for_successor(cluster, old_id)["origin"]
        assert (origin["kind"], origin["source"]) == ("Survivor", survivor)
        assert_three_new_voters(cluster, writer, old_members)
        writer.check()

        cluster.wait("the watcher to be told to relist", lambda: "compacted" in watcher.output())
        replies = [json.loads(line) for line in re.findall(r"^\{.*\}$", watcher.output(), re.M)]
        seen = [reply["Header"].get("revision") for reply in replies if reply["Events"]]
        assert seen == sorted(seen)
        assert seen[-1] <= origin["revision"] < origin["firstRevision"] <= dump(writer, "none")[0]
        watcher.stop()

        lab.reset()
        cluster.wait("no old pod", lambda: cluster.objects("pods").keys().isdisjoint(old_members))
        assert_three_new_voters(cluster, writer, old_members)


def test_with_all_destroyed_every_shipped_write_comes_back(cluster, operator, s3):
    spec = {"recovery": policy("FromSurvivorThenBackup"), "backup": archive_in(s3, cluster)}
    create_leaving_free(cluster, node_of(operator.active()), **spec)
    with writing_to(cluster) as writer:
        shipped = archived_writes(cluster, writer)
        old_id, old_members = cluster.status()["clusterID"], list(cluster.members())
        destroy(cluster, old_members)

        assert wait_for_successor(cluster, old_id)["origin"]["kind"] == "Archive"
        assert_three_new_voters(cluster, writer, old_members)
        assert shipped.isdisjoint(writer.lost())
        archived_writes(cluster, writer)
        assert cluster.status()["clusterID"] in cluster.status()["backup"]["timeline"]


@contextmanager
def pods_outlive_deletion(cluster, pods):
    """As they do on a node that is cut off from Kubernetes."""
    name = cluster.namespace
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"]}
    rule |= {"resources": ["pods"], "resourceNames": pods}
    common = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": name}}
    validation = {"expression": f"request.namespace != '{name}'"}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}
    binding = {"policyName": name, "validationActions": ["Deny"]}
    cluster.lab.apply(common | {"kind": "ValidatingAdmissionPolicy", "spec": policy})
    cluster.lab.apply(common | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding})
    try:
        yield
    finally:
        kinds = "validatingadmissionpolicybinding,validatingadmissionpolicy"
        cluster.kubectl("delete", kinds, name)


def test_silence_is_only_reported_and_members_that_return_too_late_are_fenced(
    lab, cluster, operator
):
    recovery = policy("FromSurvivor") | {"memberReplacement": {"unreachableFor": "5s"}}
    cluster.create(recovery=recovery, tls={"enabled": False}, auth={"enabled": False})
    old_id, old_members = cluster.status()["clusterID"], list(cluster.members())
    survivor, *hidden = old_members
    addresses = [address_of(cluster.pod(name)) for name in hidden]

    def hide_the_majority():
        lab.partition(map(address_of, [*operator.pods(), cluster.pod(survivor)]), addresses)
        return wait_for("a report", lambda: cluster.status().get("recovery"))

    def serves(address):
        with suppress(CommandError):
            direct = {"ENDPOINTS": f"http://{address}:2379", "COMMAND_TIMEOUT": "2s"}
            return writer.etcdctl("get", "writer/1", "--consistency=s", using=direct)

    with writing_to(cluster) as writer, pods_outlive_deletion(cluster, hidden):
        still_the_same = unchanged(cluster)
        report = hide_the_majority()
        assert [each["name"] for each in report["survivors"]] == [survivor]
        assert sorted(each["name"] for each in report["silent"]) == hidden
        assert (report["lost"], report["proven"]) == ([], False)
        holds_for("nothing is recovered", still_the_same, 10)
        # Otherwise the leader's report would get the partitioned member replaced.
        cluster.edit(recovery={"memberReplacement": {"unreachableFor": "5m"}})
        lab.heal()
        cluster.wait_until_ready()
        assert still_the_same()
        writer.check()

        before = set(writer.acknowledged())
        writer.wait_for_write()
        command = hide_the_majority()["command"].split()
        assert command[:2] == ["kubectl", "quorate"]
        # The plugin reaches the hidden members through their nodes.
        with pytest.raises(CommandError, match="has a quorum"):
            lab.run(str(ROOT / "build/bin/kubectl-quorate"), *command[2:], "--yes")
        cluster.submit(OPERATION, "recover", type="RecoverQuorum", clusterID=old_id)
        assert cluster.outcome(OPERATION, "recover")["phase"] == "Succeeded"
        assert cluster.status()["clusterID"] != old_id
        assert all(map(serves, addresses))
        assert served_pods(cluster).isdisjoint(old_members)

        lab.heal()
        cluster.wait("the old members to be fenced", lambda: not any(map(serves, addresses)))
        for name in hidden:
            assert "fenced" in lab.api.log(name, cluster.namespace)
        assert_three_new_voters(cluster, writer, old_members)
        assert before.isdisjoint(writer.lost())


@contextmanager
def operator_stopped(lab, operator):
    def scale(replicas):
        lab.api.patch(
            "deployments", "quorate-operator", {"spec": {"replicas": replicas}}, NAMESPACE
        )

    scale(0)
    try:
        wait_for("the operator to stop", lambda: not operator.pods())
        yield
    finally:
        scale(REPLICAS)


def take_one_step(lab):
    """Runs an operator, and kills it as soon as it has taken a step. Returns that step."""
    lab.api.delete("leases", "quorate-operator", NAMESPACE)
    command = [ROOT / "build/bin/quorate-operator", f"--kubeconfig={lab.dir}/kubeconfig"]
    command += [f"--lease-namespace={NAMESPACE}", f"--cluster-domain={lab.domain}"]
    command += ["--member-image=unused"]
    with lab.network():
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0)

    def kill():
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    # With nothing to do, it takes no step.
    idle = threading.Timer(10, kill)
    idle.start()
    with process:
        steps = (re.search(r'step taken .*step="(.*)"', line) for line in process.stderr)
        step = next(filter(None, steps), None)
        kill()
    idle.cancel()
    return step and step[1]


def test_an_operator_that_is_killed_after_every_step_recovers_once(lab, cluster, operator):
    cluster.create()
    with writing_to(cluster) as writer, operator_stopped(lab, operator):
        old_id, old_members = cluster.status()["clusterID"], list(cluster.members())
        survivor, lost = cluster.leader(), cluster.followers()
        for name in lost:
            lab.signal(cluster.pod(name), "SIGSTOP")
        writer.wait_for_write(succeeds=False)
        for name in lost:
            lab.wipe_disk(cluster.pod(name))
        cluster.submit(OPERATION, "recover", type="RecoverQuorum", clusterID=old_id)

        steps = []

        def finished():
            steps.append(take_one_step(lab))
            if len(steps) == 1:
                # So the survivor has to be started again, only to export its data.
                lab.api.delete("pods", survivor, cluster.namespace)
            status = cluster.get("quorateoperations", "recover").get("status", {})
            return status.get("phase") in ("Succeeded", "Failed") and status

        status = wait_for("the recovery", finished, timeout=300, interval=0)
        print("killed after:", steps)
        assert status["phase"] == "Succeeded", status
        assert [step["action"] for step in status["steps"]].count("Refounded") == 1
        assert {f"start pod {survivor}", "copy the data to demo-4", "promote demo-6"} <= set(steps)
        assert list(cluster.members()) == ["demo-4", "demo-5", "demo-6"]
        assert_three_new_voters(cluster, writer, old_members)
        writer.check()
