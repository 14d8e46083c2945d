from collections.abc import Iterator
from pathlib import Path

import pytest

from e2e.process.members import Cluster

CHEAP_PASSWORDS = "--bcrypt-cost=4"


def _use(cluster: Cluster) -> Iterator[Cluster]:
    with cluster:
        yield cluster
    # pytest shows this only for a test that failed.
    for member in cluster.members:
        print(f"---- {member.name}\n{member.log()}")


@pytest.fixture
def cluster(tmp_path: Path) -> Iterator[Cluster]:
    """A cluster without TLS, and with no members yet."""
    yield from _use(Cluster(tmp_path, flags=[CHEAP_PASSWORDS]))


@pytest.fixture
def tls_cluster(tmp_path: Path) -> Iterator[Cluster]:
    """The same with TLS. A client's certificate is optional, and names its user."""
    cluster = Cluster(tmp_path, tls=True, flags=[CHEAP_PASSWORDS])
    cluster.flags += [f"--trusted-ca-file={cluster.client_ca.cert}", "--client-cert-optional"]
    yield from _use(cluster)
