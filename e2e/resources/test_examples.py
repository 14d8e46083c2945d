"""A real API server accepts every manifest in the manual, and the chart every set of values."""

import subprocess

import pytest
import yaml

from e2e.chart.files import render
from e2e.manual.examples import Example, examples

MANIFESTS = [each for each in examples() if not each.is_chart_values()]
VALUES = [each for each in examples() if each.is_chart_values()]


@pytest.fixture
def apply(plane, guarded, tmp_path):
    def run(example):
        file = tmp_path / "example.yaml"
        file.write_text(example.manifest())
        verb = ["create"] if "generateName" in example.text else ["apply", "--server-side"]
        flags = ["--validate=strict", "--dry-run=server", "--output=name", "-n", guarded]
        return plane.kubectl(*verb, *flags, "-f", str(file)).splitlines()

    return run


@pytest.mark.parametrize("example", MANIFESTS, ids=lambda example: example.place)
def test_a_manifest_is_accepted(apply, example):
    assert len(apply(example)) == len(list(yaml.safe_load_all(example.text)))


@pytest.mark.parametrize("example", VALUES, ids=lambda example: example.place)
def test_values_are_accepted(example):
    assert render(**yaml.safe_load(example.text))


def test_a_misspelt_field_is_not(apply, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        apply(Example("", "spec: {proxy: {replica: 2}}"))
    assert "spec.proxy.replica" in capfd.readouterr().err


def test_each_form_of_example_is_found():
    texts = "\n".join(each.text for each in MANIFESTS if ".md:" in each.place)
    assert "RotateCA" in texts, "a block of YAML"
    assert "RecoverQuorum" in texts, "a here-document"
    assert '"paused"' in texts, "a patch"
