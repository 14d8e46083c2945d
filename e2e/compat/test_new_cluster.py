"""What etcd and Quorate both say before anything is stored."""

import pytest

from e2e.process.clients import Gateway, Refused
from e2e.process.members import QUORATE, Cluster
from e2e.real_etcd import ETCD

UNKNOWN = 2


@pytest.fixture(scope="module", params=[QUORATE, ETCD], ids=["quorate", "etcd"])
def gateway(request, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("new"), request.param) as cluster:
        yield Gateway(cluster.start(1)[0])


def test_the_status_has_the_size_in_use(gateway):
    status = gateway.post("maintenance/status")
    assert 0 < int(status["dbSizeInUse"]) <= int(status["dbSize"])


def test_the_only_member_cannot_be_removed(gateway):
    with pytest.raises(Refused, match="not enough started members") as refusal:
        gateway.post("cluster/member/remove", ID=str(gateway.id()))
    assert refusal.value.code == UNKNOWN
