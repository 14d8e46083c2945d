"""Empties the folder of each test that has passed.

pytest keeps the folders of three runs, and one run's members would fill 30 GB.
"""

import shutil
from collections.abc import Generator
from typing import Any

import pytest

FAILED = pytest.StashKey[bool]()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.failed:
        item.stash[FAILED] = True
    folder = getattr(item, "funcargs", {}).get("tmp_path")
    if report.when == "teardown" and folder and FAILED not in item.stash:
        shutil.rmtree(folder, ignore_errors=True)
        # The next test with this name must not get the same path.
        folder.mkdir(exist_ok=True)
