import pytest

from e2e.kubernetes.conftest import lab, pytest_runtest_makereport
from e2e.upgrade import previous

__all__ = ["lab", "pytest_runtest_makereport"]


@pytest.fixture(scope="session", autouse=True)
def previous_release() -> None:
    if not previous.QUORATE.exists():
        pytest.fail("the previous release is not built; run: e2e/upgrade/build-previous")
