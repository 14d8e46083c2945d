"""Clients record a history while members suffer seeded faults, and the history is checked."""

import random
import re
import time
from collections import Counter

import pytest

from e2e.faults import faults
from e2e.faults.clients import ALL, Client, History, Watch, get, put
from e2e.faults.membership import Membership, RootConnection
from e2e.faults.workload import Workload
from e2e.process.clients import Refused
from e2e.seeds import seeds
from e2e.waiting import wait_for

PROCESS_FAULTS = [faults.kill, faults.stop, faults.power_cut, faults.pause]
NETWORK_FAULTS = [faults.partition, faults.partial_partition, faults.unheard, faults.deaf]
LOG_FAULTS = [faults.cut_tail, faults.zeroed_tail]
ROUND = [
    *[(fault, whom) for fault in PROCESS_FAULTS + NETWORK_FAULTS for whom in ["leader", "some"]],
    (faults.kill, "all"),
    (faults.power_cut, "all"),
    *[(faults.short_hang, whom) for whom in ["leader", "follower", "all"]],
    *[(faults.long_hang, whom) for whom in ["leader", "follower", "all"]],
    *[(fault, "one") for fault in LOG_FAULTS],
]
# Hangs take the most time. Without these, each duration and each kind of victim is still covered.
ONLY_IN_SOAK = [(faults.long_hang, "follower"), (faults.short_hang, "all")]

FAULTS = ["kill", "stop", "power cut", "pause", "partition", "partial partition"]
FAULTS += ["one-way partition", "promotion", "removal", "snapshot", "new leader"]
FAULTS += ["short hang", "long hang", "cut tail", "zeroed tail"]
OPERATIONS = ["read", "stale read", "put", "delete", "swap", "transaction", "failed comparison"]
OPERATIONS += ["unknown outcome", "event", "bare comparison", "past read", "refused past read"]
RARE_OPERATIONS = ["failed bare comparison", "compaction", "watch", "compacted watch"]
RARE_OPERATIONS += ["lease", "leased put", "renewal", "time to live", "lease list", "revocation"]
RARE_OPERATIONS += ["expiry", "lock", "unanswered lock", "retried lock", "unlock"]
RARE_OPERATIONS += ["access", "refused access", "refused open watch", "new password"]
RARE_OPERATIONS += ["deleted user", "revoked role", "revoked permission"]


def inject(membership, history, rng, fault, whom):
    """Returns what the fault is proven to have done."""
    tally = Counter()
    leader = wait_for("a leader", membership.leader)
    hosts = rng.sample(membership.hosts, len(membership.hosts))
    if whom == "one":
        whom = rng.choice(["leader", "follower"])
    if whom in ("leader", "follower"):
        hosts.sort(key=lambda host: host is not leader)
    if whom == "follower":
        hosts[:2] = hosts[1], hosts[0]
    count = {"some": rng.randint(1, len(hosts) - 1), "all": len(hosts)}.get(whom, 1)
    # From less than an election takes, to several times that.
    seconds, changing = rng.uniform(0.2, 1.0), rng.random() < 0.6
    print(time.monotonic_ns(), fault.__name__, *[host.name for host in hosts[:count]])
    if changing:
        membership.change()
    with fault(hosts[:count], hosts[count:], tally):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            if changing:
                membership.change()
            time.sleep(0.05)
    if fault in LOG_FAULTS:
        wait_until_refilled(membership, history, hosts[0])
    return +tally


def wait_until_refilled(membership, history, host):
    """Until then, damage to another disk could hit a majority."""
    goal = history.revision + 1

    def is_refilled_or_removed():
        membership.revive()
        membership.refresh(membership.connection(wait_for("a leader", membership.leader)))
        if host not in membership.hosts:
            return True
        view = membership.connection(host).call("Admin/Inspect")
        return view.get("revision", 0) >= goal and "doubt_index" not in view

    wait_for(f"{host.name} to catch up", is_refilled_or_removed, interval=0.02, ignoring=(Refused,))


def recover(membership, history):
    goal = history.revision + 40

    def has_recovered():
        membership.revive()
        return history.revision >= goal

    wait_for("writes to go on", has_recovered, interval=0.02)


