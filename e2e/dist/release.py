"""A folder of release files."""

import json
import shlex
import subprocess
import tarfile
from pathlib import Path

from e2e.harness.lab import ROOT, CommandError
from e2e.lab.api import Object

VERSION = (ROOT / "VERSION").read_text().strip()
ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}
IMAGES = ("quorate", "quorate-operator")


def run(*command: str | Path) -> str:
    """What the command prints, on either stream."""
    result = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if result.returncode != 0:
        raise CommandError(f"{' '.join(map(str, command))}\n{result.stdout}")
    return result.stdout


def own_architecture() -> str:
    return run("dpkg", "--print-architecture").strip()


class Release:
    """Its files for one architecture, and those that all share."""

    def __init__(self, folder: Path, architecture: str) -> None:
        self.architecture = architecture
        self.folder = folder
        self.chart = folder / f"quorate-{VERSION}.tgz"
        self.manifest = folder / "install.yaml"
        self.deb = folder / f"quorate_{VERSION}_{self.architecture}.deb"
        self.plugin = folder / f"kubectl-quorate_{VERSION}_linux_{self.architecture}.tar.gz"
        self.debug_symbols = folder / f"quorate-debug-symbols_{VERSION}_{self.architecture}.tar.gz"
        self.libraries = folder / "LIBRARIES.md"

    def image(self, name: str) -> Path:
        return self.folder / f"{name}-image_{VERSION}_{self.architecture}.tar"

    def bill_of_materials(self, name: str) -> Path:
        return self.image(name).with_suffix(".cdx.json")

    def launcher(self, root: Path, program: str, script: Path) -> Path:
        """Writes a script that runs a program of an unpacked image with that image's libraries alone.
        For another architecture, it does so under qemu."""
        processor = ARCHITECTURES[self.architecture]
        (loader,) = root.glob("lib*/ld-linux*")
        libraries = root / f"lib/{processor}-linux-gnu"
        command = [loader, "--inhibit-cache", "--library-path", libraries, root / "usr/bin" / program]
        emulator = [] if self.architecture == own_architecture() else [f"qemu-{processor}"]
        script.write_text(f'#!/bin/sh\nexec {shlex.join([*emulator, *map(str, command)])} "$@"\n')
        script.chmod(0o755)
        return script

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
