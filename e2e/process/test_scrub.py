"""A running member finds corruption in data that nobody reads."""

import random
import re

from e2e.process.clients import Gateway
from e2e.process.damage import flip
from e2e.waiting import wait_for

OFTEN = ["--scrub-interval=10ms", "--scrub-bytes-per-second=1000000000"]


def scrub_metric(member, name):
    page = member.probe("/metrics")[1]
    return float(re.search(rf"^quorate_scrub_{name}_total (\S+)$", page, re.MULTILINE)[1])


def wait_for_a_full_pass(member):
    passes = scrub_metric(member, "passes")
    wait_for("a pass of the scrub", lambda: scrub_metric(member, "passes") >= passes + 2)


def start_with_a_table(cluster, flags):
    cluster.flags += flags
    (member,) = cluster.start(1)
    for number in range(20):
        Gateway(member).put(f"key{number}", random.Random(number).randbytes(5_000).hex())
    # Otherwise the member may rewrite the table at any moment.
    Gateway(member).post("maintenance/defragment")
    return member


def large_tables(member):
    return [file for file in member.data_dir.glob("state/*.sst") if file.stat().st_size > 50_000]


def assert_finds_damage(member, file, offset):
    wait_for_a_full_pass(member)
    flip(file, offset)
    assert member.wait_for_exit() == 1
    cause = member.log().splitlines()[-1]
    assert "scrub" in cause
    assert file.name in cause


def test_a_changed_byte_in_a_cold_table_stops_the_member(cluster):
    member = start_with_a_table(cluster, OFTEN)
    # The rewrite's input has the same data, and is deleted in the background.
    (table,) = wait_for(
        "one table",
        lambda: len(large := large_tables(member)) == 1 and large,
        ignoring=(FileNotFoundError,),
    )
    assert_finds_damage(member, table, table.stat().st_size // 2)


def test_a_changed_byte_in_the_log_stops_the_member(cluster):
    member = start_with_a_table(cluster, OFTEN)
    assert_finds_damage(member, min(member.data_dir.glob("wal/*.wal")), 50_000)


def test_writes_trimming_and_compaction_raise_no_alarm(cluster):
    member = start_with_a_table(cluster, [*OFTEN, "--snapshot-count=10"])
    first_segment = min(member.data_dir.glob("wal/*.wal"))
    client = Gateway(member)
    for number in range(100):
        client.put(f"key{number % 5}", "y" * 400_000)
        if number % 20 == 0:
            client.post("kv/compaction", revision=client.status()["header"]["revision"])
            client.post("maintenance/defragment")
    wait_for("the log to be trimmed", lambda: not first_segment.exists())
    wait_for_a_full_pass(member)
    assert scrub_metric(member, "errors") == 0
    assert member.stop() == 0


def test_a_slow_pass_does_not_block_a_stop(cluster):
    """At this rate the first read alone is followed by a pause of minutes."""
    member = start_with_a_table(cluster, ["--scrub-interval=10ms", "--scrub-bytes-per-second=1024"])
    wait_for("the scrub to begin", lambda: scrub_metric(member, "read_bytes") > 0)
    assert scrub_metric(member, "passes") == 0
    assert member.stop() == 0
