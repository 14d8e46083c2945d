import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from e2e.dist.debian import Debian
from e2e.dist.release import Release, run
from e2e.harness.lab import ROOT
from e2e.kubernetes.conftest import cluster, lab, pytest_runtest_makereport

__all__ = ["cluster", "lab", "pytest_runtest_makereport"]


@pytest.fixture(scope="session")
def release(tmp_path_factory: pytest.TempPathFactory) -> Release:
    return Release(shutil.copytree(ROOT / "dist", tmp_path_factory.mktemp("release") / "files"))


@pytest.fixture(scope="session")
def base(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A tarball of a minimal Debian 12 with apt."""
    tarball = tmp_path_factory.mktemp("base") / "debian.tar"
    # It is thrown away, so nothing needs to reach the disk.
    run("mmdebstrap", "--variant=apt", "--dpkgopt=force-unsafe-io", "bookworm", tarball)
    return tarball


@pytest.fixture
def debian(base: Path, tmp_path: Path) -> Iterator[Debian]:
    debian = Debian(base, tmp_path / "debian")
    debian.apt("update")
    yield debian
    shutil.rmtree(debian.folder)
