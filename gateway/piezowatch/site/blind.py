"""Blind periods: pauses between a path's readings that were long enough for `silent`, whatever their cause."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from sqlite3 import Connection

import numpy as np
from numpy.typing import NDArray

from piezowatch.alarms.machine import SECOND_NS
from piezowatch.alarms.rhythm import DAY_S, HOUR_S, SHORTEST_S
from piezowatch.alarms.rules import Rules

HABIT = 5  # a pause that has come this often is no accident
FRAME = np.dtype([("time_ns", np.int64), ("kind", np.int8)])
READING, UNEXPLAINED, BAD_SIGNAL = range(3)


class Cause(StrEnum):
    NO_FRAMES = "no frames came"
    GATEWAY = "the gateway was off, or cut off from its broker"
    BAD_SIGNAL = "the signal was bad"
    UNEXPLAINED = "the model could not account for the signal"


@dataclass(frozen=True)
class Period:
    start_ns: int
    end_ns: int
    cause: Cause

    @property
    def length_ns(self) -> int:
        return self.end_ns - self.start_ns


@dataclass(frozen=True)
class Coverage:
    """A pause is blind from `limit_ns` on. `overdue` means that at the end no frame had come for that long."""

    frames: int
    span_ns: int
    limit_ns: int
    periods: Sequence[Period]
    overdue: bool

    @property
    def blind_ns(self) -> int:
        return sum(period.length_ns for period in self.periods)


def frames_of(db: Connection, path_id: int, start_ns: int, end_ns: int) -> NDArray[np.void]:
    query = f"""SELECT time_ns, CASE status WHEN 'unexplained' THEN {UNEXPLAINED} WHEN 'bad_signal' THEN {BAD_SIGNAL}
        ELSE {READING} END FROM results WHERE path_id = ? AND time_ns >= ? AND time_ns < ? ORDER BY time_ns"""
    return np.fromiter(db.execute(query, (path_id, start_ns, end_ns)), FRAME)


def downtime(db: Connection) -> NDArray[np.int64]:
    """Rows of start and end: the gaps between the periods in which the daemon listened."""
    edges = np.array(db.execute("SELECT start_ns, end_ns FROM uptime ORDER BY start_ns").fetchall(), np.int64)
    return edges.ravel()[1:-1].reshape(-1, 2)


def coverage(frames: NDArray[np.void], start_ns: int, end_ns: int, rules: Rules, down: NDArray[np.int64]) -> Coverage:
    times, kinds = frames["time_ns"], frames["kind"]
    interval_ns = (rules.interval_s or _usual_pause_s(times)) * SECOND_NS
    limit_ns = round((rules.raise_after + 0.5) * interval_ns)
    edges = np.concatenate([[start_ns], times[kinds == READING], [end_ns]])
    periods = []
    for index in np.flatnonzero(np.diff(edges) > (limit_ns if edges.size > 2 else 0)):
        start, end = int(edges[index]), int(edges[index + 1])
        within = kinds[times.searchsorted(start) : times.searchsorted(end)]
        unexplained, bad = (int(np.count_nonzero(within == kind)) for kind in (UNEXPLAINED, BAD_SIGNAL))
        if 2 * (unexplained + bad) * interval_ns >= end - start:
            cause = Cause.UNEXPLAINED if unexplained > bad else Cause.BAD_SIGNAL
        else:
            cause = Cause.GATEWAY if 2 * np.diff(down.clip(start, end)).sum() > end - start else Cause.NO_FRAMES
        periods.append(Period(start, end, cause))
    overdue = not times.size or end_ns - int(times[-1]) > limit_ns
    return Coverage(times.size, max(0, end_ns - start_ns), limit_ns, periods, overdue)


def _usual_pause_s(times: NDArray[np.int64]) -> float:
    """The pause in which most of the time passes, so the night between bursts, but only if it is a habit."""
    pauses = np.sort(np.diff(times)) / SECOND_NS
    if pauses.sum() < HOUR_S:  # an installer's test shots say nothing about the rhythm
        return DAY_S
    longest_half = pauses[pauses.cumsum().searchsorted(pauses.sum() / 2)]
    return max(SHORTEST_S, float(min(longest_half, pauses[-min(HABIT, pauses.size // 2 + 1)])))


def together(paths: Iterable[tuple[str, Coverage]]) -> list[tuple[Period, list[str]]]:
    """Newest first, with the names of the paths that shared each period, as all do when the power fails."""
    each = [(period, name, seen.limit_ns / 2) for name, seen in paths for period in seen.periods]
    groups: list[tuple[Period, list[str]]] = []
    for period, name, slack in sorted(each, key=lambda item: -item[0].start_ns):
        for other, names in groups[-20:]:
            near = max(abs(other.start_ns - period.start_ns), abs(other.end_ns - period.end_ns)) <= slack
            if near and other.cause is period.cause:
                names.append(name)
                break
        else:
            groups.append((period, [name]))
    return groups
