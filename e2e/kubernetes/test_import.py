"""Clusters that begin with the data of a real etcd."""

import json
from contextlib import contextmanager

import pytest

from e2e.compat.programs import Program
from e2e.harness.client import TRUST, writing_to
from e2e.harness.cluster import Cluster
from e2e.harness.lab import CommandError
from e2e.kubernetes.disasters import archive_in, dump, wait_until_it_says
from e2e.process.members import CertificateAuthority
from e2e.storage.s3 import LAB_HOST
from e2e.waiting import wait_for

URL = f"https://{LAB_HOST}:32379"
PASSWORD = "old root"


@contextmanager
def running_etcd(lab, folder):
    """An etcd with TLS, auth, a user, a lease and some history. Yields its etcdctl and its CA."""
    ca = CertificateAuthority(folder, "etcd-ca")
    pair = ca.issue("etcd", [f"IP:{LAB_HOST}"])
    command = ["etcd", f"--data-dir={folder}/etcd", "--listen-peer-urls=http://127.0.0.1:32380"]
    command += [f"--listen-client-urls={URL}", f"--advertise-client-urls={URL}"]
    command += [f"--cert-file={pair.cert}", f"--key-file={pair.key}", "--bcrypt-cost=4"]

    def etcdctl(*arguments):
        flags = [f"--endpoints={URL}", f"--cacert={ca.cert}", f"--user=root:{PASSWORD}"]
        return lab.run("etcdctl", *flags, *arguments)

    with lab.network():
        etcd = Program(command, folder / "etcd.log")
    with etcd:
        wait_for("etcd", lambda: etcdctl("put", "app/a", "first"), ignoring=(CommandError,))
        lease = etcdctl("lease", "grant", "3600").split()[1]
        etcdctl("put", "app/a", "second", f"--lease={lease}")
        etcdctl("role", "add", "app")
        etcdctl("role", "grant-permission", "app", "--prefix", "read", "app/")
        for user, password in (("root", PASSWORD), ("app", "secret")):
            etcdctl("user", "add", f"{user}:{password}")
            etcdctl("user", "grant-role", user, user)
        etcdctl("auth", "enable")
        yield etcdctl, ca


def contents(etcdctl):
    reply = json.loads(etcdctl("get", "--prefix", "app/", "--write-out=json"))
    return reply["header"]["revision"], reply["kvs"]


def assert_imported(cluster, revision, keys):
    origin = cluster.status()["origin"]
    assert (origin["revision"], origin["firstRevision"]) == (revision, revision)
    with writing_to(cluster) as writer:
        assert dump(writer, "app/")[1] == keys
        assert writer.ask("get", "app/a", f"--rev={revision - 1}").split() == ["app/a", "first"]
        assert "app/a" in writer.ask("lease", "timetolive", f"{keys[0]['lease']:x}", "--keys")
        as_root = writer.address | TRUST | writer.password
        assert writer.etcdctl("user", "list", using=as_root).split() == ["app", "root"]
        as_app = as_root | {"USER": "app", "PASSWORD": "secret"}
        assert writer.etcdctl("get", "app/a", using=as_app).split() == ["app/a", "second"]
        with pytest.raises(CommandError, match="permission denied"):
            writer.etcdctl("put", "app/a", "third", using=as_app)
        writer.check()


def test_a_live_etcd_is_imported_and_its_users_log_in(lab, cluster, tmp_path):
    with running_etcd(lab, tmp_path) as (etcdctl, ca):
        revision, keys = contents(etcdctl)
        login = {"username": "root", "password": f"{PASSWORD}\n"}
        cluster.put_secret("old-root", login | {"ca.crt": ca.cert.read_text()})
        source = {"endpoints": [URL], "secretName": "old-root"}
        cluster.create(replicas=1, bootstrap={"fromEtcd": source})
        assert_imported(cluster, revision, keys)
        assert contents(etcdctl) == (revision, keys)
        assert (
            wait_until_it_says(cluster, "nobody has written", "SourceUnchanged")["status"] == "True"
        )

        etcdctl("put", "late", "write")
        assert wait_until_it_says(cluster, "lacks", "SourceUnchanged")["status"] == "False"


def pvc_with(cluster, name, file):
    """Creates a PVC whose volume holds the file."""
    lab = cluster.lab
    metadata = {"name": name, "annotations": {"volume.kubernetes.io/selected-node": "node1"}}
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    lab.api.create(
        "persistentvolumeclaims", {"metadata": metadata, "spec": spec}, cluster.namespace
    )
    volume = wait_for(
        "a volume", lambda: cluster.get("persistentvolumeclaims", name)["spec"].get("volumeName")
    )
    (lab.dir / "volumes" / volume / file.name).write_bytes(file.read_bytes())


@pytest.mark.slow
def test_a_snapshot_is_imported_from_a_bucket_and_from_a_pvc(lab, cluster, s3, tmp_path):
    file = tmp_path / "etcd.db"
    with running_etcd(lab, tmp_path) as (etcdctl, _):
        revision, keys = contents(etcdctl)
        etcdctl("snapshot", "save", str(file))
    place = archive_in(s3, cluster)["s3"]
    s3.write(f"{place['prefix']}/etcd.db", file.read_bytes())
    s3.write(f"{place['prefix']}/cut.db", file.read_bytes()[:-100])
    pvc_with(cluster, "old", file)

    cluster.apply(replicas=1, bootstrap={"fromSnapshot": {"s3": place, "key": "cut.db"}})
    other = Cluster(lab, cluster.namespace, "other")
    other.create(bootstrap={"fromSnapshot": {"claimName": "old", "path": "etcd.db"}})
    assert_imported(other, revision, keys)
    cluster.kubectl("delete", "pvc", "old", "--timeout=60s")

    assert wait_until_it_says(cluster, "cut.db")["status"] == "False"
    cluster.create(replicas=1, bootstrap={"fromSnapshot": {"s3": place, "key": "etcd.db"}})
    assert_imported(cluster, revision, keys)
