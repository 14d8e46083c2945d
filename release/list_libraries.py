"""Prints what is not ours in the release files of one architecture, with its licences, as Markdown.

It also writes a bill of materials beside each of the two images.

It reads the images and the plugin's archive themselves, and asks Ninja which headers the programs
were compiled from. Run it from the project's root, on the machine that built them.
"""

import json
import platform
import re
import subprocess
import sys
import tarfile
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

RELEASE = Path(__file__).resolve().parent
LICENCES = RELEASE / "licences.toml"
OURS = re.compile(
    r"(.*/)?(doc/.*|os-release|dpkg/status|(kubectl(_complete)?-)?quorate(-proxy|-operator)?)"
)

HEADING = """
## {architecture}, from Debian {debian}

| Source | Version | Licence | Packages | In |
| --- | --- | --- | --- | --- |"""
DEBIAN = platform.freedesktop_os_release()["VERSION_ID"]


class Source(NamedTuple):
    name: str
    version: str


class Package(NamedTuple):
    version: str
    architecture: str
    source: Source


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def files_in(archive: tarfile.TarFile) -> list[str]:
    return [member.name for member in archive if member.isfile()]


def files_in_image(path: Path) -> list[str]:
    names = []
    with tarfile.open(path) as image:
        (manifest,) = json.load(image.extractfile("manifest.json") or sys.exit(f"{path} is empty"))
        for name in manifest["Layers"]:
            with tarfile.open(fileobj=image.extractfile(name)) as layer:
                names += files_in(layer)
    return names


def origins(shipped: Iterable[str], architecture: str) -> list[Path]:
    """The files of this machine that those were copied from, less our own."""
    triplet = output("dpkg-architecture", f"-A{architecture}", "-qDEB_TARGET_MULTIARCH")
    libraries = Path("/usr/lib", triplet.strip())
    authorities = next(Path("/usr/share/ca-certificates/mozilla").iterdir())
    return [
        authorities if name.endswith("/ca-certificates.crt") else libraries / Path(name).name
        for name in shipped
        if not OURS.fullmatch(name)
    ]


def headers() -> set[Path]:
    """The system's headers that the programs include."""
    objects = output("ninja", "-C", "build", "-t", "deps").split("\n\n")
    ours = "\n".join(each for each in objects if each.startswith(("member/", "operator/")))
    return set(map(Path, re.findall(r"^ +(/usr/include/.*)", ours, re.MULTILINE)))


def packages_of(files: Iterable[Path]) -> dict[str, Package]:
    names = output(RELEASE / "packages", *files).split()
    form = (
        "--showformat=${Package} ${Version} ${Architecture} ${source:Package} ${source:Version}\n"
    )
    rows = map(str.split, output("dpkg-query", "--show", form, *names).splitlines())
    return {
        name: Package(version, machine, Source(*source)) for name, version, machine, *source in rows
    }


def contents(folder: Path, architecture: str) -> dict[str, dict[str, Package]]:
    """The packages in each release file."""
    (member,) = folder.glob("quorate-image_*")
    (operator,) = folder.glob("quorate-operator-image_*")
    (plugin,) = folder.glob("kubectl-quorate_*")
    with tarfile.open(plugin) as archive:
        shipped = {
            "member": files_in_image(member),
            "operator": files_in_image(operator),
            "plugin": files_in(archive),
        }
    found = {place: packages_of(origins(files, architecture)) for place, files in shipped.items()}
    linked = {each.source for packages in found.values() for each in packages.values()}
    included = packages_of(headers()).items()
    return found | {
        "compiled in": {name: each for name, each in included if each.source not in linked}
    }


def package_url(name: str, package: Package) -> str:
    where = f"arch={package.architecture}&distro=debian-{DEBIAN}"
    return f"pkg:deb/debian/{quote(name)}@{quote(package.version)}?{where}"


def bill_of_materials(image: Path, packages: dict[str, Package], licences: dict[str, str]) -> str:
    components = [
        {
            "type": "library",
            "name": name,
            "version": package.version,
            "purl": package_url(name, package),
            "licenses": [{"expression": licences[package.source.name]}],
        }
        for name, package in sorted(packages.items())
    ]
    name, version, _ = image.stem.split("_")
    subject = {"type": "container", "name": name.removesuffix("-image"), "version": version}
    head = {"bomFormat": "CycloneDX", "specVersion": "1.5", "version": 1}
    return json.dumps(
        head | {"metadata": {"component": subject}, "components": components}, indent=1
    )


def main(folder: Path, architecture: str) -> None:
    packages: dict[Source, set[str]] = defaultdict(set)
    places: dict[Source, set[str]] = defaultdict(set)
    by_place = contents(folder, architecture)
    for place, found in by_place.items():
        for name, package in found.items():
            packages[package.source].add(name)
            places[package.source].add(place)

    licences = tomllib.loads(LICENCES.read_text())
    if unknown := sorted({source.name for source in packages} - licences.keys()):
        sys.exit(f"no licence is known for {', '.join(unknown)}; add it to {LICENCES}")

    linked_in = {"librocksdb-dev": by_place["compiled in"]["librocksdb-dev"]}
    for name, found in [
        ("quorate", by_place["member"] | linked_in),
        ("quorate-operator", by_place["operator"]),
    ]:
        (image,) = folder.glob(f"{name}-image_*.tar")
        image.with_suffix(".cdx.json").write_text(bill_of_materials(image, found, licences))

    print(HEADING.format(architecture=architecture, debian=DEBIAN))
    for source in sorted(packages):
        lists = (", ".join(sorted(each[source])) for each in (packages, places))
        print("|", " | ".join([*source, licences[source.name], *lists]), "|")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
