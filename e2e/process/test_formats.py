"""The data of each format version can still be read in full. See formats.py."""

import re

import pytest

from e2e.process.archives import as_root, contents
from e2e.process.clients import Gateway
from e2e.process.formats import FIXTURES, current_fixture, current_versions, unpack
from e2e.process.samples import dump_data, password_of


@pytest.fixture(params=sorted(FIXTURES.iterdir()), ids=lambda path: path.name.partition(".")[0])
def stored(request, tmp_path):
    """The folder of an unpacked fixture, and what is expected of it."""
    folder = tmp_path / "fixture"
    return folder, unpack(request.param, folder)


def test_every_version_has_a_fixture():
    remedy = "write the fixtures with: /usr/bin/python3 -m e2e.process.formats"
    assert current_fixture(encrypted=False).exists(), remedy
    assert current_fixture(encrypted=True).exists(), remedy
    names = " ".join(path.name for path in FIXTURES.iterdir())
    for name, newest in current_versions().items():
        assert set(map(int, re.findall(rf"{name}(\d+)", names))) == set(range(1, newest + 1))


def test_a_data_directory_opens_in_full(cluster, stored):
    folder, expected = stored
    assert list(folder.glob("data/state/*.sst"))
    member = cluster.new_member()
    member.data_dir = folder / "data"
    if (folder / "wal").exists():
        member.flags.append(f"--wal-dir={folder / 'wal'}")
    # Once with the log's tail to replay, and once as this version leaves it.
    for _ in range(2):
        member.start()
        member.wait_for_probe("/readyz")
        assert dump_data(member, expected["tokens"]) == expected["survey"]
        assert member.stop() == 0


def test_an_archive_is_restored_in_full(cluster, archive, stored):
    folder, expected = stored
    archive.key = expected["key"]
    archive.key_file.write_text(archive.key)
    for file in folder.glob("objects/**/*"):
        if file.is_file():
            key = f"{archive.prefix}/{file.relative_to(folder / 'objects')}"
            archive.store.write(key, file.read_bytes())
    assert archive.objects("snapshots") and archive.objects("changes")
    assert "All are intact" in archive.run("verify")

    for revision, held in expected["points"].items():
        member = archive.restore(cluster, f"--revision={revision}")
        assert contents(as_root(member)) == held
    for user in expected["tokens"]:
        token = Gateway(member).login(user, password_of(user))
        assert Gateway(member, token).get(f"{user}/key0") == "swapped"
