"""No privilege escalation through the operator: the chart's policy checks the author's rights."""

import functools
import re

import pytest
import yaml

from e2e.chart.files import definitions
from e2e.harness.lab import ROOT as PROJECT
from e2e.resources.authors import Author, manifest
from e2e.waiting import wait_for

CLUSTER, USER, ROLE = "QuorateCluster", "QuorateUser", "QuorateRole"
OPERATION, BACKUP, QUOTA = "QuorateOperation", "QuorateBackup", "QuorateQuota"

PODS, SERVICES, SECRETS = "create pods", "create services", "create secrets"
PVCS = "delete persistentvolumeclaims"
ROOT, THEIRS = "get secrets/demo-root", "get secrets/theirs"
ALL = {PODS, SERVICES, SECRETS, PVCS, ROOT, THEIRS}

S3 = {"bucket": "b", "endpoint": "https://s3.example.com"}
BUCKETS = {"s3": S3, "gcs": S3, "azure": {"account": "acme", "container": "c"}}
BUCKET_SECRETS = [
    {kind: bucket | {key: "theirs"}}
    for kind, bucket in BUCKETS.items()
    for key in ("credentialsSecretName", "caSecretName")
]
VOLUME = {"volume": {"claimName": "other-1"}}
SERVICE_FIELDS = {
    "annotations": {"example.com/hostname": "bank"},
    "labels": {"a": "b"},
    "trafficDistribution": "PreferClose",
}
BALANCER = {
    "type": "LoadBalancer",
    "nodePort": 30000,
    "externalTrafficPolicy": "Local",
    "loadBalancerClass": "a",
    "loadBalancerSourceRanges": ["10.0.0.0/8"],
}
ARCHIVE_SECRETS = [*BUCKET_SECRETS, {"s3": S3, "encryptionSecretName": "theirs"}]
ETCD = {"endpoints": ["https://other:2379"]}
FROM_SECRET = {"secretKeyRef": {"name": "theirs", "key": "key"}}
OF_DEMO = {"cluster": "demo"}

