"""A rehearsal of release/publish, with a registry on loopback and a key."""

import json
import os
import re
import shutil
import subprocess
import urllib.request

import pytest
import yaml

from e2e.dist.release import ARCHITECTURES, VERSION, run
from e2e.harness.lab import ROOT, CommandError
from e2e.process.members import HOST
from e2e.storage.s3 import spare_port
from e2e.waiting import wait_for

# These keep cosign from calling Sigstore's public services.
OFFLINE = ["--tlog-upload=false", "--use-signing-config=false", "--new-bundle-format=false"]


@pytest.fixture
def registry(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    address = f"{HOST}:{spare_port()}"
    storage = {"filesystem": {"rootdirectory": str(tmp_path / "registry")}}
    settings = tmp_path / "registry.yaml"
    settings.write_text(yaml.dump({"version": "0.1", "storage": storage, "http": {"addr": address}}))
    with subprocess.Popen(["docker-registry", "serve", settings]) as server:
        try:
            wait_for("the registry", lambda: repositories(address), ignoring=(OSError,))
            yield address
        finally:
            server.kill()


def repositories(address):
    with urllib.request.urlopen(f"http://{address}/v2/_catalog") as response:
        return yaml.safe_load(response)


@pytest.fixture
def files(release, registry, tmp_path):
    """As `make release REGISTRY=...` would write them."""
    folder = shutil.copytree(release.folder, tmp_path / "files")
    run(ROOT / "release/build-manifests", folder, registry)
    seal(folder)
    return folder


def seal(folder):
    names = sorted(set(os.listdir(folder)) - {"SHA256SUMS"})
    (folder / "SHA256SUMS").write_text(run("env", "-C", folder, "sha256sum", *names))


def test_images_and_chart_are_pushed_and_signed(files, registry, tmp_path, monkeypatch):
    monkeypatch.setenv("COSIGN_PASSWORD", "")
    for name in ("ours", "other"):
        run("cosign", "generate-key-pair", f"--output-key-prefix={tmp_path / name}")
    run(ROOT / "release/publish", files, registry, f"--key={tmp_path}/ours.key", *OFFLINE)

    def verify(verb, name, key, *flags, tag=VERSION):
        offline = ["--allow-http-registry", "--insecure-ignore-tlog", "--new-bundle-format=false"]
        return run("cosign", verb, f"--key={tmp_path}/{key}.pub", *offline, *flags, f"{registry}/{name}:{tag}")

    for name in ("quorate", "quorate-operator", "quorate-kubeadm/etcd"):
        verify("verify", name, "ours")
        for architecture in ARCHITECTURES:
            tag = f"{VERSION}-{architecture}"
            verify("verify", name, "ours", tag=tag)
            verify("verify-attestation", name, "ours", "--type=cyclonedx", tag=tag)
            inspect = ["skopeo", f"--override-arch={architecture}", "inspect", "--tls-verify=false", "--config"]
            pulled = json.loads(run(*inspect, f"docker://{registry}/{name}:{VERSION}"))
            assert pulled["architecture"] == architecture
    verify("verify", "charts/quorate", "ours")
    with pytest.raises(CommandError, match="no matching signatures"):
        verify("verify", "quorate", "other")
    values = run("helm", "show", "values", "--plain-http", f"oci://{registry}/charts/quorate", f"--version={VERSION}")
    assert f"repository: {registry}/quorate-operator" in values


def test_a_stale_library_or_another_registry_stops_it_before_any_push(files, registry):
    with pytest.raises(CommandError, match="name another registry"):
        run(ROOT / "release/publish", files, f"{registry}/other")
    listed = files / "LIBRARIES.md"
    current = listed.read_text()
    stale = re.sub(r"\| openssl \| \S+", "| openssl | 3.0.1-1", current)
    for text, cause in [
        (stale, r"libssl3t64 for arm64 is shipped from 3\.0\.1-1"),
        (current.replace("from Debian 13", "from Debian 12"), "these files are from Debian 12"),
    ]:
        listed.write_text(text)
        seal(files)
        with pytest.raises(CommandError, match=cause):
            run(ROOT / "release/publish", files, registry)
    assert repositories(registry) == {"repositories": []}
