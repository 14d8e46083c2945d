"""Upgrading the chart, removing it, and installing it for one namespace."""

import json

import pytest

from e2e.chart.files import definitions
from e2e.harness.client import writing_to
from e2e.harness.cluster import scratch_cluster
from e2e.harness.installation import NAMESPACE
from e2e.lab.api import name_of

CRDS = "customresourcedefinitions"


def installed_versions(lab):
    ours = (each for each in lab.api.list(CRDS) if each["spec"]["group"] == "quorate.io")
    return {name_of(each): each["spec"]["versions"] for each in ours}


def hook_runs(lab):
    events = lab.api.list("events", NAMESPACE, fieldSelector="involvedObject.kind=Job")
    return {event["involvedObject"]["uid"] for event in events}


def test_an_upgrade_updates_the_crds_and_keeps_no_right_to_them(lab, operator):
    wanted = {name_of(each): each["spec"]["versions"] for each in definitions()}
    earlier = hook_runs(lab)
    operator.upgrade()
    assert hook_runs(lab) == earlier, "the CRDs were as the chart has them"

    # As an earlier chart left them: a field and a kind are missing.
    field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/monitoring"
    patch = json.dumps([{"op": "remove", "path": field}])
    lab.run("kubectl", "patch", "crd/quorateclusters.quorate.io", "--type=json", "--patch", patch)
    lab.run("kubectl", "delete", "crd/quoratebackups.quorate.io")
    operator.upgrade()
    assert installed_versions(lab) == wanted
    assert len(hook_runs(lab) - earlier) == 1
    kinds = "clusterroles,clusterrolebindings,serviceaccounts,configmaps,jobs"
    selector = "--selector=app.kubernetes.io/name=quorate-crds"
    assert not lab.run("kubectl", "get", kinds, selector, "-n", NAMESPACE, "--output=name")

    # It may be waiting to list the missing kind again.
    operator.restart()


@pytest.fixture
def reinstalled_afterwards(operator):
    yield
    operator.install()


@pytest.mark.slow
def test_clusters_survive_the_chart_and_one_namespace_gets_an_operator(
    lab, operator, reinstalled_afterwards
):
    with scratch_cluster(lab) as cluster, scratch_cluster(lab) as outsider:
        cluster.create(replicas=1)
        with writing_to(cluster) as writer:
            processes, crds = cluster.processes(), installed_versions(lab)
            operator.uninstall()
            assert installed_versions(lab) == crds
            writer.check()

            outsider.apply(replicas=1)
            operator.install(f"watchNamespace={cluster.namespace}", "imagePullSecrets[0].name=pull")
            cluster.edit(replicas=3)
            cluster.wait_until_ready()
            writer.check()

        assert cluster.processes()["demo-1"] == processes["demo-1"]
        assert cluster.pod("demo-2")["spec"]["imagePullSecrets"] == [{"name": "pull"}]
        assert not outsider.status()
        assert not operator.forbidden_in(cluster.namespace)
        account = f"--as=system:serviceaccount:{NAMESPACE}:quorate-operator"
        assert "secrets" in cluster.kubectl("auth", "can-i", "--list", account)
        assert "secrets" not in outsider.kubectl("auth", "can-i", "--list", account)
