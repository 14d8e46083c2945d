"""Members whose links to each other are far slower than their clients' writes."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from e2e.process.clients import Gateway, Refused, leader_of
from e2e.process.rpc import Connection
from e2e.waiting import wait_for


def limit_rate(host):
    """Limits the host's outgoing traffic to 32 Mbit/s, with a queue of two seconds."""
    command = f"tc -netns {host.name} qdisc add dev eth0 root tbf rate 32mbit burst 64k latency 2s"
    subprocess.run(command.split(), check=True)


def test_forwarded_writes_entries_and_a_snapshot_cause_no_election(site):
    site.flags += ["--heartbeat-interval=100", "--election-timeout=1000", "--snapshot-count=10"]
    hosts = site.start(3)
    leader = leader_of(hosts)
    relay, absent = (each for each in hosts if each is not leader)
    term = Gateway(leader).status()["raftTerm"]
    for host in hosts:
        limit_rate(host)
    # The leader then has a quorum only for as long as it hears the relay.
    absent.kill()

    with Connection(relay, call_timeout=60) as connection, ThreadPoolExecutor(16) as pool:

        def put(number):
            # Some writes time out.
            with suppress(Refused):
                connection.call("KV/Put", {"key": b"%d" % number, "value": bytes(1_400_000)})

        def count(host):
            everything = {"key": b"0", "range_end": b"a", "count_only": True, "serializable": True}
            with Connection(host, call_timeout=60) as reader:
                return reader.call("KV/Range", everything).get("count")

        list(pool.map(put, range(16)))
        wait_for("all writes", lambda: count(relay) == 16)
        absent.start()
        wait_for("the snapshot", lambda: count(absent) == 16)

    assert "installed a snapshot" in absent.log()
    assert "there is no leader" not in leader.log().split("there is a new leader")[-1]
    assert [Gateway(each).status()["raftTerm"] for each in hosts] == [term] * 3
