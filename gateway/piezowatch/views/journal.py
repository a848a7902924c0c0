"""The changes made at a site."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from sqlite3 import Connection

from msgspec.structs import replace

from piezowatch.alarms.machine import PathKey
from piezowatch.store.history import Change


def changes(db: Connection, only: PathKey | None = None) -> Iterator[Change]:
    """Newest first. For one path, its own and the whole site's."""
    rows = db.execute(
        f"""SELECT {", ".join(Change.__struct_fields__)} FROM changes
        {"WHERE node IS NULL OR (node = ? AND path = ?)" if only else ""} ORDER BY time_ns DESC, after, node, path""",
        only or (),
    )
    return (Change(**dict(zip(Change.__struct_fields__, row, strict=True))) for row in rows)


def grouped(changes: Iterable[Change]) -> Iterator[tuple[Change, list[str]]]:
    """What one command did alike to many paths is told once, with their names. A change to the site has none."""
    for change, alike in groupby(changes, lambda change: replace(change, node=change.node and "", path=None)):
        yield change, [f"{each.node}/{each.path}" for each in alike if each.node]
