"""Each way to install the operator gives a cluster that replaces a lost member."""

import json
import os
import subprocess
from contextlib import ExitStack

import pytest

from e2e.dist.release import IMAGES, VERSION, run
from e2e.harness.client import writing_to
from e2e.harness.cluster import replace_after
from e2e.harness.installation import NAMESPACE, Installation
from e2e.harness.lab import NODES, CommandError
from e2e.kubernetes.checks import (
    SOON,
    any_node_but,
    create_leaving_free,
    member_on,
    wait_for_replacement,
)
from e2e.waiting import wait_for

# containerd speaks plain HTTP to no other host.
ADDRESS = "127.0.0.1:5000"
REGISTRY = f"{ADDRESS}/team"


@pytest.fixture(scope="module")
def registry(lab, release, tmp_path_factory):
    """One image registry, served on each node's localhost. Both images are pushed to it."""
    folder = tmp_path_factory.mktemp("registry")
    storage = {"filesystem": {"rootdirectory": str(folder)}}
    settings = {"version": "0.1", "storage": storage, "http": {"addr": ADDRESS}}
    (folder / "settings").write_text(json.dumps(settings))

    def on(node):
        return ["ip", "netns", "exec", f"quorate-{lab.name}-{node}"]

    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        for node in NODES:
            command = [*on(node), "docker-registry", "serve", folder / "settings"]
            server = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            stack.callback(server.terminate)
        for name in IMAGES:
            push = [*on(NODES[0]), "skopeo", "copy", "--dest-tls-verify=false"]
            push += [f"docker-archive:{release.image(name)}", f"docker://{REGISTRY}/{name}:{VERSION}"]
            wait_for("a push", lambda: run(*push), ignoring=(CommandError,))  # noqa: B023
        yield REGISTRY


@pytest.fixture
def operator(lab, release, request):
    """Installs into a Kubernetes without the operator's namespace or CRDs, and removes both
    later."""
    assert "quorate.io" not in lab.run("kubectl", "get", "crds")
    manifest = str(release.manifest)
    if request.param == "chart":
        # The nodes hold no image of this name, so they must pull it.
        registry = f"--set=imageRegistry={request.getfixturevalue('registry')}"
        where = ["-n", NAMESPACE, "--create-namespace"]
        lab.run("helm", "install", "quorate", str(release.chart), *where, registry)
    else:
        lab.load(*map(release.image, IMAGES))
        lab.run("kubectl", "apply", "-f", manifest)
    installation = Installation(lab)
    installation.wait_until_available()
    yield installation
    lab.run("kubectl", "delete", "-f", manifest, "--ignore-not-found")


@pytest.mark.parametrize(
    "operator, source", [("chart", REGISTRY), ("install.yaml", "localhost")], indirect=["operator"]
)
def test_a_dead_node_is_replaced_and_no_write_is_lost(lab, release, cluster, operator, source, tmp_path):
    free = any_node_but(operator.nodes())
    doomed = any_node_but(operator.nodes() | {free})
    create_leaving_free(cluster, free, recovery=replace_after(SOON))
    with writing_to(cluster) as writer:
        old, lost = cluster.member_ids(), member_on(cluster, doomed)
        lab.power_off(doomed)
        new = wait_for_replacement(cluster, writer, lost, old)
    assert cluster.pod(new)["spec"]["containers"][0]["image"] == f"{source}/quorate:{VERSION}"

    path = f"PATH={release.unpack_plugin(tmp_path / 'with space')}:{os.environ['PATH']}"
    status = ["kubectl", "quorate", "status", "-n", cluster.namespace, "-o", "json"]
    seen = json.loads(lab.run("env", path, *status))
    assert {member["name"]: member["id"] for member in seen["members"]} == cluster.member_ids()


@pytest.mark.parametrize("operator", ["install.yaml"], indirect=True)
def test_install_yaml_can_be_applied_again_and_the_operator_removed_alone(
    lab, release, cluster, operator
):
    cluster.create(replicas=1)
    before = cluster.processes()
    manifest = ["-f", str(release.manifest)]
    lab.run("kubectl", "delete", *manifest, "-l", "app.kubernetes.io/name=quorate-operator")
    wait_for("the operator to stop", lambda: not operator.pods())
    assert cluster.is_ready()

    lab.run("kubectl", "apply", *manifest)
    operator.wait_until_available()
    assert cluster.processes() == before
