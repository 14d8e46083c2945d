"""Pausing, deleting and creating again."""

from e2e.harness.client import writing_to
from e2e.harness.cluster import KIND
from e2e.harness.lab import address_of
from e2e.kubernetes.checks import assert_healthy
from e2e.waiting import holds_for

LASTING = ("persistentvolumeclaims", "secrets", "configmaps")


def test_a_paused_cluster_is_observed_and_not_changed(lab, cluster):
    cluster.create()
    with writing_to(cluster) as writer:
        cluster.edit(paused=True, replicas=5)
        cluster.wait("the edit to be seen", lambda: cluster.status()["observedGeneration"] == 2)
        missing = cluster.followers()[0]
        remaining = cluster.members().keys() - {missing}
        lab.api.delete("pods", missing, cluster.namespace)
        cluster.wait("the loss to be reported", lambda: cluster.status()["readyReplicas"] == 2)
        cluster.wait("the pod to go", lambda: missing not in cluster.objects("pods"))
        holds_for("no pod is made", lambda: cluster.objects("pods").keys() == remaining, 5)
        ready = cluster.condition("Ready")
        assert ready["status"] == "False"
        assert "paused" in ready["message"]
        writer.check()

        cluster.edit(paused=False)
        cluster.wait_until_ready()
        assert_healthy(cluster, writer, 5)
        assert missing in cluster.members()


def test_a_new_resource_takes_over_retained_data(lab, cluster):
    cluster.create()
    with writing_to(cluster) as writer:
        identity = cluster.status()["clusterID"], cluster.member_ids(), cluster.root_secret()
        lasting = {kind: cluster.uids(kind) for kind in LASTING}
        assert all(lasting.values())

        cluster.delete()
        cluster.wait("the Services to go", lambda: not cluster.objects("services"))
        assert {kind: cluster.uids(kind) for kind in LASTING} == lasting

        cluster.create()
        assert_healthy(cluster, writer, 3)
        assert (
            cluster.status()["clusterID"],
            cluster.member_ids(),
            cluster.root_secret(),
        ) == identity

        lab.api.delete("configmaps", "demo-state", cluster.namespace)
        cluster.wait("the state to be rebuilt", lambda: not cluster.history())
        cluster.wait_until_ready()
        assert (cluster.status()["clusterID"], cluster.member_ids()) == identity[:2]

        # Every test here relies on the writer noticing a loss.
        first = writer.acknowledged()[0]
        writer.etcdctl("del", f"{writer.PREFIX}{first}")
        assert writer.lost() == [first]


def test_delete_leaves_nothing_even_when_no_member_answers(lab, cluster, operator):
    def set_finalizers(finalizers):
        lab.api.patch(KIND, "demo", {"metadata": {"finalizers": finalizers}}, cluster.namespace)

    def finalizers():
        return cluster.resource()["metadata"]["finalizers"]

    cluster.create(storage={"whenDeleted": "Delete"})
    old_id = cluster.status()["clusterID"]
    with writing_to(cluster) as writer:
        writer.etcdctl("put", "old", "data")

    foreign = "example.com/someone-else"
    set_finalizers([*finalizers(), foreign])
    try:
        members = cluster.objects("pods").values()
        lab.partition(map(address_of, operator.pods()), map(address_of, members))
        lab.api.delete(KIND, "demo", cluster.namespace)
        cluster.wait("only our finalizer to go", lambda: finalizers() == [foreign])
    finally:
        set_finalizers([key for key in finalizers() if key != foreign])
    kinds = (*LASTING, "pods", "services", "poddisruptionbudgets")
    cluster.wait("everything to go", lambda: not any(map(cluster.objects, kinds)))

    lab.heal()
    cluster.create(replicas=1)
    assert cluster.status()["clusterID"] != old_id
    with writing_to(cluster) as writer:
        assert writer.read("old") == {}


def test_someone_elses_service_of_the_same_name_is_left_alone(lab, cluster):
    service = {"metadata": {"name": "demo"}, "spec": {"ports": [{"port": 80}]}}
    lab.api.create("services", service, cluster.namespace)
    theirs = cluster.get("services", "demo")
    cluster.apply(replicas=1)
    cluster.wait(
        "the status to name the Service",
        lambda: "Service demo exists" in cluster.condition("Ready").get("message", ""),
    )
    assert cluster.get("services", "demo") == theirs
    assert not cluster.objects("pods")

    lab.api.delete("services", "demo", cluster.namespace)
    cluster.wait_until_ready()
