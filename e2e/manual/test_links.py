"""Every link within the project resolves, and the index links to every page."""

import pytest

from e2e.harness.lab import ROOT
from e2e.manual.pages import broken_links, links, pages

INDEX = ROOT / "docs/README.md"


@pytest.mark.parametrize("page", pages(), ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_and_anchor_resolves(page):
    assert broken_links(page) == []


def test_the_index_lists_every_page():
    assert set(INDEX.parent.glob("*.md")) - {file for file, _ in links(INDEX)} == {INDEX}


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# Root's `spec.tls`\n# Twice\n# Twice\n"
        "```sh\n# Comment\n[code](nowhere.md)\n```\n"
        "[a](#roots-spectls) [b](page.md#twice-1) [c](.) [d](https://example.com/gone)\n\n"
        "| Table |\n| --- |\n| [e](gone.md) [f](#comment) [g](#twice-2) ![h](gone.png) |\n"
    )
    broken = ["gone.md", "page.md#comment", "page.md#twice-2", "gone.png"]
    assert broken_links(page) == [f"{tmp_path}/{each}" for each in broken]
