"""The health check, run in Lua 5.1 as Argo CD runs it."""

import subprocess

import pytest
import yaml

from e2e.chart.files import CHART, definitions

CHECKS = yaml.safe_load((CHART / "argocd/health.yaml").read_text())["data"]


def key_for(kind):
    return f"resource.customizations.health.quorate.io_{kind}"


def health(kind, status):
    """`status` is in Lua, and the resource's generation is 2."""
    program = f"""
        local check = loadstring([[{CHECKS[key_for(kind)]}]])
        local obj = {{metadata = {{generation = 2}}, status = {status}}}
        local health = setfenv(check, {{obj = obj, ipairs = ipairs}})()
        io.write(health.status, ": ", health.message)"""
    return subprocess.check_output(["lua5.1", "-"], input=program, text=True)


def status(phase, ready, reason="Other", generation=2):
    return f"""{{phase = "{phase}", conditions = {{
        {{type = "Ready", status = "{ready}", reason = "{reason}", message = "why",
          observedGeneration = {generation}}},
        {{type = "Redundant", status = "False", observedGeneration = 2}}}}}}"""


def test_each_kind_has_a_check():
    assert CHECKS.keys() == {key_for(each["spec"]["names"]["kind"]) for each in definitions()}


@pytest.mark.parametrize("unseen", ["nil", "{}", status("Healthy", "True", generation=1)])
def test_a_spec_that_the_operator_has_not_seen_is_progressing(unseen):
    assert health("QuorateCluster", unseen).startswith("Progressing: waiting for the operator")


@pytest.mark.parametrize(
    "kind, phase, ready, reason, expected",
    [
        ("QuorateCluster", "Healthy", "True", "Healthy", "Healthy"),
        ("QuorateCluster", "Creating", "False", "Creating", "Progressing"),
        ("QuorateCluster", "Changing", "False", "Changing", "Progressing"),
        ("QuorateCluster", "Changing", "False", "Paused", "Suspended"),
        ("QuorateCluster", "Hibernated", "False", "Hibernated", "Suspended"),
        ("QuorateCluster", "Degraded", "False", "Paused", "Degraded"),
        ("QuorateCluster", "QuorumLost", "False", "QuorumLost", "Degraded"),
        ("QuorateBackup", "Succeeded", "True", "Succeeded", "Healthy"),
        ("QuorateBackup", "Expired", "False", "Expired", "Healthy"),
        ("QuorateOperation", "Running", "False", "Running", "Progressing"),
        ("QuorateOperation", "Failed", "False", "Refused", "Degraded"),
    ],
)
def test_health_follows_the_status(kind, phase, ready, reason, expected):
    assert health(kind, status(phase, ready, reason)) == f"{expected}: why"
