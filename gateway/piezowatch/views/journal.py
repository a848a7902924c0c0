"""What happened at a site: each alarm from its rise to its end with what was done about it, and the changes made."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from sqlite3 import Connection

from msgspec.structs import replace

from piezowatch.alarms.machine import PathKey
from piezowatch.alarms.table import Alarm, State
from piezowatch.store.history import Change
from piezowatch.views.overview import FOREVER_NS, Standing


@dataclass(frozen=True, slots=True)
class Step:
    """An alarm event. `who` is set when a person acted."""

    id: int
    time_ns: int
    state: str
    who: str | None
    note: str
    until_ns: int | None
    has_waveform: bool


@dataclass(frozen=True, slots=True)
class Episode:
    path_id: int
    name: str
    alarm: Alarm
    steps: list[Step]

    @property
    def open(self) -> bool:
        return self.steps[-1].state != "cleared"

    @property
    def onset(self) -> Step | None:
        """None if the alarm was only shelved in advance, and nothing went wrong."""
        live = (step for step in self.steps if step.state != "cleared")
        return next((step for step in live if step.state != "shelved" or step.who is None), None)

    @property
    def standing(self) -> Standing:
        """Where an open episode stands."""
        last = self.steps[-1]
        state = State(last.state) if self.onset else State.SHELVED_NORMAL
        return Standing(self.alarm, state, last.time_ns, last.until_ns)


def episodes(db: Connection, path_id: int | None = None, until_ns: int = FOREVER_NS, most: int = -1) -> list[Episode]:
    """Newest first, from the last `most` events (by default all) before `until_ns`."""
    rows = db.execute(
        f"""SELECT path_id, node || '/' || path, alarm, events.id, time_ns, state, who, note, until_ns, length(payload)
        FROM events CROSS JOIN paths ON paths.id = path_id WHERE time_ns < ? {"AND path_id = ?" if path_id else ""}
        ORDER BY events.id DESC LIMIT ?""",
        (until_ns, path_id, most) if path_id else (until_ns, most),
    ).fetchall()
    found: list[Episode] = []
    ongoing: dict[tuple[int, str], Episode] = {}
    for owner, name, alarm, *values in reversed(rows):
        step, key = Step(*values), (owner, alarm)
        if key not in ongoing:
            if step.state == "cleared":  # the end of a shelving that outlasted its alarm
                continue
            ongoing[key] = Episode(owner, name, Alarm(alarm), [])
            found.append(ongoing[key])
        ongoing[key].steps.append(step)
        if step.state == "cleared":
            del ongoing[key]
    return sorted(found, key=lambda episode: -episode.steps[0].time_ns)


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
