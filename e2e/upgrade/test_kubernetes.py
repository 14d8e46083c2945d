"""The chart, the operator and then a cluster go from the previous release to this build."""

import subprocess

from e2e.chart.files import definitions
from e2e.dist.release import VERSION
from e2e.harness.client import RetryingWriter, writing_to
from e2e.harness.cluster import scratch_cluster
from e2e.harness.installation import IMAGES, NAMESPACE, Installation
from e2e.harness.lab import ROOT, is_ready
from e2e.harness.login import Login
from e2e.kubernetes.checks import assert_healthy
from e2e.lab.api import name_of
from e2e.upgrade import previous

UPGRADE = f"helm upgrade quorate charts/quorate -n {NAMESPACE} --reset-then-reuse-values"


def images_of(pods):
    return {pod["spec"]["containers"][0]["image"] for pod in pods}


def versions_of(cluster):
    return {member.get("version") for member in cluster.members().values()}


def version_of(program):
    return subprocess.check_output([program, "--version"], text=True).split()[-1]


def upgrade_chart(lab, operator, cluster):
    assert UPGRADE in (ROOT / "docs/installation.md").read_text()
    lab.load(IMAGES / "quorate.tar", IMAGES / "quorate-operator.tar")
    lab.run(*UPGRADE.split())

    def replaced():
        pods = operator.pods()
        new = {f"localhost/quorate-operator:{VERSION}"}
        return images_of(pods) == new and all(map(is_ready, pods))

    cluster.wait("the operator's pods to be replaced", replaced)
    operator.wait_until_available()
    for wanted in definitions():
        installed = lab.api.get("customresourcedefinitions", name_of(wanted))
        assert installed["spec"]["versions"] == wanted["spec"]["versions"]


def test_the_chart_and_then_the_members_are_upgraded_under_a_writer(lab):
    assert previous.version() != VERSION, "the two releases' images would have one name"
    operator = Installation(lab)
    operator.install(chart=previous.CHART, images=previous.IMAGES)
    with scratch_cluster(lab) as cluster:
        cluster.create()
        cluster.submit("QuorateRole", "app", permissions=[{"prefix": "a", "access": "ReadWrite"}])
        cluster.submit("QuorateUser", "app", roles=["app"])
        cluster.kubectl("wait", "--for=condition=Ready", "quorateuser/app", "--timeout=150s")
        by_token = Login(cluster, cluster.secret("demo-user-app")).by_password()
        assert versions_of(cluster) == {version_of(previous.QUORATE)}
        processes, ids, root = cluster.processes(), cluster.member_ids(), cluster.root_secret()
        pvcs = cluster.uids("persistentvolumeclaims")

        with writing_to(cluster, RetryingWriter) as writer:
            upgrade_chart(lab, operator, cluster)
            # Once it has made this edit, the new operator has been through all its rules.
            cluster.edit(service={"type": "NodePort"})
            cluster.wait_until_ready()
            assert_healthy(cluster, writer, 3)
            assert cluster.processes() == processes
            # This also keeps the token from expiring.
            by_token.put("a")

            cluster.edit(image=f"localhost/quorate:{VERSION}")
            cluster.wait_until_ready()
            assert_healthy(cluster, writer, 3)

        assert images_of(cluster.objects("pods").values()) == {f"localhost/quorate:{VERSION}"}
        assert versions_of(cluster) == {version_of(ROOT / "build/bin/quorate")}
        assert [restarts for _, restarts in cluster.processes().values()] == [0] * 3
        assert (cluster.member_ids(), cluster.root_secret()) == (ids, root)
        assert cluster.uids("persistentvolumeclaims") == pvcs
        by_token.put("a")
    assert not operator.forbidden_in(cluster.namespace), "the chart's roles lack these"
