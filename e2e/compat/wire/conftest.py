from collections.abc import Iterator
from contextlib import ExitStack

import pytest

from e2e.compat.wire import servers
from e2e.compat.wire.raw_http import Listener
from e2e.process.members import QUORATE, Member
from e2e.process.proxies import Proxy
from e2e.real_etcd import ETCD


@pytest.fixture(scope="package")
def etcd(tmp_path_factory: pytest.TempPathFactory) -> Iterator[servers.Servers]:
    with ExitStack() as stack:
        yield servers.start(stack, tmp_path_factory.mktemp("etcd"), ETCD)


@pytest.fixture(scope="package")
def ours(tmp_path_factory: pytest.TempPathFactory) -> Iterator[servers.Servers]:
    with ExitStack() as stack:
        yield servers.start(stack, tmp_path_factory.mktemp("ours"), QUORATE)


@pytest.fixture(scope="package")
def proxy(ours: servers.Servers) -> Member:
    proxy = Proxy([ours.plain])
    ours.listeners["proxy"] = Listener(proxy.client_port)
    return proxy


@pytest.fixture(params=["member", "proxy"])
def server(request: pytest.FixtureRequest, ours: servers.Servers, proxy: Member) -> Member:
    return ours.plain if request.param == "member" else proxy
