"""Backups, and restores from them: in place, and into a new cluster."""

import hashlib
import re
from datetime import UTC, datetime

import pytest

from e2e.harness.client import writing_to
from e2e.harness.cluster import Cluster, replace_after, scratch_cluster
from e2e.harness.lab import NODES
from e2e.harness.login import Login
from e2e.kubernetes.disasters import (
    KEY,
    OPERATION,
    archive_in,
    archived_writes,
    assert_refused,
    dump,
    restore,
    wait_for_successor,
    wait_until_archived,
    wait_until_it_says,
)
from e2e.waiting import holds_for


def test_a_deleted_prefix_is_restored_by_revision_and_by_time_and_only_once(cluster, s3):
    cluster.create(replicas=1, backup=archive_in(s3, cluster))
    with writing_to(cluster) as writer:
        lease = writer.etcdctl("lease", "grant", "3600").split()[1]
        writer.etcdctl("put", "app/a", "first")
        writer.etcdctl("put", "app/a", "second")
        writer.etcdctl("put", "app/b", "leased", f"--lease={lease}")
        revision, before = dump(writer, "app/")
        time = datetime.now(UTC).astimezone().isoformat(timespec="milliseconds")
        assert writer.etcdctl("del", "--prefix", "app/").strip() == "2"
        served = dump(writer, "app/")[0]
        wait_until_archived(cluster, served)
        first_id = cluster.status()["clusterID"]

        for name, point in (("by-revision", {"revision": revision}), ("by-time", {"time": time})):
            old_id = cluster.status()["clusterID"]
            status = restore(cluster, name, **point)
            assert status["phase"] == "Succeeded", status
            wait_for_successor(cluster, old_id)
            writer.wait_for_write()
            now, after = dump(writer, "app/")
            assert after == before
            assert now > served
            writer.etcdctl("put", "app/c", name)
            served = dump(writer, "app/")[0]

        status = cluster.status()
        assert status["retiredClaims"] == ["demo-1", "demo-2"]
        cluster.kubectl("delete", "quorateoperation", "by-revision")
        again = restore(cluster, "by-revision", revision=revision, clusterID=first_id)
        assert_refused(again, first_id)
        assert cluster.status()["clusterID"] == status["clusterID"]
        assert writer.read("app/c") == {"app/c": "by-time"}


def test_an_archive_on_a_pvc_is_tested_restored_and_rebuilt_from(lab, cluster):
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = {"metadata": {"name": "share"}, "spec": spec | {"storageClassName": "network"}}
    lab.api.create("persistentvolumeclaims", claim, cluster.namespace)
    archive = {"volume": {"claimName": "share", "prefix": "clusters/demo"}}
    backup = archive | {"verifySchedule": "@daily"}
    cluster.create(replicas=1, backup=backup, storage={"whenDeleted": "Delete"})
    root = Login(cluster, cluster.root_secret())
    revision = int(root.put("kept")["header"]["revision"])
    wait_until_archived(cluster, int(root.put("undone")["header"]["revision"]))
    assert wait_until_it_says(cluster, "matched the cluster", "BackupVerified")["status"] == "True"
    assert re.search(r"Healthy +\d+s +\w+$", cluster.kubectl("get", "qc", "demo").strip())

    old_id = cluster.status()["clusterID"]
    assert restore(cluster, revision=revision)["phase"] == "Succeeded"
    wait_for_successor(cluster, old_id)
    last = int(Login(cluster, cluster.root_secret()).put("last")["header"]["revision"])
    wait_until_archived(cluster, last)
    cluster.delete()
    cluster.create(replicas=1, bootstrap={"fromArchive": archive})
    assert cluster.status()["origin"]["revision"] == last
    assert "share" not in str(cluster.pod(cluster.leader())["spec"]["volumes"])


@pytest.mark.slow
def test_no_write_is_acknowledged_during_a_restore_and_then_discarded(cluster, s3):
    cluster.create(replicas=1, backup=archive_in(s3, cluster))
    with writing_to(cluster) as writer:
        archived_writes(cluster, writer)
        status = restore(cluster)
        assert status["phase"] == "Succeeded", status
        actions = [step["action"] for step in status["steps"]]
        assert actions.index("PointFound") < actions.index("ReadOnly") < actions.index("Copied")
        writer.check()
    assert "readOnly" not in cluster.status()