# The rights that a spec requires of its author: all of these, and no more.
TABLE = [
    (CLUSTER, {}, set()),
    (CLUSTER, {"replicas": 5, "paused": True, "hibernated": True}, set()),
    (CLUSTER, {"storage": {"size": "20Gi", "storageClassName": "fast"}}, set()),
    (CLUSTER, {"resources": {"limits": {"cpu": 1}}, "placement": {"spread": "Required"}}, set()),
    (CLUSTER, {"config": {"logLevel": "debug"}, "maintenance": {"autoCompaction": "off"}}, set()),
    (CLUSTER, {"proxy": {"replicas": 1}, "monitoring": {"podMonitor": True}}, set()),
    (CLUSTER, {"recovery": {"memberReplacement": {"enabled": False}}}, set()),
    (CLUSTER, {"recovery": {"quorumLoss": {"policy": "FromSurvivor"}}}, {ROOT}),
    (CLUSTER, {"auth": {"tokenTTL": "1m"}, "tls": {"extraNames": ["etcd.example.com"]}}, set()),
    (CLUSTER, {"tls": {"certificateLifetime": "24h", "rotationGrace": "1m"}}, set()),
    (CLUSTER, {"image": "example.com/mine"}, {PODS}),
    (CLUSTER, {"podTemplate": {"serviceAccountName": "admin"}}, {PODS}),
    (CLUSTER, {"podTemplate": {"imagePullSecrets": [{"name": "pull"}]}}, {PODS}),
    (CLUSTER, {"podTemplate": {"env": [{"name": "https_proxy", "value": "x"}]}}, {PODS}),
    (CLUSTER, {"podTemplate": {"env": [{"name": "A", "valueFrom": FROM_SECRET}]}}, {PODS}),
    (CLUSTER, {"config": {"extraArgs": ["--log-format=json"]}}, {PODS, ROOT}),
    (CLUSTER, {"audit": {"level": "All"}}, {ROOT}),
    (CLUSTER, {"service": {"type": "LoadBalancer"}}, {SERVICES}),
    (CLUSTER, {"service": BALANCER}, {SERVICES}),
    *((CLUSTER, {"service": {key: value}}, {SERVICES}) for key, value in SERVICE_FIELDS.items()),
    (CLUSTER, {"service": {"externalAddress": {"host": "example.com"}}}, {ROOT}),
    (CLUSTER, {"backup": VOLUME}, {PODS, ROOT}),
    (CLUSTER, {"bootstrap": {"fromArchive": VOLUME}}, {PODS}),
    (CLUSTER, {"follow": {"archive": VOLUME}}, {PODS, ROOT}),
    (CLUSTER, {"storage": {"whenDeleted": "Delete"}}, {PVCS}),
    (CLUSTER, {"auth": {"enabled": False}}, {ROOT}),
    (CLUSTER, {"auth": {"rootPasswordSecretRef": {"name": "theirs"}}}, {ROOT, THEIRS}),
    (CLUSTER, {"tls": {"enabled": False}}, {ROOT}),
    (CLUSTER, {"tls": {"clientCertificates": "Optional"}}, {ROOT}),
    (CLUSTER, {"tls": {"caSecretName": "theirs"}}, {ROOT, THEIRS}),
    (CLUSTER, {"tls": {"serverSecretName": "theirs"}}, {ROOT, THEIRS}),
    (CLUSTER, {"backup": {"s3": S3, "schedule": "@daily", "retention": "1h"}}, {PODS, ROOT}),
    *((CLUSTER, {"backup": each}, {PODS, ROOT, THEIRS}) for each in ARCHIVE_SECRETS),
    (CLUSTER, {"bootstrap": {"fromArchive": {"s3": S3}}}, {PODS}),
    *((CLUSTER, {"bootstrap": {"fromArchive": each}}, {PODS, THEIRS}) for each in ARCHIVE_SECRETS),
    (CLUSTER, {"bootstrap": {"fromSnapshot": {"claimName": "other-1", "path": "a"}}}, {PODS}),
    *(
        (CLUSTER, {"bootstrap": {"fromSnapshot": each | {"key": "a"}}}, {PODS, THEIRS})
        for each in BUCKET_SECRETS
    ),
    (CLUSTER, {"bootstrap": {"fromEtcd": ETCD}}, {PODS}),
    (CLUSTER, {"bootstrap": {"fromEtcd": ETCD | {"secretName": "theirs"}}}, {PODS, THEIRS}),
    (CLUSTER, {"follow": ETCD}, {PODS, ROOT}),
    (CLUSTER, {"follow": ETCD | {"secretName": "theirs"}}, {PODS, ROOT, THEIRS}),
    *((CLUSTER, {"follow": {"archive": each}}, {PODS, ROOT, THEIRS}) for each in ARCHIVE_SECRETS),
    (USER, OF_DEMO, {ROOT}),
    (USER, OF_DEMO | {"roles": ["root"]}, {ROOT}),
    (USER, OF_DEMO | {"passwordSecretRef": {"name": "theirs", "key": "token"}}, {ROOT, THEIRS}),
    (USER, OF_DEMO | {"secretTemplate": {"name": "other-4-tls"}}, {ROOT, SECRETS}),
    (USER, OF_DEMO | {"secretTemplate": {"labels": {"a": "b"}}}, {ROOT, SECRETS}),
    (USER, OF_DEMO | {"secretTemplate": {"annotations": {"a": "b"}}}, {ROOT, SECRETS}),
    (ROLE, OF_DEMO, {ROOT}),
    (ROLE, OF_DEMO | {"permissions": [{"prefix": "", "access": "Read"}]}, {ROOT}),
    (OPERATION, OF_DEMO | {"type": "Restore", "clusterID": "a", "revision": 1}, {ROOT}),
    (OPERATION, OF_DEMO | {"type": "Restore", "clusterID": "a", "timeline": "t"}, {ROOT}),
    (
        OPERATION,
        OF_DEMO | {"type": "Restore", "clusterID": "a", "time": "2027-01-04T10:00:00Z"},
        {ROOT},
    ),
    (OPERATION, OF_DEMO | {"type": "RecoverQuorum", "clusterID": "a"}, {ROOT}),
    (OPERATION, OF_DEMO | {"type": "Promote", "clusterID": "a", "force": True}, {ROOT}),
    (OPERATION, OF_DEMO | {"type": "MoveLeader", "member": "demo-1"}, set()),
    (OPERATION, OF_DEMO | {"type": "RotateRootPassword"}, set()),
    (BACKUP, OF_DEMO, set()),
    (QUOTA, OF_DEMO | {"prefix": "a", "storage": "1Mi"}, {ROOT}),
    (QUOTA, OF_DEMO | {"user": "a", "requestsPerSecond": 1}, {ROOT}),
]


