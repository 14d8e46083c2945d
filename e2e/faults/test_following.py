"""Clients use two clusters at once, while these switch over and their leaders die."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from e2e.faults import faults
from e2e.faults.calls import LeaseClient, LockClient
from e2e.faults.clients import ALL, Client, History, Watch, put
from e2e.faults.hosts import NETWORK
from e2e.faults.membership import CALL_TIMEOUT, RootConnection
from e2e.faults.workload import Workload
from e2e.process.clients import Refused, leader_of
from e2e.process.members import Cluster, Member, initial_cluster
from e2e.process.standbys import (
    Root,
    enable_auth,
    follow,
    follow_flags,
    wait_for_status,
    wait_until_proven,
)
from e2e.real_etcd import ETCD
from e2e.seeds import seeds
from e2e.waiting import wait_for

# A token is good only in the cluster that issued it, so no client takes one from member to member.
ROAMING = [LeaseClient, LeaseClient, LockClient, LockClient]
FAULTS = [faults.kill, faults.power_cut, faults.pause, faults.partition]
FLAGS = ["--bcrypt-cost=4", "--auth-token-ttl=3600"]


class Everywhere:
    def __init__(self, stack, *sides):
        self.hosts, self._connections = [], {}
        for side in sides:
            with Root(side[0]) as root:
                token = root.token
            for host in side:
                self.hosts.append(host)
                self._connections[host] = stack.enter_context(
                    RootConnection(host, token, CALL_TIMEOUT)
                )

    def connection(self, host):
        return self._connections[host]


def await_writes(history, hosts):
    goal = history.revision + 60
    for host in hosts:
        if not host.running:
            host.start()
    wait_for("writes to go on", lambda: history.revision >= goal, interval=0.02)


def leader_with_auth(side):
    def find():
        with Root(side[0]) as root:
            return leader_of(side, root.token)

    return wait_for("a leader", find, ignoring=(Refused, OSError))


def promote_under_fault(standby, victims, rng, tally):
    """Returns whether the standby was promoted."""
    leader, watched = leader_with_auth(victims), leader_with_auth(standby)
    step = rng.choice(["promotion begins", "fencing the source", "source is fenced"])
    seen = watched.log().count(step)
    with ThreadPoolExecutor() as pool:
        outcome = pool.submit(follow, standby, "promote")
        wait_for(step, lambda: watched.log().count(step) > seen or outcome.done(), interval=0.001)
        others = [host for host in leader.cluster.members if host is not leader]
        with rng.choice(FAULTS)([leader], others, tally):
            time.sleep(rng.uniform(0.2, 1))
        tally["promotion" if outcome.exception() is None else "abort"] += 1
    return outcome.exception() is None


def finish(members, history, folder):
    host = members.hosts[0]
    client = Client("last", history, members.connection(host))
    wait_for("a last write", lambda: client.run("put", put("y", "end")), ignoring=(Refused,))
    with (
        members.connection(host).open("Watch/Watch") as stream,
        Watch(history, stream, ALL, start=history.witnessed + 1) as watch,
    ):
        while watch.next <= history.revision:
            watch.receive(timeout=30)
    print(history.check(folder / "history.txt"), dict(history.tally))
    assert min(history.tally[kind] for kind in ["put", "read", "event", "lease", "lock"]) > 0


def switch_over(site, seed, times):
    print(f"the faults are chosen by QUORATE_SEED={seed}")
    # A standby learns of its source's compactions by polling.
    rng, tally, history = random.Random(seed), Counter(), History(late_compactions=True)
    site.flags += FLAGS
    primary, standby = site.start(3), [site.new_member() for _ in range(3)]
    # A role besides root's keeps this side from being blank, so that it does not wait for a copy.
    with Root(primary[0]) as root:
        root.ask("Auth/RoleAdd", name="other")
    enable_auth(primary[0])
    for side, other in ((primary, standby), (standby, primary)):
        for host in side:
            host.kill()
            host.flags = [initial_cluster(side), *follow_flags(other, site.folder / "credentials")]
            host.start()
    wait_until_proven(standby)
    with ExitStack() as stack:
        members = Everywhere(stack, primary, standby)
        with Workload(members, history, seed, ROAMING):
            while tally["promotion"] < times:
                await_writes(history, site.hosts)
                wait_for_status(primary, "it to know its standby", lambda s: s["standbyClusterID"])
                if promote_under_fault(standby, rng.choice([primary, standby]), rng, tally):
                    primary, standby = standby, primary
                assert tally["abort"] < 5 * times, tally
            await_writes(history, site.hosts)
        print(dict(tally))
        finish(members, history, site.folder)


@pytest.mark.parametrize("seed", seeds(1)[:1])
def test_switchovers_under_faults(site, seed):
    switch_over(site, seed, times=4)


@pytest.mark.soak
@pytest.mark.parametrize("seed", seeds(5))
def test_many_switchovers_under_faults(site, seed):
    switch_over(site, seed, times=20)


@pytest.mark.parametrize("seed", seeds(1)[:1])
def test_a_move_from_etcd_under_faults(site, seed):
    print(f"the faults are chosen by QUORATE_SEED={seed}")
    rng, tally, history = random.Random(seed), Counter(), History()
    with Cluster(site.folder / "etcd", ETCD, flags=FLAGS) as etcd, ExitStack() as stack:
        source = etcd.members = [Member(etcd, f"e{number}", str(NETWORK[1])) for number in range(3)]
        for member in source:
            member.flags.append(initial_cluster(source))
            member.start()
        source[0].wait_healthy()
        enable_auth(source[0])
        site.flags += FLAGS + follow_flags(source, site.folder / "credentials")
        standby = site.start(3)
        wait_until_proven(standby)
        members = Everywhere(stack, standby)
        with Workload(members, history, seed, ROAMING):
            await_writes(history, standby)
            leader_with_auth(source).kill()
            for _ in range(10):
                await_writes(history, standby)
                if promote_under_fault(standby, standby, rng, tally):
                    break
            await_writes(history, standby)
        assert tally["promotion"] == 1, follow(standby, "status")
        finish(members, history, site.folder)
