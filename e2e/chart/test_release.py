"""The packaged chart and install.yaml. e2e/dist installs them."""

import json

import pytest
import yaml

from e2e.chart.files import CHART, only, render
from e2e.dist.release import VERSION, Release, run
from e2e.harness.lab import ROOT, CommandError

BUILD = ROOT / "release/build-manifests"


def test_the_chart_in_the_checkout_has_the_projects_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == VERSION


def test_both_name_the_registry_and_kubectl_can_annotate_every_object(tmp_path):
    run(BUILD, tmp_path, "example.com:5000/team/")
    release = Release(tmp_path, "amd64")
    applied = list(filter(None, yaml.load_all(release.manifest.read_text(), yaml.CSafeLoader)))
    for objects in (applied, render(chart=release.chart)):
        (operator,) = only(objects, "Deployment")["spec"]["template"]["spec"]["containers"]
        assert operator["image"] == f"example.com:5000/team/quorate-operator:{VERSION}"
        assert f"--member-image=example.com:5000/team/quorate:{VERSION}" in operator["args"]

    # kubectl apply keeps a copy of each object in an annotation, and Kubernetes limits their size.
    assert max(len(json.dumps(each)) for each in applied) < 256 * 1024


def test_the_manuals_sed_gives_the_same_as_naming_the_registry(tmp_path):
    for registry in ("localhost", "example.com"):
        run(BUILD, tmp_path / registry, registry)
    edited = run(
        "sed", "s|localhost/quorate|example.com/quorate|", tmp_path / "localhost/install.yaml"
    )
    assert edited == (tmp_path / "example.com/install.yaml").read_text()


@pytest.mark.parametrize("registry", ["https://example.com", "example.com/Team", "a|b", ""])
def test_a_bad_registry_is_refused(tmp_path, registry):
    with pytest.raises(CommandError, match="REGISTRY must be"):
        run(BUILD, tmp_path, registry)
    assert not list(tmp_path.iterdir())
