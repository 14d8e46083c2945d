"""Archives in each kind of storage, with keys and with workload identities."""

import json
import os
import random
import ssl
import subprocess
from urllib.parse import parse_qsl

import pytest

from e2e.process.archives import (
    Archive,
    as_root,
    backup_status,
    bootstrap_flags,
    call,
    refusal,
    ship,
    start,
    wait_until_shipped,
)
from e2e.process.clients import Gateway, b64
from e2e.process.members import HOST, QUORATE, CertificateAuthority
from e2e.storage import azurite
from e2e.storage.kinds import KINDS
from e2e.storage.scripted import GoogleCloud, serving
from e2e.waiting import wait_for

JWT_BEARER = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("GCE_METADATA_HOST", f"{HOST}:1")
    monkeypatch.setenv("AZURE_AUTHORITY_HOST", f"http://{HOST}:1/")


def large_values(member):
    root = as_root(member)
    return [call(root, "KV/Range", key=b64(f"large/{number}"))["kvs"] for number in range(20)]


def backup_command(*arguments):
    return subprocess.run([QUORATE, "backup", *arguments], capture_output=True, text=True)


@pytest.mark.parametrize("kind", ["gcs", "azure", "volume"])
def test_an_archive_is_written_expired_restored_and_checked(kind, cluster, spare, tmp_path):
    with KINDS[kind](tmp_path / kind) as store:
        archive = Archive(store, tmp_path / "archive")
        member = start(cluster, archive, "--backup-schedule=@every 2s", "--backup-retention=1s")
        early = set(archive.objects("snapshots"))
        noise = random.Random(1)
        for number in range(20):
            Gateway(member).put(f"large/{number}", noise.randbytes(500_000).hex())

        def has_expired():
            Gateway(member).put("small", "value")
            return not early & set(archive.objects())

        wait_for("the first snapshot to expire", has_expired)
        ship(member, "last")
        expected = large_values(member)
        assert member.stop() == 0

        snapshot = archive.objects("snapshots")[-1]
        assert len(store.read(snapshot)) > 8 << 20, "it was sent in parts"
        assert large_values(archive.restore(spare)) == expected
        assert "All are intact" in archive.run("verify")
        store.alter(snapshot)
        message = refusal(archive, spare)
        assert "altered" in message and f"{store.scheme}://" in message


@pytest.mark.parametrize("kind", ["gcs", "azure"])
def test_a_wrong_key_is_reported_until_it_is_replaced(kind, cluster, tmp_path):
    with KINDS[kind](tmp_path / kind) as store:
        archive = Archive(store, tmp_path / "archive")
        archive.mount_wrong_credentials()
        cluster.flags += archive.member_flags()
        root = as_root(*cluster.start(1))
        wait_for(
            "an error", lambda: "check the credentials" in backup_status(root).get("error", "")
        )
        archive.mount(store.credentials)
        wait_until_shipped(root)


def test_a_folder_that_is_not_mounted_is_an_outage(cluster, spare, tmp_path):
    with KINDS["volume"](tmp_path / "share") as store:
        archive = Archive(store, tmp_path / "archive")
        member = start(cluster, archive)
        root = as_root(member)
        with store.stopped():
            Gateway(member).put("during", "value")
            wait_for("an error", lambda: "mount it" in backup_status(root).get("error", ""))
            assert "mount it" in refusal(archive, spare)
        wait_until_shipped(root)
        assert len(archive.lines()[0]["windows"]) == 1
        assert Gateway(archive.restore(spare)).keys() == {"during"}


