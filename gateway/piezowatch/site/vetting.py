"""Whether frames are fit to be a baseline, and what damage to record with it. No I/O."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from piezowatch.assessment.result import Result, Status
from piezowatch.errors import InputError
from piezowatch.protocol.frame import Frame
from piezowatch.waveform.features import gate_index
from piezowatch.waveform.speed import speed_change

FEWEST_FRAMES = 2
MOST_SPEED_CHANGE_PCT = 2.5  # about 40 K of weather
LATEST_READINGS = 5
LASTING_READINGS = 15


class UnfitError(InputError):
    """These frames would make a baseline that misleads for years."""


class Likeness(NamedTuple):
    least_correlation: float
    most_strength_ratio: float


ON_SOUND = Likeness(0.97, 1.25)
ON_DECAYED = Likeness(0.93, 1.7)  # a porous layer damps more on a wet day than on a dry one


class Damage(NamedTuple):
    """With its 90 % intervals."""

    porosity_pct: float = 0.0
    porosity_pct_low: float = 0.0
    porosity_pct_high: float = 0.0
    depth_mm: float = 0.0
    depth_mm_low: float = 0.0
    depth_mm_high: float = 0.0

    @classmethod
    def exactly(cls, porosity_pct: float, depth_mm: float) -> Self:
        return cls(porosity_pct, porosity_pct, porosity_pct, depth_mm, depth_mm, depth_mm)

    @classmethod
    def median(cls, readings: ArrayLike) -> Self:
        """Of an even number it takes the worse of the middle two: half way to sound is no state of the concrete."""
        return cls(*np.quantile(np.asarray(readings, float), 0.5, axis=0, method="higher").tolist())

    @property
    def loss(self) -> float:
        """The pore volume, which is well determined even where porosity and depth trade off against each other."""
        return self.porosity_pct * self.depth_mm

    def clearly_exceeds(self, other: "Damage") -> bool:
        return self.porosity_pct_low * self.depth_mm_low > other.porosity_pct_high * other.depth_mm_high


def check_frames(frames: Sequence[Frame], results: Sequence[Result], gate_s: float) -> None:
    """Raises `UnfitError` unless every frame has a good signal and is like the last, but for the weather."""
    if len(frames) < FEWEST_FRAMES:
        raise UnfitError(f"a baseline takes at least {FEWEST_FRAMES} frames that agree, and there are {len(frames)}")
    for number, result in enumerate(results, 1):
        if result.status is Status.BAD_SIGNAL:
            raise UnfitError(f"frame {number} of {len(frames)} has a bad signal: {result.reason}")
    likeness = ON_DECAYED if all(result.status is Status.DAMAGED for result in results) else ON_SOUND
    for number, frame in enumerate(frames[:-1], 1):
        if unlike := _difference(frame, frames[-1], gate_s, likeness):
            raise UnfitError(f"frames {number} and {len(frames)} disagree: {unlike}")


def _difference(frame: Frame, last: Frame, gate_s: float, likeness: Likeness) -> str | None:
    if frame.sample_rate_hz == last.sample_rate_hz and np.array_equal(frame.samples, last.samples):
        return "they are one recording twice, which shows nothing of how the shots repeat"
    change = speed_change(frame, last, gate_s)
    if change is None or change.correlation < likeness.least_correlation:
        return "their waveforms differ in shape" + (f" (correlation {change.correlation:.2f})" if change else "")
    if abs(change.percent) > MOST_SPEED_CHANGE_PCT:
        return f"their wave speeds differ by {abs(change.percent):.1f} %"
    (times, volts), (last_times, last_volts) = _gated(frame, gate_s), _gated(last, gate_s)
    aligned = np.interp(last_times, times * (1 + change.percent / 100), volts, left=0, right=0)
    last_volts = last_volts * (aligned != 0)
    if aligned.dot(last_volts) <= 0:
        return "their polarities differ, as after a change of sensor or wiring"
    ratio = float(np.linalg.norm(aligned) / np.linalg.norm(last_volts))
    if max(ratio, 1 / ratio) > likeness.most_strength_ratio:
        return f"one is {max(ratio, 1 / ratio):.2f} times as strong, as with glue that has not cured"
    return None


def _gated(frame: Frame, gate_s: float) -> tuple[np.ndarray, np.ndarray]:
    start = gate_index(frame, gate_s)
    volts = frame.samples[start:] * frame.volts_per_count
    return (
        np.arange(start, frame.samples.size) - frame.pretrigger_samples
    ) / frame.sample_rate_hz, volts - volts.mean()


def damage_found(results: Sequence[Result]) -> Damage | None:
    """What the frames say by themselves. None if the model cannot account for half of them or more."""
    readings = [[getattr(result, name) for name in Damage._fields] for result in results if result.depth_mm is not None]
    return Damage.median(readings) if 2 * len(readings) > len(results) else None


def damage_before(readings: ArrayLike, at_baseline: Damage) -> Damage:
    """The state of the concrete by a sensor's readings, oldest first, and by the baseline that they were taken on.

    The latest readings count, unless earlier ones were clearly worse for long: concrete does not heal, but a sensor
    that is failing may make it look so.
    """
    newest_first = np.asarray(readings, float)[::-1]
    if not newest_first.size:
        return at_baseline
    latest = Damage.median(newest_first[:LATEST_READINGS])
    whole = len(newest_first) // LASTING_READINGS * LASTING_READINGS
    stretches = newest_first[:whole].reshape(-1, LASTING_READINGS, len(Damage._fields))
    worst = max((Damage(*row) for row in np.median(stretches, axis=1).tolist()), key=_loss, default=latest)
    return max(worst if worst.clearly_exceeds(latest) else latest, at_baseline, key=_loss)


def carried_forward(before: Damage, found: Damage) -> Damage:
    """A commissioned sensor's readings are the finer ones, but decay may have gone on while it was dead."""
    return Damage(*map(max, before, found)) if found.clearly_exceeds(before) else before


def _loss(damage: Damage) -> float:
    return damage.loss
