"""Watching paths against their own past: what each frame shows beside the references, and what it teaches them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from piezowatch.assessment import limits
from piezowatch.assessment.limits import History, Weather
from piezowatch.assessment.references import (
    DOUBT_PER_K,
    STEP_K,
    USUAL_PER_K,
    References,
    level_v,
    noise_share,
    step_of,
    temperature_of,
)
from piezowatch.clock import DAY_NS
from piezowatch.protocol.frame import Frame
from piezowatch.waveform import stretch
from piezowatch.waveform.features import Features
from piezowatch.waveform.span import Floats, Span, covers
from piezowatch.waveform.speed import MOST_RESIDUAL
from piezowatch.waveform.stretch import Fit, Template

SMALL_STEP = 0.6  # references grow only by frames that differ from them by this share of the wide limit
MOST_UNKNOWN_K = 25.0
MOST_GAIN = 3.0
CLEAR_SPEED, ROUGH_SPEED = 0.5, 0.75  # residuals up to which the stretch measures speed, and shows a change of it


class Learned(msgspec.Struct):
    """All that a path's watch has to keep. `gate_s` is the user's, if it gave one."""

    gate_s: float | None
    references: References
    history: History = msgspec.field(default_factory=History)


class Look(msgspec.Struct, gc=False):
    """A frame with a good signal. `doubted` says that a model has no answer for it, and `excused` is the share by
    which the damage that a model reads slows the waves."""

    watch: "Watch"
    frame: Frame
    features: Features
    time_ns: int | None
    doubted: bool
    excused: float


class Comparison(msgspec.Struct, gc=False):
    """Each reason is set when it holds: a `fault` of the signal, `changed` past the limit, `softened` by a fall in
    speed that is not excused, and a `caveat` to a frame within the limit.

    `sure` says that weather cannot be the cause of a change, or of a model's doubt.
    """

    speed_change_pct: float | None = None
    change: float | None = None
    gain: float | None = None
    fault: str | None = None
    changed: str | None = None
    softened: str | None = None
    caveat: str | None = None
    sure: bool = True


class _Expected(NamedTuple):
    template: Template
    stretch: float
    level_v: float
    temperature_c: float


class Watch:
    """One baseline's. `unsaved` says that it has learned something, and is for whoever keeps it to reset."""

    __slots__ = ("_narrow", "_steps", "_traces", "_warmest_c", "_wide", "expected", "learned", "unsaved")

    def __init__(self, learned: Learned, unsaved: bool = False) -> None:
        self.learned, self.unsaved = learned, unsaved
        self._use(learned.references)

    def _use(self, references: References) -> None:
        self.learned.references = references
        self._steps = frozenset(map(step_of, references.temperatures()))
        self._warmest_c = max(references.temperatures(), default=0.0)
        self._wide, self._narrow = self.learned.history.limits(references)
        self.expected: dict[float, _Expected] = {}
        self._traces: Floats | None = None

    @property
    def size(self) -> int:
        """Roughly the most bytes that it takes in memory."""
        references = self.learned.references
        trace = len(references.each[0].trace)
        return 4000 + (len(references.each) + 2) * (700 + 11 * trace)

    @property
    def traces(self) -> Floats:
        if self._traces is None:
            self._traces = self.learned.references.traces()
        return self._traces

    def key(self, frame: Frame) -> float:
        """What a frame is first fitted to: a whole number is a step of temperature, and n + 0.5 is reference n."""
        temperature_c = temperature_of(frame)
        return step_of(temperature_c) if self._steps and temperature_c is not None else 0.5

    def blend(self, key: float) -> tuple[Floats, float, float, float]:
        """The trace, stretch, level and temperature that a key stands for."""
        references = self.learned.references
        if key % 1:
            one = references.each[int(key)]
            return self.traces[int(key)], one.stretch, one.level_v, one.temperature_c or 0.0
        weights = references.weights(key * STEP_K)
        stretched = level = temperature_c = 0.0
        for weight, each in zip(weights, references.each, strict=True):
            stretched += weight * each.stretch
            level += weight * each.level_v
            temperature_c += weight * (each.temperature_c or 0.0)
        stretched += references.per_k * (key * STEP_K - temperature_c)
        return np.array(weights, np.float32) @ self.traces, stretched, level, temperature_c

    def likelier(self, key: float, fit: Fit) -> float | None:
        """A reference that is more like the frame: a face in the sun is warmer than the thermometer says."""
        if len(self.learned.references.each) == 1 or (not key % 1 and fit.residual < 0.6 * self._narrow):
            return None
        likeness = self.traces @ fit.trace
        best = int(likeness.argmax())
        clearly = 1.0 if key % 1 else 0.85
        return best + 0.5 if best + 0.5 != key and 1 - likeness.item(best) ** 2 < clearly * fit.residual**2 else None

    def judge(self, look: Look, expected: _Expected, fit: Fit) -> Comparison:
        """And learn from it."""
        references, history, residual = self.learned.references, self.learned.history, fit.residual
        weather = self._weather(look.frame, expected, fit)
        sudden = residual / history.widened(self._wide, references, weather, at_worst=True)
        gain = level_v(look.frame, fit, references.drive_v) / expected.level_v
        if (sudden > 1 or not 1 / MOST_GAIN < gain < MOST_GAIN) and (fault := _fault(look, fit, sudden, gain)):
            return Comparison(gain=round(gain, 3), fault=fault)

        narrow = residual / history.widened(self._narrow, references, weather, at_worst=weather.may_freeze)
        change = shape = max(sudden, min(narrow, history.changed_days / limits.LASTING_DAYS))
        if residual < (ROUGH_SPEED if references.span.steady else CLEAR_SPEED):
            shape = max(shape, limits.with_slowing(sudden, weather))
            change = max(shape, history.speed_change(weather))
        if change < 1 and narrow < 1 and self._is_new_temperature(weather.temperature_c):
            self._extend(look.frame, fit, weather.temperature_c or 0.0)
        # A poor match that is also faster than any weather has paired the wrong waves.
        matched = residual < (MOST_RESIDUAL if weather.speed < limits.FASTEST_WEATHER else CLEAR_SPEED)
        percent = round(100 * math.expm1(weather.speed), 4) if matched else None
        sure = change > 1 or history.doubted_days >= limits.LASTING_DAYS
        comparison = Comparison(percent, round(change, 3), round(gain, 3), caveat=_caveat(weather), sure=sure)
        if change > 1:
            slower = _speed_in_words(weather, fit)
            comparison.changed = f"{'the waveform differs from the baseline' if shape > 1 else slower}, weather aside"
            excused = 0.0 if history.has_softened and sudden <= 1 else look.excused
            if residual < CLEAR_SPEED and history.speed_change(weather, excused, rise=False) > 1:
                comparison.softened = f"{slower}, which neither weather nor decay at the face explains"
            comparison.sure = not history.may_be_temperature(change, residual, weather)

        time_ns = look.time_ns or (history.last_days[-1].time_ns if history.last_days else 0) + DAY_NS
        if history.is_new_day(time_ns):
            history.add(
                time_ns,
                weather,
                usual=residual < self._narrow,
                unusual=narrow > 1,
                doubted=look.doubted,
                softened=bool(comparison.softened),
            )
            if change < 1:
                history.add_residual(residual, weather)
            self._wide, self._narrow = history.limits(references)
            self.unsaved = True
        return comparison

    def _weather(self, frame: Frame, expected: _Expected, fit: Fit) -> Weather:
        references, dry = self.learned.references, self.learned.history.dry
        speed, early = fit.stretch - references.stretch, -references.span.steady * fit.delay_s / references.travel_s
        if references.temperature_c is not None and (temperature_c := temperature_of(frame)) is not None:
            speed -= references.per_k * (temperature_c - references.temperature_c)
            unknown_k = abs(temperature_c - expected.temperature_c)
            sun_k = temperature_c + limits.SUN_K - self._warmest_c if temperature_c > limits.SUNNY_C else 0.0
            return Weather(temperature_c, unknown_k, sun_k, speed, speed + early, dry, DOUBT_PER_K * unknown_k)
        # The speed is the only sign of the temperature.
        known, most_k = [each.stretch for each in references.each], MOST_UNKNOWN_K
        if limits.holds_weather(references):
            dry, most_k = max(known) - references.stretch, limits.NEAR_K
        unknown_k = min(min(abs(fit.stretch - each) for each in known) / -USUAL_PER_K, most_k)
        return Weather(None, unknown_k, 0.0, speed, speed + early, dry, limits.WITHOUT_THERMOMETER)

    def _is_new_temperature(self, temperature_c: float | None) -> bool:
        return temperature_c is not None and step_of(temperature_c) not in self._steps

    def _extend(self, frame: Frame, fit: Fit, temperature_c: float) -> None:
        """By a small step only, and not just after a day that was unusual."""
        references = self.learned.references
        near = min(abs(temperature_c - known) for known in references.temperatures()) <= limits.NEAR_K
        if near and fit.residual < SMALL_STEP * self._wide and not self.learned.history.unusual:
            self._use(references.extended(frame, fit))
            self.unsaved = True