@pytest.mark.slow
def test_a_restore_that_cannot_start_or_lay_pending_fails(lab, cluster, s3):
    cluster.create(replicas=1, backup=archive_in(s3, cluster))
    old_id = cluster.status()["clusterID"]
    cluster.edit(recovery=replace_after(8))
    lab.schedule_only_on([])
    assert_refused(restore(cluster), "no progress for 8s")
    lab.schedule_only_on(NODES)

    cluster.edit(paused=True)
    generation = cluster.resource()["metadata"]["generation"]
    cluster.wait("the pause", lambda: cluster.status()["observedGeneration"] == generation)
    cluster.submit(OPERATION, "late", type="Restore", clusterID=old_id)

    def is_pending():
        return cluster.get("quorateoperations", "late")["status"]["phase"] == "Pending"

    holds_for("the restore waits", is_pending, 10)
    cluster.edit(paused=False)
    assert_refused(cluster.outcome(OPERATION, "late"), "could not begin within 8s")
    cluster.wait_until_ready()
    assert cluster.status()["clusterID"] == old_id
    Login(cluster, cluster.root_secret()).put("still writable")


@pytest.mark.slow
def test_a_named_point_is_held_over_retained_volumes_and_a_rebuild_keeps_declared_users(
    cluster, s3
):
    archive = archive_in(s3, cluster)
    cluster.submit("QuorateUser", "app")
    cluster.create(replicas=1, backup=archive)
    root = Login(cluster, cluster.root_secret())
    revision = int(root.put("good")["header"]["revision"])
    wait_until_archived(cluster, int(root.put("bad")["header"]["revision"]))
    cluster.delete()
    cluster.kubectl("delete", "quorateuser", "app")

    cluster.apply(replicas=1, bootstrap={"fromArchive": archive | {"revision": revision}})
    held = wait_until_it_says(cluster, "has left other data")
    assert held["reason"] == "RetainedData"
    assert not cluster.objects("pods")
    for command in held["message"].split("`")[1::2]:
        cluster.lab.run(*command.split())
    cluster.wait_until_ready()
    root = Login(cluster, cluster.root_secret())
    assert root.stored() == {"good"}
    assert cluster.status()["undeclaredAccounts"] == ["user/app"]
    assert root.post("auth/user/list")["users"] == ["app", "root"]

    cluster.submit("QuorateUser", "app")
    cluster.wait("the user to be declared", lambda: "undeclaredAccounts" not in cluster.status())


@pytest.mark.slow
def test_a_damaged_archive_is_refused_by_name_and_nothing_live_is_touched(cluster, s3):
    cluster.create(replicas=1, backup=archive_in(s3, cluster))
    with writing_to(cluster) as writer:
        archived_writes(cluster, writer)
        revision = dump(writer, "none")[0]
        wait_until_archived(cluster, revision + 10)
        old_id, processes = cluster.status()["clusterID"], cluster.processes()
        keys = s3.keys()
        (snapshot,) = (key for key in keys if "/snapshots/" in key)
        changes = next(key for key in keys if "/changes/" in key)

        assert_refused(restore(cluster, revision=revision + 10**6), "outside the archive")
        assert_refused(restore(cluster, time="2001-01-01T00:00:00Z"), "outside the archive")
        for key, damage in (
            (snapshot, s3.alter),
            (changes, lambda key: s3.write(key, s3.read(key)[:-1])),
            (changes, s3.remove),
        ):
            whole = s3.read(key)
            damage(key)
            assert_refused(restore(cluster, revision=revision), key.rpartition("/")[2][:20])
            s3.write(key, whole)
        cluster.put_secret("backup-key", {"key": "another key of more than 32 characters"})
        assert_refused(restore(cluster), "key")

        cluster.wait_until_ready()
        cluster.wait_for_cleanup()
        assert (cluster.status()["clusterID"], cluster.processes()) == (old_id, processes)
        writer.check()


