import faulthandler
from collections.abc import Iterator
from pathlib import Path

import pytest

from e2e.faults.hosts import Site


@pytest.fixture
def site(tmp_path: Path) -> Iterator[Site]:
    """A cluster with no members yet."""
    if "quorate-faults /run " not in Path("/proc/mounts").read_text():
        pytest.fail("this test changes the network and mounts; start it with e2e/faults/run")
    site = Site(tmp_path)
    with site, (tmp_path / "stuck.txt").open("w") as stacks:
        # The load must end even if a test hangs.
        faulthandler.dump_traceback_later(900, exit=True, file=stacks)
        yield site
        faulthandler.cancel_dump_traceback_later()
    print(f"The members' logs are in {tmp_path}")
