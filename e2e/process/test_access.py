"""Every RPC and HTTP route, on every listener, as every kind of caller."""

import re
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass

import pytest

from e2e.process.access_table import (
    ALLOWED,
    DENIED,
    GATEWAY,
    LEASES,
    MEMBER_PAGES,
    NO_NAME,
    PEER_PAGES,
    PROXY_PAGES,
    TABLE,
    TAKEN_PEER_PORT,
)
from e2e.process.callers import HUNG_UP, NOT_SERVED, Caller
from e2e.process.clients import Refused
from e2e.process.managed import Managed
from e2e.process.members import HOST, ROOT, CertificateAuthority, Cluster, Member, new_port
from e2e.process.proxies import PROXY_USER, Proxy
from e2e.process.rpc import methods
from e2e.waiting import wait_for

USERS = ["alice", "bob", "root"]
PASSWORD = "wonder"
ROLES = {
    "writer": [(b"a", b"b", "READWRITE"), (b"r", b"", "READ"), (b"w", b"", "WRITE")],
    "wide": [(b"a", b"z", "READWRITE")],
    PROXY_USER: [(b"\0", b"\0", "READ")],
}
HOLDERS = {"alice": ["writer"], "bob": ["writer", "wide"], PROXY_USER: [PROXY_USER]}

ALL_RPCS = frozenset(row.name for row in TABLE)
PROXIED_RPCS = frozenset(
    name
    for name in ALL_RPCS
    if not name.startswith(("Admin/", "Access/", "Diagnosis/", "Follow/", "Past/", "Quotas/"))
)
WRITES = ("KV/Put", "KV/DeleteRange", "Lease/LeaseRevoke", "Lock/", "Election/Campaign")
ENDS_TOKENS = ("Auth/AuthDisable", "Auth/UserChangePassword")


@dataclass
class Listener:
    """What a listener serves to a caller that it has admitted."""

    server: Member
    port: int
    ca: CertificateAuthority | None
    rpcs: frozenset[str] = frozenset()
    gateway: bool = False
    pages: frozenset[str] | set[str] = frozenset()


