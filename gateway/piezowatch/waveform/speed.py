"""The change of wave speed between recordings of one path, for people who compare a few."""

import math
from typing import NamedTuple

from piezowatch.protocol.frame import Frame
from piezowatch.waveform import stretch
from piezowatch.waveform.features import measure
from piezowatch.waveform.quality import NO_ARRIVAL, SignalNeeds
from piezowatch.waveform.span import covers, find_gate, find_span

MOST_RESIDUAL = 0.9  # a correlation of 0.44


class SpeedChange(NamedTuple):
    """Positive is faster, or later, than the baseline. `correlation` is 1 when these two are all that differs.

    `gain` is the ratio of their volts, and is negative if the polarity is reversed.
    """

    percent: float
    delay_s: float
    gain: float
    correlation: float


def speed_change(frame: Frame, baseline: Frame, gate_s: float | None = None) -> SpeedChange | None:
    """None if no stretch makes the two alike. Without a gate, one is found from the baseline."""
    if gate_s is None:
        gate_s = find_gate(baseline)
        if measure(baseline, SignalNeeds(gate_s=gate_s)).fault == NO_ARRIVAL:  # the record starts with the wave
            gate_s = 0.0
    span = find_span(baseline, gate_s)
    if span is None or not covers(frame, span, share=0.25):
        return None
    then = stretch.trace_of(baseline, span)
    (now,) = stretch.fit([frame], stretch.templates_of(then.trace[None], span, [0.0]))
    if not now.residual < MOST_RESIDUAL:
        return None
    gain = now.level * frame.volts_per_count / (then.level * baseline.volts_per_count)
    return SpeedChange(100 * math.expm1(now.stretch), now.delay_s, gain, math.sqrt(1 - now.residual**2))
