"""Patroni fails PostgreSQL over, with TLS and auth on, as docs/patroni.md sets it up."""

import pytest

from e2e.compat.accounts import create_user
from e2e.compat.patroni import RECIPE, USER, Database, new_home, primary_with_standby, settings_from
from e2e.process.clients import Gateway, b64, leader_of
from e2e.process.members import HOST, new_port
from e2e.waiting import wait_for

LEADER_KEY = "/service/shop/leader"


@pytest.fixture
def home():
    with new_home() as folder:
        yield folder


def test_a_standby_takes_over_when_the_primary_dies_and_not_when_a_member_does(tls_cluster, home):
    # Less than Patroni's lease. A waiting standby sends only keep-alives, which must keep its token
    # valid, because Patroni does not log in again when one is refused.
    tls_cluster.flags.append("--auth-token-ttl=10")
    members = tls_cluster.start(3)
    secret = create_user(members[0], RECIPE, USER)
    hosts = [f"{HOST}:{each.client_port}" for each in members]
    settings = settings_from("yaml patroni inside", secret, home, hosts)
    settings["etcd3"] |= RECIPE.settings("yaml patroni password")["etcd3"]
    settings["etcd3"]["password"] = secret["password"]
    first, second = Database("first", home, settings), Database("second", home, settings)

    with primary_with_standby(first, second) as primary:
        leader = leader_of(members, Gateway(members[0]).login("root", "secret"))
        root = tls_cluster.client_ca.issue("root")
        survivor = Gateway(next(each for each in members if each is not leader), cert=root)

        def stored(key):
            return survivor.post("kv/range", key=b64(key)).get("kvs")

        held = stored(LEADER_KEY)
        assert held[0]["value"] == b64("first")
        leader.kill()
        # The primary reports its position in the log on each round in which it holds the lease.
        position = wait_for("the first report", lambda: stored("/service/shop/status"))
        first.query("INSERT INTO notes VALUES ('between')")
        wait_for(
            "the primary to report", lambda: stored("/service/shop/status") not in (None, position)
        )
        second.wait_until("SELECT note FROM notes", ["before", "between"])
        assert stored(LEADER_KEY) == held

        primary.close()
        second.wait_until("SELECT pg_is_in_recovery()", [False])
        assert survivor.get(LEADER_KEY) == "second"
        second.query("INSERT INTO notes VALUES ('after')")
        assert second.query("SELECT note FROM notes") == ["before", "between", "after"]


def test_from_outside_kubernetes_it_works_only_with_use_proxies(tls_cluster, home):
    # Nothing listens there, just as a pod's address is out of reach from outside.
    internal = f"https://{HOST}:{new_port()}"
    tls_cluster.flags.append(f"--advertise-client-urls={internal}")
    (member,) = tls_cluster.start(1)
    secret = create_user(member, RECIPE, USER)
    hosts = [f"{HOST}:{member.client_port}"]
    root = Gateway(member, cert=tls_cluster.client_ca.issue("root"))

    without = Database("without", home, settings_from("yaml patroni inside", secret, home, hosts))
    with without.running() as patroni:
        patroni.wait_for_output("No more machines in the cluster")
        assert f"Request to server {internal} failed" in patroni.output()
    assert root.keys() == set()

    outside = Database("outside", home, settings_from("yaml patroni outside", secret, home, hosts))
    with outside.running() as patroni:
        outside.wait_until("SELECT pg_is_in_recovery()", [False])
        assert wait_for("the leader lock", lambda: root.get(LEADER_KEY)) == "outside"
        assert internal not in patroni.output()
