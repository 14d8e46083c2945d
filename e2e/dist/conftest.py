import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from e2e.dist.debian import Debian
from e2e.dist.release import ARCHITECTURES, Release, own_architecture, run
from e2e.harness.lab import ROOT
from e2e.kubernetes.conftest import cluster, lab, pytest_runtest_makereport

__all__ = ["cluster", "lab", "pytest_runtest_makereport"]


@pytest.fixture(scope="session")
def release(tmp_path_factory: pytest.TempPathFactory) -> Release:
    """For this machine's architecture."""
    folder = shutil.copytree(ROOT / "dist", tmp_path_factory.mktemp("release") / "files")
    return Release(folder, own_architecture())


@pytest.fixture(scope="session", params=ARCHITECTURES)
def each_release(release: Release, request: pytest.FixtureRequest) -> Release:
    return Release(release.folder, request.param)


@pytest.fixture(scope="session")
def base(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A tarball of a minimal Debian 13 with apt."""
    tarball = tmp_path_factory.mktemp("base") / "debian.tar"
    # It is thrown away, so nothing needs to reach the disk.
    options = ["--variant=apt", "--dpkgopt=force-unsafe-io"]
    run("mmdebstrap", *options, "trixie", tarball, *run(ROOT / "tools/debian-13-sources").splitlines())
    return tarball


@pytest.fixture
def debian(base: Path, tmp_path: Path) -> Iterator[Debian]:
    debian = Debian(base, tmp_path / "debian")
    debian.apt("update")
    yield debian
    shutil.rmtree(debian.folder)