@pytest.fixture
def author_with(plane, guarded):
    make = functools.cache(lambda rights: Author(plane, guarded, rights))
    return lambda *rights: make(frozenset(rights))


def store(plane, namespace, kind, spec):
    plane.api.create(f"{kind.lower()}s", manifest(kind, spec), namespace)


def paths_in(value, path=()):
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield (*path, key)
        yield from paths_in(inner, (*path, key))


def fields_of(schema, path=()):
    for key, inner in schema.get("properties", {}).items():
        yield (*path, key)
        yield from fields_of(inner, (*path, key))


def test_the_table_has_each_section_and_each_field_that_could_lend_a_right():
    tried = {(kind, *path) for kind, spec, _ in TABLE for path in paths_in(spec)}
    for definition in definitions():
        schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        for path in fields_of(schema["properties"]["spec"]):
            mixed = path[0] in ("auth", "tls", "service", "storage", "bootstrap") and len(path) == 2
            if len(path) == 1 or mixed or re.search("secret|claim|account", path[-1], re.I):
                assert (definition["spec"]["names"]["kind"], *path) in tried


def test_a_new_resource_requires_exactly_the_rights_that_it_would_lend(author_with):
    for kind, spec, rights in TABLE:
        assert author_with(*rights).create(kind, spec) == "", spec
        for right in rights:
            refusal = author_with(*ALL - {right}).create(kind, spec)
            assert f"you need the right to {right} in this namespace" in refusal, spec


def test_an_edit_requires_the_same(plane, guarded, author_with):
    for kind, spec in [(CLUSTER, {}), (USER, OF_DEMO), (ROLE, OF_DEMO)]:
        store(plane, guarded, kind, spec)
    for kind, spec, rights in TABLE:
        if kind in (OPERATION, BACKUP, QUOTA) or spec in (OF_DEMO, {"tls": {"enabled": False}}):
            continue
        assert author_with(*rights).patch(kind, {"spec": spec}) == "", spec
        for right in rights:
            refusal = author_with(*ALL - {right}).patch(kind, {"spec": spec})
            assert f"you need the right to {right} in this namespace" in refusal, spec


def test_only_root_may_delete_a_cluster_with_an_audit_log(plane, guarded, author_with):
    store(plane, guarded, CLUSTER, {})
    author = author_with()
    assert author.delete(CLUSTER) == ""
    plane.api.patch("quorateclusters", "demo", {"spec": {"audit": {"level": "All"}}}, guarded)
    assert f"you need the right to {ROOT}" in wait_for("the policy", lambda: author.delete(CLUSTER))
    assert author_with(ROOT).delete(CLUSTER) == ""


