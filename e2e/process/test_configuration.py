"""Settings that are written for etcd start a member, and mean what they mean there."""

import http.client
import json
import re
import subprocess

import pytest
from websocket import WebSocketBadStatusException

from e2e.process.clients import TIMEOUT, Gateway, Grpc, Refused, b64, etcdctl
from e2e.process.gateway_socket import GatewaySocket
from e2e.process.members import HOST, QUORATE, new_port
from e2e.waiting import wait_for


def urls(member):
    return {
        "listen-client-urls": member.client_url,
        "advertise-client-urls": member.client_url,
        "listen-peer-urls": member.peer_url,
        "initial-advertise-peer-urls": member.peer_url,
        "listen-metrics-urls": f"http://{HOST}:{member.metrics_port}",
    }


def variables(settings):
    return {"ETCD_" + name.upper().replace("-", "_"): str(text) for name, text in settings.items()}


def warnings(member):
    return [line for line in member.log().splitlines() if " warning " in line]


def ask(port, method, path, **headers):
    connection = http.client.HTTPConnection(HOST, port, timeout=TIMEOUT)
    try:
        connection.request(method, path, json.dumps({"key": b64("k")}), headers)
        response = connection.getresponse()
        return response.status, response.getheader("access-control-allow-origin")
    finally:
        connection.close()


@pytest.mark.parametrize(
    "extras",
    [
        ["--feature-gates=InitialCorruptCheck=true", "--watch-progress-notify-interval=5s"],
        [
            "--experimental-initial-corrupt-check=true",
            "--experimental-watch-progress-notify-interval=5s",
        ],
    ],
)
def test_the_flags_of_kubeadm(tls_cluster, extras):
    member = tls_cluster.new_member()
    ca = tls_cluster.client_ca
    server, peer = (ca.issue("node", [f"IP:{HOST}"]) for _ in range(2))
    settings = urls(member) | {
        "name": "node",
        "data-dir": member.data_dir,
        "initial-cluster": f"node={member.peer_url}",
        "snapshot-count": 10000,
    }
    for prefix, pair in [("", server), ("peer-", peer)]:
        settings |= {f"{prefix}cert-file": pair.cert, f"{prefix}key-file": pair.key}
        settings |= {
            f"{prefix}trusted-ca-file": ca.cert,
            f"{prefix}client-cert-auth": "true",
        }
    member.start([f"--{name}={text}" for name, text in settings.items()] + extras)
    for probe in ["/livez", "/readyz", "/health?exclude=NOSPACE&serializable=true"]:
        member.wait_for_probe(probe)
    assert etcdctl(member, "put", "a", "b", cert=ca.issue("kube-apiserver")) == "OK\n"
    (notice,) = warnings(member)
    assert extras[0].partition("=")[0] in notice


def test_the_settings_of_patronis_containers(cluster):
    members = [cluster.new_member() for _ in range(3)]
    for member in members:
        settings = urls(member) | {
            "data-dir": member.data_dir,
            "initial-cluster": ",".join(f"{each.name}={each.peer_url}" for each in members),
            "initial-cluster-state": "new",
            "initial-cluster-token": "tutorial",
            "unsupported-arch": "arm64",
        }
        flags = ["-name", member.name]
        flags += ["-initial-advertise-peer-urls", settings.pop("initial-advertise-peer-urls")]
        member.start(flags, **variables(settings))
    for member in members:
        member.wait_healthy()
    Gateway(members[0]).put("/service/demo/leader", "one")
    assert Gateway(members[2]).get("/service/demo/leader") == "one"


def test_the_variables_of_bitnamis_chart(cluster, tmp_path):
    member = cluster.new_member()
    key = tmp_path / "jwt-token.pem"
    subprocess.run(["openssl", "genrsa", "-traditional", "-out", key, "2048"], check=True)
    empty = ["cert-file", "key-file", "trusted-ca-file", "initial-cluster", "initial-cluster-state"]
    settings = urls(member) | dict.fromkeys(empty, "")
    settings |= dict.fromkeys(["auto-tls", "peer-auto-tls", "client-cert-auth"], "false")
    settings |= {
        "name": "etcd-0",
        "data-dir": member.data_dir,
        "log-level": "info",
        "auth-token": f"jwt,priv-key={key},sign-method=RS256,ttl=10m",
        "root-password": "open sesame",
        "on-k8s": "yes",
        "port": f"tcp://{HOST}:{member.client_port}",
        "service-host": HOST,
    }
    member.start([], **variables(settings))
    member.wait_healthy()
    etcdctl(member, "user", "add", "root:open sesame")
    etcdctl(member, "auth", "enable")
    assert Gateway(member).login("root", "open sesame").count(".") == 2
    assert "etcd-0" in etcdctl(member, "member", "list", user="root:open sesame")
    (notice,) = warnings(member)
    assert "ETCD_ROOT_PASSWORD,ETCD_ON_K8S,ETCD_PORT,ETCD_SERVICE_HOST" in notice
    assert "sesame" not in member.log()


