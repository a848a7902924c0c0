"""The peak, the onset and the quality of one waveform.

This runs for every frame that the daemon takes, so it makes few passes over the samples, and leaves the costly
tests to traces that a cheap one has put in doubt. Levels are in the frame's own counts until the last step.
"""

import math
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from piezowatch.protocol.frame import Frame
from piezowatch.waveform import quality
from piezowatch.waveform.noise import is_only_noise, quiet_lead
from piezowatch.waveform.quality import SignalNeeds

ONSET_NOISES = 5.0
ONSET_SHARE_OF_PEAK = 0.002  # the threshold's floor, for records without noise
LEAD_SAMPLES = 16

# A sixth difference passes white noise at unit gain, and next to nothing of a wave with ten samples a cycle.
_ROUGHNESS = np.array([1.0, -6, 15, -20, 15, -6, 1]) / math.sqrt(924)


class Features(msgspec.Struct, frozen=True, gc=False):
    """Times count from the drive's start. `fault` says why the signal is bad, and is None for a good one."""

    fault: str | None
    offset_v: float = 0.0
    noise_v: float = 0.0
    peak_v: float | None = None
    peak_time_s: float | None = None
    onset_s: float | None = None


def gate_index(frame: Frame, gate_s: float) -> int:
    """The first sample at or after the gate."""
    return max(0, math.ceil(frame.pretrigger_samples + gate_s * frame.sample_rate_hz - 1e-6))


def measure(frame: Frame, needs: SignalNeeds) -> Features:
    """A bad signal keeps whichever features it has, since they help to tell what went wrong."""
    if "pretrigger_samples" in frame.unreadable:
        return Features("no time zero: the frame's `pretrigger_samples` is not a count of samples")
    gate_s = max(needs.gate_s, quality.drive_ends_s(frame.drive)) if frame.drive and needs.gate_s else needs.gate_s
    start = gate_index(frame, gate_s)
    samples = frame.samples[: gate_index(frame, needs.until_s) if needs.until_s else None].astype(np.float64)
    gated = samples[start:]
    if gated.size < LEAD_SAMPLES:
        return Features(f"too short: {gated.size} samples after the gate")
    top, bottom = int(gated.argmax()), int(gated.argmin())
    high, low = gated.item(top), gated.item(bottom)
    scale = frame.volts_per_count
    if not math.isfinite(high - low):
        return Features("not a number among the samples")
    if high == low:
        return Features("flat: the signal never changes after the gate", high * scale, 0.0, 0.0)

    offset, noise = _rest(frame, samples, start, high - low)
    settled = 0
    if 0.75 * frame.pretrigger_samples < 4 * LEAD_SAMPLES:  # so the noise was taken to be white
        if is_only_noise(gated, high - low, offset, noise):
            offset, noise = _mean_and_spread(gated)
            return Features(quality.NO_ARRIVAL, offset * scale, noise * scale)
        offset, noise, settled = quiet_lead(gated, min(top, bottom), high - low, offset, noise)
    index = top if high - offset >= offset - low else bottom
    shift, crest = vertex(gated, index)
    peak = abs(crest - offset)
    arrived = quality.has_arrival(gated, top, bottom, noise)
    if not arrived and quality.has_arrival(gated, top, bottom, floor := _noise_floor(gated)):
        arrived, noise = True, floor
    fault = (
        quality.clipping(gated, top, bottom, frame.adc_bits)
        or quality.shortfall(frame, needs)
        or (quality.noisiness(peak, noise, needs) if arrived else quality.NO_ARRIVAL)
    )
    threshold = max(ONSET_NOISES * noise, ONSET_SHARE_OF_PEAK * peak)
    onset = _onset(gated[settled : index + 1], offset, threshold) if arrived else None
    origin, rate = start - frame.pretrigger_samples, frame.sample_rate_hz
    onset_s = None if onset is None else (origin + settled + onset) / rate
    return Features(fault, offset * scale, noise * scale, peak * scale, (origin + index + shift) / rate, onset_s)


def _rest(frame: Frame, samples: NDArray[np.float64], start: int, span: float) -> tuple[float, float]:
    """The level and the RMS noise of the trace at rest, from the best stretch that the record has."""
    step = 0.29 if frame.adc_bits else 0.0  # a converter's own rounding
    # The last quarter of the pretrigger is left out, since a trigger may come a little after the drive.
    before = samples[: max(0, min(start, int(0.75 * frame.pretrigger_samples)))]
    if before.size >= 4 * LEAD_SAMPLES:
        offset, noise = _mean_and_spread(before)
        return offset, max(noise, step)
    gated = samples[start:]
    rough = np.correlate(gated[-min(256, max(gated.size // 3, LEAD_SAMPLES)) :], _ROUGHNESS)
    noise = max(math.sqrt(rough.dot(rough) / rough.size), step)
    if before.size >= LEAD_SAMPLES:
        return _mean(before), noise
    # No wave arrives at once, so the first samples show the level, unless crosstalk or its tail lifts them.
    lead, spread = _mean_and_spread(gated[:LEAD_SAMPLES])
    mean = _mean(gated)
    at_rest = spread < 2 * noise + 0.001 * span and (start == 0 or abs(lead - mean) < 0.025 * span)
    return lead if at_rest else mean, noise


def _noise_floor(gated: NDArray[np.float64]) -> float:
    """By the spectrum's median, for a wave with so few samples a cycle that it passes for noise."""
    power = np.abs(np.fft.rfft(gated - _mean(gated))) ** 2
    return math.sqrt(np.median(power) / math.log(2) / gated.size)


def _mean(values: NDArray[np.float64]) -> float:
    return float(np.add.reduce(values)) / values.size


def _mean_and_spread(values: NDArray[np.float64]) -> tuple[float, float]:
    mean = _mean(values)
    return mean, math.sqrt(max(0.0, values.dot(values) / values.size - mean * mean))


def vertex(values: NDArray[np.float64], index: int) -> tuple[float, float]:
    """The shift, in samples, and the height of the parabola through an extreme sample and its neighbours."""
    if not 0 < index < values.size - 1:
        return 0.0, values.item(index)
    left, middle, right = values[index - 1 : index + 2].tolist()
    shift = 0.5 * (left - right) / ((left - middle) + (right - middle))
    return shift, middle - 0.25 * (left - right) * shift


def _onset(rise: NDArray[Any], offset: float, threshold: float) -> float | None:
    """Where the trace first leaves the band of noise, in samples. A tail of crosstalk only ever decays."""
    size = rise - offset if rise.item(0) > offset else offset - rise
    if size.item(0) > threshold:
        # Until the tail has reached the level, a wave climbs from the least that it has been. That least value is
        # itself a trough of the noise, so the climb must be half as large again.
        tail = size[: (size <= 0.0).argmax() or None]
        tail -= np.minimum.accumulate(tail)
        tail /= 1.5
    np.abs(size, size)
    index = int((size > threshold).argmax())
    above = size.item(index)
    if above <= threshold:
        return None
    below = size.item(index - 1)
    return index - (above - threshold) / (above - below) if below < threshold else index
