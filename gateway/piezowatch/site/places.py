"""The paths that a person means by NODE or NODE/PATH."""

from collections.abc import Sequence
from sqlite3 import Connection

from piezowatch.alarms.machine import PathKey
from piezowatch.errors import InputError
from piezowatch.store import paths


def paths_at(db: Connection, places: Sequence[str] = ()) -> dict[PathKey, int]:
    """Their ids, in order of name. No place at all stands for the whole site."""
    known = paths.ids(db)
    wanted = set(places)
    if unknown := wanted - {name for node, path in known for name in (node, f"{node}/{path}")}:
        raise InputError(f"no path {min(unknown)} is known here: `piezowatch status` lists them")
    return {key: known[key] for key in sorted(known) if not wanted or key[0] in wanted or "/".join(key) in wanted}
