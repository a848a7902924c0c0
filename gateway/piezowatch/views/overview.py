"""Every path at a glance, worst first. It costs a few look-ups a path, however long the record."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from enum import StrEnum
from sqlite3 import Connection

import msgspec

from piezowatch.alarms.machine import SECOND_NS, PathAlarms, PathKey, decode_state
from piezowatch.alarms.rules import Rules
from piezowatch.alarms.table import Alarm, State
from piezowatch.settings import Settings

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
        return RANK[self] <= RANK[Condition.BLIND]

    @property
    def words(self) -> str:
        return {"blind": "Not measuring", "decay": "Decay, no alarm"}.get(self, self.capitalize())


RANK = {condition: rank for rank, condition in enumerate(Condition)}
OF_ALARM = {
    Alarm.DAMAGE_CRITICAL: Condition.CRITICAL,
    Alarm.DAMAGE_WARNING: Condition.WARNING,
    Alarm.UNEXPLAINED_CHANGE: Condition.UNEXPLAINED,
    Alarm.SENSOR_FAULT: Condition.BLIND,
    Alarm.SILENT: Condition.BLIND,
    Alarm.LOW_SUPPLY: Condition.SOUND,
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
    """`status`, `reason` and `time_ns` are the last frame's. `reading` is older if that frame gave none.

    `overdue` means that frames have stayed away. It needs no `silent`, which waits while the gateway itself is away.
    """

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
    overdue: bool

    @property
    def name(self) -> str:
        return f"{self.node}/{self.path}"

    @property
    def stale(self) -> bool:
        """The reading no longer says how the concrete is now."""
        return self.reading is not None and (self.overdue or self.reading.time_ns != self.time_ns)

    @property
    def remark(self) -> str | None:
        """What the alarms leave unsaid: `no_frame`, `overdue`, or the last frame's status."""
        said = {each.alarm for each in self.alarms if each.state.active or each.state is State.RETIRED}
        if self.status is None or self.overdue:
            return None if Alarm.SILENT in said else "overdue" if self.status else "no_frame"
        told = {"bad_signal": {Alarm.SENSOR_FAULT}, "unexplained": {Alarm.UNEXPLAINED_CHANGE}}.get(self.status, said)
        return None if told & said else self.status

    @property
    def unacknowledged(self) -> int:
        return sum(standing.state is State.RAISED for standing in self.alarms)


def standings(db: Connection) -> dict[int, list[Standing]]:
    """The alarms that are not normal now, by path id."""
    found = defaultdict(list)
    for path_id, alarm, state, *times in db.execute("SELECT path_id, alarm, state, since_ns, until_ns FROM alarms"):
        found[path_id].append(Standing(Alarm(alarm), State(state), *times))
    return found


def current(db: Connection, settings: Settings, now_ns: int, only: PathKey | None = None) -> list[PathSummary]:
    return summaries(db, settings, standings(db), _overdue(db, settings, now_ns, only), only=only)


def _overdue(db: Connection, settings: Settings, now_ns: int, only: PathKey | None) -> set[int]:
    """It loads no bundle, since thresholds play no part in when a frame is due."""
    site = Rules(**settings.alarms.given())
    own = {(entry.node, entry.path): entry.alarms for entry in settings.paths}
    found = set()
    for path_id, node, path, heard_ns, stored in db.execute(
        f"""SELECT id, node, path, heard_ns, CAST(alarms AS BLOB) FROM paths WHERE heard_ns NOT NULL AND alarms NOT NULL
        {"AND node = ? AND path = ?" if only else ""}""",
        only or (),
    ):
        rules = msgspec.structs.replace(site, **own[node, path].given()) if (node, path) in own else site
        if now_ns - heard_ns > PathAlarms(node, path, rules, decode_state(stored)).silent_after_s * SECOND_NS:
            found.add(path_id)
    return found


def summaries(
    db: Connection,
    settings: Settings,
    alarms: Mapping[int, Sequence[Standing]],
    overdue: Container[int],
    until_ns: int = FOREVER_NS,
    only: PathKey | None = None,
) -> list[PathSummary]:
    """The paths as they stood before `until_ns`, given their `alarms` and the ids of those that were `overdue` then."""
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
        own = sorted(alarms.get(path_id, ()), key=lambda standing: RANK[OF_ALARM[standing.alarm]])
        signs = [OF_ALARM[standing.alarm] for standing in own if standing.state.active]
        retired = any(standing.state is State.RETIRED for standing in own)
        silent = any(standing.alarm is Alarm.SILENT and standing.state.active for standing in own)
        away = retired or silent or path_id in overdue
        signs.append(Condition.RETIRED if retired else _OF_STATUS.get("" if away else status, Condition.BLIND))
        summary = PathSummary(
            id=path_id,
            node=node,
            path=path,
            label=labels.get((node, path)),
            condition=min(signs, key=RANK.__getitem__),
            alarms=own,
            commissioned=bool(commissioned),
            status=status,
            reason=reason,
            time_ns=time_ns,
            reading=None if values[0] is None else Reading(*values),
            overdue=away,
        )
        found.append(summary)
    return sorted(found, key=_urgency)


def _urgency(summary: PathSummary) -> tuple[int, bool, float, str, str]:
    lost = summary.reading.porosity_pct * summary.reading.depth_mm if summary.reading else 0.0
    return RANK[summary.condition], not summary.unacknowledged, -lost, summary.node, summary.path
