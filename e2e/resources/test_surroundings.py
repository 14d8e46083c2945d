"""What the operator makes for other people's storage, networks and schedulers. No pod runs."""

import base64
import subprocess

import pytest

from e2e.lab.api import ApiError
from e2e.resources.demo import CLUSTERS
from e2e.waiting import wait_for

ROOT_SECRET = "demo-root"


@pytest.mark.parametrize(
    ("storage", "flags"),
    [
        (
            {
                "s3": {
                    "bucket": "b",
                    "serverSideEncryption": {"algorithm": "aws:kms", "kmsKeyID": "k"},
                }
            },
            ["--backup-s3-sse=aws:kms", "--backup-s3-sse-kms-key-id=k"],
        ),
        (
            {"gcs": {"bucket": "b", "prefix": "p", "credentialsSecretName": "key"}},
            [
                "--backup-url=gs://b/p",
                "--backup-storage-credentials-dir=/etc/quorate/backup-credentials",
            ],
        ),
        (
            {"azure": {"account": "acme", "container": "c"}},
            ["--backup-url=azblob://c/", "--backup-storage-account=acme"],
        ),
        (
            {"volume": {"claimName": "nfs", "prefix": "a/b"}},
            ["--backup-url=file:///archives/nfs/a/b"],
        ),
    ],
)
def test_each_kind_of_storage_reaches_the_pod(demo, storage, flags):
    demo.create(backup=storage | {"verifySchedule": "@daily"})
    assert {*flags, "--backup-verify-schedule=@daily"} <= set(demo.arguments())
    assert ("azure.workload.identity/use" in demo.pod()["metadata"]["labels"]) == (
        "azure" in storage
    )


GCS = {"gcs": {"bucket": "b"}}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"backup": {}}, "exactly one of s3, gcs"),
        ({"backup": GCS | {"s3": {"bucket": "b"}}}, "exactly one of s3, gcs"),
        ({"backup": GCS, "follow": {"archive": GCS}}, "the archive that it follows"),
        ({"backup": {"volume": {"claimName": "a", "prefix": "../b"}}}, "write a folder"),
        ({"backup": GCS | {"verifySchedule": "daily"}}, "write five fields"),
        ({"service": {"nodePort": 30000}}, "need the type NodePort"),
        ({"service": {"externalAddress": {"host": "etcd.example.com:2379"}}}, "with no port"),
    ],
)
def test_mistakes_are_refused_by_the_schema(demo, spec, message):
    with pytest.raises(ApiError, match=message):
        demo.create(**spec)


def test_the_fields_of_the_service_come_and_go(demo):
    def service():
        return demo.api.find("services", "demo", demo.namespace) or {"spec": {}}

    fields = {
        "type": "LoadBalancer",
        "loadBalancerClass": "example.com/internal",
        "loadBalancerSourceRanges": ["10.0.0.0/8", "192.168.0.0/16"],
        "externalTrafficPolicy": "Local",
    }
    demo.create(service=fields | {"nodePort": 31379, "labels": {"team": "shop"}})
    wait_for("the Service", lambda: fields.items() <= service()["spec"].items())
    assert service()["spec"]["ports"][0]["nodePort"] == 31379
    assert service()["metadata"]["labels"]["team"] == "shop"

    demo.edit(service={"loadBalancerSourceRanges": ["10.0.0.0/8"], "externalTrafficPolicy": None})
    narrower = fields | {
        "loadBalancerSourceRanges": ["10.0.0.0/8"],
        "externalTrafficPolicy": "Cluster",
    }
    wait_for("the change", lambda: narrower.items() <= service()["spec"].items())

    demo.edit(service=None)
    wait_for("a plain Service", lambda: service()["spec"]["type"] == "ClusterIP")
    demo.wait_for_reason("MemberStarting")
    assert not (fields.keys() - {"type"}) & service()["spec"].keys()
    assert "team" not in service()["metadata"]["labels"]


