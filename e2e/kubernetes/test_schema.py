"""What `kubectl apply` refuses, and what it says."""

import json

import pytest

from e2e.harness.cluster import Cluster, scratch_cluster
from e2e.harness.lab import CommandError
from e2e.lab.api import ApiError

DRY_RUN = "--dry-run=server"


@pytest.fixture(scope="module")
def cluster(lab, operator):
    """It is paused from the start, so it costs no pod."""
    with scratch_cluster(lab) as cluster:
        cluster.apply(paused=True)
        yield cluster


def spec_with(field, value):
    for key in reversed(field.split(".")):
        value = {key: value}
    return value


def refusal(cluster, **spec):
    with pytest.raises(CommandError) as error:
        cluster.lab.apply(cluster.manifest(**spec), DRY_RUN)
    return str(error.value)


def test_the_defaults_are_filled_in(cluster):
    spec = cluster.resource()["spec"]
    assert spec["replicas"] == 3
    assert (spec["storage"]["size"], spec["storage"]["whenDeleted"]) == ("10Gi", "Retain")
    assert spec["placement"]["spread"] == "Preferred"
    assert (spec["auth"]["enabled"], spec["auth"]["tokenTTL"]) == (True, "5m")
    assert spec["maintenance"]["autoCompaction"] == "1h"
    assert spec["tls"]["enabled"] is True
    assert spec["recovery"]["memberReplacement"] == {"enabled": True, "unreachableFor": "5m"}


@pytest.mark.parametrize(
    ("field", "value", "remedy"),
    [
        ("replicas", 0, "1, 3, 5 or 7"),
        ("replicas", 2, "1, 3, 5 or 7"),
        ("replicas", 9, "1, 3, 5 or 7"),
        ("replicas", "3", "integer"),
        ("storage.size", "10GB", "Gi"),
        ("storage.size", "0", "Gi"),
        ("storage.whenDeleted", "Keep", "Retain"),
        ("placement.spread", "Always", "Required"),
        ("auth.tokenTTL", "5 minutes", "5m"),
        ("tls.clientCertificates", "Never", "Optional"),
        ("tls.extraNames", ["etcd.example.com:2379"], "no scheme or port"),
        ("tls.certificateLifetime", "12m", "m means minutes"),
        ("tls", {"caSecretName": "other-ca"}, "another name"),
        ("recovery.memberReplacement.unreachableFor", "300", "5m"),
        ("recovery.memberReplacement.unreachableFor", "0s", "at least"),
        ("podTemplate.labels", {"quorate.io/role": "voter"}, "other keys"),
        ("podTemplate.labels", {"team": "a b"}, "letters and digits"),
        ("podTemplate.affinity", {"nodeAfinity": {}}, "unknown field"),
        ("resources.limits", {"memory": "1GB"}, "1Gi"),
        ("service.type", "ExternalName", "LoadBalancer"),
        ("config.electionTimeout", "1000", "2500ms"),
        ("config.electionTimeout", "400ms", "5 times heartbeatInterval"),
        ("config.maxRequestBytes", 1 << 30, "67108864"),
        ("config.logLevel", "verbose", "debug"),
        ("maintenance.autoCompaction", "1w", "72h"),
        ("replica", 3, "unknown field"),
    ],
)
def test_a_bad_value_is_refused_with_the_remedy(lab, cluster, field, value, remedy):
    message = refusal(Cluster(lab, cluster.namespace, "other"), **spec_with(field, value))
    assert f"spec.{field}" in message
    assert remedy in message


def test_certificates_cannot_be_required_without_tls(lab, cluster):
    tls = {"enabled": False, "clientCertificates": "Required"}
    assert "clientCertificates" in refusal(Cluster(lab, cluster.namespace, "other"), tls=tls)


@pytest.mark.parametrize("name", ["with.dot", "1st", "x" * 63])
def test_a_name_that_cannot_name_its_services_is_refused(lab, cluster, name):
    assert "characters" in refusal(Cluster(lab, cluster.namespace, name))