def test_a_file_from_windows_wins_over_flags(cluster, tmp_path):
    member = cluster.new_member()
    settings = urls(member) | {"name": "filed", "data-dir": member.data_dir, "max-txn-ops": "'1'"}
    file = tmp_path / "etcd.yaml"
    lines = "".join(f"{name}: {text}\r\n" for name, text in settings.items())
    file.write_bytes(lines.encode("utf-8-sig"))
    member.start(["--config-file", str(file), "--name=flagged"])
    member.wait_healthy()
    assert [each["name"] for each in Gateway(member).members().values()] == ["filed"]
    with pytest.raises(Refused, match="too many operations"):
        Gateway(member).post("kv/txn", success=[{"request_range": {"key": b64("k")}}] * 2)
    (notice,) = warnings(member)
    assert "name=--name " in notice


def test_every_flag_of_etcd_is_known():
    usage = subprocess.run(["etcd", "--help"], capture_output=True, text=True)
    names = re.findall(r"^  (--[a-z0-9-]+)", usage.stdout + usage.stderr, re.MULTILINE)
    assert len(names) > 100
    # The flags are read in order, so an unknown one would be named before the last word is.
    command = [QUORATE, *(f"{name}=" for name in names), "last"]
    assert 'argument "last"' in subprocess.run(command, capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    "flags, settings, expected",
    [
        (["--enable-v2=true"], {}, "--enable-v2: not supported"),
        ([], {"proxy": "on"}, "ETCD_PROXY: not supported"),
        ([], {"name": "other"}, "--name and ETCD_NAME are both set"),
        (["--auth-token=jwt,sign-method=RS256,priv-key=missing"], {}, "missing: No such file"),
        (["--log-outputs=/dev/null/log"], {}, "cannot write the log"),
    ],
)
def test_a_refusal_names_the_setting_and_creates_nothing(cluster, flags, settings, expected):
    member = cluster.new_member()
    member.flags += flags
    member.start(**variables(settings))
    assert member.wait_for_exit() != 0
    (line,) = member.log().splitlines()
    assert expected in line
    assert not member.data_dir.exists()


def test_the_log_in_json_goes_to_each_output(cluster, tmp_path):
    file = tmp_path / "member.json"
    member = cluster.new_member()
    name = 'a "b"\nlevel=error'
    member.flags += ["--log-format=json", f"--log-outputs=stdout,{file}", f"--name={name}"]
    member.start()
    member.wait_healthy()
    member.stop()
    assert file.read_text() == member.log()
    lines = [json.loads(line) for line in member.log().splitlines()]
    (start,) = [line for line in lines if line["msg"] == "member starting"]
    assert start.keys() == {"ts", "level", "msg", "version", "name", "data_dir"}
    assert (start["level"], start["name"]) == ("info", name)


def test_http_urls_take_http_off_the_client_urls(cluster):
    port = new_port()
    cluster.flags.append(f"--listen-client-http-urls=http://{HOST}:{port}")
    (member,) = cluster.start(1)
    etcdctl(member, "put", "k", "v")
    for method, path in [("POST", "/v3/kv/range"), ("GET", "/health"), ("GET", "/metrics")]:
        assert ask(port, method, path)[0] == 200
        assert ask(member.client_port, method, path)[0] == 404
    member.client_port = port
    with pytest.raises(Refused, match="serves no gRPC"):
        Grpc(member).call("etcdserverpb.KV/Range", key=b64("k"))


def test_only_listed_origins_and_hosts_may_call(cluster):
    cluster.flags += ["--cors=https://a.test,https://b.test", f"--host-whitelist={HOST},::1"]
    (member,) = cluster.start(1)
    put = (member.client_port, "POST", "/v3/kv/put")
    assert ask(*put, Origin="https://c.test") == (403, None)
    assert ask(*put, Host="rebound.test:2379") == (421, None)
    assert Gateway(member).keys() == set()
    assert ask(*put, Origin="https://b.test") == (200, "https://b.test")
    assert ask(*put, Host="[::1]:2379")[0] == 200
    watch = (member.client_port, "POST", "/v3/lease/keepalive")
    assert ask(*watch, Origin="https://b.test") == (200, "https://b.test")
    assert ask(member.client_port, "GET", "http://rebound.test/version", Host=HOST)[0] == 421
    for refused, status in [({"origin": "https://c.test"}, 403), ({"host": "rebound.test"}, 421)]:
        with pytest.raises(WebSocketBadStatusException, match=f"status {status}"):
            GatewaySocket(member.client_port, "/v3/watch", **refused)
    with GatewaySocket(member.client_port, "/v3/kv/range", origin="https://a.test") as socket:
        assert "header" in socket.send(key=b64("k")).read()


def test_the_gateway_can_be_turned_off(cluster):
    cluster.flags.append("--enable-grpc-gateway=false")
    (member,) = cluster.start(1)
    assert ask(member.client_port, "POST", "/v3/kv/put")[0] == 404
    assert ask(member.client_port, "GET", "/version")[0] == 200


def test_clients_are_told_the_limit_on_streams(cluster):
    cluster.flags.append("--max-concurrent-streams=7")
    (member,) = cluster.start(1)
    shown = subprocess.check_output(["nghttp", "-v", f"{member.client_url}/version"], text=True)
    assert "SETTINGS_MAX_CONCURRENT_STREAMS(0x03):7]" in shown


def test_history_is_compacted_as_the_flag_says(cluster):
    cluster.flags.append("--auto-compaction-retention=1s")
    (member,) = cluster.start(1)
    for value in "abc":
        Gateway(member).put("k", value)

    def compacted():
        try:
            Gateway(member).get("k", revision=2)
        except Refused as refusal:
            return "compacted" in refusal.message

    wait_for("the compaction", compacted)
