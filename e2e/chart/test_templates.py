"""The manifests that Helm renders from the values."""

import json
import shutil

import pytest
import yaml

from e2e.chart.files import ALERTS, CHART, DASHBOARD, definitions, only, render
from e2e.harness.lab import ROOT, CommandError
from e2e.saved import by_notepad


def pod_of(objects, kind="Deployment"):
    return only(objects, kind)["spec"]["template"]["spec"]


def arguments_of(objects):
    return pod_of(objects)["containers"][0]["args"]


def test_by_default_nothing_needs_another_product_and_no_hook_runs():
    kinds = {"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "ServiceAccount"}
    kinds.add("Deployment")
    policy = {"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"}
    assert {each["kind"] for each in render()} == kinds | policy
    assert {each["kind"] for each in render(admissionPolicy={"enabled": False})} == kinds


@pytest.mark.parametrize(
    "repository, mirrored",
    [
        ("localhost/quorate", "quorate"),
        ("old.example.com/team/quorate", "team/quorate"),
        ("old:5000/quorate", "quorate"),
        ("team/quorate", "team/quorate"),
    ],
)
def test_one_registry_and_pull_secret_serve_all_images(repository, mirrored):
    objects = render(
        "--is-upgrade",
        imageRegistry="example.com:5000/mirror/",
        imagePullSecrets=[{"name": "pull"}],
        image={"tag": "1.10"},
        memberImage={"repository": repository, "tag": "2"},
    )
    for pod in (pod_of(objects), pod_of(objects, "Job")):
        assert pod["containers"][0]["image"] == "example.com:5000/mirror/quorate-operator:1.10"
        assert pod["imagePullSecrets"] == [{"name": "pull"}]
    assert f"--member-image=example.com:5000/mirror/{mirrored}:2" in arguments_of(objects)
    assert "--member-pull-secret=pull" in arguments_of(objects)


def test_in_one_namespace_all_that_is_granted_outside_is_to_read_what_has_none():
    objects = render(watchNamespace="shop")
    assert "--watch-namespace=shop" in arguments_of(objects)
    outside = only(objects, "ClusterRole")["rules"]
    assert {verb for rule in outside for verb in rule["verbs"]} == {"get", "list", "watch"}
    resources = {resource for rule in outside for resource in rule["resources"]}
    assert resources == {"nodes", "persistentvolumes", "storageclasses"}
    roles = {o["metadata"]["namespace"]: o["rules"] for o in objects if o["kind"] == "Role"}
    assert roles["shop"] + outside == only(render(), "ClusterRole")["rules"]


def test_releases_for_two_namespaces_share_no_cluster_wide_name():
    def names(namespace):
        objects = render(watchNamespace=namespace)
        return {o["metadata"]["name"] for o in objects if "namespace" not in o["metadata"]}

    assert names("shop").isdisjoint(names("bank"))


def test_an_upgrade_carries_every_crd_and_may_write_no_other():
    hooks = [each for each in render("--is-upgrade") if "annotations" in each["metadata"]]
    assert json.loads(only(hooks, "ConfigMap")["data"]["crds.json"]) == definitions()
    (rule,) = only(hooks, "ClusterRole")["rules"]
    assert rule["resourceNames"] == [each["metadata"]["name"] for each in definitions()]
    assert render("--is-upgrade", crds={"update": False}) == render()


def test_each_crd_has_its_link_in_the_top_folder():
    assert {link.resolve() for link in ROOT.glob("crds/*")} == set(CHART.glob("crds/*"))


def test_the_values_of_a_chart_without_the_optional_sections_can_be_reused(tmp_path):
    chart = shutil.copytree(CHART, tmp_path / "chart")
    values = yaml.safe_load((chart / "values.yaml").read_text())
    sections = ("crds", "admissionPolicy", "monitoring", "networkPolicy")
    for key in ("imageRegistry", "watchNamespace", *sections):
        del values[key]
    (chart / "values.yaml").write_text(yaml.dump(values))
    for more in ({}, {"networkPolicy": {"enabled": True}, "monitoring": {"alerts": True}}):
        assert render("--is-upgrade", chart=chart, **more) == render("--is-upgrade", **more)


def test_the_rules_and_the_dashboard_arrive_unchanged():
    objects = render(monitoring={"alerts": True, "dashboard": True, "labels": {"release": "1"}})
    rules = only(objects, "PrometheusRule")
    assert rules["spec"] == yaml.safe_load(ALERTS.read_text())
    assert rules["metadata"]["labels"]["release"] == "1"
    assert only(objects, "ConfigMap")["data"]["quorate.json"] == DASHBOARD.read_text()


def test_the_network_policy_covers_the_operator_and_opens_the_ports_that_it_uses():
    prometheus = {"namespaceSelector": {"matchLabels": {"team": "monitoring"}}}
    settings = {"enabled": True, "metricsFrom": [prometheus], "apiServerPorts": [8443]}
    objects = render(networkPolicy=settings)
    policy = only(objects, "NetworkPolicy")["spec"]
    assert policy["podSelector"] == only(objects, "Deployment")["spec"]["selector"]
    (metrics,) = pod_of(objects)["containers"][0]["ports"]
    ports = [{"protocol": "TCP", "port": metrics["containerPort"]}]
    assert policy["ingress"] == [{"ports": ports, "from": [prometheus]}]
    assert {p["port"] for rule in policy["egress"] for p in rule["ports"]} == {8443, 53, 2382}


def test_values_from_notepad_mean_the_same(tmp_path):
    file = tmp_path / "values.yaml"
    file.write_bytes(by_notepad("replicas: 5\nwatchNamespace: shop\n"))
    assert render(f"--values={file}") == render(replicas=5, watchNamespace="shop")


@pytest.mark.parametrize(
    "values, culprit",
    [
        ({"replica": 1}, "replica"),
        ({"replicas": "2"}, "replicas"),
        ({"leaderElection": {"leaseSeconds": "30s"}}, "leaseSeconds"),
        ({"crds": {"update": "false"}}, "update"),
        ({"watchNamespace": "shop\n"}, "watchNamespace"),
        ({"image": {"tag": 1.10}}, "tag"),
        ({"image": {"repository": "example.com/operator:1"}}, "repository"),
        ({"imageRegistry": "https://example.com"}, "imageRegistry"),
        ({"imagePullSecrets": ["pull"]}, "imagePullSecrets"),
        ({"watchNamespace": "shop,bank"}, "watchNamespace"),
        ({"monitoring": {"podmonitor": True}}, "podmonitor"),
        ({"leaderElection": {"retrySeconds": 10}}, "retrySeconds < renewDeadlineSeconds"),
    ],
)
def test_a_bad_value_is_refused_by_name(values, culprit):
    with pytest.raises(CommandError, match=culprit):
        render(**values)
