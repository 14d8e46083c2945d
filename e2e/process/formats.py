"""Stored data of each format version, which every later version must open.

    /usr/bin/python3 -m e2e.process.formats

writes the current versions' fixtures with build/bin/quorate. Do that in the commit that raises a
version. Never write a released version's fixture again.

A fixture is a compressed tar file. It holds `data`, a killed member's directory; `objects`, its
archive; and `expected.json`, which is what that member answered. Since directory format 2, the
encrypted fixture also holds `wal`, its --wal-dir. The plain one has its log in `data`.
"""

import json
import re
import shutil
import tarfile
import tempfile
from pathlib import Path

from e2e.process.archives import Archive, as_root, call, contents, revision_of, wait_until_shipped
from e2e.process.clients import Json, b64
from e2e.process.members import ROOT, Cluster
from e2e.process.runbooks import enable_auth
from e2e.process.samples import LASTING_TOKENS, add_samples, dump_data
from e2e.storage.s3 import S3Server

FIXTURES = ROOT / "e2e/process/fixtures"

DECLARATIONS = {
    "directory": ("member/replica/data_dir.h", "kFormat"),
    "store": ("member/store/format.h", "kFormat"),
    "archive": ("member/backup/archive/archive.h", "kFormat"),
    "seal": ("member/backup/bucket/framed_object.cc", "kFrameFormat"),
}


def current_versions() -> dict[str, int]:
    versions = {}
    for name, (file, constant) in DECLARATIONS.items():
        (number,) = re.findall(rf"constexpr \w+ {constant} = (\d+);", (ROOT / file).read_text())
        versions[name] = int(number)
    return versions


def current_fixture(encrypted: bool) -> Path:
    versions = "-".join(f"{name}{number}" for name, number in current_versions().items())
    return FIXTURES / f"{versions}-{'encrypted' if encrypted else 'plain'}.tar.xz"


def unpack(fixture: Path, folder: Path) -> Json:
    """Returns the data that is expected in the fixture."""
    shutil.unpack_archive(fixture, folder)
    return dict(json.loads((folder / "expected.json").read_text()))


def _write(cluster: Cluster, archive: Archive, folder: Path) -> None:
    member = cluster.new_member()
    member.start()
    member.wait_healthy()
    enable_auth(member)
    # The first samples are in the archive's snapshot, and the later ones in its changes. The first
    # two are in RocksDB's tables, and the last only in the log.
    tokens, points = dict([add_samples(member, 1)]), {}
    member.flags += archive.member_flags()
    for number in [2, 3]:
        assert member.stop() == 0
        # As if RocksDB had flushed nothing since, which it may do at any time.
        shutil.rmtree(folder / "data/state", ignore_errors=True)
        shutil.copytree(member.data_dir / "state", folder / "data/state")
        member.start()
        member.wait_healthy()
        wait_until_shipped(as_root(member))
        tokens.update([add_samples(member, number)])
        root = as_root(member)
        # A point is named by its revision, which accounts and leases do not raise.
        call(root, "KV/Put", key=b64("end"))
        wait_until_shipped(root)
        points[revision_of(root)] = contents(root)
    (listed,) = call(root, "Cluster/MemberList")["members"]
    call(root, "Maintenance/Alarm", action="ACTIVATE", alarm="NOSPACE", memberID=listed["ID"])
    expected = {"survey": dump_data(member, tokens), "tokens": tokens, "points": points}
    member.kill()

    shutil.rmtree(member.data_dir / "state")
    # They hold no data, and a member makes them again.
    (member.data_dir / "reserve").unlink()
    (folder / "wal/reserve").unlink(missing_ok=True)
    shutil.copytree(member.data_dir, folder / "data", dirs_exist_ok=True)
    for key in archive.objects():
        file = folder / "objects" / key.removeprefix(archive.prefix + "/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(archive.store.read(key))
    (folder / "expected.json").write_text(json.dumps(expected | {"key": archive.key}, indent=1))


def write_fixture(s3: S3Server, scratch: Path, encrypted: bool) -> None:
    with Cluster(scratch, flags=["--bcrypt-cost=4", LASTING_TOKENS]) as cluster:
        archive = Archive(s3, scratch / "archive")
        if encrypted:
            archive.encrypt()
            cluster.flags.append(f"--wal-dir={scratch / 'fixture/wal'}")
        _write(cluster, archive, scratch / "fixture")
    with tarfile.open(current_fixture(encrypted), "w:xz") as tar:
        tar.add(scratch / "fixture", arcname=".")
    print(f"wrote {current_fixture(encrypted).relative_to(ROOT)}")


def main() -> None:
    with tempfile.TemporaryDirectory() as name, S3Server(Path(name) / "s3") as s3:
        write_fixture(s3, Path(name) / "plain", encrypted=False)
        write_fixture(s3, Path(name) / "encrypted", encrypted=True)


if __name__ == "__main__":
    main()
