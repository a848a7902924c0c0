"""The alarms of a site. No I/O and no clock: results, time and people's actions go in, events come out.

Silence is counted only in the seconds that the caller says it was listening, so neither the gateway's own downtime
nor a step of its clock makes a node look dead.
"""

from collections.abc import Callable, Iterable, Sequence

import msgspec

from piezowatch.alarms.rules import WEIGHED, Evidence, Rules, evidence_of
from piezowatch.alarms.table import NEVER, TRANSITIONS, Alarm, Event, State, Trigger
from piezowatch.alarms.timing import DAY_S, Order, Rhythm
from piezowatch.assessment.result import Result
from piezowatch.errors import InputError

FORMAT = 1
LONG_PAUSE_S = 7200.0
MOST_DOUBLINGS = 3
SECOND_NS = 10**9
OLDEST_BACKLOG_NS = 366 * 86400 * SECOND_NS

PathKey = tuple[str, str]


class Standing(msgspec.Struct, omit_defaults=True, gc=False):
    """One alarm of one path. `run` counts the frames in a row that speak for a change of state."""

    state: State = State.NORMAL
    since_ns: int = 0
    until_ns: int | None = None
    run: int = 0
    relapses: int = 0


class PathState(msgspec.Struct, omit_defaults=True, gc=False):
    """All that is stored for a path. An alarm that is not in `standings` is normal."""

    format: int
    order: Order
    rhythm: Rhythm
    standings: dict[Alarm, Standing]
    quiet_s: float = 0.0


def encode_state(state: PathState) -> bytes:
    return msgspec.json.encode(state)


def decode_state(stored: bytes) -> PathState:
    state = msgspec.json.decode(stored, type=PathState)
    if state.format > FORMAT:
        raise InputError(f"the stored alarms have format {state.format}, from a newer piezowatch: upgrade")
    return state


class PathAlarms:
    """One path's five alarms. `changed` turns true when `state` should be stored."""

    __slots__ = ("_settled", "_unstored_s", "changed", "node", "path", "rules", "state")

    def __init__(self, node: str, path: str, rules: Rules, state: PathState | None = None) -> None:
        self.node, self.path, self.rules = node, path, rules
        self.state = state or PathState(FORMAT, Order(), Rhythm(), {})
        self.changed = state is None
        self._settled: Evidence | None = None  # evidence that is known to change nothing
        self._unstored_s = 0.0

    def standing(self, alarm: Alarm) -> Standing:
        return self.state.standings.get(alarm) or Standing()

    def allows(self, alarm: Alarm, trigger: Trigger) -> bool:
        return (self.standing(alarm).state, trigger) in TRANSITIONS and (alarm, trigger) not in NEVER

    @property
    def interval_s(self) -> float:
        return self.rules.interval_s or (DAY_S if self.state.order.boot is None else self.state.rhythm.interval_s)

    @property
    def silent_after_s(self) -> float:
        """Half an interval of grace after the last of the frames that must be missed."""
        return (self.rules.raise_after + 0.5) * self.interval_s

    def observe(self, result: Result, time_ns: int, shot_ns: int | None) -> Sequence[Event]:
        state = self.state
        first = state.order.boot is None
        if not state.order.advance(result.boot, result.seq, shot_ns, state.quiet_s):
            return ()
        if state.quiet_s:
            if not first:
                state.rhythm.learn(state.quiet_s)
            state.quiet_s = 0.0
        evidence = evidence_of(result, self.rules)
        if evidence == self._settled:
            return ()
        before = encode_state(state)
        events = self._fire(Alarm.SILENT, Trigger.RECOVERY, time_ns, "frames are arriving again")
        for alarm, speaks_for in zip(WEIGHED, evidence, strict=True):
            if speaks_for is not None:
                events += self._weigh(alarm, speaks_for, result, time_ns)
        self._settled = evidence if encode_state(state) == before else None
        return events

    def _weigh(self, alarm: Alarm, speaks_for: bool, result: Result, time_ns: int) -> list[Event]:
        standing = self.standing(alarm)
        active = standing.state.active
        if speaks_for == active:
            if active and standing.run:
                standing.relapses = min(standing.relapses + 1, MOST_DOUBLINGS)
            standing.run = 0
            return []
        if active and not self.allows(alarm, Trigger.RECOVERY):
            return []
        self.state.standings[alarm] = standing
        standing.run += 1
        # A fault that comes and goes has to stay away for longer, or it would call someone out each time.
        if standing.run < (self.rules.clear_after << standing.relapses if active else self.rules.raise_after):
            return []
        if active:
            return self._fire(alarm, Trigger.RECOVERY, time_ns, f"{standing.run} good frames in a row")
        cause = result.reason or f"{result.porosity_pct or 0:.1f} % porosity, {result.depth_mm or 0:.3g} mm deep"
        return self._fire(alarm, Trigger.ONSET, time_ns, cause)

    def tick(self, now_ns: int, listened_s: float) -> Sequence[Event]:
        state = self.state
        state.quiet_s += listened_s
        self._unstored_s += listened_s
        events: list[Event] = []
        if state.quiet_s >= self.interval_s / 4 and self.allows(Alarm.SILENT, Trigger.ONSET):
            # Stored as it grows, so that a gateway that restarts often still gets to the alarm.
            self.changed |= min(state.quiet_s, self._unstored_s) >= max(LONG_PAUSE_S, self.interval_s / 4)
            if state.quiet_s >= self.silent_after_s:
                note = f"no frame for {_span(state.quiet_s)}; one is expected every {_span(self.interval_s)}"
                events += self._fire(Alarm.SILENT, Trigger.ONSET, now_ns, note)
        for alarm, standing in state.standings.items():
            if standing.until_ns is not None and now_ns >= standing.until_ns:
                events += self._fire(alarm, Trigger.EXPIRY, now_ns, "its time on the shelf is over")
        return events

    def act(self, alarm: Alarm, trigger: Trigger, now_ns: int, who: str, why: str, until_ns: int | None) -> Event:
        if trigger is Trigger.SHELVE and (until_ns is None or until_ns <= now_ns):
            raise InputError("an alarm is shelved until a time in the future")
        events = self._fire(alarm, trigger, now_ns, why, who, until_ns if trigger is Trigger.SHELVE else None)
        if not events:
            state = self.standing(alarm).state
            raise InputError(f"cannot {trigger} {alarm} of {self.node}/{self.path}: it is {state}")
        if (alarm, trigger) == (Alarm.SILENT, Trigger.RESET):
            self.state.quiet_s = 0.0
        return events[0]

    def _fire(
        self, alarm: Alarm, trigger: Trigger, time_ns: int, note: str, who: str | None = None, until: int | None = None
    ) -> list[Event]:
        """The only place where an alarm changes state."""
        if not self.allows(alarm, trigger):
            return []
        was = self.standing(alarm)
        state, change = TRANSITIONS[was.state, trigger]
        # An alarm's events keep their order in InfluxDB, even when a node's backlog is older than the last of them.
        if 0 <= was.since_ns - time_ns < (SECOND_NS if who else OLDEST_BACKLOG_NS):
            time_ns = was.since_ns + 1
        until_ns = (until or was.until_ns) if state in (State.SHELVED, State.SHELVED_NORMAL) else None
        counts = (was.run, was.relapses) if state.active == was.state.active else (0, 0)
        self.state.standings[alarm] = Standing(state, time_ns, until_ns, *counts)
        self.changed, self._settled = True, None
        order = self.state.order
        event = Event(
            node=self.node,
            path=self.path,
            alarm=alarm,
            state=change,
            boot=order.boot,
            seq=None if order.boot is None else order.seq,
            time_ns=time_ns,
            note=note,
            who=who,
            until_ns=until_ns,
        )
        return [event]

    def mark_stored(self) -> None:
        self.changed, self._unstored_s = False, 0.0


