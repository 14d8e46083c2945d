"""Each text that docs/troubleshooting.md lists in a first column is one that the programs print."""

import functools
import re

import pytest

from e2e.harness.lab import ROOT
from e2e.manual.pages import tokens

# Other people's programs print these, so our source cannot vouch for them.
FOREIGN = {
    # Go and its gRPC
    "context deadline exceeded",
    "certificate signed by unknown authority",
    "certificate is valid for ..., not ...",
    "certificate has expired or is not yet valid",
    "tls: expired certificate",
    "tls: certificate required",
    "tls: unknown certificate authority",
    "error reading server preface: EOF",
    # Kubernetes
    "unbound immediate PersistentVolumeClaims",
    "Insufficient cpu",
    "Insufficient memory",
    "didn't match pod anti-affinity rules",
    "didn't match Pod's node affinity/selector",
    "untolerated taint",
    "ImagePullBackOff",
    "CrashLoopBackOff",
    "OOMKilled",
    # e2e/compat sees the kube-apiserver and Patroni print these.
    "compact failed",
    "No more machines in the cluster",
}

STRING = r'"(?:[^"\\\n]|\\.)*"'
# Comments and characters are matched too, so that a quote in them starts no string.
TOKEN = re.compile(rf"//.*|'\\?.'|((?:{STRING}\s*)+)")


def strings_in(code):
    """The string literals of C++ code. Adjacent ones are joined, as the compiler does."""
    runs = filter(None, TOKEN.findall(code))
    return {"".join(part[1:-1] for part in re.findall(STRING, run)) for run in runs}


@functools.cache
def source_strings():
    files = (file for top in ["member", "operator"] for file in (ROOT / top).rglob("*"))
    sources = (file for file in files if file.suffix in (".cc", ".h"))
    return {text for file in sources for text in strings_in(file.read_text())}


def quoted_texts():
    blocks = tokens(ROOT / "docs/troubleshooting.md")
    cells = (blocks[at + 2] for at, block in enumerate(blocks) if block.type == "tr_open")
    return {part.content for cell in cells for part in cell.children if part.type == "code_inline"}


def occurs(text, strings):
    """One word, such as a reason or a metric, must be a whole string. "..." stands for anything."""
    if " " not in text:
        return text in strings
    pattern = re.compile(".+".join(map(re.escape, text.split("..."))))
    return any(map(pattern.search, strings))


@pytest.mark.parametrize("text", sorted(quoted_texts() - FOREIGN))
def test_a_quoted_text_is_in_the_source(text):
    assert occurs(text, source_strings())


def test_each_foreign_text_is_still_quoted():
    assert FOREIGN <= quoted_texts()


def test_only_what_a_program_can_print_counts():
    strings = strings_in('// "a comment"\nLog(\'"\', "took {} ms, "\n  "too long", "NoLeader");')
    assert occurs("took ... ms, too long", strings)
    assert occurs("NoLeader", strings)
    assert not occurs("a comment", strings)
    assert not occurs("took ... s, too long", strings)
    assert not occurs("Leader", strings)
