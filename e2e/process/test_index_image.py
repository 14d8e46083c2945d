"""A large member starts without reading its values, and still finds damage in them."""

import re
import secrets

import pytest

from e2e.process.clients import Gateway
from e2e.process.damage import flip
from e2e.waiting import wait_for

CHECKED = "all stored values match the key index"


@pytest.fixture
def values():
    return {f"key{number}": secrets.token_hex(500_000) for number in range(40)}


@pytest.fixture
def member(cluster, values):
    (member,) = cluster.start(1)
    for key, value in values.items():
        Gateway(member).put(key, value)
    has_image = re.compile(r"^quorate_index_image_revision [1-9]", re.MULTILINE)
    wait_for("an image", lambda: has_image.search(member.probe("/metrics")[1]))
    return member


def test_a_start_from_the_image_has_every_key(member, values):
    Gateway(member).post("maintenance/defragment")
    values["key0"] = "written after the image"
    Gateway(member).put("key0", values["key0"])
    member.kill()
    member.start()
    member.wait_healthy()
    wait_for("the check of the values", lambda: CHECKED in member.log())
    assert {key: Gateway(member).get(key) for key in Gateway(member).keys()} == values


def test_damage_in_a_value_that_nobody_reads_stops_the_member(member):
    Gateway(member).post("maintenance/defragment")
    member.stop()
    table = max(member.data_dir.glob("state/*.sst"), key=lambda file: file.stat().st_size)
    flip(table, table.stat().st_size // 4)
    member.start()
    assert member.wait_for_exit() == 1
    assert table.name in member.log().splitlines()[-1]
    assert CHECKED not in member.log()
