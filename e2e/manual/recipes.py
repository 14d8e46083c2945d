"""The blocks of a page of the manual, for tests that do what the page says."""

import shlex
from typing import Any

import yaml

from e2e.harness.lab import ROOT
from e2e.lab.api import Object
from e2e.manual.pages import tokens


class Recipe:
    """A block is named by all that follows its opening fence, as in "yaml patroni inside"."""

    def __init__(self, page: str) -> None:
        self._blocks = [each for each in tokens(ROOT / "docs" / page) if each.type == "fence"]

    def _texts(self, name: str) -> list[str]:
        return [each.content for each in self._blocks if each.info == name]

    def settings(self, name: str) -> dict[str, Any]:
        (text,) = self._texts(name)
        return dict(yaml.safe_load(text))

    def flags(self, name: str) -> dict[str, str]:
        """Each --NAME=VALUE of a shell block."""
        (text,) = self._texts(name)
        words = (word for word in shlex.split(text) if word.startswith("--"))
        return dict(word.removeprefix("--").split("=", 1) for word in words)

    def spec(self, kind: str, name: str) -> Object:
        """The spec of a resource that the page declares."""
        documents = (each for text in self._texts("yaml") for each in yaml.safe_load_all(text))
        (found,) = (
            each
            for each in documents
            if each.get("kind") == kind and each["metadata"]["name"] == name
        )
        return dict(found["spec"])
