"""The Dockerfiles and tools/install, on a Debian that has nothing."""

import json
import shutil

import pytest

from e2e.dist.release import IMAGES, VERSION, manifest_of, run, unpack_image
from e2e.harness.lab import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def buildah(base, tmp_path_factory):
    """buildah with its own image storage, in which localhost/debian is the base."""
    folder = tmp_path_factory.mktemp("buildah")
    command = ["env", f"TMPDIR={folder}", "buildah", "--storage-driver=overlay"]
    command += ["--storage-opt=overlay.skip_mount_home=true"]
    command += [f"--root={folder}/store", f"--runroot={folder}/run"]
    container = run(*command, "from", "scratch").strip()
    run(*command, "add", container, base, "/")
    run(*command, "commit", "--rm", container, "localhost/debian")
    yield command
    shutil.rmtree(folder)


def described(image, folder):
    """The image's settings, and the names of its files."""
    settings = json.loads(run("tar", "-xOf", image, manifest_of(image)["Config"]))["config"]
    files = {file.relative_to(folder) for file in unpack_image(image, folder).rglob("*")}
    return [settings.get(key) for key in ("Entrypoint", "User", "Env", "ExposedPorts")], files


@pytest.mark.parametrize("name", IMAGES)
def test_a_dockerfile_builds_from_source_what_is_released(buildah, release, name, tmp_path):
    # ccache prefers this folder, where there is one, to that of the Dockerfile's cache mount.
    cache = f"--volume={run('ccache', '--get-config', 'cache_dir').strip()}:/root/.ccache"
    build = ["build", "--isolation=chroot", "--pull-never", "--layers", cache, f"--tag={name}"]
    build += ["--build-arg=BASE=localhost/debian", f"--file={ROOT}/docker/{name}.Dockerfile", ROOT]
    run(*buildah, *build)
    image = tmp_path / "image.tar"
    run(*buildah, "push", name, f"docker-archive:{image}")

    assert described(image, tmp_path / "built") == described(release.image(name), tmp_path / "dist")
    assert VERSION in run("chroot", tmp_path / "built", f"/usr/bin/{name}", "--version").split()


def test_the_installer_enables_no_service_and_leaves_the_users_own(debian):
    debian.apt("install", "cron")
    # Set up by hand, under a name that a package has too.
    own = debian.path("/etc/systemd/system/docker-registry.service")
    own.write_text("[Service]\nExecStart=/opt/registry\n[Install]\nWantedBy=multi-user.target\n")
    own.parent.joinpath("multi-user.target.wants", own.name).symlink_to(f"../{own.name}")
    before = debian.enabled()
    assert {"cron", "docker-registry"} <= before

    tools = shutil.copytree(ROOT / "tools", debian.path("/tools"))
    # PostgreSQL's service is in a package that the last one depends on.
    packages = ["cron", "docker-registry", "patroni", "pgbackrest"]
    (tools / "debian-packages").write_text("\n".join(["[services]", *packages, ""]))
    debian.run("/tools/install", "--debian-only", "services")
    for service in ("patroni", "postgresql"):
        assert debian.path(f"/lib/systemd/system/{service}.service").exists()
    assert debian.enabled() == before
