"""The previous release, where e2e/upgrade/build-previous leaves it."""

from e2e.process.members import ROOT

FOLDER = ROOT / "build/previous"
QUORATE = FOLDER / "bin/quorate"
CHART = FOLDER / "source/charts/quorate"
IMAGES = FOLDER / "images"

# The store's format version, which is the one that the members agree on.
FORMAT = 1


def version() -> str:
    return (FOLDER / "source/VERSION").read_text().strip()