# It makes as many checks as any spec can.
ARCHIVE = {
    "s3": BUCKET_SECRETS[0]["s3"] | BUCKET_SECRETS[1]["s3"],
    "encryptionSecretName": "theirs",
}
EVERYTHING = {
    "image": "example.com/mine",
    "podTemplate": {"serviceAccountName": "admin"},
    "service": {"type": "NodePort"},
    "storage": {"whenDeleted": "Delete"},
    "auth": {"rootPasswordSecretRef": {"name": "theirs"}},
    "tls": {"caSecretName": "theirs", "serverSecretName": "theirs"},
    "backup": ARCHIVE,
    "bootstrap": {"fromArchive": ARCHIVE},
    "follow": {"archive": ARCHIVE | {"s3": ARCHIVE["s3"] | {"prefix": "other"}}},
}


def test_who_holds_the_rights_may_set_everything_at_once_and_apply_each_example(author_with):
    assert author_with(*ALL).create(CLUSTER, EVERYTHING) == ""
    editor = author_with(PODS, SERVICES, SECRETS, PVCS, "get secrets")
    examples = [
        each
        for path in PROJECT.glob("docs/examples/*.yaml")
        for each in yaml.safe_load_all(path.read_text())
        if each["kind"].startswith("Quorate")
    ]
    assert examples
    for each in examples:
        assert editor.create(each["kind"], each.get("spec", {}), each["metadata"]["name"]) == ""


def test_what_another_has_set_stays_but_cannot_be_turned_to_a_new_use(plane, guarded, author_with):
    store(plane, guarded, CLUSTER, EVERYTHING)
    store(plane, guarded, USER, OF_DEMO | {"passwordSecretRef": {"name": "theirs"}})

    # As the operator, a GitOps tool, the garbage collector and someone on call do.
    metadata = {"metadata": {"finalizers": ["example.com/mine"], "labels": {"a": "b"}}}
    for kind, name, patch in [
        (CLUSTER, "demo", metadata),
        (USER, "demo", metadata),
        (CLUSTER, "demo", {"spec": EVERYTHING}),
        (CLUSTER, "demo", {"spec": {"paused": True, "storage": {"whenDeleted": "Retain"}}}),
        (CLUSTER, "demo/scale", {"spec": {"replicas": 5}}),
    ]:
        assert author_with().patch(kind, patch, name) == "", patch

    elsewhere = {"s3": {"endpoint": "https://mine.example.com"}}
    for kind, spec, right in [
        (CLUSTER, {"backup": elsewhere}, THEIRS),
        (CLUSTER, {"backup": {"encryptionSecretName": None}}, ROOT),
        (CLUSTER, {"backup": None}, ROOT),
        (CLUSTER, {"bootstrap": {"fromArchive": elsewhere}}, THEIRS),
        (CLUSTER, {"auth": {"rootPasswordSecretRef": {"key": "token"}}}, THEIRS),
        (CLUSTER, {"tls": {"certificateLifetime": "87600h"}}, THEIRS),
        (CLUSTER, {"podTemplate": {"serviceAccountName": None}}, PODS),
        (USER, {"passwordSecretRef": {"key": "token"}}, THEIRS),
        (USER, {"secretTemplate": {"name": "mine"}}, THEIRS),
    ]:
        refusal = author_with(*ALL - {right}).patch(kind, {"spec": spec})
        assert f"you need the right to {right} " in refusal, spec


def test_a_right_counts_only_for_its_cluster_and_in_its_namespace(plane, guarded):
    author = Author(plane, guarded, [ROOT])
    author.grant("default", ALL)
    assert "get secrets/other-root" in author.create(USER, {"cluster": "other"})
    refusal = author.create(CLUSTER, {"image": "mine"})
    assert "to set or change spec.image you need the right to create pods" in refusal


def test_a_release_for_one_namespace_guards_that_one_alone(plane, guarded):
    inside, outside = Author(plane, guarded), Author(plane, "default")
    try:
        plane.upgrade_chart(f"watchNamespace={guarded}")
        wait_for("the new policy", lambda: not outside.is_checked() and inside.is_checked())
    finally:
        plane.upgrade_chart()
    wait_for("the old policy", outside.is_checked)
