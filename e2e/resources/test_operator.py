"""How the operator handles odd specs. No pod runs, so a cluster waits for its first member."""

import http.client
import secrets
from urllib.parse import urlsplit

import pytest

from e2e.harness.disclosure import disclosed
from e2e.lab.api import ApiError, uid_of
from e2e.resources.authors import manifest
from e2e.resources.demo import CLUSTERS, Demo
from e2e.waiting import wait_for

BUCKET = {"bucket": "b"}
FEBRUARY_31 = "0 0 31 2 *"


@pytest.mark.parametrize(
    ("schedule", "fault"), [(FEBRUARY_31, "no such day comes"), ("0 20-4 * * *", "runs backwards")]
)
def test_a_schedule_that_a_member_would_refuse_reaches_no_pod(demo, schedule, fault):
    demo.create(backup={"s3": BUCKET, "schedule": schedule})
    message = demo.wait_for_reason("BadSchedule")
    assert "spec.backup.schedule" in message and fault in message
    assert "--backup-schedule=0 */6 * * *" in demo.arguments()


def test_pods_keep_their_schedule_until_the_next_usable_one(demo):
    demo.create(backup={"s3": BUCKET, "schedule": "@daily"})
    demo.wait_for_reason("MemberStarting")
    first = uid_of(demo.pod())
    demo.edit(backup={"schedule": FEBRUARY_31})
    assert '"@daily" is used meanwhile' in demo.wait_for_reason("BadSchedule")
    demo.edit(backup={"schedule": "@daily"})
    demo.wait_for_reason("MemberStarting")
    assert uid_of(demo.pod()) == first
    demo.edit(backup={"schedule": "0 0 29 2 *"})
    wait_for("a new pod", lambda: "--backup-schedule=0 0 29 2 *" in demo.arguments())


@pytest.mark.parametrize(
    ("kind", "spec", "answer"),
    [
        ("QuorateOperation", {"type": "Restart"}, "waiting for the cluster"),
        ("QuorateBackup", {}, "has no spec.backup"),
    ],
)
def test_a_request_for_a_cluster_that_does_not_exist_says_so_until_it_does(
    demo, kind, spec, answer
):
    plural = f"{kind.lower()}s"
    demo.api.create(plural, manifest(kind, {"cluster": "demo"} | spec), demo.namespace)

    def status():
        return demo.api.get(plural, "demo", demo.namespace)["status"]

    assert status()["phase"] == "Pending"
    assert "check that spec.cluster names a QuorateCluster" in status()["message"]
    assert [(each["type"], each["status"]) for each in status()["conditions"]] == [
        ("Ready", "Unknown")
    ]
    demo.create()
    wait_for("the operator's answer", lambda: answer in status()["message"])


ODD = '--data-dir=/x, $(HOSTNAME) $$ %2F?a=b#c {0} "q" \\ ü'


def test_odd_text_stays_one_value_in_its_own_place(demo):
    # These keys mean something in a JSON pointer, a selector or a strategic patch.
    labels = {"example.com/a.b": "c.d-e", "selector": "x"}
    annotations = {"example.com/a.b": ODD + "\n$patch: delete", "selector": "a=b,c"}
    demo.create(
        backup={"s3": BUCKET | {"prefix": ODD}},
        podTemplate={"labels": labels, "annotations": annotations},
        service={"annotations": annotations},
    )
    demo.wait_for_reason("MemberStarting")
    carriers = [each for each in demo.arguments() if "HOSTNAME" in each or "/x" in each]
    assert carriers == ["--backup-s3-prefix=" + ODD.replace("$", "$$")]
    metadata = demo.pod()["metadata"]
    assert labels.items() <= metadata["labels"].items()
    assert annotations.items() <= metadata["annotations"].items()

    def on_service():
        found = demo.api.get("services", "demo", demo.namespace)["metadata"]["annotations"]
        return {key: text for key, text in found.items() if not key.startswith("quorate.io/")}

    assert on_service() == annotations
    demo.edit(service={"annotations": {"example.com/a.b": None}})
    wait_for("the annotation to go", lambda: on_service() == {"selector": "a=b,c"})