def test_azure_takes_the_token_of_a_workload_identity(cluster, tmp_path, monkeypatch):
    forms = []

    def issue(request):
        forms.append((request.path, dict(parse_qsl(request.body.decode()))))
        if forms[-1][1]["client_assertion"] != "projected":
            return 401, b'{"error_description": "AADSTS70021: No matching federated identity"}'
        return 200, json.dumps({"access_token": azurite.token(), "expires_in": 3599}).encode()

    projected = tmp_path / "token"
    projected.write_text("projected\n")
    with azurite.Azurite(tmp_path / "azure") as store, serving(issue) as authority:
        monkeypatch.setenv("AZURE_AUTHORITY_HOST", f"http://{authority}/")
        monkeypatch.setenv("AZURE_FEDERATED_TOKEN_FILE", str(projected))
        monkeypatch.setenv("AZURE_TENANT_ID", "tenant")
        monkeypatch.setenv("AZURE_CLIENT_ID", "client")
        cluster.flags += [
            f"--backup-{each}" for each in [f"url={store.url('p')}", *store.options()]
        ]
        (member,) = cluster.start(1)
        ship(member, "key")
        assert forms == [
            (
                "/tenant/oauth2/v2.0/token",
                {
                    "client_assertion": "projected",
                    "client_assertion_type": JWT_BEARER,
                    "client_id": "client",
                    "grant_type": "client_credentials",
                    "scope": "https://storage.azure.com/.default",
                },
            )
        ]
        flags = [store.url("p"), *(f"--{option}" for option in store.options())]
        assert "All are intact" in backup_command("verify", *flags).stdout
        plain = f"--storage-endpoint={store.endpoint.replace('https', 'http')}"
        assert "only over TLS" in backup_command("list", *flags, plain).stderr
        projected.write_text("another")
        assert "No matching federated identity" in backup_command("list", *flags).stderr


def test_google_takes_the_token_of_a_workload_identity(cluster, spare, tmp_path, monkeypatch):
    cloud, ca = GoogleCloud(), CertificateAuthority(tmp_path, "google-ca")
    pair = ca.issue("google", [f"IP:{HOST}"])
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pair.cert, pair.key)
    with serving(cloud.metadata) as metadata, serving(cloud.storage, tls) as storage:
        monkeypatch.setenv("GCE_METADATA_HOST", metadata)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "not-for-google")
        options = [f"storage-endpoint=https://{storage}", f"storage-ca-file={ca.cert}"]
        cluster.flags += [f"--backup-{each}" for each in ["url=gs://backups/p", *options]]
        (member,) = cluster.start(1)
        ship(member, "first")
        cloud.token = "the first was revoked"
        ship(member, "second")
        restored = spare.new_member()
        flags = [*(f"--{option}" for option in options), *bootstrap_flags(restored)]
        done = backup_command("restore", "gs://backups/p", *flags)
        assert done.returncode == 0, done.stderr
        assert member.stop() == 0
    restored.start()
    restored.wait_healthy()
    assert Gateway(restored).keys() == {"first", "second"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("url=https://b/p", "must be written as s3://BUCKET/PREFIX, gs://"),
        ("url=file://relative/path", "file:///PATH"),
        ("url=azblob://c", "the name of the storage account is missing"),
        ("url=azblob://c/p?sv=1&sig=SECRET", "seems to hold a credential"),
        ("url=gs://user:SECRET@b/p", "seems to hold a credential"),
        ("url=gs://b storage-endpoint=https://h/?sig=SECRET", "give the credentials separately"),
        (
            "url=azblob://c storage-account=AccountKey=SECRET",
            "storage account is missing or invalid",
        ),
        ("url=s3://b s3-bucket=c", "exclude each other"),
        ("url=s3://b s3-prefix=p", "exclude each other"),
        ("url=gs://b s3-sse=AES256", "--backup-s3-sse does not apply to a gs:// URL"),
        ("url=file:///a storage-endpoint=https://h", "does not apply to a file:// URL"),
        ("url=s3://b s3-sse=kms", "write AES256, aws:kms or aws:kms:dsse"),
        ("url=s3://b s3-sse-kms-key-id=k", "needs the encryption aws:kms"),
        ("url=s3://b verify-schedule=daily", "--backup-verify-schedule"),
        ("verify-schedule=@daily", "which turn backup on"),
    ],
)
def test_flags_that_do_not_fit_stop_the_member(flags, message, tmp_path):
    command = [
        QUORATE,
        f"--data-dir={tmp_path}/data",
        *(f"--backup-{each}" for each in flags.split()),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode != 0 and message in done.stderr, done.stderr
    assert "SECRET" not in done.stderr
    assert not os.listdir(tmp_path)
