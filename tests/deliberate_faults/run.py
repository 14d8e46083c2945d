"""Shows that the tests can fail: puts each deliberate fault into a copy of the tree, and runs the
test programs that must catch it.

A fault is a patch to one source file. Its first line says what it breaks, and its second, which
begins with "Caught by:", names the programs. Each of them must pass without it, and fail with it.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
COPY = ROOT / "build" / "faults"
SOURCES = ["CMakeLists.txt", "VERSION", "cmake", "member", "operator", "tests"]


@dataclass(frozen=True)
class Fault:
    patch: Path
    description: str
    programs: list[str]
    source: Path


def read_fault(patch: Path) -> Fault:
    text = patch.read_text()
    found = re.match(r"(.+)\nCaught by: (.+)\n\n--- a/(.+)\n", text)
    if not found:
        sys.exit(f"{patch} must begin with a description, a line 'Caught by:' and an empty line")
    return Fault(patch, found[1], found[2].split(), Path(found[3]))


def run(*command: str | Path) -> None:
    result = subprocess.run(command, cwd=COPY, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{command[0]} failed in {COPY}:\n{result.stdout}{result.stderr}")


def copy_if_changed(source: str, target: str) -> None:
    if not Path(target).exists() or Path(source).read_bytes() != Path(target).read_bytes():
        shutil.copyfile(source, target)


def reset_copy() -> None:
    """Makes the copy like the tree, and leaves the times of unchanged files for ninja to go by."""
    COPY.mkdir(parents=True, exist_ok=True)
    for name in SOURCES:
        if not (ROOT / name).is_dir():
            copy_if_changed(str(ROOT / name), str(COPY / name))
            continue
        shutil.copytree(ROOT / name, COPY / name, copy_function=copy_if_changed, dirs_exist_ok=True)
        for file in (COPY / name).rglob("*"):
            if file.is_file() and not (ROOT / file.relative_to(COPY)).exists():
                file.unlink()


def plant(fault: Fault) -> None:
    run("git", "-C", ROOT, "apply", f"--directory={COPY.relative_to(ROOT)}", fault.patch)
    # A fault often leaves something unused, and warnings are errors but in system headers.
    source = COPY / fault.source
    source.write_text(f"#pragma GCC system_header\n{source.read_text()}")


def build(programs: list[str], jobs: int) -> None:
    if not (COPY / "build" / "build.ninja").exists():
        run("cmake", "-S", ".", "-B", "build", "-G", "Ninja")
    run("ninja", "-C", "build", f"-j{jobs}", *programs)


def first_failure(program: str, jobs: int) -> str | None:
    """The first test that fails, and the start of what it says."""
    result = subprocess.run(
        [COPY / "build" / "tests" / program, "--gtest_fail_fast"],
        cwd=COPY,
        env={**os.environ, "QUORATE_JOBS": str(jobs)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if result.returncode == 0:
        return None
    until_failure = result.stdout.partition("[  FAILED  ]")[0]
    test, *lines = until_failure.rpartition("[ RUN      ] ")[2].splitlines()
    said = [line for line in lines if not re.search(r"^\[|^Failed$|: Failure$|^$", line)]
    return f"{test}: {' '.join(' '.join(said[:2]).split())[:200]}"


def is_caught(fault: Fault, jobs: int) -> bool:
    print(f"\n{fault.patch.stem}: {fault.description}", flush=True)
    reset_copy()
    plant(fault)
    build(fault.programs, jobs)
    failures = {program: first_failure(program, jobs) for program in fault.programs}
    for program, failure in failures.items():
        print(f"  caught by {program}, {failure}" if failure else f"  MISSED by {program}")
    return all(failures.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FAULT", help="by default, all")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    known = {patch.stem: patch for patch in sorted(HERE.glob("*.patch"))}
    if unknown := set(arguments.names) - set(known):
        parser.error(f"there is no fault {min(unknown)}; there are {', '.join(known)}")
    faults = [read_fault(known[name]) for name in arguments.names or known]

    programs = sorted({program for fault in faults for program in fault.programs})
    print(f"Without a fault: {', '.join(programs)}", flush=True)
    reset_copy()
    build(programs, arguments.jobs)
    for program in programs:
        if failure := first_failure(program, arguments.jobs):
            sys.exit(f"{program} fails even so, and so can show nothing: {failure}")

    caught = sum(is_caught(fault, arguments.jobs) for fault in faults)
    print(f"\n{caught} of {len(faults)} faults were caught by every program that should catch them")
    return 0 if caught == len(faults) else 1


if __name__ == "__main__":
    sys.exit(main())
