"""Sends each request to both sides, and records the differences and what was covered."""

import reprlib
from collections import Counter

from e2e.compat.differential.sides import Error, Etcd, Response, Side, names_an_earlier_fault, parts
from e2e.process.rpc import Message

_MAX_DIFFERENCES = 10

_brief = reprlib.Repr()
_brief.maxlevel = _brief.maxdict = _brief.maxlist = 16
_brief.maxstring = _brief.maxother = 160


class Comparison:
    def __init__(self, etcd: Etcd, quorate: Side) -> None:
        self.sides = (etcd, quorate)
        self.count = 0
        # The methods that succeeded, the errors' texts, and the fields that replies had.
        self.seen: Counter[str] = Counter()
        self.revision = 1
        self._differences: list[str] = []

    def ask(self, name: str, request: Message, caller: str) -> Response:
        """Returns the expected response."""
        expected, actual = (side.ask(name, request, caller) for side in self.sides)
        self.compare(name, request, caller, expected, actual)
        return expected

    def compare(
        self, name: str, request: Message, caller: str, expected: Response, actual: Response
    ) -> None:
        self.count += 1
        if not isinstance(expected, Error):
            self.revision = max(self.revision, expected.get("header", {}).get("revision", 0))
        if expected == actual:
            return self._note(name, expected)
        if names_an_earlier_fault(name, caller, expected, actual):
            return
        self._differences.append(
            f"request {self.count}, by {caller or 'nobody'}: {name} {_brief.repr(request)}\n"
            f"   expected: {_brief.repr(expected)}\n    Quorate: {_brief.repr(actual)}"
        )
        # If only one side failed, their states may have diverged, and the rest would be noise.
        if type(expected) is not type(actual) or len(self._differences) == _MAX_DIFFERENCES:
            self.require_no_difference()

    def require_no_difference(self) -> None:
        if self._differences:
            raise AssertionError("\n".join(self._differences))

    def _note(self, name: str, answer: Response) -> None:
        if isinstance(answer, Error):
            self.seen[answer.text] += 1
            return
        self.seen[name] += 1
        for part in parts(answer):
            self.seen.update(f"{name} {field}" for field in part)
            if "cancel_reason" in part:
                self.seen[f"watch refused: {part['cancel_reason']}"] += 1
