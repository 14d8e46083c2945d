"""Checksums, versions and licences."""

import json
import re
import shutil

import pytest
import yaml

from e2e.chart.files import definitions, only, render
from e2e.dist.release import ARCHITECTURES, IMAGES, VERSION, Release, manifest_of, run, unpack_image
from e2e.harness.lab import ROOT, CommandError


@pytest.fixture(scope="module")
def unpacked(each_release, tmp_path_factory):
    """Keyed by the names that the list of libraries uses."""
    folder = tmp_path_factory.mktemp("unpacked")
    each_release.unpack_plugin(folder / "plugin")
    run("dpkg-deb", "--extract", each_release.deb, folder / "deb")
    unpack_image(each_release.image("quorate"), folder / "member")
    unpack_image(each_release.image("quorate-operator"), folder / "operator")
    return {each.name: each for each in folder.iterdir()}


def test_the_checksums_cover_every_file(release):
    files = [release.chart, release.manifest, release.libraries]
    for each in (Release(release.folder, name) for name in ARCHITECTURES):
        files += [each.deb, each.plugin, each.debug_symbols, *map(each.image, [*IMAGES, "quorate-kubeadm"])]
        files += map(each.bill_of_materials, IMAGES)
    checked = run("env", "-C", release.folder, "sha256sum", "--check", "--strict", "SHA256SUMS")
    assert set(checked.splitlines()) == {f"{file.name}: OK" for file in files}
    assert set(release.folder.iterdir()) == {*files, release.folder / "SHA256SUMS"}


@pytest.mark.parametrize("name, place", zip(IMAGES, ["member", "operator"], strict=True))
def test_an_image_has_the_version_and_architecture(each_release, unpacked, tmp_path, name, place):
    image = each_release.image(name)
    assert manifest_of(image)["RepoTags"] == [f"localhost/{name}:{VERSION}"]
    settings = json.loads(run("tar", "-xOf", image, manifest_of(image)["Config"]))
    assert settings["architecture"] == each_release.architecture
    assert 'VERSION_ID="13"' in (unpacked[place] / "etc/os-release").read_text()
    assert VERSION in run(each_release.launcher(unpacked[place], name, tmp_path / name), "--version").split()


@pytest.mark.parametrize("name", IMAGES)
def test_an_image_runs_under_any_uid(release, tmp_path, name):
    root = unpack_image(release.image(name), tmp_path / "root")
    assert VERSION in run("chroot", "--userspec=1234:1234", root, f"/usr/bin/{name}", "--version").split()


def test_the_plugin_runs_with_its_own_libraries(each_release, unpacked):
    folder = unpacked["plugin"] / "opt/kubectl-quorate/lib"
    (loader,) = folder.glob("ld-linux*")
    emulator = f"qemu-{ARCHITECTURES[each_release.architecture]}"
    said = run(emulator, loader, "--inhibit-cache", "--library-path", folder, folder / "kubectl-quorate", "--version")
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
def test_a_program_is_stripped_and_has_separate_debug_symbols(each_release, unpacked, tmp_path, program):
    place, _, path = program.partition("/")
    described = run("readelf", "--notes", "--sections", "--wide", unpacked[place] / path)
    assert ".debug_line" not in described
    first, rest = re.search(r"Build ID: (\w\w)(\w+)", described).groups()

    run("tar", "--extract", "--file", each_release.debug_symbols, "--directory", tmp_path)
    symbols = tmp_path / ".build-id" / first / f"{rest}.debug"
    main = re.search(r"^(\w+) [Tt] main$", run("nm", symbols), re.M)[1]
    assert re.search(r"/main\.cc:[1-9]", run("addr2line", "--inlines", "--exe", symbols, main))


def test_the_chart_and_the_debian_package_have_the_version(each_release):
    chart = yaml.safe_load(run("helm", "show", "chart", each_release.chart))
    assert chart["version"] == chart["appVersion"] == VERSION
    fields = yaml.safe_load(run("dpkg-deb", "--field", each_release.deb, "Version", "Architecture", "Depends"))
    assert (fields["Version"], fields["Architecture"]) == (VERSION, each_release.architecture)
    assert "libssl3t64" in fields["Depends"]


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
    table = release.libraries.read_text().partition(f"## {release.architecture}")[2].partition("## ")[0]
    rows = re.findall(r"^\| \S+ \| \d\S* \| (.+) \| (.+) \| (.+) \|$", table, re.M)
    return {
        package: licence
        for licence, packages, places in rows
        for package in packages.split(", ")
        if place in places.split(", ")
    }


@pytest.mark.parametrize("place", ["member", "operator", "plugin", "deb"])
def test_every_library_is_listed_and_has_its_notice(each_release, unpacked, place):
    packages = listed(each_release, place)
    shipped = {file.name for file in unpacked[place].rglob("*.so*")}
    debian = [ROOT / "tools/in-debian", each_release.architecture]
    names = [f"{name}:{each_release.architecture}" for name in packages if name != "ca-certificates"]
    held = run(*debian, "dpkg-query", "--listfiles", *names).split() if names else []
    assert shipped <= {name.rpartition("/")[2] for name in held}

    compiled_in = listed(each_release, "compiled in")
    # Neither licence asks for a notice in a program.
    exempt = {"BSL-1.0", "GPL-2.0-only WITH Linux-syscall-note"}
    needed = {name for name, licence in (packages | compiled_in).items() if licence not in exempt}
    (notices,) = unpacked[place].rglob("third-party")
    assert {file.name for file in notices.iterdir() if file.is_file()} == needed
    assert "Apache License" in (notices.parent / "copyright").read_text()


@pytest.mark.parametrize("name", IMAGES)
def test_a_scanner_finds_what_the_bill_of_materials_lists(each_release, name, monkeypatch):
    monkeypatch.setenv("SYFT_CHECK_FOR_APP_UPDATE", "false")
    scan = json.loads(run("syft", "--quiet", "-o", "json", f"docker-archive:{each_release.image(name)}"))
    purls, noted = set(), set()
    for each in scan["artifacts"]:
        if each["foundBy"] == "dpkg-db-cataloger":
            purls.add(each["purl"].partition("&upstream")[0])
        elif each["type"] == "deb":
            noted.add(each["name"])
    # Some libraries also name their source in an ELF note. A cross-compiler's start files are glibc's.
    sources = re.findall(r"^\| (\S+) ", each_release.libraries.read_text(), re.M)
    assert noted <= {*sources, "cross-toolchain-base"}
    components = json.loads(each_release.bill_of_materials(name).read_text())["components"]
    assert purls == {each["purl"] for each in components}
    assert {"libc6", "libssl3t64"} <= {each["name"] for each in components}