@pytest.mark.parametrize(
    ("spec", "remedy"),
    [
        ({"podTemplate": {"labels": {"a,b": "c"}}}, "write keys such as"),
        ({"podTemplate": {"labels": {"a": "b,c=d"}}}, "write a label value"),
        ({"podTemplate": {"annotations": {"a/b/c": ""}}}, "write keys such as"),
        ({"podTemplate": {"nodeSelector": {"-a": "b"}}}, "write keys such as"),
        ({"service": {"annotations": {"a,b": ""}}}, "write keys such as"),
        ({"monitoring": {"labels": {"a,b": "c"}}}, "write keys such as"),
        ({"image": "a --privileged"}, "without spaces"),
        ({"tls": {"extraNames": ["a,IP:10.0.0.1"]}}, "write a DNS name"),
        ({"tls": {"caSecretName": "../other/secrets/ca"}}, "name of a Secret"),
        ({"auth": {"rootPasswordSecretRef": {"name": "a?watch=1"}}}, "name of a Secret"),
        ({"auth": {"rootPasswordSecretRef": {"name": "a", "key": "a\nb"}}}, "key of the Secret"),
        ({"backup": {"s3": {"bucket": "other.example.com/"}}}, "name alone"),
        ({"backup": {"s3": BUCKET | {"region": "x.example.com/"}}}, "write a region"),
        ({"backup": {"s3": BUCKET | {"endpoint": "https://a@b"}}}, "write a URL"),
        ({"backup": {"s3": BUCKET | {"endpoint": "https://a/?b"}}}, "write a URL"),
        ({"backup": {"s3": BUCKET | {"prefix": "../other"}}}, "write a folder"),
        ({"backup": {"s3": BUCKET | {"prefix": "a\r\nHost: b"}}}, "write a folder"),
        ({"bootstrap": {"fromEtcd": {"endpoints": ["http://a,http://b"]}}}, "write a URL"),
        ({"bootstrap": {"fromEtcd": {"endpoints": ["unix:///a"]}}}, "write a URL"),
        ({"bootstrap": {"fromSnapshot": {"claimName": "c", "path": "/etc/a"}}}, "relative path"),
        ({"bootstrap": {"fromSnapshot": {"s3": BUCKET, "key": "a/../../b"}}}, "relative path"),
    ],
)
def test_text_that_could_not_stay_text_is_refused(plane, spec, remedy):
    with pytest.raises(ApiError, match=remedy):
        plane.api.create(CLUSTERS, manifest("QuorateCluster", spec), "default", dryRun="All")


@pytest.mark.parametrize(
    "spec",
    [
        {"auth": {"rootPasswordSecretRef": {"name": "theirs"}}},
        {"tls": {"caSecretName": "theirs"}},
        {"tls": {"serverSecretName": "theirs"}},
    ],
)
def test_a_secret_that_is_unusable_is_named_and_not_quoted(demo, spec):
    values = {key: secrets.token_hex(50) for key in ("password", "tls.key")}
    values["tls.crt"] = values["tls.key"]
    demo.api.create(
        "secrets", {"metadata": {"name": "theirs"}, "stringData": values}, demo.namespace
    )
    demo.create(**spec)
    assert "Secret theirs" in demo.wait_for_reason("StepFailed", "SecretUnusable")


def test_a_secret_in_an_event_would_be_found(plane, operator, namespace):
    demo = Demo(plane, namespace)
    demo.create()
    demo.pod()
    stored = plane.api.get("secrets", "demo-root", namespace)["data"]
    event = {"metadata": {"name": "slip"}, "involvedObject": {"namespace": namespace}}
    plane.api.create("events", event | {"message": stored["password"]}, namespace)
    assert disclosed(plane.api, namespace, {}) == ["password of demo-root is in events"]


def test_the_operators_own_port_serves_three_pages_and_no_secret(plane, demo):
    demo.create()
    demo.pod()
    connection = http.client.HTTPConnection(urlsplit(plane.metrics_url).netloc, timeout=30)
    pages = {}
    for path in ["/metrics", "/livez", "/readyz", "/", "/debug/pprof/", "/v3/kv/range"]:
        connection.request("GET", path)
        response = connection.getresponse()
        pages[path] = response.read().decode()
        assert response.status == (200 if len(pages) <= 3 else 404)
    connection.close()
    assert pages["/"] == "there are only /metrics, /livez and /readyz\n"
    assert not disclosed(plane.api, demo.namespace, pages)


def test_extra_flags_and_variables_reach_the_pod_but_none_that_the_operator_sets(demo):
    variable = {"name": "https_proxy", "value": "http://proxy:3128"}
    demo.create(
        config={"extraArgs": ["--log-format=json"]},
        podTemplate={"env": [variable]},
        audit={},
        backup={"s3": BUCKET | {"caSecretName": "ca"}},
    )
    *own, extra = sorted(demo.arguments(), key=lambda flag: flag == "--log-format=json")
    assert extra == "--log-format=json" and "--audit-level=writes" in own
    assert variable in demo.pod()["spec"]["containers"][0]["env"]
    for flag in [*own, "--force-new-cluster", "--experimental-peer-skip-client-san-verification"]:
        with pytest.raises(ApiError, match="the operator sets this flag"):
            demo.edit(config={"extraArgs": [flag]})
    with pytest.raises(ApiError, match="as one item"):
        demo.edit(config={"extraArgs": ["--log-format", "json"]})
    with pytest.raises(ApiError, match="not in ETCD_ variables"):
        demo.edit(podTemplate={"env": [{"name": "ETCD_FORCE_NEW_CLUSTER", "value": "true"}]})
