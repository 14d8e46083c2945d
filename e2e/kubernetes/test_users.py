"""QuorateUsers and QuorateRoles, and turning auth on and off."""

import pytest

from e2e.harness.cluster import WAIT_TIMEOUT, Cluster
from e2e.harness.login import FAILURES, Login, always_writing, ready_addresses
from e2e.kubernetes.disasters import archive_in, restore, wait_for_successor, wait_until_archived
from e2e.lab.api import ApiError
from e2e.process.clients import Refused, b64
from e2e.waiting import holds_for, wait_for

USERS, ROLES = "quorateusers", "quorateroles"
KINDS = {USERS: "QuorateUser", ROLES: "QuorateRole"}


def declare(cluster, kind, name, **spec):
    cluster.submit(KINDS[kind], name, **spec)


def wait_for_reason(cluster, kind, name, reason="AsDeclared"):
    def shown():
        found = cluster.get(kind, name)
        (ready,) = found["status"]["conditions"]
        current = ready.get("observedGeneration") == found["metadata"]["generation"]
        return current and ready["reason"] == reason

    cluster.wait(f"{name} to say {reason}", shown)


def eventually(what, probe):
    wait_for(what, probe, WAIT_TIMEOUT, interval=0.3, ignoring=FAILURES)


def test_users_and_roles_are_kept_as_declared_and_others_are_left_alone(lab, operator, cluster):
    api, namespace = lab.api, cluster.namespace
    declare(cluster, ROLES, "orders", permissions=[{"prefix": "/orders/", "access": "ReadWrite"}])
    declare(cluster, USERS, "app", roles=["orders"], secretTemplate={"labels": {"team": "shop"}})
    assert cluster.get(USERS, "app")["status"]["conditions"][0]["reason"] == "Pending"
    cluster.create(replicas=1)
    wait_for_reason(cluster, USERS, "app")
    wait_for_reason(cluster, ROLES, "orders")
    root = Login(cluster, cluster.root_secret())
    secret = cluster.secret("demo-user-app")
    assert secret.keys() == cluster.root_secret().keys()
    app = Login(cluster, secret)
    for login in [app, app.by_password()]:
        login.put("/orders/1")
        with pytest.raises(Refused, match="permission denied"):
            login.put("/stock/1")

    root.post("auth/user/add", name="bob", password="his own")
    root.post("auth/role/add", name="his")
    root.post("auth/user/grant", user="bob", role="his")
    declare(cluster, USERS, "bob", roles=["orders"])
    declare(cluster, ROLES, "his", permissions=[{"prefix": "", "access": "Read"}])
    cluster.put_secret("mine", {"password": "first\n"})
    declare(cluster, USERS, "taken", secretTemplate={"name": "mine"})
    declare(cluster, USERS, "chosen", passwordSecretRef={"name": "mine"})

    root.post("auth/user/changepw", name="app", password="by hand")
    root.post("auth/user/grant", user="app", role="root")
    root.post("auth/role/grant", name="orders", perm={"permType": "WRITE", "key": b64("extra")})
    eventually("app's password to be mended", app.by_password)
    assert root.post("auth/user/get", name="app")["roles"] == ["orders"]
    eventually("the role", lambda: len(root.post("auth/role/get", role="orders")["perm"]) == 1)

    wait_for_reason(cluster, USERS, "bob", "MadeByHand")
    wait_for_reason(cluster, ROLES, "his", "MadeByHand")
    wait_for_reason(cluster, USERS, "taken", "SecretTaken")
    wait_for_reason(cluster, USERS, "chosen")
    assert not api.find("secrets", "demo-user-bob", namespace)
    assert cluster.secret("mine") == {"password": "first\n"}
    cluster.put_secret("mine", {"password": "second"})
    chosen = Login(cluster, secret | {"username": "chosen", "password": "second"})
    eventually("the owner's new password", chosen.by_password)

    template = {"labels": None, "annotations": {"example.com/note": "mine"}}
    api.patch(USERS, "app", {"spec": {"secretTemplate": template}}, namespace)
    wait_for_reason(cluster, USERS, "app")
    metadata = cluster.get("secrets", "demo-user-app")["metadata"]
    assert "team" not in metadata["labels"]
    assert metadata["annotations"]["example.com/note"] == "mine"
    assert cluster.secret("demo-user-app") == secret

    def activity():
        return operator.writes_in(namespace), root.post("auth/status")["authRevision"]

    wait_for_reason(cluster, USERS, "chosen")
    cluster.wait_until_ready()
    before = activity()
    holds_for("nothing is written", lambda: activity() == before, 5, interval=2.5)

    for kind, name in [(USERS, "bob"), (ROLES, "his"), (USERS, "app"), (ROLES, "orders")]:
        api.delete(kind, name, namespace)
    eventually("the role to go", lambda: "orders" not in root.post("auth/role/list")["roles"])
    eventually("the user to go", lambda: "app" not in root.post("auth/user/list")["users"])
    assert root.post("auth/user/get", name="bob")["roles"] == ["his"]
    assert "perm" not in root.post("auth/role/get", role="his")
    Login(cluster, secret | {"username": "bob", "password": "his own"}).by_password()


