"""The changes made at a site."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from msgspec.structs import replace

from piezowatch.store.history import Change


def grouped(changes: Iterable[Change]) -> Iterator[tuple[Change, list[str]]]:
    """What one command did alike to many paths is told once, with their names. A change to the site has none."""
    for change, alike in groupby(changes, lambda change: replace(change, node=change.node and "", path=None)):
        yield change, [f"{each.node}/{each.path}" for each in alike if each.node]
