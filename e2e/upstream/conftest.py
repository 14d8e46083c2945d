import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from e2e.process.members import QUORATE
from e2e.upstream.runs import Case, Run, Runner


@pytest.fixture(scope="session")
def run_of(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Callable[[Case], Run]]:
    """Starts all the selected cases, several at a time, and gives a way to wait for one."""
    runner = Runner(QUORATE, tmp_path_factory.mktemp("quorate"))
    selected: list[Case] = [
        item.callspec.getparam("case")  # type: ignore[misc]
        for item in request.session.items
        if isinstance(item, pytest.Function) and "run_of" in item.fixturenames
    ]
    # Most tests spend most of their time waiting.
    pool = ThreadPoolExecutor(int(os.environ.get("QUORATE_JOBS", 3 * len(os.sched_getaffinity(0)))))
    started = {case: pool.submit(runner.run, case) for case in selected if not case.runs_alone}

    def result(case: Case) -> Run:
        if case in started:
            return started[case].result()
        wait(started.values())
        return runner.run(case)

    yield result
    pool.shutdown(cancel_futures=True)