def test_kubectl_scale_is_limited_to_the_same_sizes(cluster):
    with pytest.raises(CommandError, match="1, 3, 5 or 7"):
        cluster.kubectl("scale", "qc/demo", "--replicas=4")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("tls.enabled", False),
    ],
)
def test_an_edit_that_clients_could_not_follow_is_refused(lab, cluster, field, value):
    spec = spec_with(field, value)
    lab.apply(Cluster(lab, cluster.namespace, "other").manifest(**spec), DRY_RUN)
    assert "cannot be changed" in refusal(cluster, paused=True, **spec)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("replicas", 7),
        ("auth.enabled", False),
        ("image", "localhost/quorate:other"),
        ("storage.size", "20Gi"),
        ("storage.storageClassName", "other"),
        ("resources", {"requests": {"cpu": "1"}}),
        ("podTemplate", {"nodeSelector": {"disk": "fast"}}),
        ("auth.tokenTTL", "10m"),
        ("tls.clientCertificates", "Required"),
        ("maintenance.autoCompaction", "off"),
        ("paused", False),
        ("storage.whenDeleted", "Delete"),
        ("recovery.memberReplacement.enabled", False),
        ("recovery.memberReplacement.unreachableFor", "1h30m"),
    ],
)
def test_other_edits_are_accepted(lab, cluster, field, value):
    manifest = cluster.manifest(**{"paused": True} | spec_with(field, value))
    shown = lab.apply(manifest, DRY_RUN, f"--output=jsonpath-as-json={{.spec.{field}}}")
    assert json.loads(shown) == [value]


BUCKET = {"bucket": "b"}


@pytest.mark.parametrize(
    ("spec", "remedy"),
    [
        ({"backup": {"s3": {"bucket": "s3://b/folder"}}}, "name alone"),
        ({"backup": {"s3": BUCKET | {"endpoint": "minio:9000"}}}, "write a URL"),
        ({"backup": {"s3": BUCKET | {"prefix": "a/../b"}}}, "write a folder"),
        ({"backup": {"s3": BUCKET, "retention": "6m"}}, "180d"),
        ({"backup": {"s3": BUCKET, "schedule": "0 24 * * *"}}, "five fields"),
        ({"backup": {"s3": BUCKET, "schedule": "0 0 0 * * *"}}, "five fields"),
        ({"recovery": {"quorumLoss": {"policy": "FromSurvivorThenBackup"}}}, "set spec.backup"),
        ({"bootstrap": {"fromSnapshot": {"claimName": "c", "path": "../x"}}}, "relative path"),
        ({"bootstrap": {"fromSnapshot": {"s3": BUCKET, "path": "x"}}}, "s3 and key"),
        ({"follow": {}}, "either endpoints or archive"),
        ({"follow": {"endpoints": ["https://old"]}}, "with a port"),
        ({"follow": {"endpoints": ["https://a:1", "http://b:1"]}}, "only https"),
        ({"follow": {"archive": {"s3": BUCKET}}, "backup": {"s3": BUCKET}}, "another prefix"),
        (
            {"bootstrap": {"fromArchive": {"s3": BUCKET}, "fromEtcd": {"endpoints": ["http://e"]}}},
            "only one",
        ),
    ],
)
def test_a_bad_backup_or_bootstrap_is_refused_with_the_remedy(cluster, spec, remedy):
    assert remedy in refusal(cluster, **spec)


@pytest.mark.parametrize("schedule", ["*/15 9-17 1,15 JAN-jun mon-5", "@daily", "@every 1h30m"])
def test_a_schedule_is_read_as_a_cron_job_would(lab, cluster, schedule):
    manifest = cluster.manifest(paused=True, backup={"s3": BUCKET, "schedule": schedule})
    assert "configured" in lab.apply(manifest, DRY_RUN)


@pytest.mark.parametrize(
    ("spec", "remedy"),
    [
        ({"type": "Restore"}, "status.clusterID"),
        ({"type": "Promote"}, "status.clusterID"),
        ({"type": "Restart", "force": True}, "only Promote"),
        ({"type": "Restart", "revision": 5}, "only Restore"),
        ({"type": "MoveLeader"}, "a member's name"),
        ({"type": "Restore", "clusterID": "ab", "time": "2027-01-04 10:00"}, "date-time"),
    ],
)
def test_a_bad_operation_is_refused_with_the_remedy(cluster, spec, remedy):
    with pytest.raises(ApiError, match=remedy):
        cluster.submit("QuorateOperation", "bad", **spec)
