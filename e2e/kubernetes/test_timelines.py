"""Which timeline a rebuild or a recovery restores, and what a shutdown leaves in the bucket."""

import pytest
import yaml

from e2e.harness.cluster import Cluster
from e2e.harness.lab import ROOT
from e2e.harness.login import Login
from e2e.kubernetes.disasters import (
    OPERATION,
    archive_in,
    restore,
    wait_for_successor,
    wait_until_archived,
    wait_until_it_says,
)
from e2e.waiting import holds_for

BY_POLICY = {"quorumLoss": {"policy": "FromSurvivorThenBackup"}}


def example_spec(archive):
    """The spec of docs/examples/backup.yaml, with the test's bucket and one member."""
    spec = next(yaml.safe_load_all((ROOT / "docs/examples/backup.yaml").read_text()))["spec"]
    spec["backup"] |= archive
    spec["bootstrap"]["fromArchive"] |= archive
    return spec | {"replicas": 1}


def root_of(cluster):
    return Login(cluster, cluster.root_secret())


def put_and_archive(cluster, key):
    revision = int(root_of(cluster).put(key)["header"]["revision"])
    wait_until_archived(cluster, revision)
    return revision


def timeline_of(cluster):
    return cluster.status()["backup"]["timeline"]


def test_after_a_drill_a_rebuild_asks_for_the_timeline_and_gives_productions_data(lab, cluster, s3):
    spec = example_spec(archive_in(s3, cluster))
    production, drill = (Cluster(lab, cluster.namespace, name) for name in ("orders", "drill"))
    production.create(**spec)
    put_and_archive(production, "before")
    drill.create(**spec)
    put_and_archive(drill, "junk")
    put_and_archive(production, "order")
    wanted, unwanted = timeline_of(production), timeline_of(drill)
    drill.delete()
    production.delete()

    cluster.apply(**spec)
    assert unwanted in wait_until_it_says(cluster, wanted)["message"]
    assert cluster.condition("Available")["status"] == "False"
    cluster.edit(bootstrap={"fromArchive": {"timeline": wanted}})
    cluster.wait_until_ready()
    assert root_of(cluster).stored() == {"before", "order"}

    def backup():
        return cluster.status().get("backup", {})

    cluster.wait("the earlier timeline", lambda: backup().get("earlier"))
    assert [each["timeline"] for each in backup()["earlier"]] == [wanted]
    assert any("remove that field" in warning for warning in backup()["warnings"])


@pytest.mark.slow
def test_a_recovery_follows_its_own_timeline_and_waits_for_the_bucket(lab, cluster, s3):
    spec = example_spec(archive_in(s3, cluster))
    cluster.create(**spec)
    put_and_archive(cluster, "before")
    drill = Cluster(lab, cluster.namespace, "drill")
    drill.create(**spec)
    put_and_archive(cluster, "order")
    put_and_archive(drill, "junk")

    old_id = cluster.status()["clusterID"]
    with s3.stopped():
        lab.wipe_disk(cluster.pod("demo-1"))
        wait_until_it_says(cluster, s3.endpoint.partition("://")[2])
    wait_for_successor(cluster, old_id)
    assert root_of(cluster).stored() == {"before", "order"}


@pytest.mark.slow
def test_a_policy_takes_no_survivor_without_the_archive_but_a_person_can(lab, cluster, s3):
    cluster.create(backup=archive_in(s3, cluster), recovery=BY_POLICY)
    put_and_archive(cluster, "kept")
    old_id, lost = cluster.status()["clusterID"], cluster.followers()
    with s3.stopped():
        # Both stop first, so that neither is replaced while there is a quorum.
        for name in lost:
            lab.signal(cluster.pod(name), "SIGSTOP")
        for name in lost:
            lab.wipe_disk(cluster.pod(name))
        wait_until_it_says(cluster, "to go on without it, run `kubectl quorate recover")
        holds_for("no new cluster", lambda: cluster.status()["clusterID"] == old_id, 5)

        cluster.submit(OPERATION, "go-on", type="RecoverQuorum", clusterID=old_id)
        origin = wait_for_successor(cluster, old_id)["origin"]
    assert origin["kind"] == "Survivor"
    assert "archive" in origin["remark"]
    assert root_of(cluster).stored() == {"kept"}


@pytest.mark.slow
def test_a_restored_cluster_that_has_not_shipped_falls_back_to_its_point(lab, cluster, s3):
    cluster.create(replicas=1, backup=archive_in(s3, cluster), recovery=BY_POLICY)
    revision = put_and_archive(cluster, "good")
    put_and_archive(cluster, "bad")
    # A new pod mounts the Secret as it is now, so the restored cluster can ship nothing.
    archive_in(s3, cluster, s3.read_only_credentials())
    assert restore(cluster, revision=revision)["phase"] == "Succeeded"
    cluster.wait_until_ready()
    assert wait_until_it_says(cluster, "AccessDenied", "BackupsCurrent")["status"] == "False"

    restored_id = cluster.status()["clusterID"]
    lab.wipe_disk(cluster.pod(cluster.leader()))
    assert wait_for_successor(cluster, restored_id)["origin"]["revision"] == revision
    assert root_of(cluster).stored() == {"good"}


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["hibernation", "deletion"])
def test_a_stop_ships_the_last_writes(lab, cluster, s3, stop):
    archive = archive_in(s3, cluster)
    cluster.create(backup=archive, storage={"whenDeleted": "Delete"})
    put_and_archive(cluster, "first")
    root_of(cluster).put("last")
    if stop == "deletion":
        cluster.delete()
    else:
        cluster.edit(hibernated=True)
        cluster.wait("phase Hibernated", lambda: cluster.status()["phase"] == "Hibernated")

    rebuilt = Cluster(lab, cluster.namespace, "rebuilt")
    rebuilt.create(replicas=1, bootstrap={"fromArchive": archive})
    assert root_of(rebuilt).stored() == {"first", "last"}


@pytest.mark.slow
def test_a_missing_bucket_is_never_current_and_a_backup_that_is_left_behind_expires(cluster, s3):
    archive = archive_in(s3, cluster)
    cluster.create(replicas=1, backup=archive)
    cluster.submit("QuorateBackup", "old")
    assert cluster.outcome("QuorateBackup", "old")["phase"] == "Succeeded"

    cluster.edit(backup={"s3": {"bucket": "missing"}})
    assert wait_until_it_says(cluster, "missing", "BackupsCurrent")["status"] == "False"
    holds_for("not current", lambda: cluster.condition("BackupsCurrent")["status"] != "True", 5)

    def status():
        return cluster.get("quoratebackups", "old")["status"]

    cluster.edit(backup={"s3": {"bucket": s3.bucket, "prefix": "elsewhere"}})
    cluster.wait("the backup to expire", lambda: status()["phase"] == "Expired")
    assert status()["conditions"][0]["status"] == "False"
