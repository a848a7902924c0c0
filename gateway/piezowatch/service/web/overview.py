"""Every path at a glance, worst first. It costs a few look-ups a path, however long the record."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import StrEnum
from sqlite3 import Connection

import msgspec

from piezowatch.assessment.alarm_table import Alarm, State
from piezowatch.service.settings import Settings

FOREVER_NS = 2**63 - 1


class Condition(StrEnum):
    """Worst first. A path that is not measuring ranks above known, mild decay, since anything may be happening."""

    CRITICAL = "critical"
    WARNING = "warning"
    UNEXPLAINED = "unexplained"
    BLIND = "blind"
    DECAY = "decay"
    SOUND = "sound"
    RETIRED = "retired"

    @property
    def needs_attention(self) -> bool:
        return _RANK[self] <= _RANK[Condition.BLIND]

    @property
    def words(self) -> str:
        return {"blind": "Not measuring", "decay": "Decay, no alarm"}.get(self, self.capitalize())


_RANK = {condition: rank for rank, condition in enumerate(Condition)}
_OF_ALARM = {
    Alarm.DAMAGE_CRITICAL: Condition.CRITICAL,
    Alarm.DAMAGE_WARNING: Condition.WARNING,
    Alarm.UNEXPLAINED_CHANGE: Condition.UNEXPLAINED,
    Alarm.SENSOR_FAULT: Condition.BLIND,
    Alarm.SILENT: Condition.BLIND,
}
_OF_STATUS = {"sound": Condition.SOUND, "damaged": Condition.DECAY, "unexplained": Condition.UNEXPLAINED}


class Standing(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    alarm: Alarm
    state: State
    since_ns: int
    until_ns: int | None = None


class Reading(msgspec.Struct, frozen=True, gc=False):
    """A result that has a porosity and a depth."""

    time_ns: int
    porosity_pct: float
    porosity_pct_low: float
    porosity_pct_high: float
    depth_mm: float
    depth_mm_low: float
    depth_mm_high: float


class PathSummary(msgspec.Struct, frozen=True, gc=False):
    """`status`, `reason` and `time_ns` are the last frame's. `reading` is older if that frame gave none."""

    id: int
    node: str
    path: str
    label: str | None
    condition: Condition
    alarms: Sequence[Standing]
    commissioned: bool
    status: str | None
    reason: str | None
    time_ns: int | None
    reading: Reading | None

    @property
    def name(self) -> str:
        return f"{self.node}/{self.path}"

    @property
    def stale(self) -> bool:
        """The reading no longer says how the concrete is now."""
        silent = any(s.alarm is Alarm.SILENT and (s.state.active or s.state is State.RETIRED) for s in self.alarms)
        return self.reading is not None and (silent or self.reading.time_ns != self.time_ns)

    @property
    def unacknowledged(self) -> int:
        return sum(standing.state is State.RAISED for standing in self.alarms)


def standings(db: Connection) -> dict[int, list[Standing]]:
    """The alarms that are not normal now, by path id."""
    found = defaultdict(list)
    for path_id, alarm, state, *times in db.execute("SELECT path_id, alarm, state, since_ns, until_ns FROM alarms"):
        found[path_id].append(Standing(Alarm(alarm), State(state), *times))
    return found


def summaries(
    db: Connection,
    settings: Settings,
    alarms: Mapping[int, Sequence[Standing]],
    until_ns: int = FOREVER_NS,
    only: tuple[str, str] | None = None,
) -> list[PathSummary]:
    """The paths as they stood before `until_ns`, given their `alarms` then."""
    labels = {(entry.node, entry.path): entry.label for entry in settings.paths}
    rows = db.execute(
        f"""SELECT paths.id, node, path, EXISTS (SELECT 1 FROM baselines WHERE path_id = paths.id AND since_ns < ?1),
            last.status, last.reason, last.time_ns, {", ".join(f"good.{name}" for name in Reading.__struct_fields__)}
        FROM paths
        LEFT JOIN results last ON last.path_id = paths.id AND last.time_ns = (
            SELECT max(time_ns) FROM results WHERE path_id = paths.id AND time_ns < ?1)
        LEFT JOIN results good ON good.path_id = paths.id AND good.time_ns = (
            SELECT time_ns FROM results WHERE path_id = paths.id AND time_ns < ?1 AND depth_mm NOT NULL
            ORDER BY time_ns DESC LIMIT 1)
        {"WHERE node = ?2 AND path = ?3" if only else ""}""",
        (until_ns, *(only or ())),
    )
    found = []
    for path_id, node, path, commissioned, status, reason, time_ns, *values in rows:
        own = sorted(alarms.get(path_id, ()), key=lambda standing: _RANK[_OF_ALARM[standing.alarm]])
        signs = [_OF_ALARM[standing.alarm] for standing in own if standing.state.active]
        retired = any(standing.state is State.RETIRED for standing in own)
        signs.append(Condition.RETIRED if retired else _OF_STATUS.get(status, Condition.BLIND))
        condition = min(signs, key=_RANK.__getitem__)
        reading = Reading(*values) if values[0] is not None else None
        label = labels.get((node, path))
        found.append(
            PathSummary(
                path_id, node, path, label, condition, own, bool(commissioned), status, reason, time_ns, reading
            )
        )
    return sorted(found, key=_urgency)


def _urgency(summary: PathSummary) -> tuple[int, bool, float, str, str]:
    lost = summary.reading.porosity_pct * summary.reading.depth_mm if summary.reading else 0.0
    return _RANK[summary.condition], not summary.unacknowledged, -lost, summary.node, summary.path
