"""Finding the API server, the namespace and the cluster as kubectl users expect."""

import base64
import json
import os
import shutil
import signal
import tempfile

import pytest
import yaml

from e2e.harness.installation import NAMESPACE
from e2e.plugin.stage import NOT_SERVING
from e2e.process.members import HOST, ROOT, new_port
from e2e.saved import FORMS
from e2e.waiting import wait_for


@pytest.fixture
def config(plane, stage):
    """An administrator's kubeconfig, whose context names the namespace of the cluster demo."""
    stage.create_cluster()
    config = yaml.safe_load((plane.folder / "kubeconfig").read_text())
    config["contexts"][0]["context"]["namespace"] = stage.namespace
    return config


def save(path, config):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.dump(config))
    return str(path)


def status(stage, kubeconfig, *flags):
    return stage.start(
        "kubectl", "quorate", "status", "-o", "json", *flags, env={"KUBECONFIG": kubeconfig}
    )


def found(run):
    assert run.code == NOT_SERVING, run.err
    return "{namespace}/{name}".format(**json.loads(run.out))


def test_merges_a_list_of_files_and_follows_contexts_and_flags(stage, config):
    elsewhere = stage.new_namespace()
    stage.create_cluster("other", elsewhere)
    context = {"cluster": "local", "user": "admin", "namespace": elsewhere}
    first = {"contexts": [{"name": "away", "context": context}], "current-context": "away"}
    second = save(stage.folder / "second", config)
    files = f"{save(stage.folder / 'first', first)}:{stage.folder}/missing:{second}"
    home = f"{stage.namespace}/demo"

    assert found(status(stage, files)) == f"{elsewhere}/other"
    assert found(status(stage, files, "--context", "local")) == home
    assert found(status(stage, files, "-n", "from-an-alias", "-n", stage.namespace)) == home
    assert found(status(stage, files, f"--kubeconfig={second}")) == home
    save(stage.folder / "home/.kube/config", config)
    assert found(status(stage, "")) == home

    run = status(stage, files, "--context", "mistyped")
    assert run.code == 1
    assert "cannot locate context mistyped" in run.err


@pytest.mark.parametrize("form", FORMS)
def test_reads_a_file_however_it_was_saved(stage, config, form):
    path = stage.folder / "my config"
    path.write_bytes(form(yaml.dump(config)))
    assert found(status(stage, str(path))) == f"{stage.namespace}/demo"


def test_reads_a_token_and_a_ca_with_windows_line_ends(plane, stage, config):
    user = config["users"][0]["user"]
    (stage.folder / "token").write_text(user.pop("token") + "\n", newline="\r\n")
    (stage.folder / "ca").write_text(plane.ca.cert.read_text(), newline="\r\n")
    user["tokenFile"] = "token"
    config["clusters"][0]["cluster"]["certificate-authority"] = "ca"
    assert found(status(stage, save(stage.folder / "config", config))) == f"{stage.namespace}/demo"


def test_logs_in_with_a_certificate_in_files_beside_the_kubeconfig_or_inline(plane, stage, config):
    pair = plane.ca.issue("admin/O=system:masters")
    folder = stage.folder / "kube"
    folder.mkdir()
    for source, name in [(pair.cert, "crt"), (pair.key, "key"), (plane.ca.cert, "ca")]:
        shutil.copy(source, folder / name)
    config["clusters"][0]["cluster"]["certificate-authority"] = "ca"
    in_files = {"client-certificate": "crt", "client-key": "./key"}
    inline = {
        f"{key}-data": base64.b64encode((folder / name).read_bytes()).decode()
        for key, name in in_files.items()
    }
    for user in (in_files, inline):
        config["users"][0]["user"] = user
        assert found(status(stage, save(folder / "config", config))) == f"{stage.namespace}/demo"


