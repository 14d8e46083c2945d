"""Prints what is not ours in a folder of release files, with its licences, as Markdown.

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

HEADING = """\
# Libraries in Quorate {version}

Quorate is under the Apache License 2.0. It ships these parts of Debian 12, unchanged.
`apt-get source SOURCE=VERSION` fetches the source of each.

The column "Licence" has the main one. The full notices are in `/usr/share/doc/quorate` of the
images and the Debian package, and in `doc` of the plugin's archive. The Debian package has only
what is compiled in, and depends on the rest.

| Source | Version | Licence | Packages | In |
| --- | --- | --- | --- | --- |"""


class Source(NamedTuple):
    name: str
    version: str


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


def origins(shipped: Iterable[str]) -> list[Path]:
    """The files of this machine that those were copied from, less our own."""
    libraries = Path("/usr/lib", output("gcc", "-print-multiarch").strip())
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


def packages_of(files: Iterable[Path]) -> dict[str, Source]:
    names = output(RELEASE / "packages", *files).split()
    form = "--showformat=${Package} ${source:Package} ${source:Version}\n"
    rows = map(str.split, output("dpkg-query", "--show", form, *names).splitlines())
    return {package: Source(source, version) for package, source, version in rows}


def contents(folder: Path) -> dict[str, dict[str, Source]]:
    """The packages in each release file."""
    (member,) = folder.glob("quorate-image_*")
    (operator,) = folder.glob("quorate-operator-image_*")
    (plugin,) = folder.glob("kubectl-quorate_*")
    with tarfile.open(plugin) as archive:
        found = {
            "member": packages_of(origins(files_in_image(member))),
            "operator": packages_of(origins(files_in_image(operator))),
            "plugin": packages_of(origins(files_in(archive))),
        }
    linked = {source for packages in found.values() for source in packages.values()}
    included = packages_of(headers()).items()
    return found | {"compiled in": {name: each for name, each in included if each not in linked}}


def bill_of_materials(image: Path, packages: dict[str, Source], licences: dict[str, str]) -> str:
    name, version, _ = image.stem.split("_")
    distro = "{ID}-{VERSION_ID}".format_map(platform.freedesktop_os_release())
    form = "--showformat=${Package} ${Version} ${Architecture}\n"
    rows = map(str.split, output("dpkg-query", "--show", form, *packages).splitlines())
    components = [
        {
            "type": "library",
            "name": package,
            "version": own,
            "purl": f"pkg:deb/debian/{quote(package)}@{quote(own)}?arch={machine}&distro={distro}",
            "licenses": [{"expression": licences[packages[package].name]}],
        }
        for package, own, machine in rows
    ]
    subject = {"type": "container", "name": name.removesuffix("-image"), "version": version}
    head = {"bomFormat": "CycloneDX", "specVersion": "1.5", "version": 1}
    return json.dumps(
        head | {"metadata": {"component": subject}, "components": components}, indent=1
    )


def main(folder: Path) -> None:
    packages: dict[Source, set[str]] = defaultdict(set)
    places: dict[Source, set[str]] = defaultdict(set)
    by_place = contents(folder)
    for place, found in by_place.items():
        for package, source in found.items():
            packages[source].add(package)
            places[source].add(place)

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

    print(HEADING.format(version=Path("VERSION").read_text().strip()))
    for source in sorted(packages):
        lists = (", ".join(sorted(each[source])) for each in (packages, places))
        print("|", " | ".join([*source, licences[source.name], *lists]), "|")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
