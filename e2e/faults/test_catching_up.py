"""A member that was away is fed from the log on disk."""

from e2e.faults.hosts import cut_power
from e2e.process.clients import leader_of
from e2e.process.rpc import Connection
from e2e.process.scrapes import Scrape
from e2e.waiting import wait_for

KEPT = "quorate_log_kept_bytes"


def put(host, numbers):
    with Connection(host, call_timeout=60) as connection:
        for number in numbers:
            connection.call("KV/Put", {"key": b"%d" % number, "value": bytes(1 << 20)})


def test_the_kept_log_survives_a_power_cut_and_a_change_of_leader(site):
    site.volume_mebibytes = 1024
    # This makes the segments small.
    site.flags.append(f"--quota-backend-bytes={64 << 20}")
    hosts = site.start(3)
    leader = leader_of(hosts)
    successor, absent = (each for each in hosts if each is not leader)
    put(leader, range(6))
    absent.kill()
    put(leader, range(6, 30))
    wait_for("the follower to keep its log", lambda: Scrape(successor)(KEPT) > 16 << 20)

    cut_power([leader, successor])
    for host in (successor, absent):
        host.start()
    absent.wait_healthy()
    with Connection(absent) as connection:
        everything = {"key": b"0", "range_end": b"a", "count_only": True}
        assert connection.call("KV/Range", everything)["count"] == 30
    assert Scrape(successor)("quorate_log_read_entries_total") >= 8
    assert "sending a snapshot" not in successor.log()

    leader.start()
    for host in hosts:
        host.wait_healthy()
        wait_for(
            "its log to be freed", lambda host=host: not list(host.data_dir.glob("wal/*.kept"))
        )
