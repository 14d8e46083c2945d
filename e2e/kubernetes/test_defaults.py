"""What a name and an empty spec give."""

import json

import pytest

from e2e.harness.client import CERTIFICATE, TRUST, writing_to
from e2e.harness.cluster import KIND, scratch_cluster, steps_of
from e2e.harness.lab import CommandError, node_of
from e2e.kubernetes.checks import assert_healthy, assert_joined_in_turn, unchanged
from e2e.waiting import holds_for

MEMBERS = {"demo-1", "demo-2", "demo-3"}


@pytest.fixture(scope="module")
def cluster(lab, operator):
    operator.wait_until_available()
    with scratch_cluster(lab) as cluster:
        cluster.create()
        yield cluster
    assert not operator.forbidden_in(cluster.namespace), "the chart's roles lack these"


@pytest.fixture(scope="module")
def writer(cluster):
    with writing_to(cluster) as writer:
        yield writer


def test_three_members_are_ready_on_three_nodes(cluster, writer):
    assert_healthy(cluster, writer, 3)
    status = cluster.status()
    assert cluster.members().keys() == MEMBERS
    assert len({member["node"] for member in status["members"]}) == 3
    assert status["observedGeneration"] == 1
    for kind in ("Ready", "Available", "MembershipVerified", "Redundant"):
        condition = cluster.condition(kind)
        assert (condition["status"], condition["observedGeneration"]) == ("True", 1), kind
    header = json.loads(writer.etcdctl("get", "nothing", "--write-out=json"))["header"]
    assert header["cluster_id"] == int(status["clusterID"], 16)


def test_kubectl_shows_the_state_and_each_step(cluster):
    heading, row = (line.split() for line in cluster.kubectl("get", "qc").splitlines())
    # A healthy cluster without a backup leaves two columns empty.
    filled = [name for name in heading if name not in ("REASON", "BACKUP")]
    shown = dict(zip(filled, row, strict=True))
    assert shown["READY"].startswith("3")
    assert (shown["LEADER"], shown["PHASE"]) == (cluster.leader(), "Healthy")

    steps = steps_of(cluster.history())
    assert_joined_in_turn(steps, {"demo-2", "demo-3"})

    def each_step_is_an_event():
        events = cluster.kubectl("events", "--for", "quoratecluster/demo").splitlines()
        return all(sum(member in event for event in events) >= 2 for _, member in steps)

    cluster.wait("an Event for each step", each_step_is_an_event)


def test_the_root_secret_is_all_that_a_client_needs(lab, cluster, writer):
    secret = cluster.root_secret()
    assert secret["username"] == "root"
    assert secret["endpoints"] == f"https://{secret['host']}:{secret['port']}"

    writer.etcdctl("put", "key", "value", using=writer.address | TRUST | writer.password)
    service = f"demo.{cluster.namespace}"
    for host in (service, f"{service}.svc", f"{service}.svc.{lab.domain}"):
        settings = {"ENDPOINTS": f"https://{host}:2379"} | TRUST | CERTIFICATE
        assert writer.etcdctl("get", "key", using=settings).split() == ["key", "value"]


def test_a_client_without_the_secret_is_refused(writer):
    trusting = writer.address | TRUST
    for command in (("get", "--prefix", ""), ("put", "intruder", "1"), ("user", "list")):
        with pytest.raises(CommandError, match="user name is empty"):
            writer.etcdctl(*command, using=trusting)
    with pytest.raises(CommandError, match="authentication failed"):
        writer.etcdctl("put", "intruder", "1", using=trusting | {"USER": "root:guess"})
    assert writer.read("intruder") == {}


