"""Patroni fails PostgreSQL over, with TLS and auth on."""

import pytest

from e2e.compat.patroni import Database, mount_secret, new_home, primary_with_standby
from e2e.process.clients import Gateway, b64, leader_of
from e2e.process.members import HOST
from e2e.process.runbooks import enable_auth
from e2e.waiting import wait_for

LEADER_KEY = "/service/demo/leader"


@pytest.fixture
def home():
    with new_home() as folder:
        yield folder


def settings_for(cluster, folder):
    root = cluster.client_ca.issue("root")
    files = {"ca.crt": cluster.client_ca.cert, "tls.crt": root.cert, "tls.key": root.key}
    secret = {name: file.read_text() for name, file in files.items()}
    secret |= {"username": "root", "password": "secret"}
    hosts = [f"{HOST}:{each.client_port}" for each in cluster.members]
    return mount_secret(secret, folder) | {"hosts": hosts}


def test_a_standby_takes_over_when_the_primary_dies_and_not_when_a_member_does(tls_cluster, home):
    # Less than Patroni's lease. A waiting standby sends only keep-alives, which must keep its token
    # valid, because Patroni does not log in again when one is refused.
    tls_cluster.flags.append("--auth-token-ttl=10")
    members = tls_cluster.start(3)
    enable_auth(members[0])
    store = settings_for(tls_cluster, home)
    first, second = Database("first", home, store), Database("second", home, store)

    with primary_with_standby(first, second) as primary:
        leader = leader_of(members, Gateway(members[0]).login("root", "secret"))
        root = tls_cluster.client_ca.issue("root")
        survivor = Gateway(next(each for each in members if each is not leader), cert=root)

        def stored(key):
            return survivor.post("kv/range", key=b64(key))["kvs"][0]

        held = stored(LEADER_KEY)
        assert held["value"] == b64("first")
        leader.kill()
        # The primary reports its position in the log on each round in which it holds the lease.
        position = stored("/service/demo/status")
        first.query("INSERT INTO notes VALUES ('between')")
        wait_for("the primary to report", lambda: stored("/service/demo/status") != position)
        second.wait_until("SELECT note FROM notes", ["before", "between"])
        assert stored(LEADER_KEY) == held

        primary.close()
        second.wait_until("SELECT pg_is_in_recovery()", [False])
        assert survivor.get(LEADER_KEY) == "second"
        second.query("INSERT INTO notes VALUES ('after')")
        assert second.query("SELECT note FROM notes") == ["before", "between", "after"]