def _speed_in_words(weather: Weather, fit: Fit) -> str:
    if weather.arrival < weather.speed - limits.MOISTURE:
        return f"waves, or the trigger, come {fit.delay_s * 1e6:.2g} µs later than at commissioning"
    share = math.expm1(weather.speed)
    return f"waves are {100 * abs(share):.1f} % {'slower' if share < 0 else 'faster'} than at commissioning"


def _caveat(weather: Weather) -> str | None:
    if weather.temperature_c is None or weather.unknown_k <= 2 * limits.NEAR_K:
        return None
    return "this temperature is far from those that the path knows, so only a large change would show"


def _fault(look: Look, fit: Fit, change: float, gain: float) -> str | None:
    """What is wrong with the sensor, where that accounts for the difference."""
    references = look.watch.learned.references
    noise = noise_share(look.frame, look.features, fit, references.span)
    if change > 1 and noise > 2 * references.noise and noise**2 > 0.5 * fit.residual**2:
        return "too noisy: the signal is too weak beside the noise to compare with the baseline"
    if gain < 1 / MOST_GAIN**3 or (change <= 1 and not 1 / MOST_GAIN < gain < MOST_GAIN):
        return f"changed gain: the signal is {gain:.2g} times as strong as at commissioning"
    return None


def compare(looks: Sequence[Look]) -> list[Comparison]:
    """As if one by one, in order. They are fitted all at once, and a path's later frames again if it learns."""
    found: dict[int, Comparison] = {}
    waiting = []
    for place, look in enumerate(looks):
        if fault := _mismatch(look.frame, look.watch.learned.references):
            found[place] = Comparison(fault=fault)
        else:
            waiting.append((place, look))
    while waiting:
        again, taught = [], set()
        for (place, look), (expected, fit) in zip(waiting, _best_fits([look for _, look in waiting]), strict=True):
            watch = look.watch
            if watch in taught:
                again.append((place, look))
                continue
            references = watch.learned.references
            found[place] = watch.judge(look, expected, fit)
            if watch.learned.references is not references:
                taught.add(watch)
        waiting = again
    return [found[place] for place in range(len(looks))]


