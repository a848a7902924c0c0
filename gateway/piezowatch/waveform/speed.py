"""The change of wave speed between two recordings of one path, by stretching one onto the other.

If every wave is faster by a factor, the record shrinks by it about the drive's start. On a logarithmic time axis
that is a plain shift, which one cross-correlation finds. Gain, polarity, offset and sampling drop out.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from piezowatch.protocol.frame import Frame
from piezowatch.waveform.features import LEAD_SAMPLES, gate_index, vertex

WIDEST_RATIO = 1.35
LEAST_CORRELATION = 0.4
CLEARLY_BETTER = 0.8  # of the power left unexplained
POINTS_A_CYCLE = 12  # at the top of the band


class SpeedChange(NamedTuple):
    """Positive is faster than the baseline. `correlation` is 1 when a change of speed is all that differs."""

    percent: float
    correlation: float


class _Trace(NamedTuple):
    time: NDArray[np.float64]
    volts: NDArray[np.float64]
    loudest_s: float
    fades_s: float


def speed_change(frame: Frame, baseline: Frame, gate_s: float = 0.0) -> SpeedChange | None:
    """None if no stretch within `WIDEST_RATIO` makes the two alike."""
    now, then = _denoised(frame, gate_s), _denoised(baseline, gate_s)
    if now is None or then is None:
        return None
    fades = max(now.fades_s, then.fades_s)
    end = min(WIDEST_RATIO * fades, WIDEST_RATIO * now.time[-1], WIDEST_RATIO * then.time[-1])
    step = min(0.002, max(now.time[1] - now.time[0], then.time[1] - then.time[0]) / end)
    time = np.exp(np.arange(math.log(end / 100), math.log(end), step))
    # The root keeps each microsecond's weight. The ramp mutes the start, where crosstalk lies and does not stretch.
    weight = np.sqrt(time) * np.minimum(1, 2 * time / min(now.loudest_s, then.loudest_s)) ** 3
    first, second = (weight * np.interp(time, trace.time, trace.volts, left=0, right=0) for trace in (now, then))
    if not (energy := math.sqrt(first.dot(first) * second.dot(second))):
        return None
    reach = int(math.log(WIDEST_RATIO) / step)
    size = 1 << (time.size + reach).bit_length()
    shifted = np.fft.irfft(np.fft.rfft(second, size) * np.fft.rfft(first, size).conj())
    likeness = np.roll(shifted, reach)[: 2 * reach + 1] / energy
    # Half a cycle's slip looks much like swapped wires, and is the likelier of the two.
    if 1 - likeness.min() ** 2 < CLEARLY_BETTER * (1 - likeness.max() ** 2):
        likeness = -likeness
    best = int(likeness.argmax())
    shift, correlation = vertex(likeness, best)
    if correlation < LEAST_CORRELATION or best in (0, 2 * reach):
        return None
    return SpeedChange(100 * math.expm1((best + shift - reach) * step), min(correlation, 1.0))


def _denoised(frame: Frame, gate_s: float) -> _Trace | None:
    """What follows the gate, cut to the band that stands above the noise, and finely sampled."""
    start = gate_index(frame, gate_s)
    gated = frame.samples[start:].astype(np.float64)
    if gated.size < LEAD_SAMPLES or gated.min() == gated.max():
        return None
    size = 1 << gated.size.bit_length()
    spectrum = np.fft.rfft(gated - gated.mean(), size)
    top = min(spectrum.size, math.ceil(1.5 * _extent(np.abs(spectrum) ** 2)) + 8)
    points = POINTS_A_CYCLE * top
    volts = np.fft.irfft(spectrum[:top], points)[: gated.size * points // size]
    time = (start - frame.pretrigger_samples + np.arange(volts.size) * size / points) / frame.sample_rate_hz
    leverage = (volts * time) ** 2  # a late wave moves further under the same stretch
    return _Trace(time, volts, time[max(1, int(leverage.argmax()))], time[max(1, _extent(leverage, 0.0) - 1)])


def _extent(power: NDArray[np.float64], floors: float = 8.0) -> int:
    """How many values hold 99 % of the power that stands so many times above the median."""
    total = np.cumsum(np.maximum(power - floors * np.median(power), 0))
    return int(np.searchsorted(total, 0.99 * total[-1])) + 1 if total[-1] else power.size
