"""A real Prometheus on the lab. This file stands in for the Prometheus operator, which the lab
lacks."""

import http.client
import json
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import yaml

from e2e.compat.programs import Program
from e2e.harness.lab import Lab, address_of
from e2e.lab.api import Object, name_of, uid_of
from e2e.waiting import wait_for

# On the loopback of the lab's own network.
ADDRESS = "127.0.0.1:9090"
KINDS = {"podmonitors": "PodMonitor", "prometheusrules": "PrometheusRule"}


def define_kinds(lab: Lab) -> None:
    """Installs stand-ins for the Prometheus operator's CRDs, which take any fields."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    for plural, kind in KINDS.items():
        spec = {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"plural": plural, "kind": kind},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        }
        name = f"{plural}.monitoring.coreos.com"
        head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
        lab.apply(head | {"metadata": {"name": name}, "spec": spec})
        lab.run("kubectl", "wait", "--for=condition=Established", f"crd/{name}")


def _scrape_job(monitor: Object) -> Object:
    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
    return {
        "job_name": f"{monitor['metadata']['namespace']}/{name_of(monitor)}",
        "honor_labels": endpoint.get("honorLabels", False),
        "file_sd_configs": [{"files": [f"{uid_of(monitor)}.json"]}],
        "relabel_configs": [
            {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in relabeling.items()}
            for relabeling in endpoint["relabelings"]
        ],
    }


def _targets(lab: Lab, monitor: Object) -> Iterator[Object]:
    """The targets that Kubernetes service discovery would give. Debian's Prometheus lacks it."""
    namespace = monitor["metadata"]["namespace"]
    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
    selector = ",".join(map("=".join, monitor["spec"]["selector"]["matchLabels"].items()))
    for pod in lab.api.list("pods", namespace, labelSelector=selector):
        labels = {"namespace": namespace, "pod": name_of(pod)}
        for key, value in pod["metadata"]["labels"].items():
            labels["__meta_kubernetes_pod_label_" + re.sub(r"\W", "_", key)] = value
        for port in pod["spec"]["containers"][0]["ports"]:
            if port["name"] == endpoint["port"] and "podIP" in pod["status"]:
                yield {"targets": [f"{address_of(pod)}:{port['containerPort']}"], "labels": labels}


class Prometheus:
    def __init__(self, lab: Lab, folder: Path):
        self._lab = lab
        self._folder = folder

    def discover(self) -> None:
        """From now on, Prometheus scrapes the pods that the PodMonitors select at this moment."""
        for monitor in self._lab.api.list("podmonitors"):
            (self._folder / "next").write_text(json.dumps(list(_targets(self._lab, monitor))))
            (self._folder / "next").rename(self._folder / f"{uid_of(monitor)}.json")

    def get(self, path: str, **query: str) -> Any:
        with self._lab.network(), closing(http.client.HTTPConnection(ADDRESS, timeout=60)) as link:
            link.request("GET", f"/api/v1/{path}?{urlencode(query)}")
            response = link.getresponse()
            body = response.read()
        if response.status == 503:
            raise ConnectionError("Prometheus is starting")
        assert response.status == 200, f"{query}: {body!r}"
        return json.loads(body)["data"]

    def query(self, expression: str) -> list[Object]:
        return self.get("query", query=expression)["result"]

    def has_had(self, expression: str) -> bool:
        """Whether the query has returned a series at any time since Prometheus started."""
        return bool(self.query(f"({expression})[10m:1s]"))


@contextmanager
def prometheus_on(lab: Lab, folder: Path) -> Iterator[Prometheus]:
    """A Prometheus that follows the PodMonitors and PrometheusRules that exist now."""
    for number, rules in enumerate(lab.api.list("prometheusrules")):
        (folder / f"rules-{number}.yaml").write_text(yaml.dump(rules["spec"]))
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules-*.yaml"],
        "scrape_configs": [_scrape_job(each) for each in lab.api.list("podmonitors")],
    }
    (folder / "prometheus.yaml").write_text(yaml.dump(config))
    command = [
        "prometheus",
        f"--config.file={folder}/prometheus.yaml",
        f"--storage.tsdb.path={folder}/series",
        f"--web.listen-address={ADDRESS}",
    ]
    prometheus = Prometheus(lab, folder)
    prometheus.discover()
    with lab.network():
        program = Program(command, folder / "prometheus.log")
    with program:

        def scraping() -> object:
            program.require_running()
            return prometheus.query("up == 1")

        wait_for("Prometheus's first scrape", scraping, interval=0.5, ignoring=(OSError,))
        yield prometheus
