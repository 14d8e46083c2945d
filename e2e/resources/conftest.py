import secrets
from collections.abc import Iterator

import pytest

from e2e.compat.programs import Program
from e2e.harness.control_plane import ControlPlane, control_plane
from e2e.harness.disclosure import disclosed
from e2e.resources.authors import Author
from e2e.resources.demo import Demo
from e2e.waiting import wait_for


@pytest.fixture(scope="package")
def plane(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ControlPlane]:
    with control_plane(tmp_path_factory.mktemp("plane")) as plane:
        yield plane


@pytest.fixture(scope="module")
def operator(plane: ControlPlane) -> Iterator[Program]:
    with plane.operator() as operator:
        yield operator


@pytest.fixture
def namespace(plane: ControlPlane) -> str:
    name = f"test-{secrets.token_hex(3)}"
    plane.api.create("namespaces", {"metadata": {"name": name}})
    plane.api.create("serviceaccounts", {"metadata": {"name": "default"}}, name)
    return name


@pytest.fixture
def guarded(plane: ControlPlane, namespace: str) -> str:
    """A namespace in which the chart's policy is known to be in force."""
    wait_for("the policy", Author(plane, namespace).is_checked)
    return namespace


@pytest.fixture
def demo(plane: ControlPlane, operator: Program, namespace: str) -> Iterator[Demo]:
    yield Demo(plane, namespace)
    operator.require_running()
    assert not disclosed(plane.api, namespace, {"the log": operator.output()})
