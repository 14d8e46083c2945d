"""Memory that cannot work is refused, and a resource that was stored with it can still be used."""

import copy

import pytest

from e2e.lab.api import ApiError
from e2e.resources.authors import manifest
from e2e.waiting import wait_for

CLUSTERS = "quorateclusters"
DEFINITIONS, DEFINITION = "customresourcedefinitions", "quorateclusters.quorate.io"


def member(**resources):
    return {"resources": {kind: {"memory": amount} for kind, amount in resources.items()}}


def proxy(**resources):
    return {"proxy": member(**resources)}


def refusal(plane, namespace, spec):
    try:
        plane.api.create(CLUSTERS, manifest("QuorateCluster", spec), namespace, dryRun="All")
    except ApiError as error:
        return str(error)
    return ""


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        (member(limits="512m"), "write 512Mi"),
        (member(limits="127Mi"), "at least 128Mi"),
        (member(limits=512), "at least 128Mi"),
        (member(limits="1GB"), "1Gi"),
        (member(requests="512m"), "such as 512Mi"),
        (member(requests="1Gi", limits="512Mi"), "below the request"),
        (proxy(limits="512m"), "at least 64Mi"),
        (proxy(requests="512m"), "such as 512Mi"),
        (proxy(requests="1Gi", limits="512Mi"), "below the request"),
    ],
)
def test_it_is_refused(plane, namespace, spec, advice):
    assert advice in refusal(plane, namespace, spec)


def test_the_minimum_is_accepted(plane, namespace):
    for spec in [
        member(limits="128Mi", requests="128Mi") | proxy(limits="64Mi"),
        member(limits=128 << 20, requests=0),
        {"resources": {"limits": {"cpu": "500m"}, "requests": {"cpu": "100m"}}},
    ]:
        assert not refusal(plane, namespace, spec)


def test_a_stored_resource_can_be_edited_and_get_its_status(plane, namespace):
    spec = member(limits="100Mi", requests="512m") | proxy(limits="32Mi", requests="1Gi")
    versions = plane.api.get(DEFINITIONS, DEFINITION)["spec"]["versions"]
    lax = copy.deepcopy(versions)
    fields = lax[0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
    for resources in (fields["resources"], fields["proxy"]["properties"]["resources"]):
        for part in (resources, *resources["properties"].values()):
            del part["x-kubernetes-validations"]
    try:
        plane.api.patch(DEFINITIONS, DEFINITION, {"spec": {"versions": lax}})
        wait_for("the earlier schema", lambda: not refusal(plane, namespace, spec))
        plane.api.create(
            CLUSTERS, manifest("QuorateCluster", spec) | {"metadata": {"name": "old"}}, namespace
        )
    finally:
        plane.api.patch(DEFINITIONS, DEFINITION, {"spec": {"versions": versions}})
    wait_for("the present schema", lambda: refusal(plane, namespace, spec))

    plane.api.patch(CLUSTERS, "old", {"spec": {"replicas": 5}}, namespace)
    plane.api.patch(CLUSTERS, "old/status", {"status": {"phase": "Healthy"}}, namespace)
    with pytest.raises(ApiError, match="at least 128Mi"):
        plane.api.patch(CLUSTERS, "old", {"spec": member(limits="101Mi")}, namespace)
