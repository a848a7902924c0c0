"""The chart of one frame."""

import numpy as np
from numpy.typing import NDArray

from piezowatch.protocol.frame import Frame
from piezowatch.waveform.features import Features, gate_index, measure
from piezowatch.waveform.quality import SignalNeeds
from piezowatch.web import svg
from piezowatch.web.svg import Chart, Rule

MOST_SAMPLES = 2048


def waveform_chart(frame: Frame, baseline: Frame | None, needs: SignalNeeds) -> Chart:
    """A frame over its baseline, with the picks. Crosstalk before the gate does not set the scale."""
    features = measure(frame, needs)
    traces = {"baseline": _trace(baseline, measure(baseline, needs))} if baseline else {}
    traces["latest"] = times, _ = _trace(frame, features)
    gate_us = 1e6 * needs.gate_s
    peak = max(float(np.abs(volts[when >= gate_us]).max(initial=0)) for when, volts in traces.values())
    unit, scale = ("mV", 1000) if peak < 0.5 else ("V", 1)
    x = svg.number_axis(times.min(initial=0), times.max(initial=0), widen=False, most=7)
    y = svg.number_axis(-peak * scale, peak * scale, most=7)
    shapes = [svg.spans("shade blind", x, [x.low], [gate_us])] if gate_index(frame, needs.gate_s) else []
    for style, (when, volts) in traces.items():
        inside = (when >= x.low) & (when <= x.high)
        shapes.append(svg.line(style, x, y, when[inside], (scale * volts[inside]).clip(y.low, y.high)))
    picks = [
        Rule(1e6 * seconds, f"pick {name}", name, f"{name} at {1e6 * seconds:.1f} µs")
        for name, seconds in (("onset", features.onset_s), ("peak", features.peak_time_s))
        if seconds is not None
    ]
    return Chart(f"Sensor voltage, {unit}, against µs from the drive's start", x, y, shapes, moments=picks)


def _trace(frame: Frame, features: Features) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Microseconds and volts. A long record keeps the extremes of each stretch, so that no peak is lost."""
    kept = np.arange(frame.samples.size)
    if kept.size > MOST_SAMPLES:
        stretches = np.array_split(kept, MOST_SAMPLES // 2)
        kept = np.unique([part[pick(frame.samples[part])] for part in stretches for pick in (np.argmin, np.argmax)])
    volts = frame.samples[kept] * frame.volts_per_count - features.offset_v
    return 1e6 * (kept - frame.pretrigger_samples) / frame.sample_rate_hz, volts
