import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from e2e.process.archives import Archive
from e2e.process.members import QUORATE, Cluster
from e2e.process.proxies import User
from e2e.real_etcd import ETCD
from e2e.storage.kinds import KINDS
from e2e.storage.store import Store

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


@pytest.fixture
def spare(tmp_path: Path) -> Iterator[Cluster]:
    """A second cluster without TLS, to restore into."""
    yield from _use(Cluster(tmp_path / "spare", flags=[CHEAP_PASSWORDS]))


@pytest.fixture(scope="module")
def store(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Store]:
    """An S3 server with TLS, from its own CA, or the kind that QUORATE_STORAGE names."""
    kind = KINDS[os.environ.get("QUORATE_STORAGE", "s3")]
    with kind(tmp_path_factory.mktemp("store")) as server:
        yield server


@pytest.fixture
def archive(store: Store, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Archive:
    monkeypatch.setenv("no_proxy", "*")
    return Archive(store, tmp_path / "archive")


@pytest.fixture(params=[QUORATE, ETCD], ids=["quorate", "etcd"])
def upstream(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Cluster]:
    """The cluster behind a proxy: Quorate or etcd, with no members yet."""
    flags = [CHEAP_PASSWORDS, "--heartbeat-interval=50", "--election-timeout=500"]
    yield from _use(Cluster(tmp_path, request.param, flags=flags))


@pytest.fixture
def connect() -> Iterator[Callable[..., User]]:
    """Makes users, and closes their connections after the test."""
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(closing(User(*arguments)))
