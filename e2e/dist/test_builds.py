"""The images of both architectures and this machine's build work together.

On Debian 12, this machine's build has an older RocksDB than the images, as the previous release has.
"""

import itertools

import pytest

from e2e.dist.release import ARCHITECTURES, Release, unpack_image
from e2e.process.formats import current_versions
from e2e.process.members import QUORATE
from e2e.upgrade.mixed import FLAGS, Mixed, Upgrade


@pytest.fixture(scope="module")
def builds(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("builds")
    found = {"own": QUORATE}
    for name in ARCHITECTURES:
        files = Release(release.folder, name)
        root = unpack_image(files.image("quorate"), folder / name)
        found[name] = files.launcher(root, "quorate", folder / f"quorate-{name}")
    return found


@pytest.fixture
def upgrade(builds, tmp_path, request):
    with Mixed(tmp_path, binary=builds[request.param], flags=FLAGS) as cluster:
        upgrade = Upgrade(cluster)
        with upgrade.traffic:
            yield upgrade


def check(upgrade):
    upgrade.check(upgrade.members, current_versions()["store"])
    for member in upgrade.members:
        upgrade.check_old_data(member)


@pytest.mark.parametrize("upgrade", ["arm64"], indirect=True)
def test_three_arm64_members_lose_nothing_when_the_leader_is_killed(upgrade):
    leader = upgrade.leader()
    upgrade.catch_up_by_snapshot(leader)
    upgrade.check_expiry()
    check(upgrade)


@pytest.mark.parametrize("upgrade", ["own"], indirect=True)
def test_each_build_opens_the_files_of_the_others(builds, upgrade):
    members = upgrade.members
    for member, binary in zip(members, builds.values(), strict=True):
        upgrade.restart(member, binary)

    for sender, receiver in itertools.permutations(members, 2):
        upgrade.lead_from(sender)
        upgrade.call(sender, "Maintenance/Defragment")
        upgrade.catch_up_by_snapshot(receiver)
        # An older RocksDB is sent the records instead.
        if receiver.binary != builds["own"]:
            assert "files=true" in receiver.log().rpartition("installed a snapshot")[2].splitlines()[0]
    check(upgrade)

    first = members[0]
    for writer, reader in itertools.permutations(builds.values(), 2):
        upgrade.restart(first, writer)
        upgrade.call(first, "Maintenance/Defragment")
        upgrade.restart(first, reader)
    check(upgrade)
