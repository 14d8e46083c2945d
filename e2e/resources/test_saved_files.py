"""Manifests and Secrets as people save them give the same result, or a message with the cause."""

import base64
import json
import ssl
import subprocess

import pytest

from e2e.lab.api import uid_of
from e2e.process.members import CertificateAuthority
from e2e.saved import FORMS, by_notepad, by_powershell
from e2e.waiting import wait_for

HEAD = "apiVersion: quorate.io/v1alpha1\nkind: QuorateCluster\nmetadata: {name: demo}\nspec:\n"


@pytest.fixture
def stored(plane, guarded, tmp_path):
    """The specs that the API server makes of a file."""

    def run(content):
        file = tmp_path / "manifest.yaml"
        file.write_bytes(content)
        flags = ["--dry-run=server", r"--output=jsonpath={.spec}{'\n'}", "-n", guarded]
        return list(map(json.loads, plane.kubectl("create", *flags, "-f", str(file)).splitlines()))

    return run


@pytest.mark.parametrize("save", FORMS)
def test_a_manifest_is_the_same_however_it_was_saved(stored, save):
    text = f"{HEAD}  replicas: 5\n---\n{HEAD}  auth:\n    tokenTTL: 90s\n"
    five, other = stored(save(text))
    assert (five["replicas"], other["auth"]["tokenTTL"]) == (5, "90s")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('replicas: "3"', "spec.replicas in body must be of type integer"),
        ('paused: "false"', "spec.paused in body must be of type boolean"),
        ("storage: {size: 10737418240}", "spec.storage.size in body must be of type string"),
        ('storage: {size: "10Gi\\n"}', "write a size"),
        ("resources: {limits: {cpu: 0.5}}", "limits.cpu in body must be of type integer,string"),
        ("auth: {tokenTTL: 300}", "spec.auth.tokenTTL in body must be of type string"),
        ('auth: {tokenTTL: "300"}', "such as 30s, 5m"),
        ('auth: {tokenTTL: "5m\\r\\n"}', "such as 30s, 5m"),
        ("maintenance: {autoCompaction: off}", "autoCompaction in body must be of type string"),
    ],
)
def test_a_value_in_another_form_is_refused_by_name(stored, capfd, line, cause):
    with pytest.raises(subprocess.CalledProcessError):
        stored(f"{HEAD}  {line}\n".encode())
    assert cause in capfd.readouterr().err


def durations(minutes, seconds, week):
    return {
        "auth": {"tokenTTL": minutes},
        "maintenance": {"autoCompaction": minutes},
        "backup": {"s3": {"bucket": "b"}, "retention": week},
        "config": {"electionTimeout": seconds},
    }


def limits(cpu, memory):
    return {"resources": {"limits": {"cpu": cpu, "memory": memory}}}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (durations("5m", "2s", "168h"), durations("300s", "2000ms", "7d")),
        ({"storage": {"size": "1Gi"}}, {"storage": {"size": "1024Mi"}}),
        (limits(1, "1Gi"), limits("1", "1024Mi")),
        (limits("0.7", "1G"), limits("700m", 10**9)),
    ],
    ids=["durations", "size", "quoted", "fraction"],
)
def test_another_spelling_restarts_no_member(demo, first, second):
    demo.create(**first)
    demo.wait_for_reason("MemberStarting")
    before = uid_of(demo.pod())
    demo.edit(**second)
    demo.wait_for_reason("MemberStarting")
    assert uid_of(demo.pod()) == before


def give(demo, values):
    data = {key: base64.b64encode(value).decode() for key, value in values.items()}
    demo.api.create("secrets", {"metadata": {"name": "theirs"}, "data": data}, demo.namespace)


def root_secret(demo):
    secret = wait_for("a Secret", lambda: demo.api.find("secrets", "demo-root", demo.namespace))
    return {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}


PASSWORD = {"auth": {"rootPasswordSecretRef": {"name": "theirs"}}}
OWN_CA = {"tls": {"caSecretName": "theirs"}}


def test_a_password_is_read_as_it_was_typed(demo):
    give(demo, {"password": by_notepad("open sesame, zoë\n")})
    demo.create(**PASSWORD)
    assert root_secret(demo)["password"] == "open sesame, zoë"


def put_joined_ca(demo, folder, between):
    """A CA saved by Notepad, whose ca.crt is joined from two files."""
    ours, other = CertificateAuthority(folder, "ours"), CertificateAuthority(folder, "other")
    saved = [by_notepad(path.read_text()) for path in (ours.cert, other.cert, ours.pair.key)]
    give(demo, {"tls.crt": saved[0], "tls.key": saved[2], "ca.crt": between.join(saved[:2])})
    demo.create(**OWN_CA)


def test_a_ca_may_come_from_windows(demo, tmp_path):
    put_joined_ca(demo, tmp_path, b"")
    trusted = ssl.create_default_context(cadata=root_secret(demo)["ca.crt"])
    assert len(trusted.get_ca_certs()) == 2


def test_no_part_of_a_joined_file_is_skipped(demo, tmp_path):
    put_joined_ca(demo, tmp_path, b"\r\n")
    message = demo.wait_for_reason("StepFailed", "SecretUnusable")
    assert "ca.crt has something before -----BEGIN" in message


@pytest.mark.parametrize("key", ["password", "tls.crt", "tls.key", "ca.crt"])
def test_a_value_in_utf16_is_refused_as_that(demo, tmp_path, key):
    pair = CertificateAuthority(tmp_path, "ours").pair
    texts = dict.fromkeys(["tls.crt", "ca.crt"], pair.cert.read_text())
    # In UTF-16 this password is also too long, which is not what its owner needs to hear.
    texts |= {"tls.key": pair.key.read_text(), "password": "open sesame " * 4}
    give(demo, {k: text.encode() for k, text in texts.items()} | {key: by_powershell(texts[key])})
    demo.create(**(PASSWORD if key == "password" else OWN_CA))
    message = demo.wait_for_reason("StepFailed", "SecretUnusable")
    assert "Secret theirs" in message and "as UTF-8" in message
