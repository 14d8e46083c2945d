"""The project's Markdown files, read as GitHub reads them."""

import re
import subprocess
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token

from e2e.harness.lab import ROOT


def pages() -> list[Path]:
    """New ones included, and deleted ones left out."""
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.md"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return [ROOT / name for name in names if (ROOT / name).exists()]


def tokens(page: Path) -> list[Token]:
    return MarkdownIt().enable("table").parse(page.read_text())


def anchors(page: Path) -> set[str]:
    """One for each heading. A heading that recurs gets -1, -2 and so on."""
    blocks = tokens(page)
    slugs: Counter[str] = Counter()
    for before, block in zip(blocks, blocks[1:], strict=False):
        if before.type == "heading_open":
            title = "".join(part.content for part in block.children or [])
            slugs[re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")] += 1
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def links(page: Path) -> list[tuple[Path, str]]:
    """The file and the anchor of each link or image that stays within the project."""
    parts = (part for block in tokens(page) for part in block.children or [])
    targets = (part.attrs.get("href") or part.attrs.get("src") for part in parts)
    urls = (urlsplit(str(target)) for target in targets if target)
    return [
        ((page.parent / unquote(url.path or page.name)).resolve(), unquote(url.fragment))
        for url in urls
        if not url.scheme
    ]


def broken_links(page: Path) -> list[str]:
    return [
        f"{file}#{anchor}" if anchor else str(file)
        for file, anchor in links(page)
        if not file.exists() or (anchor and (file.suffix != ".md" or anchor not in anchors(file)))
    ]