@pytest.mark.slow
def test_a_users_secret_goes_with_it_and_can_be_renamed(lab, cluster):
    cluster.create(replicas=1)
    declare(cluster, USERS, "app")
    wait_for_reason(cluster, USERS, "app")
    password = cluster.secret("demo-user-app")["password"]
    lab.api.patch(USERS, "app", {"spec": {"secretTemplate": {"name": "new"}}}, cluster.namespace)
    wait_for_reason(cluster, USERS, "app")
    assert cluster.secret("new")["password"] == password
    assert "demo-user-app" not in cluster.objects("secrets")
    lab.api.delete(USERS, "app", cluster.namespace)
    cluster.wait("its Secret to go", lambda: "new" not in cluster.objects("secrets"))


@pytest.mark.slow
def test_users_are_as_declared_after_a_restore_to_before_they_changed(lab, cluster, s3):
    declare(cluster, USERS, "former")
    cluster.create(replicas=1, backup=archive_in(s3, cluster))
    wait_for_reason(cluster, USERS, "former")
    root = Login(cluster, cluster.root_secret())
    root.post("auth/user/add", name="bob", password="his own")
    revision = int(root.put("before")["header"]["revision"])
    root.put("after")

    lab.api.delete(USERS, "former", cluster.namespace)
    declare(cluster, ROLES, "all", permissions=[{"prefix": "", "access": "ReadWrite"}])
    declare(cluster, USERS, "later", roles=["all"])
    wait_for_reason(cluster, USERS, "later")
    later = Login(cluster, cluster.secret("demo-user-later"))
    wait_until_archived(cluster, int(later.put("last")["header"]["revision"]))

    old_id = cluster.status()["clusterID"]
    assert restore(cluster, "back", revision=revision)["phase"] == "Succeeded"
    wait_for_successor(cluster, old_id)
    assert later.by_password().stored() == {"before"}
    assert root.by_password().post("auth/user/list")["users"] == ["bob", "later", "root"]


def admits_anyone(cluster):
    anonymous = Login(cluster, cluster.root_secret()).anonymous()
    for address in ready_addresses(cluster):
        try:
            return anonymous.put("anonymous", address)
        except FAILURES:
            continue
    return False


@pytest.mark.slow
def test_auth_goes_off_and_on_and_at_no_time_is_everyone_admitted(lab, cluster):
    declare(cluster, USERS, "app", roles=["root"])
    cluster.create()
    wait_for_reason(cluster, USERS, "app")
    root = Login(cluster, cluster.root_secret())
    with always_writing(cluster, "demo-user-app", retries=True):
        for enabled in [False, True]:
            cluster.edit(auth={"enabled": enabled})
            cluster.wait("the change", lambda: admits_anyone(cluster) or cluster.is_ready())
            assert not admits_anyone(cluster)
            assert root.post("auth/status").get("enabled", False) == enabled
    assert "anonymous" not in root.stored()

    for pod in cluster.objects("pods").values():
        lab.signal(pod, "SIGKILL")
    eventually("a login after a crash", lambda: root.by_password().put("key"))
    assert not admits_anyone(cluster)


@pytest.mark.parametrize(
    ("kind", "name", "spec", "remedy"),
    [
        (USERS, "root", {}, "another name"),
        (USERS, "x" * 65, {}, "at most 64"),
        (USERS, "app", {"secretTemplate": {"name": "My_Secret"}}, "Secret's name"),
        (USERS, "app", {"secretTemplate": {"labels": {"quorate.io/cluster": "x"}}}, "other keys"),
        (USERS, "app", {"secretTemplate": {"annotations": {"a b": "x"}}}, "example.com/team"),
        (ROLES, "root", {}, "another name"),
        (ROLES, "own", {"permissions": [{"access": "Read"}]}, "a prefix or a key"),
        (ROLES, "own", {"permissions": [{"key": "k", "access": "All"}]}, "ReadWrite"),
    ],
)
def test_a_bad_user_or_role_is_refused_with_the_remedy(lab, operator, kind, name, spec, remedy):
    with pytest.raises(ApiError, match=remedy):
        declare(Cluster(lab, "default"), kind, name, **spec)
