"""The image for kubeadm stands in for etcd, in the static pods that a real kubeadm writes."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from e2e.harness.installation import IMAGES
from e2e.harness.lab import ROOT, is_ready
from e2e.manual.recipes import Recipe
from e2e.waiting import wait_for

VERSION = (ROOT / "VERSION").read_text().strip()
API = {"apiVersion": "kubeadm.k8s.io/v1beta4"}


class ControlPlaneNode:
    """A node of the lab. Its /etc and /var are below `root`, where kubeadm is told to work."""

    def __init__(self, lab, number):
        self.lab, self.name, self.address = lab, f"node{number}", f"10.77.0.1{number}"
        self.root = lab.dir / self.name / "kubeadm"
        self.pki = self.root / "etc/kubernetes/pki"
        self.written = self.root / "etc/kubernetes/manifests/etcd.yaml"
        self.installed = lab.dir / self.name / "manifests/etcd.yaml"
        self.pki.mkdir(parents=True)
        admin = lab.run("kubectl", "config", "view", "--flatten")
        (self.root / "etc/kubernetes/admin.conf").write_text(admin)

        cluster = Recipe("kube-apiserver.md").settings("yaml kubeadm")
        cluster["etcd"]["local"] |= {
            "imageRepository": "localhost/quorate-kubeadm",
            "imageTag": VERSION,
        }
        cluster["kubernetesVersion"] = lab.run("kubeadm", "version", "-o", "short").strip()
        cluster["controlPlaneEndpoint"] = "10.77.0.1:6443"
        endpoint = {"localAPIEndpoint": {"advertiseAddress": self.address}}
        socket = f"unix://{lab.dir}/{self.name}/containerd.sock"
        own = API | {"nodeRegistration": {"name": self.name, "criSocket": socket}}
        init = own | endpoint | {"kind": "InitConfiguration"}
        join = own | {"kind": "JoinConfiguration", "controlPlane": endpoint}
        join["discovery"] = {"file": {"kubeConfigPath": "/etc/kubernetes/admin.conf"}}
        (self.root / "init.yaml").write_text(yaml.safe_dump_all([init, cluster]))
        (self.root / "join.yaml").write_text(yaml.safe_dump(join))

    def kubeadm(self, command):
        verb, *phase = command.split()
        flags = [f"--rootfs={self.root}", f"--config=/{verb}.yaml"]
        return self.lab.run("kubeadm", verb, "phase", *phase, *flags)

    def issue_certificates(self):
        for name in ["ca", "server", "peer", "healthcheck-client"]:
            self.kubeadm(f"init certs etcd-{name}")

    def run_pod(self):
        """Hands kubeadm's manifest to the kubelet. Only the host's paths are changed."""
        pod = wait_for(
            "kubeadm's manifest",
            lambda: yaml.safe_load(self.written.read_text()),
            ignoring=(OSError,),
        )
        for volume in pod["spec"]["volumes"]:
            volume["hostPath"]["path"] = f"{self.root}{volume['hostPath']['path']}"
        self.installed.write_text(yaml.safe_dump(pod))

    def pod(self):
        return self.lab.api.find("pods", f"etcd-{self.name}", "kube-system")

    def wait_until_ready(self):
        wait_for(f"etcd on {self.name}", lambda: (pod := self.pod()) and is_ready(pod), timeout=180)

    def etcdctl(self, *arguments):
        client = self.pki / "etcd/healthcheck-client"
        flags = [f"--endpoints=https://{self.address}:2379", f"--cacert={self.pki}/etcd/ca.crt"]
        return self.lab.run(
            "etcdctl", *flags, f"--cert={client}.crt", f"--key={client}.key", *arguments
        )

    def stop_pod(self):
        self.installed.unlink(missing_ok=True)
        wait_for(f"etcd on {self.name} to stop", lambda: not self.pod(), timeout=180)


@pytest.fixture
def nodes(lab):
    lab.load(IMAGES / "quorate-kubeadm.tar")
    nodes = [ControlPlaneNode(lab, number) for number in (1, 2)]
    yield nodes
    for node in nodes:
        node.stop_pod()
        shutil.rmtree(node.root)


@pytest.mark.slow
def test_kubeadm_starts_a_member_and_joins_another(lab, nodes):
    first, second = nodes
    first.issue_certificates()
    first.kubeadm("init etcd local")
    first.run_pod()
    first.wait_until_ready()
    key = (first.pki / "etcd/server.key").stat()
    assert (key.st_uid, key.st_mode & 0o777) == (0, 0o600)
    assert (first.root / "var/lib/etcd/identity").exists()
    first.etcdctl("put", "k", "v")

    first.kubeadm("init upload-config all")
    # kubeadm waits for it to exist, and then goes by admin.conf.
    names = {"name": "cluster-info", "namespace": "kube-public"}
    lab.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": names})
    (second.pki / "etcd").mkdir()
    for file in first.pki.glob("etcd/ca.*"):
        shutil.copy(file, second.pki / "etcd")
    second.issue_certificates()
    with ThreadPoolExecutor() as pool:
        # kubeadm adds a learner, writes the manifest, promotes the learner and checks both members.
        joined = pool.submit(second.kubeadm, "join etcd-join")
        second.run_pod()
        joined.result()
    second.wait_until_ready()
    members = json.loads(second.etcdctl("member", "list", "-w", "json"))["members"]
    assert {each["name"]: each.get("isLearner") for each in members} == {
        "node1": None,
        "node2": None,
    }
    assert second.etcdctl("get", "k", "--print-value-only") == "v\n"
