"""A real Prometheus finds the series of every alert rule and every panel."""

import json
import re

import pytest

from e2e.chart.files import DASHBOARD, alert_rules
from e2e.harness.installation import NAMESPACE
from e2e.harness.lab import NODES
from e2e.harness.prometheus import KINDS, define_kinds, prometheus_on
from e2e.kubernetes.checks import explanation
from e2e.kubernetes.disasters import archive_in
from e2e.waiting import wait_for


def selectors_of(expression):
    """Each metric's name with its label matchers. A name is any word that is not part of PromQL."""
    bare = re.sub(r"\b(by|on) \([^)]*\)|\[\w+\]", "", expression)
    found = re.findall(r"\b[a-z]\w*\b(?!\s*\()(?:\{[^}]*\})?", bare)
    selectors = set(found) - {"and", "or", "unless"}
    assert selectors, expression
    return selectors


def dashboard_queries(cluster):
    dashboard = json.loads(DASHBOARD.read_text())
    queries = [t["expr"] for panel in dashboard["panels"] for t in panel.get("targets", [])]
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            # Only a series that has the label is left.
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            queries.append(f"{series} unless on ({label}) vector(1)")
    values = {"namespace": cluster.namespace, "quorate_cluster": "demo", "__rate_interval": "1m"}
    return {re.sub(r"\$(\w+)", lambda name: values[name[1]], query) for query in queries}


@pytest.fixture
def clean_up(lab, operator):
    yield
    operator.upgrade()
    names = [f"{plural}.monitoring.coreos.com" for plural in KINDS]
    lab.run("kubectl", "delete", "crd", *names, "--ignore-not-found")


def test_every_query_finds_its_series(lab, operator, cluster, s3, clean_up, tmp_path):
    # With nowhere to run, the cluster stays in its first operation until Prometheus has seen it.
    lab.schedule_only_on([])
    cluster.apply(
        monitoring={"podMonitor": True, "labels": {"release": "main"}},
        backup=archive_in(s3, cluster) | {"verifySchedule": "@daily"},
        audit={"level": "Writes"},
    )
    cluster.submit("QuorateRole", "reader", permissions=[{"prefix": "a", "access": "Read"}])
    cluster.wait("the remedy", lambda: "install the Prometheus operator" in explanation(cluster))

    define_kinds(lab)
    operator.upgrade("monitoring.podMonitor=true", "monitoring.alerts=true")
    cluster.wait("the PodMonitor", lambda: cluster.objects("podmonitors"))
    assert cluster.get("podmonitors", "demo")["metadata"]["labels"]["release"] == "main"

    with prometheus_on(lab, tmp_path) as prometheus:
        operation = "quorate_cluster_operation_start_timestamp_seconds"
        cluster.wait("the creation to be seen", lambda: prometheus.has_had(operation))
        lab.schedule_only_on(NODES)
        cluster.wait_until_ready()
        prometheus.discover()

        missing = dashboard_queries(cluster)
        missing |= {selector for rule in alert_rules() for selector in selectors_of(rule["expr"])}
        asleep = 'quorate_cluster_condition{reason="Hibernated"}'
        missing.remove(asleep)

        def all_found():
            missing.difference_update([each for each in missing if prometheus.has_had(each)])
            assert not missing, sorted(missing)
            return True

        wait_for("every query's series", all_found, interval=1, ignoring=(AssertionError,))

        leaders = prometheus.query(f'quorate_operator_leader{{namespace="{NAMESPACE}"}}')
        assert sorted(each["value"][1] for each in leaders) == ["0", "1"]
        own = f'{{namespace="{cluster.namespace}", quorate_cluster="demo"}}'
        cluster.wait(
            "three voters, counted once",
            lambda: prometheus.query(f"sum(quorate_cluster_healthy_voters{own}) == 3"),
        )
        rules = [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]
        assert [rule["health"] for rule in rules] == ["ok"] * len(alert_rules())

        cluster.edit(monitoring={"podMonitor": False})
        cluster.wait("the PodMonitor to go", lambda: not cluster.objects("podmonitors"))

        cluster.edit(hibernated=True)
        cluster.wait("the hibernation to be seen", lambda: prometheus.has_had(asleep))
