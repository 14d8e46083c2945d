"""A bad start prints one line and changes nothing. A bad request harms no other request."""

import os
import resource
import socket
import subprocess

import grpc
import pytest

from e2e.process.clients import Gateway, Grpc, Refused, b64, etcdctl
from e2e.process.members import HOST, QUORATE, ROOT
from e2e.waiting import wait_for


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def startup_error(member, *flags):
    """Starts the member with more flags, and gives the one line with which it fails."""
    result = subprocess.run([*member.command(), *flags], capture_output=True, text=True, timeout=30)
    assert result.returncode in (1, 2)
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    return line


def test_help_and_version_need_nothing_else():
    version = (ROOT / "VERSION").read_text().strip()
    assert f"Quorate Version: {version}\n" in subprocess.check_output(
        [QUORATE, "-version"], text=True
    )
    assert "--initial-cluster-state" in subprocess.check_output([QUORATE, "--help"], text=True)


def test_a_wrong_flag_certificate_or_port_creates_nothing(tls_cluster, tmp_path):
    member = tls_cluster.new_member()
    junk = tmp_path / "junk.pem"
    junk.write_text("junk")
    other = tls_cluster.peer_ca.issue("other")
    locked = tmp_path / "locked.key"
    subprocess.run(
        ["openssl", "pkey", "-in", other.key, "-out", locked, "-aes128", "-passout", "pass:word"],
        check=True,
    )
    before = contents(tmp_path)
    with socket.create_server((HOST, 0)) as busy:
        taken = f"https://{HOST}:{busy.getsockname()[1]}"
        for flag, expected in [
            ("--nmae=a", "unknown flag"),
            ("--election-timeout=soon", "whole number"),
            ("--listen-peer-urls=127.0.0.1:2380", "http://HOST:PORT"),
            ("--listen-peer-urls=http://member.test:2380", "must be an IP address"),
            (f"--initial-cluster=other={member.peer_url}", 'no member "m1"'),
            (f"--cert-file={tmp_path}/missing.pem", "missing.pem: No such file"),
            (f"--cert-file={junk}", "junk.pem"),
            (f"--peer-trusted-ca-file={junk}", "junk.pem"),
            (f"--key-file={other.key}", "is not the key of"),
            (f"--peer-key-file={locked}", "unencrypted"),
            (f"--listen-client-urls={taken}", f"{taken}: Address already in use"),
            (f"--listen-admin-urls={taken}", f"{taken}: Address already in use"),
            (f"--listen-admin-urls={member.client_url}", "Address already in use"),
        ]:
            assert expected in startup_error(member, flag)
            assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "inside, expected",
    [("state/notes.txt", "holds state"), ("member/snap/db", "of etcd"), ("", "Not a directory")],
)
def test_what_is_no_data_directory_is_left_alone(cluster, tmp_path, inside, expected):
    member = cluster.new_member()
    file = member.data_dir / inside
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("precious")
    before = contents(tmp_path)
    assert expected in startup_error(member)
    assert contents(tmp_path) == before


def test_a_data_directory_in_use_is_refused(cluster):
    (first,) = cluster.start(1)
    assert "in use by another" in startup_error(
        cluster.new_member(), f"--data-dir={first.data_dir}"
    )
    Gateway(first).put("key", "value")


def test_a_damaged_data_directory_is_named_and_left_as_it_is(cluster):
    (member,) = cluster.start(1)
    member.stop()
    identity = member.data_dir / "identity"
    identity.write_bytes(identity.read_bytes()[:-1])
    before = contents(member.data_dir)
    assert f"{identity} is damaged" in startup_error(member)
    assert contents(member.data_dir) == before


def test_malformed_grpc_gets_an_error(cluster):
    (member,) = cluster.start(1)
    put, valid = "etcdserverpb.KV/Put", b"\x0a\x01k"
    compressible = valid + b"\x12\x7f" + b"x" * 0x7F
    for method, messages, options, code, text in [
        ("etcdserverpb.KV/Nothing", [b""], {}, 12, "unknown method"),
        (put, [b"\x0a\x7f"], {}, 13, "not a valid etcdserverpb.PutRequest"),
        ("etcdserverpb.Auth/UserAdd", [b"\x0a\x01\xff"], {}, 13, "not a valid"),
        (put, [], {}, 13, "exactly one"),
        (put, [valid, valid], {}, 13, "exactly one"),
        (put, [b"x" * 5_000_000], {}, 8, r"larger than max \(5000000 vs. 2097152\)"),
        (put, [compressible], {"compression": grpc.Compression.Deflate}, 12, "not installed"),
    ]:
        with pytest.raises(Refused, match=text) as refusal:
            Grpc(member).send(method, messages, **options)
        assert refusal.value.code == code
    with pytest.raises(Refused, match="request is too large"):
        Grpc(member).call(put, key=b64("k"), value=b64("x" * 1_600_000))
    assert Gateway(member).keys() == set()


def test_noise_on_every_port_harms_nothing(tls_cluster):
    first, second = tls_cluster.start(2)
    for port in [first.client_port, first.peer_port, first.metrics_port]:
        for noise in [b"\xff" * 100, b"GET / HTTP/1.1\r\nConnection: close\r\n\r\n"]:
            with socket.create_connection((HOST, port), timeout=30) as stranger:
                stranger.sendall(noise)
                while stranger.recv(4096):
                    pass
    etcdctl(first, "put", "key", "value")
    assert etcdctl(second, "get", "key") == "key\nvalue\n"


def test_a_member_outlives_running_out_of_descriptors(cluster):
    (member,) = cluster.start(1)
    limit = len(os.listdir(f"/proc/{member.pid}/fd")) + 5
    resource.prlimit(member.pid, resource.RLIMIT_NOFILE, (limit, limit))
    crowd = [socket.create_connection((HOST, member.client_port)) for _ in range(20)]
    wait_for("it to run out", lambda: "Too many open files" in member.log())
    for connection in crowd:
        connection.close()
    etcdctl(member, "put", "key", "value")