def _mismatch(frame: Frame, references: References) -> str | None:
    if frame.drive and references.drive and not frame.drive.is_like(references.drive):
        return "the pulse is not the baseline's: set it back, or commission the path again"
    if not covers(frame, references.span):
        return "the record is shorter than the baseline's, or sampled more slowly"
    return None


def _best_fits(looks: Sequence[Look]) -> list[tuple[_Expected, Fit]]:
    keys = [look.watch.key(look.frame) for look in looks]
    fits = _fits(looks, keys)
    others = {
        place: other
        for place, (look, key, (_, fit)) in enumerate(zip(looks, keys, fits, strict=True))
        if (other := look.watch.likelier(key, fit)) is not None
    }
    for place, second in zip(others, _fits([looks[place] for place in others], list(others.values())), strict=True):
        if second[1].residual < fits[place][1].residual:
            fits[place] = second if keys[place] % 1 else (fits[place][0], second[1])
    return fits


def _fits(looks: Sequence[Look], keys: Sequence[float]) -> list[tuple[_Expected, Fit]]:
    alike: dict[Span, list[int]] = defaultdict(list)
    for place, look in enumerate(looks):
        alike[look.watch.learned.references.span].append(place)
    found: dict[int, tuple[_Expected, Fit]] = {}
    for span, places in alike.items():
        wanted = [(looks[place].watch, keys[place]) for place in places]
        if new := {(watch, key): watch.blend(key) for watch, key in wanted if key not in watch.expected}:
            templates = stretch.templates_of(np.array([blend[0] for blend in new.values()]), span)
            for ((watch, key), blend), template in zip(new.items(), templates, strict=True):
                watch.expected[key] = _Expected(template, *blend[1:])
        expected = [watch.expected[key] for watch, key in wanted]
        frames = [looks[place].frame for place in places]
        fits = stretch.fit(frames, span, [each.template for each in expected], [each.stretch for each in expected])
        found.update(zip(places, zip(expected, fits, strict=True), strict=True))
    return [found[place] for place in range(len(looks))]