def inject_until_effective(membership, history, rng, fault, whom):
    """A fault can miss, as when its victim has just been removed."""

    def attempt():
        recover(membership, history)
        return inject(membership, history, rng, fault, whom)

    return wait_for(f"{fault.__name__} to strike", attempt)


def complete_changes(membership, tally, count):
    """Faults may have made every attempt fail."""

    def done():
        membership.revive()
        membership.change()
        return min(tally["promotion"], tally["removal"]) >= count

    wait_for("a promotion and a removal", done)


def complete_operations(membership, history, rounds):
    """Faults may have made most attempts fail, for operations that take many calls."""

    def done():
        membership.revive()
        if missing := [name for name in RARE_OPERATIONS if history.tally[name] < 2 * rounds]:
            raise LookupError(f"too few of {missing}")
        return True

    wait_for("every kind of operation", done, ignoring=(LookupError,))


def read_back(membership, history):
    """Asks every member for its keys and its hash, and one for the changes that nobody has seen."""

    def hashes():
        membership.revive()
        membership.refresh(membership.connection(wait_for("a leader", membership.leader)))
        Client("last", history, membership.connection(membership.hosts[0])).run(
            "put", put("y", "end")
        )
        # Leases still end meanwhile, and each of those is a revision.
        found, revision = [], history.revision
        for host in membership.hosts:
            connection = membership.connection(host)
            if not connection.call("Maintenance/Status").get("isLearner"):
                Client(host.name, history, connection).run("read", get(ALL))
                with RootConnection(host, membership.token) as patient:
                    found += [patient.call("Maintenance/HashKV", {"revision": revision})]
        # A compaction of unknown outcome may come between two responses.
        comparable = len({each.get("compact_revision") for each in found}) == 1
        return comparable and [each["hash"] for each in found]

    assert len(set(wait_for("every voter to answer", hashes, ignoring=(Refused,)))) == 1
    with (
        membership.connection(membership.hosts[0]).open("Watch/Watch") as stream,
        Watch(history, stream, ALL, start=history.witnessed + 1) as watch,
    ):
        while watch.next <= history.revision:
            watch.receive(timeout=30)


def run(site, seed, rounds, left_out=()):
    print(f"the faults are chosen by QUORATE_SEED={seed}")
    # So that a member which was away needs a snapshot.
    site.flags += ["--snapshot-count=40", "--corrupt-check-time=1s"]
    site.flags += ["--bcrypt-cost=4", "--auth-token-ttl=3600"]
    rng, tally, history = random.Random(seed), Counter(), History()
    strikes = [each for each in ROUND if each not in left_out]
    try:
        with Membership(site, seed, tally) as membership:
            with Workload(membership, history, seed):
                for number in range(1, rounds + 1):
                    for fault, whom in rng.sample(strikes, len(strikes)):
                        tally.update(inject_until_effective(membership, history, rng, fault, whom))
                    recover(membership, history)
                    complete_changes(membership, tally, number)
                complete_operations(membership, history, rounds)
            read_back(membership, history)
    finally:
        # A violation may be why the run failed, so it is the first thing to report.
        summary = history.check(site.folder / "history.txt")

    logs = "".join(host.log() for host in site.hosts)
    assert not re.findall(".*(?:replace this member|start the member again|CORRUPT).*", logs)
    tally["snapshot"] = logs.count("installed a snapshot")
    tally["new leader"] = len(set(re.findall(r"new leader leader=\w+ term=(\d+)", logs))) - 1
    print(summary, dict(tally), dict(history.tally), sep="\n")
    assert [name for name in FAULTS if tally[name] < rounds] == []
    assert [name for name in OPERATIONS if history.tally[name] < 20 * rounds] == []


@pytest.mark.parametrize("seed", seeds(1)[:1])
def test_one_round_of_faults(site, seed):
    run(site, seed, rounds=1, left_out=ONLY_IN_SOAK)


@pytest.mark.soak
@pytest.mark.parametrize("seed", seeds(5))
def test_many_rounds_of_faults(site, seed):
    run(site, seed, rounds=5)
