"""Checksums, versions and licences."""

import json
import re
import shutil

import pytest
import yaml

from e2e.chart.files import definitions, only, render
from e2e.dist.release import IMAGES, VERSION, manifest_of, run, unpack_image
from e2e.harness.lab import CommandError


@pytest.fixture(scope="module")
def unpacked(release, tmp_path_factory):
    """Keyed by the names that the list of libraries uses."""
    folder = tmp_path_factory.mktemp("unpacked")
    release.unpack_plugin(folder / "plugin")
    run("dpkg-deb", "--extract", release.deb, folder / "deb")
    unpack_image(release.image("quorate"), folder / "member")
    unpack_image(release.image("quorate-operator"), folder / "operator")
    return {each.name: each for each in folder.iterdir()}


def test_the_checksums_cover_every_file(release):
    files = [release.chart, release.manifest, release.deb, release.plugin, release.libraries]
    files += [release.debug_symbols, *map(release.image, [*IMAGES, "quorate-kubeadm"])]
    files += map(release.bill_of_materials, IMAGES)
    checked = run("env", "-C", release.folder, "sha256sum", "--check", "--strict", "SHA256SUMS")
    assert set(checked.splitlines()) == {f"{file.name}: OK" for file in files}
    assert set(release.folder.iterdir()) == {*files, release.folder / "SHA256SUMS"}


@pytest.mark.parametrize("name, place", zip(IMAGES, ["member", "operator"], strict=True))
def test_an_image_has_the_version_and_runs_under_any_uid(release, unpacked, name, place):
    assert manifest_of(release.image(name))["RepoTags"] == [f"localhost/{name}:{VERSION}"]
    said = run("chroot", "--userspec=1234:1234", unpacked[place], f"/usr/bin/{name}", "--version")
    assert VERSION in said.split()


@pytest.mark.parametrize(
    "program",
    [
        "member/usr/bin/quorate",
        "member/usr/bin/quorate-proxy",
        "deb/usr/bin/quorate",
        "operator/usr/bin/quorate-operator",
        "plugin/opt/kubectl-quorate/lib/kubectl-quorate",
    ],
)
def test_a_program_is_stripped_and_has_separate_debug_symbols(release, unpacked, tmp_path, program):
    place, _, path = program.partition("/")
    described = run("readelf", "--notes", "--sections", "--wide", unpacked[place] / path)
    assert ".debug_line" not in described
    first, rest = re.search(r"Build ID: (\w\w)(\w+)", described).groups()

    run("tar", "--extract", "--file", release.debug_symbols, "--directory", tmp_path)
    symbols = tmp_path / ".build-id" / first / f"{rest}.debug"
    main = re.search(r"^(\w+) [Tt] main$", run("nm", symbols), re.M)[1]
    assert re.search(r"/main\.cc:[1-9]", run("addr2line", "--exe", symbols, main))


def test_the_chart_and_the_debian_package_have_the_version(release):
    chart = yaml.safe_load(run("helm", "show", "chart", release.chart))
    assert chart["version"] == chart["appVersion"] == VERSION
    assert run("dpkg-deb", "--field", release.deb, "Version").strip() == VERSION


def test_install_yaml_is_the_chart_with_its_crds_and_namespace(release):
    text = release.manifest.read_text()
    namespace, *objects = filter(None, yaml.load_all(text, yaml.CSafeLoader))
    assert (namespace["kind"], namespace["metadata"]["name"]) == ("Namespace", "quorate-system")
    assert objects[: len(definitions())] == definitions()
    rest = objects[len(definitions()) :]
    assert [each["kind"] for each in rest] == [each["kind"] for each in render(chart=release.chart)]
    assert "helm" not in text.lower()

    (operator,) = only(rest, "Deployment")["spec"]["template"]["spec"]["containers"]
    assert operator["image"] == f"localhost/quorate-operator:{VERSION}"
    assert f"--member-image=localhost/quorate:{VERSION}" in operator["args"]


def test_the_plugin_runs_on_a_machine_with_no_libraries(release, tmp_path):
    release.unpack_plugin(tmp_path)
    run("install", "-d", "-m", "1777", tmp_path, tmp_path / "bin", tmp_path / "tmp")
    for tool in ("sh", "dirname", "readlink"):
        shutil.copy(shutil.which("busybox"), tmp_path / "bin" / tool)
    inside = ["chroot", "--userspec=1234:1234", tmp_path, "sh", "-c"]
    assert run(*inside, "/usr/local/bin/kubectl-quorate --version").split()[-1] == VERSION
    with pytest.raises(CommandError, match="cannot run kubectl"):
        run(*inside, "/usr/local/bin/kubectl-quorate status -n shop")


def listed(release, place):
    """The packages that the list of libraries gives for it, each with its licence."""
    rows = re.findall(r"^\| \S+ \| \d\S* \| (.+) \| (.+) \| (.+) \|$", release.libraries.read_text(), re.M)
    return {
        package: licence
        for licence, packages, places in rows
        for package in packages.split(", ")
        if place in places.split(", ")
    }


@pytest.mark.parametrize("place", ["member", "operator", "plugin", "deb"])
def test_every_library_is_listed_and_has_its_notice(release, unpacked, place):
    packages = listed(release, place)
    shipped = {file.name for file in unpacked[place].rglob("*.so*")}
    held = run("dpkg-query", "--listfiles", *packages).split() if packages else []
    assert shipped <= {name.rpartition("/")[2] for name in held}

    compiled_in = listed(release, "compiled in")
    # Neither licence asks for a notice in a program.
    exempt = {"BSL-1.0", "GPL-2.0-only WITH Linux-syscall-note"}
    needed = {name for name, licence in (packages | compiled_in).items() if licence not in exempt}
    (notices,) = unpacked[place].rglob("third-party")
    assert {file.name for file in notices.iterdir() if file.is_file()} == needed
    assert "Apache License" in (notices.parent / "copyright").read_text()


@pytest.mark.parametrize("name", IMAGES)
def test_a_scanner_finds_what_the_bill_of_materials_lists(release, name, monkeypatch):
    monkeypatch.setenv("SYFT_CHECK_FOR_APP_UPDATE", "false")
    scan = json.loads(run("syft", "--quiet", "-o", "json", f"docker-archive:{release.image(name)}"))
    found = {each["purl"].partition("&upstream")[0] for each in scan["artifacts"] if each["type"] == "deb"}
    components = json.loads(release.bill_of_materials(name).read_text())["components"]
    assert found == {each["purl"] for each in components}
    assert {"libc6", "libssl3"} <= {each["name"] for each in components}
