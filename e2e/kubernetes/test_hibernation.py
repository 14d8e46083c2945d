"""A cluster that stops and comes back on its volumes: by hibernation, or through a backup tool."""

import pytest

from e2e.harness.client import writing_to
from e2e.harness.cluster import KIND
from e2e.harness.lab import NODES
from e2e.kubernetes.checks import assert_healthy, explanation, unchanged
from e2e.lab.api import name_of

PVCS = "persistentvolumeclaims"
# In the order in which Velero restores them. The resource comes last.
BACKED_UP = (PVCS, "secrets", "configmaps", "pods", "poddisruptionbudgets", "services")


def test_a_cluster_hibernates_with_no_pods_and_wakes_with_its_data_and_a_new_service(lab, cluster):
    def service():
        return cluster.get("services", "demo")

    annotations = {"example.com/kept": "1", "example.com/dropped": "2"}
    cluster.create(replicas=1, service={"type": "NodePort", "annotations": annotations})
    assert service()["spec"]["type"] == "NodePort"
    assert service()["metadata"]["annotations"].items() >= annotations.items()
    with writing_to(cluster) as writer:
        still_the_same = unchanged(cluster)
        cluster.edit(hibernated=True)
        cluster.wait("phase Hibernated", lambda: cluster.status()["phase"] == "Hibernated")
        assert not cluster.objects("pods")

        plain = {"type": "ClusterIP", "annotations": {"example.com/dropped": None}}
        cluster.edit(hibernated=False, service=plain)
        cluster.wait_until_ready()
        assert_healthy(cluster, writer, 1)
        assert still_the_same()
    assert service()["spec"]["type"] == "ClusterIP"
    assert service()["metadata"]["annotations"].keys() & annotations == {"example.com/kept"}
    assert "QuorumLost" not in cluster.kubectl("events", "--for", "qc/demo")


@pytest.mark.slow
def test_hibernation_waits_until_members_with_deleted_pvcs_have_new_ones(lab, cluster):
    cluster.create()
    with writing_to(cluster) as writer:
        old, pods = set(cluster.members()), cluster.uids("pods")
        lab.schedule_only_on([])
        for name in old:
            lab.api.delete(PVCS, name, cluster.namespace)
        cluster.edit(hibernated=True)
        cluster.wait("the status to say why", lambda: "hibernation waits" in explanation(cluster))
        writer.check()
        assert cluster.uids("pods").items() >= pods.items()

        lab.schedule_only_on(NODES)
        cluster.wait("phase Hibernated", lambda: cluster.status()["phase"] == "Hibernated")
        cluster.edit(hibernated=False)
        cluster.wait_until_ready()
        assert old.isdisjoint(cluster.members())
        assert_healthy(cluster, writer, 3)


def as_restored(item):
    """What Velero makes of an object: no UID, owner, status or binding, and a label of its own."""
    metadata = item["metadata"]
    annotations = metadata.get("annotations", {})
    restored = {key: value for key, value in item.items() if key != "status"}
    restored["metadata"] = {
        "name": metadata["name"],
        "labels": metadata.get("labels", {}) | {"velero.io/restore-name": "test"},
        "annotations": {k: v for k, v in annotations.items() if "kubernetes.io/" not in k},
    }
    for assigned in ("nodeName", "clusterIP", "clusterIPs"):
        if restored.get("spec", {}).get(assigned) not in (None, "None", ["None"]):
            del restored["spec"][assigned]
    return restored


@pytest.mark.slow
def test_a_restored_cluster_takes_its_pvcs_over(lab, cluster):
    def patch_volumes(**spec):
        for pvc in backup[PVCS]:
            lab.api.patch("persistentvolumes", pvc["spec"]["volumeName"], {"spec": spec})

    def identity():
        return cluster.status()["clusterID"], cluster.member_ids(), cluster.root_secret()

    cluster.create()
    with writing_to(cluster) as writer:
        before, resource = identity(), as_restored(cluster.resource())
        backup = {
            kind: list(map(as_restored, cluster.objects(kind).values())) for kind in BACKED_UP
        }
        patch_volumes(persistentVolumeReclaimPolicy="Retain")
        cluster.delete()
        for kind, items in backup.items():
            for item in items:
                lab.api.delete(kind, name_of(item), cluster.namespace)
        cluster.wait("everything to go", lambda: not any(map(cluster.objects, BACKED_UP)))

        lab.api.create(KIND, resource, cluster.namespace)
        cluster.wait(
            "a resource that came alone to wait",
            lambda: cluster.condition("Ready").get("reason") == "AwaitingRestore",
        )
        assert not cluster.objects(PVCS)
        cluster.delete()

        patch_volumes(claimRef={"uid": None, "resourceVersion": None})
        for kind, items in backup.items():
            for item in items:
                lab.api.create(kind, item, cluster.namespace)
        # A pod that the scheduler has rejected, as it may until the PVC is bound, is created again.
        cluster.wait(
            "each pod to have a node",
            lambda: all("nodeName" in pod["spec"] for pod in cluster.objects("pods").values()),
        )
        pods = cluster.uids("pods")
        lab.api.create(KIND, resource, cluster.namespace)
        cluster.wait_until_ready()
        patch_volumes(persistentVolumeReclaimPolicy="Delete")
        assert_healthy(cluster, writer, 3)
        assert (identity(), cluster.uids("pods")) == (before, pods)
