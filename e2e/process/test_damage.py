"""A member on a damaged directory gives the right data or stops, and says that it is damaged."""

import random
import shutil
from collections import Counter

import pytest

from e2e.process.archives import EVERYTHING
from e2e.process.clients import Gateway, Refused
from e2e.process.damage import flip
from e2e.process.formats import current_fixture, unpack
from e2e.process.managed import Managed
from e2e.process.samples import dump_data
from e2e.process.streams import GrpcStream
from e2e.seeds import seeds
from e2e.waiting import wait_for

REMEDY = "replace this member"

# Damage to these is noticed, unless it is to a byte that nothing reads.
NEEDED = ["identity", "wal/*.wal", "wal/mark", "state/*.sst", "state/MANIFEST-*", "state/CURRENT"]
NOT_NEEDED = ["state/IDENTITY", "state/OPTIONS-*"]


class Trials:
    """Starts members on fresh copies of a directory."""

    def __init__(self, cluster, tls_cluster, folder):
        self._expected = unpack(current_fixture(encrypted=False), folder)
        self._intact = folder / "data"
        self._member = cluster.new_member()
        self._managed = Managed(tls_cluster)
        self._managed.member.kill()
        self._managed.member.data_dir = self._member.data_dir

    def fresh(self, pattern):
        shutil.rmtree(self._member.data_dir, ignore_errors=True)
        shutil.copytree(self._intact, self._member.data_dir)
        return sorted(self._member.data_dir.glob(pattern))

    def outcome(self):
        member = self._member
        member.start()

        def decided():
            return not member.running or member.probe("/readyz")[0] == 200

        wait_for("it to serve or stop", decided, interval=0.01, ignoring=(OSError,))
        if member.running:
            assert dump_data(member, self._expected["tokens"]) == self._expected["survey"]
            member.kill()
            return "whole"
        assert member.wait_for_exit() == 1
        assert REMEDY in member.log().splitlines()[-1]
        self._managed.start()
        self._managed.assert_out_of_service("DAMAGED")
        self._managed.member.kill()
        return "damaged"

    def flip_bytes(self, pattern, count):
        outcomes = Counter()
        for seed in seeds(count):
            rng = random.Random(seed)
            file = rng.choice(self.fresh(pattern))
            # The log ends in preallocated zeros. Its last write is a special case.
            end = len(file.read_bytes().rstrip(b"\0"))
            offset = rng.randrange(max(0, end - 40) if seed % 3 == 0 else 0, end)
            # So that one change is sure to matter, whatever the fixture holds.
            offset = 0 if seed == 1 else offset
            print(f"QUORATE_SEED={seed} changes byte {offset} of {file.name}")
            flip(file, offset, rng.choice([1 << rng.randrange(8), rng.randrange(1, 256)]))
            outcomes[self.outcome()] += 1
        print(pattern, dict(outcomes))
        return outcomes


@pytest.fixture
def trials(cluster, tls_cluster, tmp_path):
    cluster.folder = tmp_path / "plain"
    cluster.folder.mkdir()
    return Trials(cluster, tls_cluster, tmp_path / "fixture")


@pytest.mark.parametrize("count", [3, pytest.param(100, marks=pytest.mark.soak)])
def test_a_changed_byte(trials, count):
    for pattern in NEEDED:
        assert trials.flip_bytes(pattern, count)["damaged"] > 0
    for pattern in NOT_NEEDED:
        assert trials.flip_bytes(pattern, count // 3)["damaged"] == 0


@pytest.mark.parametrize(
    "harm", [lambda file: file.unlink(), lambda file: file.write_text("")], ids=["missing", "empty"]
)
def test_a_file_that_is_lost(trials, harm):
    for pattern in NEEDED:
        harm(trials.fresh(pattern)[-1])
        assert trials.outcome() == "damaged", pattern


def start_and_damage_a_table(cluster, *flags):
    """A start reads every table, so this damage is found only by whoever reads next."""
    (member,) = cluster.start(1)
    for number in range(20):
        Gateway(member).put(f"key{number}", random.Random(number).randbytes(5_000).hex())
    # Otherwise the member may rewrite the table at any moment.
    Gateway(member).post("maintenance/defragment")
    assert member.stop() == 0
    member.flags += flags
    member.start()
    member.wait_healthy()
    table = max(member.data_dir.glob("state/*.sst"), key=lambda file: file.stat().st_size)
    flip(table, table.stat().st_size // 2)
    return member


def assert_stops_as_damaged(member):
    assert member.wait_for_exit() == 1
    assert "checksum mismatch" in member.log().splitlines()[-1]
    assert REMEDY in member.log().splitlines()[-1]


READS = {
    "KV/Range": EVERYTHING,
    "KV/DeleteRange": {**EVERYTHING, "prev_kv": True},
    "Watch/Watch": {"create_request": {**EVERYTHING, "start_revision": 1}},
    "Maintenance/HashKV": {},
    "Maintenance/Defragment": {},
    "Maintenance/Snapshot": {},
}


@pytest.mark.parametrize("method", READS)
def test_a_call_that_meets_damage_stops_the_member(cluster, method):
    member = start_and_damage_a_table(cluster)
    with pytest.raises(Refused), GrpcStream(member, f"etcdserverpb.{method}") as stream:
        stream.send(**READS[method]).half_close()
        while stream.read():
            pass
    assert_stops_as_damaged(member)


def test_a_backup_that_meets_damage_stops_the_member(cluster, archive):
    archive.mount_wrong_credentials()
    member = start_and_damage_a_table(cluster, *archive.member_flags())
    archive.mount(archive.store.credentials)
    assert_stops_as_damaged(member)
    assert not archive.objects("snapshots")