class Alarms:
    """Every known path's alarms. Store a path's state with its frame, and those of `take_changed()` with the events."""

    def __init__(self, rules_for: Callable[[str, str], Rules], stored: Iterable[tuple[str, str, bytes]] = ()) -> None:
        self._rules_for = rules_for
        self.paths = {
            (node, path): PathAlarms(node, path, rules_for(node, path), decode_state(state))
            for node, path, state in stored
        }
        self._changed: dict[PathKey, PathAlarms] = {}

    def expect(self, node: str, path: str) -> PathAlarms:
        """Watch a path from now on, so that it goes `silent` even if it never speaks."""
        key = node, path
        if key not in self.paths:
            self.paths[key] = self._changed[key] = PathAlarms(node, path, self._rules_for(node, path))
        return self.paths[key]

    def use_rules(self, rules_for: Callable[[str, str], Rules]) -> None:
        self._rules_for = rules_for
        for key, watched in self.paths.items():
            watched.rules = rules_for(*key)

    def observe(self, result: Result, time_ns: int, shot_ns: int | None) -> Sequence[Event]:
        """Weigh a frame that is no duplicate. Events get `time_ns`; `shot_ns` is the node's own time, if believed."""
        key = result.node, result.path
        return (self.paths.get(key) or self.expect(*key)).observe(result, time_ns, shot_ns)

    def tick(self, now_ns: int, listened_s: float) -> list[Event]:
        """Let time pass. `listened_s` is how much of it, since the last tick, frames could have been received in."""
        events: list[Event] = []
        for key, watched in self.paths.items():
            events += watched.tick(now_ns, listened_s)
            if watched.changed:
                self._changed[key] = watched
        return events

    def act(
        self, key: PathKey, alarm: Alarm, trigger: Trigger, now_ns: int, who: str, why: str, until_ns: int | None = None
    ) -> Event:
        """A person acts. Raises `InputError` where the table has no such step."""
        if key not in self.paths:
            raise InputError(f"no path {'/'.join(key)} is known")
        event = self.paths[key].act(alarm, trigger, now_ns, who, why, until_ns)
        self._changed[key] = self.paths[key]
        return event

    def take_changed(self) -> list[PathAlarms]:
        """The paths that are new, or that time or a person has changed: nearly always none."""
        changed = list(self._changed.values())
        self._changed.clear()
        for watched in changed:
            watched.mark_stored()
        return changed


def _span(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"
