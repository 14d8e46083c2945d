"""Waiting for a condition, in place of sleeping."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_for(
    what: str,
    probe: Callable[[], T | None],
    timeout: float = 60,
    interval: float = 0.1,
    ignoring: tuple[type[Exception], ...] = (),
) -> T:
    """Calls `probe` until it returns something true, and returns that.

    An exception of a type in `ignoring` means "not yet". After `timeout` seconds, raises
    TimeoutError with `what`, such as "a leader", and the probe's last outcome.
    """
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = probe()
            if result:
                return result
            last = repr(result)
        except ignoring as error:
            last = f"{type(error).__name__}: {error}"
        if time.monotonic() >= deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}; last saw {last}")
        time.sleep(interval)


def holds_for(
    what: str, probe: Callable[[], object], seconds: float, interval: float = 0.5
) -> None:
    """Raises AssertionError if `probe` returns something false within the next `seconds`."""
    start = time.monotonic()
    while True:
        elapsed = time.monotonic() - start
        if not probe():
            raise AssertionError(f"after {elapsed:.1f} s it no longer holds that {what}")
        if elapsed >= seconds:
            return
        time.sleep(interval)
