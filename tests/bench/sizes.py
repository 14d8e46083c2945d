"""How large and how long the scenarios are. Each field is also a flag."""

import argparse
from dataclasses import dataclass, field, fields
from typing import Any


def _size(usual: int, short: int, meaning: str) -> Any:
    return field(default=usual, metadata={"short": short, "meaning": meaning})


@dataclass(frozen=True)
class Sizes:
    rounds: int = _size(5, 1, "of each scenario but nodes and apiserver, which run once")
    interval: int = _size(60, 15, "nodes, kubernetes: seconds between compactions; really 300")
    quorate_from: int = _size(16_000, 16_000, "nodes: Quorate's first step")
    etcd_from: int = _size(2_000, 2_000, "nodes: etcd's first step")
    step: int = _size(25, 50, "nodes: by how many percent each step grows")
    most_nodes: int = _size(150_000, 150_000, "nodes: no step is larger")
    nodes: int = _size(5_000, 2_000, "kubernetes, disk, lists, writers: the size of the cluster")
    keys: int = _size(1_000_000, 250_000, "restart, memory: the keys in the smaller store")
    pods: int = _size(100_000, 5_000, "apiserver: pods of 10 KB")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def add_size_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--short", action="store_true", help="take the second of each default")
    for each in fields(Sizes):
        defaults = f"{each.default:,} or {each.metadata['short']:,}"
        meaning = f"{each.metadata['meaning']}; default {defaults}"
        parser.add_argument(
            f"--{each.name.replace('_', '-')}", type=positive, metavar="N", help=meaning
        )


def sizes_from(arguments: argparse.Namespace) -> Sizes:
    short = {each.name: each.metadata["short"] for each in fields(Sizes)}
    given = {name: value for name in short if (value := getattr(arguments, name))}
    return Sizes(**(short if arguments.short else {}) | given)
