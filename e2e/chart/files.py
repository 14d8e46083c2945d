"""The chart's files, and the manifests that Helm renders from them."""

import json
import subprocess
from pathlib import Path

import yaml

from e2e.harness.lab import ROOT, CommandError
from e2e.lab.api import Object

CHART = ROOT / "charts/quorate"
ALERTS = CHART / "monitoring/alerts.yaml"
DASHBOARD = CHART / "monitoring/dashboard.json"


def alert_rules() -> list[Object]:
    groups = yaml.safe_load(ALERTS.read_text())["groups"]
    return [rule for group in groups for rule in group["rules"]]


def definitions() -> list[Object]:
    return [yaml.safe_load(path.read_text()) for path in sorted(CHART.glob("crds/*.yaml"))]


def render(*flags: str, chart: Path = CHART, **values: object) -> list[Object]:
    """What `helm template` gives for the release `quorate` in the namespace `system`."""
    command = ["helm", "template", "quorate", str(chart), "-n", "system", "--values=-", *flags]
    result = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    if result.returncode != 0:
        raise CommandError(result.stderr)
    return [each for each in yaml.load_all(result.stdout, yaml.CSafeLoader) if each]


def only(objects: list[Object], kind: str) -> Object:
    (found,) = (each for each in objects if each["kind"] == kind)
    return found
