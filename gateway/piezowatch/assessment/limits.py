"""How much change weather can explain. Residuals are shares of a trace's RMS, and speeds are shares too.

Weather passes and damage stays. So one frame is held to limits that are wide enough for any weather, and a change
that has lasted for days to limits that narrow as the path gains a history.
"""

import math
from bisect import insort
from statistics import median

import msgspec

from piezowatch.assessment.references import References
from piezowatch.clock import DAY_NS

FREEZING_C = 3.0  # a face may be frozen while the thermometer reads this
WIDE, WIDE_IN_FROST = 0.24, 0.36
NARROWEST, NARROWEST_SUDDEN = 0.08, 0.12
SCATTERS = 2.5
HALF_NARROWED = 10  # days of history, or frames of a baseline that has no temperatures
MOST_DAYS = 120  # the scatter stands after these, so that it cannot grow with decay
PER_RADIAN_KELVIN = 2e-4  # how a waveform changes away from the temperatures that are known
MOST_LIMIT = 0.8

# Moisture is up to 1 % either way, in the baseline too. Rain adds up to 2 % to it, and frost 4 %.
SUDDEN_FALL, SUDDEN_RISE, LASTING_FALL = 0.045, 0.08, 0.025
BELOW_FIRST_DAYS = 0.015  # a baseline may have been taken on a wet day
WITHOUT_THERMOMETER = 0.017  # 28 K
LASTING_NS = 5 * DAY_NS
RECENT_DAYS, FIRST_DAYS = 8, 20


class Day(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One frame that stands for its day. `change` is its residual over the narrow limit."""

    time_ns: int
    change: float
    speed: float


class History(msgspec.Struct):
    """The sorted residuals of a path's first mild and freezing days, its first days' speeds, and its last days."""

    mild: list[float] = []
    freezing: list[float] = []
    speeds: list[float] = []
    recent: list[Day] = []

    def is_new_day(self, time_ns: int) -> bool:
        return not self.recent or time_ns - self.recent[-1].time_ns > 0.9 * DAY_NS

    def add(self, day: Day) -> None:
        self.recent = [*self.recent[1 - RECENT_DAYS :], day]
        if len(self.speeds) < FIRST_DAYS:
            self.speeds.append(day.speed)

    def add_scatter(self, residual: float, freezing: bool) -> None:
        residuals = self.freezing if freezing else self.mild
        if len(residuals) < MOST_DAYS:
            insort(residuals, residual)

    def narrowed(self, wide: float, freezing: bool) -> float:
        residuals = self.freezing if freezing else self.mild
        return _narrowed(wide, SCATTERS * residuals[len(residuals) // 2], len(residuals)) if residuals else wide

    def lasting_change(self, time_ns: int) -> float:
        """The least of the last days', or 0 if the history is too short."""
        least = math.inf
        for day in reversed(self.recent):
            least = min(least, day.change)
            if time_ns - day.time_ns >= LASTING_NS:
                return least
        return 0.0

    def lasting_fall(self) -> float:
        """How far the speed has stayed below the baseline's, as far as the path's first days bear that out."""
        if len(self.recent) < RECENT_DAYS:
            return 0.0
        fall = -median(day.speed for day in self.recent)
        if len(self.speeds) < FIRST_DAYS:
            return fall
        return min(fall, fall + sum(self.speeds) / FIRST_DAYS + LASTING_FALL - BELOW_FIRST_DAYS)


def holds_weather(references: References) -> bool:
    """Without a thermometer, a baseline of many frames is taken to hold the path's weather, though not its frost."""
    return references.temperature_c is None and references.frames >= HALF_NARROWED


def wide_limit(references: References, freezing: bool) -> float:
    wide = WIDE_IN_FROST if freezing else WIDE
    if holds_weather(references) and not freezing:
        own = max(SCATTERS * references.scatter, NARROWEST_SUDDEN)
        return max(_narrowed(wide, own, references.frames), 1.5 * references.scatter)
    return math.hypot(wide, max(references.scatter, 1.4 * references.noise))


def allowance(references: References, unknown_k: float) -> float:
    """The residual that comes of a temperature so far from any that is known."""
    return PER_RADIAN_KELVIN * references.phase * unknown_k


def _narrowed(wide: float, own: float, count: int) -> float:
    own = min(max(own, NARROWEST), wide)
    return own + (wide - own) / (1 + (count / HALF_NARROWED) ** 2)