class Site:
    """Two members as the operator runs them, and a proxy. The second has a separate HTTP port."""

    def __init__(self, cluster, stack):
        self.clients, self.peers = cluster.client_ca, cluster.peer_ca
        self._stack = stack
        trust = [f"--trusted-ca-file={self.clients.cert}", "--client-cert-optional"]
        cluster.flags += trust
        seed_member = Managed(cluster, peer_port=TAKEN_PEER_PORT)
        seed_member.bootstrap(root_password=PASSWORD, enable_auth=True)
        http_port = new_port()
        joiner = Managed(cluster, flags=[f"--listen-client-http-urls=https://{HOST}:{http_port}"])
        joiner.join(seed_member)
        wait_for(
            "a vote", lambda: "applied" in seed_member.call("ChangeMembership", promote=joiner.id)
        )
        joiner.member.wait_for_probe("/readyz")
        first, second = seed_member.member, joiner.member

        self.operator_cert = self.peers.issue("operator")
        admin = Listener(first, first.admin_port, self.peers, ALL_RPCS, True, MEMBER_PAGES)
        self._admin = self.caller(admin, self.operator_cert).connection
        self._add_users()
        self.certs = {user: self.clients.issue(user) for user in USERS}
        proxy = self._start_proxy(first, trust)
        self.listeners = {
            "client": Listener(
                first, first.client_port, self.clients, ALL_RPCS, True, MEMBER_PAGES
            ),
            "only gRPC": Listener(second, second.client_port, self.clients, ALL_RPCS),
            "only HTTP": Listener(second, http_port, self.clients, frozenset(), True, MEMBER_PAGES),
            "metrics": Listener(first, first.metrics_port, None, pages=MEMBER_PAGES),
            "admin": admin,
            "peer": Listener(first, first.peer_port, self.peers),
            "proxy": Listener(
                proxy, proxy.client_port, self.clients, PROXIED_RPCS, True, PROXY_PAGES
            ),
            "proxy's metrics": Listener(proxy, proxy.metrics_port, None, pages=PROXY_PAGES),
        }
        self.tokens = {}
        self.undo("Lease/LeaseRevoke")
        self.undo("Auth/AuthDisable")

    def _add_users(self):
        for role, permissions in ROLES.items():
            self._admin.call("Auth/RoleAdd", {"name": role})
            for first, end, kind in permissions:
                permission = {"key": first, "range_end": end, "permType": kind}
                self._admin.call("Auth/RoleGrantPermission", {"name": role, "perm": permission})
        for user, roles in HOLDERS.items():
            self._admin.call("Auth/UserAdd", {"name": user, "password": PASSWORD})
            for role in roles:
                self._admin.call("Auth/UserGrantRole", {"user": user, "role": role})

    def _start_proxy(self, member, trust):
        """The proxy dials with root's certificate, so that any privilege escalation would show."""
        root, server = self.certs["root"], self.clients.issue("proxy", [f"IP:{HOST}"])
        password = member.cluster.folder / "password"
        password.write_text(PASSWORD)
        return Proxy(
            [member],
            *(f"--user={PROXY_USER}", f"--password-file={password}"),
            *(f"--cacert={self.clients.cert}", f"--cert={root.cert}", f"--key={root.key}"),
            *(f"--cert-file={server.cert}", f"--key-file={server.key}", *trust),
            "--endpoints-auto-sync-interval=0",
        )

    def caller(self, listener, cert=None):
        ca = listener.ca and listener.ca.cert
        caller = Caller(listener.server, listener.port, ca, cert)
        return self._stack.enter_context(closing(caller))

    def undo(self, name):
        """Undoes what an allowed call has changed."""
        if name == "Lease/LeaseRevoke":
            for lease in LEASES.values():
                with suppress(Refused):
                    self._admin.call("Lease/LeaseGrant", {"ID": lease, "TTL": 600})
        if name.startswith(WRITES):
            self._admin.call("KV/DeleteRange", {"key": b"\0", "range_end": b"\0"})
            puts = [{"request_put": {"key": key, "lease": lease}} for key, lease in LEASES.items()]
            self._admin.call("KV/Txn", {"success": puts})
        if name in ENDS_TOKENS:
            self._admin.call("Auth/AuthEnable")
            # The proxy shares a watch only for a login that it has seen.
            connection_to_proxy = self.caller(self.listeners["proxy"]).connection
            self.tokens = {user: connection_to_proxy.login(user, PASSWORD) for user in USERS}
        # A serializable read on the second member must not see what came before.
        if name.startswith(WRITES) or name in ENDS_TOKENS:
            assert self.listeners["only gRPC"].server.probe("/health")[0] == 200


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    # No election falls between two calls, however busy the machine is.
    flags = ["--bcrypt-cost=4", "--election-timeout=10000"]
    with ExitStack() as stack:
        cluster = Cluster(tmp_path_factory.mktemp("access"), tls=True, flags=flags)
        yield Site(stack.enter_context(cluster), stack)


def for_nobody_on_the_proxy(row):
    """This proxy has a certificate, so it sends an invalid token, which AuthStatus refuses too."""
    return NO_NAME if row.name == "Auth/AuthStatus" else row.expected("nobody")


def wrong_responses(site, listener, caller, user, expect, prefix="/v3/"):
    """Makes every call with the token of `user`. `expect` gives the response to a served call."""
    wrong = []

    def judge(what, actual, expected):
        if not re.search(expected, actual):
            wrong.append(f"{what}: {actual!r}, not {expected!r}")

    for row in TABLE:
        for path in [None, *GATEWAY.get(row.name, [])]:
            caller.token = site.tokens.get(user, "")
            if path:
                actual = caller.post(prefix + path, row.name, row.request)
            else:
                actual = caller.call(row.name, row.request)
            served = listener.gateway if path else row.name in listener.rpcs
            judge(
                f"{path or row.name} {row.request}", actual, expect(row) if served else NOT_SERVED
            )
            if actual == ALLOWED:
                site.undo(row.name)
    for page in MEMBER_PAGES | PROXY_PAGES:
        judge(page, caller.get(page), ALLOWED if page in listener.pages else NOT_SERVED)
    return wrong


