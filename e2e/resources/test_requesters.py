"""Who asked for a QuorateOperation."""

import pytest

from e2e.lab.api import Api, ApiError
from e2e.resources.authors import Author, manifest
from e2e.waiting import wait_for

OPERATIONS, KEY = "quorateoperations", "quorate.io/requested-by"
RESTORED = {"velero.io/restore-name": "restore"}


def operation(name, **metadata):
    body = manifest("QuorateOperation", {"cluster": "demo", "type": "Restart"}, name)
    body["metadata"] |= metadata
    return body


@pytest.fixture
def author(plane, guarded):
    name = Author(plane, guarded).name
    return name, Api(plane.folder, as_user=name)


def test_the_status_has_the_name_that_kubernetes_has_checked(plane, demo, author):
    name, api = author
    demo.create()

    def is_named():
        created = api.create(OPERATIONS, operation("probe"), demo.namespace, dryRun="All")
        return KEY in created["metadata"].get("annotations", {})

    wait_for("the mutating policy", is_named)
    api.create(OPERATIONS, operation("plain"), demo.namespace)
    api.create(OPERATIONS, operation("forged", annotations={KEY: "admin"}), demo.namespace)
    api.create(OPERATIONS, operation("restored", labels=RESTORED), demo.namespace)

    def requesters():
        found = api.list(OPERATIONS, demo.namespace)
        assert all(each["status"]["conditions"][0]["status"] != "Unknown" for each in found)
        return {each["metadata"]["name"]: each["status"].get("requestedBy") for each in found}

    shown = wait_for("the statuses", requesters, ignoring=(AssertionError,))
    assert shown == {"plain": name, "forged": name, "restored": None}
    for resource, metadata in [
        ("plain", {"annotations": {KEY: "admin"}}),
        ("plain", {"annotations": None}),
        ("restored", {"labels": None}),
    ]:
        with pytest.raises(ApiError, match="cannot be changed"):
            api.patch(OPERATIONS, resource, {"metadata": metadata}, demo.namespace)


def test_without_mutating_policies_another_name_is_refused(plane, guarded, author):
    name, api = author

    def create(requester):
        body = operation("any", annotations={KEY: requester})
        try:
            api.create(OPERATIONS, body, guarded, dryRun="All")
        except ApiError as error:
            return str(error)
        return ""

    plane.kubectl("delete", "mutatingadmissionpolicybindings", "--all")
    try:
        assert f"must be your own user name, {name}" in wait_for("it", lambda: create("admin"))
        assert create(name) == ""
    finally:
        plane.upgrade_chart()
