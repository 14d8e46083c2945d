"""One lab and one installation serve the whole run. Each test has a namespace of its own."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from e2e.harness.cluster import Cluster, scratch_cluster
from e2e.harness.diagnosis import diagnose
from e2e.harness.disclosure import disclosed, logs_on_nodes
from e2e.harness.installation import Installation
from e2e.harness.lab import Lab, lab_for
from e2e.storage.s3 import S3Server

LAB = pytest.StashKey[Lab]()


@pytest.fixture(scope="session")
def lab(pytestconfig: pytest.Config) -> Iterator[Lab]:
    with lab_for("test") as lab:
        pytestconfig.stash[LAB] = lab
        yield lab


@pytest.fixture(scope="session")
def operator(lab: Lab) -> Installation:
    installation = Installation(lab)
    installation.install()
    return installation


@pytest.fixture
def cluster(lab: Lab, operator: Installation) -> Iterator[Cluster]:
    """A cluster named demo that is not yet applied."""
    # An earlier test may have cut the power of its node.
    operator.wait_until_available()
    with scratch_cluster(lab) as cluster:
        yield cluster
        assert not disclosed(lab.api, cluster.namespace, logs_on_nodes(lab, cluster.namespace))
    assert not operator.forbidden_in(cluster.namespace), "the chart's roles lack these"


@pytest.fixture
def s3(lab: Lab, tmp_path: Path, request: pytest.FixtureRequest) -> Iterator[S3Server]:
    """An S3 server that pods can reach. With the parameter "tls", it has its own CA."""
    tls = getattr(request, "param", "") == "tls"
    with S3Server.in_lab(lab, tmp_path / "s3", tls) as server:
        yield server


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.failed and LAB in item.config.stash:
        report.sections.extend(diagnose(item.config.stash[LAB]))