def answers(site, caller, user):
    """The distinct responses that all calls get."""
    caller.token = site.tokens.get(user, "")
    found = {caller.get(page) for page in MEMBER_PAGES | PROXY_PAGES}
    for row in {row.name: row for row in TABLE}.values():
        found.add(caller.call(row.name, row.request))
        for path in GATEWAY.get(row.name, []):
            found.add(caller.post(f"/v3/{path}", row.name, row.request))
    return found


@pytest.mark.parametrize("user", ["nobody", *USERS])
@pytest.mark.parametrize(
    "name", ["client", "only gRPC", "only HTTP", "metrics", "proxy", "proxy's metrics"]
)
def test_a_token_gives_its_users_rights(site, name, user):
    listener = site.listeners[name]
    caller = site.caller(listener)
    expect = for_nobody_on_the_proxy if (name, user) == ("proxy", "nobody") else None
    assert not wrong_responses(
        site, listener, caller, user, expect or (lambda row: row.expected(user))
    )


@pytest.mark.parametrize(
    "name, user", [("client", "nobody"), ("client", "alice"), ("proxy", "bob"), ("client", "root")]
)
def test_a_websocket_gives_the_same_rights(site, name, user):
    caller = site.caller(site.listeners[name])
    for row in {row.name: row for row in TABLE if row.name in GATEWAY}.values():
        caller.token = site.tokens.get(user, "")
        actual = caller.over_websocket(f"/v3/{GATEWAY[row.name][0]}", row.name, row.request)
        assert re.search(row.expected(user), actual), row
        if actual == ALLOWED:
            site.undo(row.name)


def test_who_the_caller_of_a_websocket_is(site):
    def read_roots_key(listener, cert=None, **options):
        caller = site.caller(site.listeners[listener], cert)
        return caller.over_websocket("/v3/kv/range", "KV/Range", {"key": b"z"}, **options)

    root, alice = site.tokens["root"], site.tokens["alice"]
    assert read_roots_key("client", cookie=f"a=b; token={root}") == ALLOWED
    assert read_roots_key("client", cookie=f"token={root}", origin="https://page.test") == NO_NAME
    assert read_roots_key("client", header=[f"Authorization: {root}"]) == ALLOWED
    both = {"cookie": f"token={alice}", "subprotocols": ["Bearer", root]}
    assert read_roots_key("client", **both) == DENIED
    for listener, cert in [("client", site.certs["root"]), ("admin", site.operator_cert)]:
        assert read_roots_key(listener, cert) == ALLOWED
        # A browser would present the certificate for any page.
        assert read_roots_key(listener, cert, origin="https://page.test") == NO_NAME
        caller = site.caller(site.listeners[listener], cert)
        caller.origin = "https://page.test"
        assert caller.post("/v3/kv/range", "KV/Range", {"key": b"z"}) == NO_NAME
    assert read_roots_key("only HTTP") == NO_NAME
    assert read_roots_key("only gRPC") == read_roots_key("metrics") == NOT_SERVED


@pytest.mark.parametrize("user", USERS)
def test_a_certificate_gives_its_users_rights_on_a_member(site, user):
    listener = site.listeners["client"]
    caller = site.caller(listener, site.certs[user])
    assert not wrong_responses(
        site, listener, caller, "", lambda row: row.expected(user), "/v3beta/"
    )


def test_a_token_counts_before_a_certificate(site):
    listener = site.listeners["client"]
    caller = site.caller(listener, site.certs["root"])
    assert not wrong_responses(site, listener, caller, "alice", lambda row: row.expected("alice"))


def test_a_certificate_gives_no_rights_on_the_proxy(site):
    def expect(row):
        return for_nobody_on_the_proxy(row).replace(NO_NAME, "cannot be carried")

    listener = site.listeners["proxy"]
    assert not wrong_responses(
        site, listener, site.caller(listener, site.certs["root"]), "", expect
    )


