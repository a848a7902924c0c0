"""When a path's frames come: which ones are late, and how long a pause is too long."""

import msgspec

HOUR_S, DAY_S = 3600.0, 86400.0
SHORTEST_LEARNED_S = 60.0
UNLEARNED_S = 3 * DAY_S  # patient enough for a node that shoots once a week
KEPT_GAPS = 16
KEPT_BOOTS = 4


class Order(msgspec.Struct, omit_defaults=True, gc=False):
    """A path's newest frame. It is given distinct frames only, so a number seen twice means that the node restarted."""

    boot: int | None = None
    seq: int = -1
    shot_ns: int | None = None
    gaps: tuple[tuple[int, int], ...] = ()
    earlier_boots: tuple[int, ...] = ()
    late_run: int = 0
    late_since_s: float = 0.0

    def advance(self, boot: int, seq: int, shot_ns: int | None, quiet_s: float) -> bool:
        """Take a frame as the newest, unless it is late. `quiet_s` is the time since the last one that was taken."""
        if seq != self.seq + 1 or boot != self.boot:
            if self._is_late(boot, seq, shot_ns) and not self._only_late_ones_come(quiet_s):
                return False
            self._jump(boot, seq)
        self.seq = seq
        self.shot_ns = shot_ns
        self.late_run = 0
        return True

    def _is_late(self, boot: int, seq: int, shot_ns: int | None) -> bool:
        if shot_ns is not None and self.shot_ns is not None and shot_ns != self.shot_ns:
            return shot_ns < self.shot_ns
        if boot != self.boot:
            return boot in self.earlier_boots
        return any(first <= seq <= last for first, last in self.gaps)

    def _only_late_ones_come(self, quiet_s: float) -> bool:
        """A node whose clock or counters went back must not be ignored for ever."""
        if not self.late_run:
            self.late_since_s = quiet_s
        self.late_run += 1
        return self.late_run >= 3 and quiet_s - self.late_since_s >= HOUR_S

    def _jump(self, boot: int, seq: int) -> None:
        if boot != self.boot and self.boot is not None:
            self.earlier_boots = (*(old for old in self.earlier_boots if old != boot), self.boot)[-KEPT_BOOTS:]
        if boot != self.boot or seq <= self.seq:
            self.boot, self.seq, self.gaps = boot, -1, ()
        if seq > self.seq + 1:
            self.gaps += ((self.seq + 1, seq - 1),)
        if len(self.gaps) > KEPT_GAPS:
            self.gaps = ((self.gaps[0][0], self.gaps[1][1]), *self.gaps[2:])


class Rhythm(msgspec.Struct, omit_defaults=True, gc=False):
    """The longest pause that a path makes as a matter of course.

    That is the second longest of the last week or two: one outage is not a habit, but the night between two bursts is.
    """

    longest_s: float = 0.0
    second_s: float = 0.0
    watched_s: float = 0.0
    earlier_s: float | None = None

    def learn(self, pause_s: float) -> None:
        if pause_s > self.second_s:
            self.second_s, self.longest_s = sorted((pause_s, self.longest_s))
        self.watched_s += pause_s
        if self.watched_s > 8 * DAY_S and self.watched_s > 4 * self.longest_s:
            self.earlier_s = self.second_s
            self.longest_s = self.second_s = self.watched_s = 0.0

    @property
    def interval_s(self) -> float:
        if self.earlier_s is not None:
            return max(self.earlier_s, self.second_s, SHORTEST_LEARNED_S)
        if self.watched_s < HOUR_S:  # an installer's test shots say nothing about the rhythm to come
            return UNLEARNED_S
        return max(self.longest_s, SHORTEST_LEARNED_S)
