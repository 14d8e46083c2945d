"""Times that could be meant as months, and times in days."""

import copy

import pytest

from e2e.lab.api import ApiError
from e2e.resources.demo import CLUSTERS, Demo
from e2e.waiting import wait_for

DEFINITIONS, DEFINITION = "customresourcedefinitions", "quorateclusters.quorate.io"


def retention(time):
    return {"backup": {"s3": {"bucket": "b"}, "retention": time}}


def lifetime(time):
    return {"tls": {"certificateLifetime": time}}


@pytest.mark.parametrize(
    "spec",
    [*map(retention, ["6m", "59m59s", "0d", "1d1h", "1w"]), *map(lifetime, ["12m", "3651d"])],
)
def test_a_time_that_is_too_short_or_unclear_is_refused(plane, namespace, spec):
    with pytest.raises(ApiError, match="m means minutes"):
        Demo(plane, namespace).create(**spec)


def test_days_reach_the_members_as_hours(demo):
    demo.create(**retention("30d"), **lifetime("3650d"), maintenance={"autoCompaction": "2d"})
    wanted = {"--backup-retention=720h", "--auto-compaction-retention=172800s"}
    assert wanted <= set(demo.arguments())


def test_a_short_time_that_is_already_stored_keeps_working(plane, demo):
    def install(versions):
        plane.api.patch(DEFINITIONS, DEFINITION, {"spec": {"versions": versions}})

    def is_refused():
        try:
            demo.api.patch(CLUSTERS, "demo", {"spec": retention(next(times))}, demo.namespace)
        except ApiError as error:
            return "m means minutes" in str(error)
        return False

    strict = plane.api.get(DEFINITIONS, DEFINITION)["spec"]["versions"]
    lax = copy.deepcopy(strict)
    spec = lax[0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
    del spec["backup"]["properties"]["retention"]["x-kubernetes-validations"]
    install(lax)
    try:
        wait_for("the old schema", lambda: [demo.create(**retention("6m"))], ignoring=(ApiError,))
    finally:
        install(strict)
    times = (f"{seconds}s" for seconds in range(1, 3600))
    wait_for("the new schema", is_refused)

    demo.edit(paused=True)
    demo.wait_for_reason("Paused", "MemberStarting")
