"""How much change weather can explain. Residuals are shares of a trace's RMS, and speeds are shares too.

Weather passes and damage stays. So one frame is held to limits that are wide enough for any weather, and a change
that has lasted for days to limits that narrow as the path gains a history.
"""

import math
from bisect import insort

import msgspec

from piezowatch.assessment.references import References
from piezowatch.clock import DAY_NS

# Weather at the face moves some waves against others. The residual that this leaves grows with a path's `spread`.
WIDE_PER_SPREAD, WIDE = 0.015, (0.24, 0.32)
WIDEST_SPREAD = 25.0  # a patch that rings can be as sensitive as this, whatever its spread
NARROW_PER_SPREAD, NARROWEST = 0.005, 0.07
NARROWEST_SUDDEN = 0.12
FREEZING_C = 3.0  # a face may be frozen while the thermometer reads this
FASTER_PER_SPREAD = 0.8  # for each share of speed gained: frost and rain speed the face up, which decay never does
KELVIN_PER_LENGTH, MOST_LENGTH, KELVIN_PER_PHASE = 1.8e-3, 15.0, 2e-4  # away from the temperatures that are known
GLUE_K = 14.0  # glue that softens moves a patch's resonance only so far
SUN_K, SUNNY_C = 12.0, 10.0  # by so much the face may be warmer than the thermometer, on a day that is this warm
MOST_FASTER, MOST_LIMIT = 0.03, 0.8

SCATTERS, MOST_OWN = 2.5, 0.55
HALF_NARROWED = 10  # days of history, or frames of a baseline that has no temperatures
MOST_DAYS = 120  # the scatter stands after these, so that it cannot grow with decay

MOISTURE = 0.01  # either way, in the baseline too. Rain adds up to 2 % to it, and frost 4 %.
SUDDEN_FALL, SUDDEN_RISE, LASTING_FALL = 0.045, 0.08, 0.025
BELOW_FIRST_DAYS = 0.015  # a baseline may have been taken on a wet day
WITHOUT_THERMOMETER = 0.017  # 28 K
LASTING_NS = 13 * DAY_NS
RECENT_DAYS, FIRST_DAYS = 8, 20


class Weather(msgspec.Struct, frozen=True, gc=False):
    """What a frame shows of it. `unknown_k` is the distance from the references' temperatures.

    `sun_k` is how far past them the sun may have warmed the face.

    `speed` has the temperature taken out, to within `slack`. `faster` is how far that is above a dry day's.
    """

    temperature_c: float | None
    unknown_k: float
    sun_k: float
    speed: float
    faster: float
    slack: float

    @property
    def may_freeze(self) -> bool:
        return self.temperature_c is None or self.temperature_c < FREEZING_C


class Day(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One frame that stands for its day. `change` is its residual over the narrow limit."""

    time_ns: int
    change: float
    speed: float


class History(msgspec.Struct):
    """The sorted residuals and the speeds of a path's first days, its last days, and what follows from them.

    `slowest` is the speed of a dry day. `fall` is how far the speed has stayed below the baseline's, as far as the
    path's first days bear that out. `lasting` is the least change of the last two weeks.
    """

    residuals: list[float] = []
    speeds: list[float] = []
    recent: list[Day] = []
    slowest: float = -MOISTURE
    fall: float = 0.0
    lasting: float = 0.0

    def is_new_day(self, time_ns: int) -> bool:
        return not self.recent or time_ns - self.recent[-1].time_ns > 0.9 * DAY_NS

    def add(self, day: Day, residual: float | None) -> None:
        """`residual` is None for a day that says nothing of the path's scatter."""
        self.recent.append(day)
        older = sum(day.time_ns - each.time_ns >= LASTING_NS for each in self.recent)
        self.lasting = min(each.change for each in self.recent[older - 1 :]) if older else 0.0
        del self.recent[: max(0, min(older - 1, len(self.recent) - RECENT_DAYS))]
        if residual is not None and len(self.residuals) < MOST_DAYS:
            insort(self.residuals, residual)
        if len(self.speeds) < FIRST_DAYS:
            self.speeds.append(day.speed)
            self.slowest = min(self.slowest, max(day.speed, -2 * MOISTURE))
        if len(self.recent) >= RECENT_DAYS:
            self.fall = -sorted(each.speed for each in self.recent)[len(self.recent) // 2]
        if len(self.speeds) == FIRST_DAYS:
            self.slowest = max(min(self.speeds), -2 * MOISTURE)
            self.fall += min(sum(self.speeds) / FIRST_DAYS + LASTING_FALL - BELOW_FIRST_DAYS, 0)

    def limits(self, references: References) -> tuple[float, float]:
        """The wide and the narrow one. A path that scatters more than most has both the wider for it."""
        own = SCATTERS * self.residuals[len(self.residuals) // 2] if self.residuals else 0.0
        wide = max(_wide_limit(references), min(own, MOST_OWN))
        return wide, _narrowed(wide, max(own, NARROWEST, NARROW_PER_SPREAD * references.spread), len(self.residuals))


def holds_weather(references: References) -> bool:
    """Without a thermometer, a baseline of many frames is taken to hold the path's weather."""
    return references.temperature_c is None and references.frames >= HALF_NARROWED


def _wide_limit(references: References) -> float:
    wide = min(max(WIDE_PER_SPREAD * references.spread, WIDE[0]), WIDE[1])
    if holds_weather(references):
        own = max(SCATTERS * references.scatter, NARROWEST_SUDDEN)
        return max(_narrowed(wide, own, references.frames), 1.5 * references.scatter)
    if references.drive:  # a patch that rings far above the pulse has a resonance, which moves with any weather
        overtone = references.phase / (2 * math.pi * references.travel_s * references.drive.frequency_hz)
        wide = min(wide * max(overtone / 1.15, 1), MOST_OWN)
    return math.hypot(wide, max(references.scatter, 1.4 * references.noise))


def widened(limit: float, references: References, weather: Weather, at_worst: bool) -> float:
    """For a temperature that is not known yet, and for waves that are faster than on a dry day."""
    spread = max(references.spread, WIDEST_SPREAD) if at_worst else references.spread
    kelvins = max(weather.unknown_k, at_worst * weather.sun_k)
    by_glue = KELVIN_PER_LENGTH * min(references.length, MOST_LENGTH) * min(kelvins, GLUE_K)
    warmer = max(by_glue, KELVIN_PER_PHASE * references.phase * weather.unknown_k)
    faster = FASTER_PER_SPREAD * spread * min(max(weather.faster, 0), MOST_FASTER)
    return min(math.hypot(limit, warmer, faster), MOST_LIMIT)


def past_moisture(speed: float) -> float:
    """0 for a speed that moisture explains, and 1 at the limit for one frame."""
    return max(-speed - 2 * MOISTURE, 0) / (SUDDEN_FALL - 2 * MOISTURE)


def _narrowed(wide: float, own: float, count: int) -> float:
    own = min(own, wide)
    return own + (wide - own) / (1 + (count / HALF_NARROWED) ** 2)
