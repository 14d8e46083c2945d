"""A folder of release files."""

import json
import subprocess
import tarfile
from pathlib import Path

from e2e.harness.lab import ROOT, CommandError
from e2e.lab.api import Object

VERSION = (ROOT / "VERSION").read_text().strip()
IMAGES = ("quorate", "quorate-operator")


def run(*command: str | Path) -> str:
    """What the command prints, on either stream."""
    result = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if result.returncode != 0:
        raise CommandError(f"{' '.join(map(str, command))}\n{result.stdout}")
    return result.stdout


class Release:
    def __init__(self, folder: Path) -> None:
        self._architecture = run("dpkg", "--print-architecture").strip()
        self.folder = folder
        self.chart = folder / f"quorate-{VERSION}.tgz"
        self.manifest = folder / "install.yaml"
        self.deb = folder / f"quorate_{VERSION}_{self._architecture}.deb"
        self.plugin = folder / f"kubectl-quorate_{VERSION}_linux_{self._architecture}.tar.gz"
        self.debug_symbols = folder / f"quorate-debug-symbols_{VERSION}_{self._architecture}.tar.gz"
        self.libraries = folder / "LIBRARIES.md"

    def image(self, name: str) -> Path:
        return self.folder / f"{name}-image_{VERSION}_{self._architecture}.tar"

    def bill_of_materials(self, name: str) -> Path:
        return self.image(name).with_suffix(".cdx.json")

    def unpack_plugin(self, folder: Path) -> Path:
        """Installs it as the manual says, with `folder` for /. Returns the folder for PATH."""
        for each in ("opt", "usr/local/bin"):
            (folder / each).mkdir(parents=True)
        run("tar", "-xzf", self.plugin, "-C", folder / "opt")
        link = folder / "usr/local/bin/kubectl-quorate"
        link.symlink_to("../../../opt/kubectl-quorate/kubectl-quorate")
        return link.parent


def manifest_of(image: Path) -> Object:
    (manifest,) = json.loads(run("tar", "-xOf", image, "manifest.json"))
    return manifest


def unpack_image(image: Path, folder: Path) -> Path:
    with tarfile.open(image) as archive:
        for name in manifest_of(image)["Layers"]:
            with tarfile.open(fileobj=archive.extractfile(name)) as layer:
                layer.extractall(folder)
    return folder
