"""Fitting the unknowns to one recording: a coarse search that gets the cycles right, then least squares.

Gain and polarity are not unknowns: every comparison takes the factor that suits it best.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from piezowatch_training.inverse.calibrate.recordings import Recording
from piezowatch_training.inverse.unknowns import Real, Unknown

MATCHED, USABLE = 0.03, 0.25
"""Mismatches below which a search ends, and above which a fit says nothing."""
STARTS = 4
REACH = 3.0
"""How many of the prior's standard deviations a fit may stray."""

Guess = tuple[Real, Real]
"""Values of the unknowns, and the sensor's volts for them."""


@dataclass(frozen=True)
class Belief:
    """Normal, over all the unknowns. Those without variance are fixed."""

    values: Real
    covariance: Real

    @property
    def spread(self) -> Real:
        return np.sqrt(self.covariance.diagonal())


@dataclass(frozen=True)
class Fit(Belief):
    recording: Recording
    volts: Real

    @property
    def mismatch(self) -> float:
        return mismatch(self.recording, self.volts)


def mismatch(recording: Recording, volts: Real) -> float:
    """The RMS of what neither `volts` nor noise accounts for, as a share of the recording's."""
    unexplained = max(np.mean((recording.volts - volts) ** 2) - recording.noise_v**2, 0)
    return math.sqrt(unexplained / np.mean(recording.volts**2))


def matched(recording: Recording, window: Real) -> Real:
    """At the gain that suits the recording."""
    return np.asarray(window * (window @ recording.volts) / (window @ window))


def fit(recording: Recording, prior: Belief, guesses: Sequence[Guess]) -> Fit:
    level = math.sqrt(np.mean(recording.volts**2))
    fits = []
    for start in _starts(recording, prior, guesses):
        fits.append(_refined(recording, prior, start, max(recording.noise_v, MATCHED * level)))
        if fits[-1].mismatch < MATCHED:
            break
    best = min(fits, key=lambda one: one.mismatch)
    # Or the fit would be too sure of itself: a misfit is not white, and no real patch is quite the nominal one.
    noise_v = math.hypot(recording.noise_v, level * max(3 * best.mismatch, MATCHED))
    return _refined(recording, prior, best.values, noise_v)


def _starts(recording: Recording, prior: Belief, guesses: Sequence[Guess]) -> Iterator[Real]:
    """The most promising guesses, each at its best speed and delay. Stretching time stands in for a new solve."""
    structure = recording.forward.structure
    pulse, time = structure.pulse, structure.sampling.time
    speed_step = 0.15 / (pulse.frequency * time[-1])
    speeds, delays = (
        step * np.arange(-(count := int(0.95 * REACH * prior.spread[unknown] / step)), count + 1)
        for unknown, step in ((Unknown.SPEED, speed_step), (Unknown.DELAY, 0.08))
    )
    middle = pulse.duration / 2
    sent = recording.time - ((prior.values[Unknown.DELAY] + delays) / pulse.frequency + middle)[:, None]
    stretched = np.exp(speeds)[:, None, None] * sent + middle
    ranked = []
    for values, volts in guesses:
        waves = np.interp(stretched, time, volts, right=0)
        likeness = np.abs(waves @ recording.volts) / (np.linalg.norm(waves, axis=2) + 1e-30)
        speed, delay = np.unravel_index(likeness.argmax(), likeness.shape)
        start = values.copy()
        start[[Unknown.SPEED, Unknown.DELAY]] += speeds[speed], delays[delay]
        ranked.append((likeness.max(), start))
    for _, start in sorted(ranked, key=lambda pair: -pair[0])[:STARTS]:
        yield start


def _refined(recording: Recording, prior: Belief, start: Real, noise_v: float) -> Fit:
    """It works in standard deviations of the prior, from the prior's values."""
    free = [unknown for unknown in Unknown if prior.spread[unknown]]
    spread = prior.spread[free]
    whiten = np.linalg.inv(np.linalg.cholesky(prior.covariance[np.ix_(free, free)] / np.outer(spread, spread)))

    def values_at(steps: Real) -> Real:
        values = prior.values.copy()
        values[free] += steps * spread
        return values

    def residuals(steps: Real) -> Real:
        volts = matched(recording, recording.forward(values_at(steps)))
        return np.concatenate([(volts - recording.volts) / noise_v, whiten @ steps])

    def jacobian(steps: Real) -> Real:
        window, columns = recording.forward.derivatives(values_at(steps), free)
        beyond_gain = columns - np.outer(window, window @ columns) / (window @ window)
        gain = window @ recording.volts / (window @ window)
        return np.vstack([gain * beyond_gain * spread / noise_v, whiten])

    steps = np.clip((start - prior.values)[free] / spread, -0.99 * REACH, 0.99 * REACH)
    found = least_squares(residuals, steps, jacobian, (-REACH, REACH), ftol=3e-3, max_nfev=20)
    covariance, slopes = np.zeros_like(prior.covariance), np.asarray(found.jac)
    covariance[np.ix_(free, free)] = np.linalg.inv(slopes.T @ slopes) * np.outer(spread, spread)
    volts = recording.volts + noise_v * found.fun[: len(recording.volts)]
    return Fit(values_at(found.x), covariance, recording, volts)
