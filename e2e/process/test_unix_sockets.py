"""Members and proxies on Unix sockets."""

import os
import signal
import socket
import ssl
import stat
from pathlib import Path

import pytest

from e2e.process.clients import TIMEOUT, etcdctl
from e2e.process.members import HOST, initial_cluster
from e2e.process.proxies import Proxy


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sockets():
    return sorted(each.name for each in Path().iterdir() if each.is_socket())


def status_line(path, target, tls=None):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(TIMEOUT)
    connection.connect(path)
    with tls.wrap_socket(connection, server_hostname=HOST) if tls else connection as stream:
        stream.sendall(f"GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        return stream.makefile().readline().strip()


def test_every_kind_of_url_can_be_a_socket(tls_cluster, tmp_path):
    members = [tls_cluster.new_member() for _ in range(2)]
    for number, member in enumerate(members):
        # The certificates cover HOST, which is the name of each file without its port.
        folder = ["", f"{tmp_path}/"][number]
        member.client_url = f"unixs://{folder}{HOST}:1{number}"
        member.peer_url = f"unixs://{folder}{HOST}:2{number}"
    first, second = members
    first.flags += [
        "--listen-client-http-urls=unix://http.sock",
        f"--listen-metrics-urls=unix:metrics.sock,http://{HOST}:{first.metrics_port}",
        f"--listen-admin-urls=unixs://{tmp_path}/admin.sock",
    ]
    for member in members:
        member.flags.append(initial_cluster(members))
        member.start()
    for member in members:
        member.wait_healthy()
    etcdctl(first, "put", "a", "b")
    assert etcdctl(second, "get", "a") == "a\nb\n"

    admin = ssl.create_default_context(cafile=tls_cluster.peer_ca.cert)
    pair = tls_cluster.peer_ca.issue("admin")
    admin.load_cert_chain(pair.cert, pair.key)
    for path, tls in [("http.sock", None), ("metrics.sock", None), ("admin.sock", admin)]:
        assert status_line(path, "/health", tls) == "HTTP/1.1 200 OK"

    umask = os.umask(0)
    os.umask(umask)
    assert stat.S_IMODE(os.stat("http.sock").st_mode) == 0o777 & ~umask
    assert len(sockets()) == 7
    assert [member.stop() for member in members] == [0, 0]
    assert sockets() == []


def test_only_a_stale_socket_is_replaced(cluster):
    member, rival = cluster.new_member(), cluster.new_member()
    member.client_url = rival.client_url = "unix://client.sock"
    member.start()
    member.wait_healthy()
    rival.start()
    assert rival.wait_for_exit() == 1
    assert "the socket is in use" in rival.log()
    etcdctl(member, "put", "a", "b")

    member.stop(signal.SIGKILL)
    assert sockets() == ["client.sock"]
    member.start()
    member.wait_healthy()
    assert etcdctl(member, "get", "a") == "a\nb\n"


def test_a_proxy_dials_and_serves_sockets(cluster):
    member = cluster.new_member()
    member.client_url = "unix://client.sock"
    member.start()
    proxy = Proxy([member], "--listen-addr=unix://proxy.sock")
    proxy.client_url = "unix://proxy.sock"
    etcdctl(proxy, "put", "a", "b")
    assert etcdctl(member, "get", "a") == "a\nb\n"
    assert proxy.stop() == 0
    assert sockets() == ["client.sock"]