@pytest.mark.slow
@pytest.mark.parametrize("s3", ["tls"], indirect=True)
def test_one_manifest_creates_a_cluster_and_rebuilds_it_from_the_bucket_alone(lab, cluster, s3):
    with scratch_cluster(lab) as first:
        archive = archive_in(s3, first)
        bootstrap = {"fromArchive": archive | {"ifEmpty": "Create"}}
        first.create(replicas=1, backup=archive, bootstrap=bootstrap)
        with writing_to(first) as writer:
            writer.etcdctl("user", "add", "app:secret")
            shipped = archived_writes(first, writer)
        old = first.status()
        assert "origin" not in old

    archive_in(s3, cluster, s3.read_only_credentials())
    empty = Cluster(lab, cluster.namespace, "empty")
    empty.apply(replicas=1, backup=archive)
    nowhere = Cluster(lab, cluster.namespace, "nowhere")
    typo = archive | {"s3": archive["s3"] | {"prefix": "typo"}}
    nowhere.apply(replicas=1, bootstrap={"fromArchive": typo})
    cluster.put_secret("wrong-key", {"key": "another key of more than 32 characters"})
    wrong = {"fromArchive": bootstrap["fromArchive"] | {"encryptionSecretName": "wrong-key"}}
    cluster.apply(replicas=1, backup=archive, bootstrap=wrong)
    assert wait_until_it_says(empty, old["clusterID"])["reason"] == "ArchiveExists"
    wait_until_it_says(nowhere, "there is no archive")
    wait_until_it_says(cluster, "cannot copy the data")
    for refused in (empty, nowhere, cluster):
        assert refused.condition("Available")["status"] == "False"

    cluster.put_secret("backup-key", {"key": KEY.strip("\ufeff\r\n")})
    cluster.create(replicas=1, backup=archive, bootstrap=bootstrap)
    assert cluster.status()["origin"]["kind"] == "Archive"
    with writing_to(cluster) as writer:
        login = writer.address | writer.password | {"CACERT": "/secret/ca.crt"}
        assert "app" in writer.etcdctl("user", "list", using=login).split()
        first_revision = cluster.status()["origin"]["firstRevision"]
        restored = dump(writer, writer.PREFIX, f"--rev={first_revision}")[1]
        assert len(restored) >= len(shipped)
    assert wait_until_it_says(cluster, "AccessDenied", "BackupsCurrent")["status"] == "False"


@pytest.mark.slow
def test_backup_is_turned_on_for_a_live_cluster_and_its_failures_stop_no_member(cluster, s3):
    cluster.create()
    with writing_to(cluster) as writer:
        cluster.submit("QuorateBackup", "too-early")
        assert_refused(cluster.outcome("QuorateBackup", "too-early"), "no spec.backup")

        archive = archive_in(s3, cluster)
        cluster.edit(backup=archive | {"encryptionSecretName": "absent"})
        cluster.wait_until_ready()
        assert wait_until_it_says(cluster, "backup-key/key", "BackupsCurrent")["status"] == "False"
        cluster.edit(backup=archive)
        cluster.wait_until_ready()
        archived_writes(cluster, writer)

        with s3.stopped():
            wait_until_it_says(cluster, s3.endpoint.partition("://")[2], "BackupsCurrent")
            writer.check()
            assert cluster.is_ready()
        archived_writes(cluster, writer)
        assert len(cluster.status()["backup"]["windows"]) == 1
        assert wait_until_it_says(cluster, "up to date", "BackupsCurrent")["status"] == "True"

        revision = dump(writer, "none")[0]
        cluster.submit("QuorateBackup", "now")
        backup = cluster.outcome("QuorateBackup", "now")
        assert backup["revision"] >= revision
        stored = s3.read(backup["location"].removeprefix(f"s3://{s3.bucket}/"))
        assert (backup["size"], backup["sha256"]) == (
            len(stored),
            hashlib.sha256(stored).hexdigest(),
        )

        cluster.submit(
            OPERATION, "needless", type="RecoverQuorum", clusterID=cluster.status()["clusterID"]
        )
        assert_refused(cluster.outcome(OPERATION, "needless"), "has not lost its quorum")
        writer.check()
