"""CoreDNS serves the records that its etcd plugin finds in Quorate."""

import json

import dns.message
import dns.query
import dns.rcode

from e2e.compat.programs import Program
from e2e.process.clients import TIMEOUT, etcdctl, leader_of
from e2e.process.members import HOST, new_port
from e2e.process.runbooks import ROOT_USER, enable_auth
from e2e.waiting import wait_for


def test_records_follow_the_keys_through_the_loss_of_the_leader(tls_cluster, tmp_path):
    members = tls_cluster.start(3)
    leader = leader_of(members)
    survivor = next(each for each in members if each is not leader)
    enable_auth(survivor)
    port = new_port()
    corefile = tmp_path / "Corefile"
    corefile.write_text(f"""
        example.test:{port} {{
            bind {HOST}
            errors
            etcd {{
                path /a
                endpoint {" ".join(each.client_url for each in members)}
                credentials alice wonder
                tls {tls_cluster.client_ca.cert}
            }}
        }}
    """)

    def publish(name, **record):
        etcdctl(survivor, "put", f"/a/test/example/{name}", json.dumps(record), user=ROOT_USER)

    def resolve(name, kind="A"):
        query = dns.message.make_query(f"{name}.example.test", kind)
        reply = dns.query.tcp(query, HOST, TIMEOUT, port)
        records = {each.to_text() for found in reply.answer for each in found}
        return records or dns.rcode.to_text(reply.rcode())

    etcdctl(survivor, *"role grant-permission writer read /a --prefix".split(), user=ROOT_USER)
    publish("web/one", host="192.0.2.1", port=80)
    publish("web/two", host="192.0.2.2", port=80)
    with Program(["coredns", "-conf", str(corefile)], tmp_path / "coredns.log"):
        found = wait_for("CoreDNS", lambda: resolve("web"), ignoring=(ConnectionRefusedError,))
        assert found == {"192.0.2.1", "192.0.2.2"}
        assert resolve("one.web", "SRV") == {"10 100 80 one.web.example.test."}
        assert resolve("mail") == "NXDOMAIN"

        leader.kill()
        survivor.wait_healthy()
        publish("mail", host="192.0.2.3")
        etcdctl(survivor, "del", "/a/test/example/web/one", user=ROOT_USER)
        assert resolve("mail") == {"192.0.2.3"}
        assert resolve("web") == {"192.0.2.2"}