def test_runs_a_credential_plugin_once_for_all_requests(stage, config):
    version = "client.authentication.k8s.io/v1"
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": config["users"][0]["user"]}
    login = stage.folder / "login"
    login.write_text(f"#!/bin/sh\necho 'Open your browser' >&2\necho '{json.dumps(answer)}'\n")
    login.chmod(0o755)
    plugin = {"apiVersion": version, "command": str(login), "interactiveMode": "IfAvailable"}
    config["users"][0]["user"] = {"exec": plugin}
    run = status(stage, save(stage.folder / "config", config))
    assert found(run) == f"{stage.namespace}/demo"
    assert run.err == "Open your browser\n"


def test_says_why_it_cannot_get_in(stage, config):
    kubeconfig = save(stage.folder / "config", config)
    for flags, cause in [
        (["--token=wrong"], "Unauthorized"),
        (["--as", "nobody"], 'User "nobody" cannot list'),
        ([f"--server=https://{HOST}:{new_port()}"], "connection refused"),
    ]:
        run = status(stage, kubeconfig, *flags)
        assert (run.code, run.out) == (1, "")
        assert cause in run.err.splitlines()[-1]

    run = stage.start(str(ROOT / "build/bin/kubectl-quorate"), "status", env={"PATH": "/nowhere"})
    assert run.code == 1
    assert "cannot run kubectl: No such file or directory; install it" in run.err


def test_needs_a_name_only_where_there_are_several_clusters(stage):
    assert "has no QuorateCluster; choose another namespace" in stage.refusal("history")
    stage.create_cluster()
    stage.create_cluster("other")
    assert "several clusters; name one of demo, other" in stage.refusal("history")
    assert 'no QuorateCluster "dmeo"; name one of demo, other' in stage.refusal("history", "dmeo")
    assert "cannot name a Kubernetes object" in stage.refusal("history", "qc/demo")
    assert "Nothing has been done" in stage.output("history", "other")


def start_operator(stage, *flags, **options):
    image = "--member-image=localhost/quorate"
    return stage.start("quorate-operator", image, "--cluster-domain=lab.test", *flags, **options)


def test_the_operator_works_on_a_kubeconfig_and_releases_its_lease_at_ctrl_c(plane, stage):
    def holder():
        (lease,) = stage.api.list("leases", NAMESPACE)
        return lease["spec"].get("holderIdentity")

    with tempfile.TemporaryDirectory() as scratch:
        kubeconfig = f"--kubeconfig={plane.folder}/kubeconfig"
        only_here = f"--watch-namespace={stage.namespace}"
        run = start_operator(
            stage, kubeconfig, only_here, env={"KUBECONFIG": "", "TMPDIR": scratch}
        )
        wait_for("the lease", lambda: stage.api.list("leases", NAMESPACE))
        # The plugin has listed by now, so it can learn of this cluster only through a watch.
        stage.create_cluster()
        pod = wait_for("a pod", lambda: stage.api.find("pods", "demo-1", stage.namespace))
        assert any("svc.lab.test" in flag for flag in pod["spec"]["containers"][0]["args"])
        assert holder().startswith(os.uname().nodename)
        (private,) = os.scandir(scratch)
        assert private.stat().st_mode & 0o077 == 0

        run.press_ctrl_c()
        assert run.code == 0
        assert not holder()
        assert not os.listdir(scratch)


def test_the_operator_refuses_to_guess_and_ends_with_its_kubectl(stage):
    run = stage.start("quorate-operator", "--member-image=localhost/quorate")
    assert run.code == 1
    assert "--cluster-domain=cluster.local" in run.err
    run = start_operator(stage, "--lease-namespace=absent")
    assert run.code == 1
    assert "there is no namespace absent" in run.err

    here = (f"--lease-namespace={stage.namespace}", f"--watch-namespace={stage.namespace}")
    run = start_operator(stage, *here)
    wait_for("the lease", lambda: stage.api.list("leases", stage.namespace))
    (kubectl,) = run.descendants()
    os.kill(kubectl, signal.SIGKILL)
    assert run.code == 1
    assert "kubectl proxy has ended" in run.err