def test_the_operator_may_do_everything_on_the_admin_listener(site):
    listener = site.listeners["admin"]
    caller = site.caller(listener, site.operator_cert)
    assert not wrong_responses(site, listener, caller, "", lambda row: row.expected("operator"))


@pytest.mark.parametrize("user", ["nobody", *USERS])
@pytest.mark.parametrize("name", ["admin", "peer"])
def test_no_client_enters_where_members_and_the_operator_do(site, name, user):
    caller = site.caller(site.listeners[name], site.certs.get(user))
    assert answers(site, caller, user) == {HUNG_UP}


def test_the_peer_listener_serves_no_call_even_to_a_peer(site):
    caller = site.caller(site.listeners["peer"], site.operator_cert)
    assert answers(site, caller, "root") == {HUNG_UP, NOT_SERVED, ALLOWED}
    pages = MEMBER_PAGES | PROXY_PAGES | PEER_PAGES
    assert {page for page in pages if caller.get(page) == ALLOWED} == PEER_PAGES
    assert caller.post("/v3/kv/range", "KV/Range", {"key": b"a"}) == NOT_SERVED
    assert caller.call("KV/Range", {"key": b"a"}) == HUNG_UP


def test_another_clusters_certificates_and_tokens_open_nothing(site, tls_cluster):
    """The other cluster's CAs and users have the same names, and its root the same password."""
    other = Managed(tls_cluster)
    other.bootstrap(root_password=PASSWORD, enable_auth=True)
    at_home = Listener(other.member, other.member.client_port, tls_cluster.client_ca)
    token = site.caller(at_home).connection.login("root", PASSWORD)
    certs = [tls_cluster.client_ca.issue("root"), tls_cluster.peer_ca.issue("operator")]
    for name, listener in site.listeners.items():
        if not listener.ca:
            continue
        for cert in certs:
            caller = site.caller(listener, cert)
            found = {caller.call("KV/Range", {"key": b"a"}), caller.get("/version")}
            assert found == {HUNG_UP}, name
    for name in ["client", "proxy"]:
        caller = site.caller(site.listeners[name])
        caller.token = token
        assert caller.call("KV/Range", {"key": b"a"}) == "etcdserver: invalid auth token"


def test_the_table_has_every_rpc(site):
    assert ALL_RPCS == methods().keys()
    for name in ["client", "proxy"]:
        listener = site.listeners[name]
        # A server has this series for each of its methods from the start.
        pattern = r'grpc_server_started_total{grpc_method="(.*?)",grpc_service="(.*?)"'
        served = re.findall(pattern, listener.server.probe("/metrics")[1])
        listed = {methods()[rpc].full_name for rpc in listener.rpcs}
        assert {f"{service}.{method}" for method, service in served} == listed


def paths_in_the_sources():
    """Every path that could be built from one or two of a file's string literals."""
    paths = set()
    for file in [*ROOT.glob("member/**/*.cc"), *ROOT.glob("member/**/*.h")]:
        words = set(re.findall(r'(?<!include )"([a-z/][-a-z0-9_/]*)"', file.read_text()))
        folders = {word.strip("/") for word in words if "/" in (word[0], word[-1])} - {""}
        for word in words:
            paths |= {word.strip("/"), *(f"{folder}/{word.strip('/')}" for folder in folders)}
    return {prefix + path for path in paths for prefix in ("/", "/v3/")}


@pytest.mark.parametrize("name", ["client", "metrics", "proxy", "proxy's metrics"])
def test_the_table_has_every_http_route(site, name):
    listener = site.listeners[name]
    caller = site.caller(listener)
    absent = (NOT_SERVED, "status 307")
    served = {path for path in paths_in_the_sources() if caller.get(path) not in absent}
    gateway = {f"/v3/{path}" for paths in GATEWAY.values() for path in paths}
    assert served == listener.pages | (gateway if listener.gateway else set())
