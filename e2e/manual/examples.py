"""What the manual tells people to give to Kubernetes or to Helm."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

import yaml
from markdown_it.token import Token

from e2e.harness.lab import ROOT
from e2e.manual.pages import pages, tokens

HERE_DOCUMENT = re.compile(r"kubectl .*-f - <<'?(\w+)'?\n(?P<text>(?s:.*?))^\1$", re.MULTILINE)
QUOTED_JSON = re.compile(r"""'(?P<text>\{"(apiVersion|spec)":.*?\})'""")

MINIMAL = {
    "apiVersion": "quorate.io/v1alpha1",
    "kind": "QuorateCluster",
    "metadata": {"name": "demo"},
}


@dataclass(frozen=True)
class Example:
    place: str
    text: str

    def is_chart_values(self) -> bool:
        return not {"apiVersion", "kind", "spec"} & set(next(yaml.safe_load_all(self.text)))

    def manifest(self) -> str:
        """The example's own text, unless that is only a part of a cluster's manifest."""
        first = next(yaml.safe_load_all(self.text))
        return self.text if "apiVersion" in first else json.dumps(MINIMAL | first)


def _texts(block: Token) -> list[str]:
    # A YAML block for another program names it after the language, as in "yaml patroni".
    if block.info == "yaml":
        return [block.content]
    found = (*HERE_DOCUMENT.finditer(block.content), *QUOTED_JSON.finditer(block.content))
    return [each["text"] for each in found]


def examples() -> Iterator[Example]:
    """The files in docs/examples, each block of YAML, and what commands spell out for kubectl."""
    for file in sorted(ROOT.glob("docs/examples/*")):
        yield Example(str(file.relative_to(ROOT)), file.read_text())
    for page in pages():
        for block in tokens(page):
            if block.type == "fence" and block.map:
                place = f"{page.relative_to(ROOT)}:{block.map[0] + 1}"
                yield from (Example(place, text) for text in _texts(block))