def test_the_outside_address_is_in_secrets_certificates_and_the_member_list(demo):
    def secret(name):
        data = (demo.api.find("secrets", name, demo.namespace) or {}).get("data", {})
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    url = "https://etcd.example.com:443"
    demo.create(service={"externalAddress": {"host": "etcd.example.com", "port": 443}})
    (advertised,) = (each for each in demo.arguments() if each.startswith("--advertise-client"))
    assert advertised.endswith(f":2379,{url}")
    assert secret(ROOT_SECRET)["externalEndpoints"] == url
    command = ["openssl", "x509", "-noout", "-ext", "subjectAltName"]
    names = subprocess.check_output(command, input=secret("demo-1-tls")["server.crt"], text=True)
    assert "DNS:etcd.example.com" in names
    demo.edit(service=None)
    wait_for("it to go", lambda: "externalEndpoints" not in secret(ROOT_SECRET))


def test_the_ports_with_their_own_tls_bypass_istio(demo):
    inbound, outbound = (
        f"traffic.sidecar.istio.io/exclude{way}boundPorts" for way in ("In", "Out")
    )
    demo.create(podTemplate={"annotations": {inbound: "2381"}})
    annotations = demo.pod()["metadata"]["annotations"]
    assert (annotations[inbound], annotations[outbound]) == ("2381,2380,2382", "2380,2382")


def unschedulable(demo, message):
    demo.pod()
    condition = {"type": "PodScheduled", "status": "False", "message": message}
    demo.api.patch("pods", "demo-1/status", {"status": {"conditions": [condition]}}, demo.namespace)


def wait_for_cause(demo, reason):
    def status():
        return demo.api.get(CLUSTERS, "demo", demo.namespace)["status"]

    wait_for(reason, lambda: status()["reason"] == reason, ignoring=(KeyError,))
    return status()["conditions"][0]["message"]


def test_a_storage_class_that_does_not_exist_is_named(demo):
    demo.create(storage={"storageClassName": "fats"})
    wait_for_cause(demo, "MemberStarting")
    unschedulable(demo, "pod has unbound immediate PersistentVolumeClaims")
    assert "there is no StorageClass fats" in wait_for_cause(demo, "StorageClassMissing")


def test_too_few_nodes_for_the_spread_are_named(demo):
    storage_class = {"metadata": {"name": demo.namespace}, "provisioner": "example.com/disks"}
    demo.api.create("storageclasses", storage_class)
    demo.create(storage={"storageClassName": demo.namespace}, placement={"spread": "Required"})
    unschedulable(demo, "0/2 nodes are available: 2 node(s) didn't match pod anti-affinity rules.")
    assert "add a node, or write Preferred" in wait_for_cause(demo, "TooFewNodes")


def test_the_service_follows_the_cluster_although_its_fields_are_refused(demo):
    def selector():
        return (
            (demo.api.find("services", "demo", demo.namespace) or {})
            .get("spec", {})
            .get("selector")
        )

    demo.create()
    wanted = wait_for("the Service", selector)
    demo.edit(service={"type": "NodePort", "nodePort": 2379})
    demo.wait_for_reason("StepFailed")
    # As after a recovery, when it still selects the members with the old id.
    stale = {"spec": {"selector": {"quorate.io/cluster-id": "1"}}}
    demo.api.patch("services", "demo", stale, demo.namespace)
    wait_for("the selector", lambda: selector() == wanted)


@pytest.mark.parametrize(
    ("spec", "policy"),
    [
        ({}, "FallbackToLogsOnError"),
        ({"audit": {"level": "All"}}, "File"),
        ({"config": {"extraArgs": ["--warning-apply-duration=1s"]}}, "File"),
    ],
)
def test_a_log_that_may_have_keys_stays_out_of_the_pods_status(demo, spec, policy):
    demo.create(**spec)
    assert demo.pod()["spec"]["containers"][0]["terminationMessagePolicy"] == policy
