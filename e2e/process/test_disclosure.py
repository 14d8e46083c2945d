"""No password, token, key or value is in a log, a metric or what becomes a cluster's status."""

import json
import secrets
from contextlib import closing

import pytest

from e2e.leaks import leaks
from e2e.process.archives import wait_until_shipped
from e2e.process.callers import Caller
from e2e.process.clients import Refused
from e2e.process.managed import Managed
from e2e.process.members import HOST
from e2e.process.proxies import Proxy
from e2e.waiting import wait_for


class LeakCheck:
    """Generates secrets, and collects the output that must not contain them."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.secrets = {}
        self.texts = {}

    def secret(self, title):
        return self.secrets.setdefault(title, secrets.token_hex(16))

    def note(self, text):
        self.texts[f"answer {len(self.texts)}: {text[:60]}"] = text

    def refusal(self, managed, method, **fields):
        with pytest.raises(Refused) as refused:
            managed.call(method, **fields)
        self.note(refused.value.message)

    def verdict(self):
        for key in self.cluster.folder.glob("*.key"):
            self.secrets[key.name] = key.read_text()
        for member in self.cluster.members:
            if member.running:
                self.texts[f"the metrics of {member.name}"] = member.probe("/metrics")[1]
                member.stop()
            self.texts[f"the log of {member.name}"] = member.log()
            assert member.log()
        return leaks(self.secrets, self.texts)


@pytest.fixture
def leak_check(tls_cluster):
    tls_cluster.flags.append("--log-level=debug")
    return LeakCheck(tls_cluster)


def use_passwords_and_tokens(leak_check, server):
    """Uses them correctly and incorrectly, over gRPC and the gateway."""
    secret = leak_check.secret
    with closing(Caller(server, server.client_port, server.cluster.client_ca.cert)) as caller:
        token = leak_check.secrets[f"a token of {server.name}"] = caller.connection.login(
            "root", secret("root's password")
        )
        leak_check.secrets[f"the random part of that of {server.name}"] = max(
            token.split("."), key=len
        )
        user = {"name": server.name, "password": secret("a user's password")}
        calls = [
            ("auth/user/add", "Auth/UserAdd", user),
            ("auth/user/changepw", "Auth/UserChangePassword", user | {"password": secret("a new")}),
            ("auth/authenticate", "Auth/Authenticate", user),
            # As when the two are mixed up.
            ("auth/authenticate", "Auth/Authenticate", {"name": secret("a new"), "password": "a"}),
            ("kv/put", "KV/Put", {"key": b"k", "value": secret("a value").encode()}),
            ("watch", "Watch/Watch", {"create_request": {"key": b"k"}}),
        ]
        for caller.token in [token, f"Bearer {token}", token + "0", secret("a made-up token")]:
            for path, name, request in calls:
                leak_check.note(caller.call(name, request))
                leak_check.note(caller.post(f"/v3/{path}", name, request))
            caller.get(f"/{caller.token.replace(' ', '')}?token={token}")


def test_a_cluster_at_work_with_a_proxy_and_backups(leak_check, archive):
    cluster, secret = leak_check.cluster, leak_check.secret
    archive.encrypt()
    leak_check.secrets["the archive's key"] = archive.key
    leak_check.secrets["the store's key"] = archive.store.credentials["AWS_SECRET_ACCESS_KEY"]
    leader, learner = (Managed(cluster, flags=archive.member_flags()) for _ in range(2))
    leader.bootstrap(root_password=secret("root's password"), enable_auth=True)
    learner.join(leader)
    learner.wait_for_state("SERVING")

    # The proxy's own login fails, so that it logs an error.
    password = cluster.folder / "password"
    password.write_text(secret("the proxy's password"))
    own = cluster.client_ca.issue("proxy", [f"IP:{HOST}"])
    proxy = Proxy(
        [leader.member],
        *("--debug", "--user=root", f"--password-file={password}"),
        *(f"--cacert={cluster.client_ca.cert}", f"--cert-file={own.cert}", f"--key-file={own.key}"),
    )
    for server in (leader.member, proxy):
        use_passwords_and_tokens(leak_check, server)
    wait_until_shipped(leader.grpc)

    wrong = {
        name: secret(f"a wrong {name}") for name in ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
    }
    archive.mount(archive.store.credentials | wrong)
    leader.grpc.call("etcdserverpb.KV/Put", key="aw==")
    wait_for("the backup to fail", lambda: "error" in leader.call("Inspect")["backup"])
    for each in (leader, learner):
        leak_check.note(json.dumps(each.call("Inspect")))
    assert not leak_check.verdict()


def test_sources_that_cannot_be_read(leak_check, archive):
    cluster, secret = leak_check.cluster, leak_check.secret
    source, blank = Managed(cluster), Managed(cluster)
    source.bootstrap(root_password=secret("root's password"), enable_auth=True)
    pair = cluster.client_ca.issue("nobody")
    etcd = {
        "endpoints": [source.member.client_url],
        "authority": cluster.client_ca.cert.read_text(),
        "password": secret("a wrong password"),
    }
    location = archive.location() | {"secret_access_key": secret("a wrong key")}
    leak_check.secrets["a session token"] = location["session_token"]
    for broken in [
        etcd,
        etcd | {"certificate": pair.key.read_text(), "key": pair.cert.read_text()},
        etcd | {"endpoints": [f"https://root:{secret('a password in a URL')}@{HOST}:1"]},
    ]:
        leak_check.refusal(blank, "ProbeEtcd", **broken)
    for broken in [
        location,
        location | {"session_token": secret("a broken token") + "\nHost: a"},
        location | {"authority": pair.key.read_text()},
        location | {"endpoint": f"https://a:{secret('a password in a URL')}@{HOST}:1"},
    ]:
        leak_check.refusal(blank, "ListArchive", **broken)

    bootstrap_request = {
        "cluster_id": 1,
        "member": blank.record(),
        "root_password": secret("a new one"),
    }
    for sources in [
        {"etcd": etcd},
        {"archive": {"location": location, "encryption_key": secret("the archive's key")}},
        {"archive": {"location": location, "encryption_key": secret("a short key")[:-1]}},
        {"snapshot": {"path": str(pair.key)}},
    ]:
        blank.call("Refound", found=bootstrap_request, **sources)
        wait_for("a failure", lambda: "failure" in blank.call("Inspect")["refounding"])
        leak_check.note(json.dumps(blank.call("Inspect")))
    leak_check.secrets["a short key"] = secret("a short key")[:-1]
    assert not leak_check.verdict()


@pytest.mark.parametrize("flag", ["cert-file", "trusted-ca-file", "client-crl-file", "config-file"])
def test_a_key_that_is_given_as_another_file(leak_check, flag):
    member = leak_check.cluster.new_member()
    member.flags.append(f"--{flag}={leak_check.cluster.client_ca.pair.key}")
    member.start()
    assert member.wait_for_exit() != 0
    assert not leak_check.verdict()


def test_a_secret_is_found_in_each_of_its_forms(tls_cluster):
    password = "correct horse battery staple"
    key = tls_cluster.client_ca.pair.key.read_text()
    texts = {
        "plain": f"password={password}.",
        "hex": password.encode().hex(),
        "base64": "Y29ycmVjdCBob3JzZSBiYXR0ZXJ5IHN0YXBsZQo=",
        "JSON": json.dumps(key.splitlines()[1:3]),
        "PEM": key.splitlines()[0],
        "harmless": "correct horse",
    }
    assert leaks({"the password": password + "\n", "the key": key}, texts) == [
        "the password is in plain",
        "the password is in hex",
        "the password is in base64",
        "the key is in JSON",
        "a private key is in PEM",
    ]
