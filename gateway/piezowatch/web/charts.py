"""The charts of the status page and the report."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from piezowatch.alarms.machine import SECOND_NS
from piezowatch.alarms.rules import Rules
from piezowatch.protocol.frame import Frame
from piezowatch.store.history import Change
from piezowatch.views import wording
from piezowatch.views.journal import Episode
from piezowatch.views.trend import Trend
from piezowatch.waveform.features import Features, gate_index, measure
from piezowatch.waveform.quality import SignalNeeds
from piezowatch.web import svg
from piezowatch.web.svg import Axis, Chart, Rule, Shape

BREAK_AFTER = 3.5  # usual pauses: a line drawn across a longer one would show readings that were never taken
FEW_POINTS = 30
MOST_SAMPLES = 2048


def damage_charts(trend: Trend, rules: Rules, episodes: Sequence[Episode], changes: Sequence[Change]) -> list[Chart]:
    """Porosity and depth with their bands and thresholds, the alarms raised, and the changes that explain a step."""
    x = svg.time_axis(trend.start_s, trend.end_s)
    moments = [moment for moment in (*map(_change, changes), *_onsets(episodes)) if x.holds(moment.value)]
    charts = []
    for name, title in (("porosity_pct", "Porosity of the surface layer, %"), ("depth_mm", "Depth of decay, mm")):
        times, mean, low, high = _broken(trend, name, f"{name}_low", f"{name}_high")
        levels = _levels(rules, name)
        y = svg.number_axis(0, 1.05 * float(np.nanmax(high, initial=max((r.value for r in levels), default=1))))
        shapes = [*_shading(trend, x), svg.band("interval", x, y, times, low, high), *_estimate(x, y, times, mean)]
        charts.append(Chart(title, x, y, shapes, levels, moments))
    return charts


def _levels(rules: Rules, name: str) -> list[Rule]:
    """A line for each pair's porosity or depth, which names the pair's other half. The graver wins a shared line."""
    levels = {
        value: Rule(value, tone, f"{tone}: {pair}")
        for tone, pairs in (("warning", rules.warning), ("critical", rules.critical))
        for pair in pairs
        if (value := getattr(pair, name))
    }
    return list(levels.values())


def context_charts(trend: Trend) -> list[Chart]:
    """What helps to tell the weather and the sensor from the concrete, where the frames have it."""
    x = svg.time_axis(trend.start_s, trend.end_s)
    charts = []
    for name, title, scale, shown in (
        ("temperature_c", "Temperature, °C", 1, (10, 20)),
        ("coupling", "Sensitivity, % of the baseline's", 100, (0, 110)),
    ):
        times, values = _broken(trend, name)
        if np.isfinite(values := scale * values).any():
            y = svg.number_axis(
                np.nanmin(values, initial=shown[0]), np.nanmax(values, initial=shown[1]), widen=scale == 1, most=5
            )
            charts.append(Chart(title, x, y, [svg.line("context", x, y, times, values)]))
    return charts


def sparkline(depths_mm: NDArray[np.float64], rules: Rules) -> Shape:
    """On the scale of the critical depth, so that paths compare and noise stays small."""
    x = Axis(0, depths_mm.size - 1, ())
    y = Axis(0, float(np.nanmax(depths_mm, initial=min((p.depth_mm for p in rules.critical), default=0))) or 1, ())
    return svg.line("latest", x, y, np.arange(depths_mm.size), depths_mm)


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


def _usual_pause(trend: Trend) -> float:
    pauses = np.diff(trend["time_s"])
    return float(np.quantile(pauses, 0.75)) if pauses.size else 0.0


def _broken(trend: Trend, *names: str) -> list[NDArray[np.float64]]:
    """The times and these columns, with a NaN in each long pause."""
    breaks = np.flatnonzero(np.diff(trend["time_s"]) > BREAK_AFTER * _usual_pause(trend)) + 1
    return [np.insert(trend[name], breaks, np.nan) for name in ("time_s", *names)]


def _estimate(x: Axis, y: Axis, times: NDArray[np.float64], values: NDArray[np.float64]) -> list[Shape]:
    known = np.isfinite(values)
    lone = known & ~np.r_[False, known[:-1]] & ~np.r_[known[1:], False]
    dotted = known if known.sum() <= FEW_POINTS else lone
    return [svg.line("estimate", x, y, times, values), svg.dots("dots", x, y, times[dotted], values[dotted])]


def _shading(trend: Trend, x: Axis) -> list[Shape]:
    """The slices in which most frames gave no reading, by their commoner cause."""
    failed = trend["frames"] - trend["readings"]
    mostly, unexplained = 2 * failed > trend["frames"], 2 * trend["unexplained"] >= failed
    margin = 0.6 * _usual_pause(trend)
    starts, ends = trend["time_s"] - margin, trend["time_s"] + margin
    return [
        svg.spans(f"shade {tone}", x, starts[chosen], ends[chosen])
        for tone, chosen in (("unexplained", mostly & unexplained), ("blind", mostly & ~unexplained))
    ]


def _change(change: Change) -> Rule:
    detail = f"{wording.moment(change.time_ns)} {change.kind}: {change.after or change.note}"
    return Rule(change.time_ns / SECOND_NS, "change", detail=detail)


def _onsets(episodes: Sequence[Episode]) -> list[Rule]:
    return [
        Rule(
            onset.time_ns / SECOND_NS,
            f"alarm {wording.TONES[episode.alarm]}",
            detail=f"{wording.moment(onset.time_ns)} {wording.TERMS[episode.alarm]}: {onset.note}",
        )
        for episode in episodes
        if (onset := episode.onset)
    ]