def test_pods_and_services_are_owned_and_what_holds_data_is_not(cluster):
    owner = cluster.resource()["metadata"]["uid"]
    services, secrets = cluster.objects("services"), cluster.objects("secrets")
    pvcs, pods = cluster.objects("persistentvolumeclaims"), cluster.objects("pods")
    assert services.keys() == {"demo", "demo-peers"}
    assert secrets.keys() >= {"demo-root", "demo-ca", "demo-peer-ca"}
    assert pvcs.keys() == pods.keys() == MEMBERS

    for item in [*pods.values(), *services.values()]:
        assert [reference["uid"] for reference in item["metadata"]["ownerReferences"]] == [owner]
    for item in [*pvcs.values(), *secrets.values(), cluster.get("configmaps", "demo-state")]:
        assert "ownerReferences" not in item["metadata"]
        assert "app.kubernetes.io/instance" not in item["metadata"]["labels"]

    for name, pod in pods.items():
        labels = pod["metadata"]["labels"]
        assert (labels["quorate.io/member"], labels["quorate.io/role"]) == (name, "voter")
        assert labels["quorate.io/cluster-id"] == cluster.status()["clusterID"]
        assert node_of(pod) == cluster.node_of(name)
        assert pvcs[name]["spec"]["resources"]["requests"] == {"storage": "10Gi"}

    # A member must resolve its peers' names before it can be ready.
    peers = services["demo-peers"]["spec"]
    assert (peers["clusterIP"], peers["publishNotReadyAddresses"]) == ("None", True)
    assert not services["demo"]["spec"].get("publishNotReadyAddresses")


def test_members_never_get_the_keys_of_the_cas(cluster):
    cas = ("demo-ca", "demo-peer-ca")
    keys = {cluster.get("secrets", name)["data"]["tls.key"] for name in cas}
    assert len(keys) == 2

    volumes = cluster.pod("demo-1")["spec"]["volumes"]
    sources = [s for v in volumes for s in v.get("projected", {}).get("sources", [v])]
    mounts = [source["secret"] for source in sources if "secret" in source]
    assert mounts
    for mount in mounts:
        data = cluster.get("secrets", mount.get("secretName") or mount["name"])["data"]
        mounted = [item["key"] for item in mount["items"]] if "items" in mount else data
        assert keys.isdisjoint(data[key] for key in mounted)


def test_the_operator_runs_twice_on_different_nodes(operator):
    assert len(operator.nodes()) == 2


def test_a_steady_cluster_costs_no_writes(cluster, operator, writer):
    assert_healthy(cluster, writer, 3)
    before = operator.writes_in(cluster.namespace)
    assert any(f"/{KIND}/demo/status" in write for write in before)
    holds_for(
        "the operator writes nothing",
        lambda: len(operator.writes_in(cluster.namespace)) == len(before),
        12,
        interval=3,
    )


def test_our_fields_are_restored_and_those_of_others_are_kept(lab, cluster, writer):
    def service():
        return cluster.get("services", "demo-peers")

    change = {
        "metadata": {"annotations": {"example.com/note": "kept"}},
        "spec": {"publishNotReadyAddresses": False},
    }
    lab.api.patch("services", "demo-peers", change, cluster.namespace)
    cluster.wait("the field to return", lambda: service()["spec"].get("publishNotReadyAddresses"))
    assert service()["metadata"]["annotations"]["example.com/note"] == "kept"

    lab.api.delete("poddisruptionbudgets", "demo", cluster.namespace)
    cluster.wait("the budget to return", lambda: cluster.objects("poddisruptionbudgets"))
    writer.check()


def test_a_restart_of_the_operator_changes_nothing(cluster, operator, writer):
    def secrets():
        return {name: secret["data"] for name, secret in cluster.objects("secrets").items()}

    before, still_the_same = (secrets(), cluster.processes()), unchanged(cluster)
    operator.restart()
    # The reaction to a harmless edit shows that the new operator has reconciled the cluster.
    cluster.edit(recovery={"memberReplacement": {"unreachableFor": "6m"}})
    cluster.wait_until_ready()
    assert (secrets(), cluster.processes()) == before
    assert still_the_same()
    writer.check()
