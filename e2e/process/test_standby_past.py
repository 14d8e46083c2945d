"""A standby together with backups, restores and `undelete`."""

import signal
import subprocess
from datetime import UTC, datetime

import pytest

from e2e.process.archives import Archive, as_root, refusal, ship, start, wait_until_shipped
from e2e.process.clients import Gateway
from e2e.process.commands import quorate
from e2e.process.members import QUORATE, Cluster
from e2e.process.standbys import (
    Root,
    follow_flags,
    promote,
    wait_for_status,
    wait_until_proven,
)


def start_standby(cluster, source, *flags):
    cluster.flags += [*follow_flags([source], cluster.folder / "credentials"), *flags]
    (standby,) = cluster.start(1)
    wait_until_proven([standby])
    return standby


@pytest.fixture
def third(tmp_path):
    with Cluster(tmp_path / "third") as cluster:
        yield cluster


def now():
    return datetime.now(UTC).isoformat()


def test_a_source_whose_revision_has_just_jumped_is_followed(cluster, spare, third, archive):
    ship(start(cluster, archive), "key")
    restored = archive.restore(spare)
    standby = start_standby(third, restored)
    with Root(restored) as source:
        assert wait_until_proven([standby], source.revision())["phase"] == "Standby"


def test_a_primary_without_keys_may_name_its_standby(cluster, spare):
    (primary,) = cluster.start(1)
    standby = start_standby(spare, primary)
    assert primary.stop() == 0
    primary.flags += follow_flags([standby], cluster.folder / "credentials")
    primary.start()
    wait_for_status([primary], "its role", lambda status: status["phase"] == "Primary")
    with Root(primary) as root:
        wait_until_proven([standby], root.put("key"))


def test_a_time_at_which_it_was_behind_is_refused_and_the_sources_archive_has_it(
    cluster, spare, third, archive, tmp_path
):
    source = start(cluster, archive)
    own = Archive(archive.store, tmp_path / "own")
    standby = start_standby(spare, source, *own.member_flags())
    Gateway(standby).put("key", "old")
    wait_until_shipped(as_root(standby))
    kept_up = now()
    ship(standby, "other")

    with source.paused():
        wait_for_status([standby], "a lag", lambda status: status["lagSeconds"] > 7)
        standby.stop(signal.SIGKILL)
    ship(source, "key")
    behind = now()
    ship(source, "between")
    Gateway(source).put("key", "later")
    standby.start()
    standby.wait_healthy()
    promote([standby])
    ship(standby, "last")

    assert "was behind its source" in refusal(own, third, f"--time={behind}")
    assert Gateway(own.restore(third, f"--time={kept_up}")).get("key") == "old"
    undelete = ["undelete", "key", f"--time={behind}", "--overwrite"]
    assert "was behind its source" in quorate(standby, *undelete, code=1)
    quorate(standby, *undelete, *archive.reading_flags())
    assert Gateway(standby).get("key") == "value"


def test_a_later_lease_with_the_same_id_gets_no_key_after_a_promotion(cluster, spare):
    (source,) = cluster.start(1)
    standby = start_standby(spare, source)
    with Root(standby) as root:
        root.ask("Lease/LeaseGrant", ID=17, TTL=600)
        held = root.put("lock", lease=17)
        root.ask("Lease/LeaseRevoke", ID=17)
        root.ask("Lease/LeaseGrant", ID=17, TTL=600)
        kept = root.put("other", lease=17)
        promote([standby])
        root.ask("KV/DeleteRange", key=b"other")
    assert "(ended)" in quorate(standby, "undelete", "lock", f"--revision={held}", "--dry-run")
    assert "Restored: 1" in quorate(standby, "undelete", "other", f"--revision={kept}")


def test_a_password_in_an_endpoint_is_refused_and_not_shown(tmp_path):
    flags = [f"--data-dir={tmp_path}", "--follow-endpoints=http://root:hidden@127.0.0.1:1"]
    done = subprocess.run([QUORATE, *flags], capture_output=True, text=True, timeout=60)
    assert done.returncode == 2 and "may not hold a user" in done.stderr
    assert "hidden" not in done.stderr
