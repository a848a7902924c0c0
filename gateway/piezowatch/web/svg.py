"""The geometry of a chart, which the `chart` macro writes out as SVG.

Shapes are drawn on a square that the browser stretches, while text is placed in per cent and keeps its size. One
drawing therefore reads well on a phone, on a desktop and on paper.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from numpy.typing import ArrayLike, NDArray

SIDE = 1000
MOST_TICKS = 6  # as many dates as fit across a phone
HOUR, DAY = 3600, 86400
CLOCK_STEPS_S = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, HOUR, 2 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY)
MONTH_STEPS = (1, 2, 3, 6, 12, 24, 60, 120, 600, 1200)


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    def percent(self, value: float) -> float:
        return 100 * (value - self.low) / (self.high - self.low)

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high

    def scaled(self, values: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(values, np.float64) - self.low) * (SIDE / (self.high - self.low))


@dataclass(frozen=True)
class Shape:
    style: str
    outline: str


@dataclass(frozen=True)
class Rule:
    """A straight line across a chart, such as a threshold or an event. `detail` shows on hovering."""

    value: float
    style: str
    label: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    shapes: Sequence[Shape]
    levels: Sequence[Rule] = ()
    moments: Sequence[Rule] = ()


def number_axis(low: float, high: float, *, widen: bool = True, most: int = MOST_TICKS) -> Axis:
    """An axis with ticks at round numbers. `widen` moves its ends out to the next ticks."""
    if high <= low:
        low, high = low - 1, high + 1
    least = (high - low) / (most - 1)
    decade = 10.0 ** math.floor(math.log10(least))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= least)
    if widen:
        first, last = math.floor(low / step), math.ceil(high / step)
        low, high = first * step, last * step
    else:
        first, last = math.ceil(low / step), math.floor(high / step)
    return Axis(low, high, [(n * step, f"{n * step:g}".replace("-", "−")) for n in range(first, last + 1)])


def time_axis(start_s: float, end_s: float) -> Axis:
    """An axis of Unix seconds, with ticks at round times in UTC."""
    least = (end_s - start_s) / MOST_TICKS
    if step := next((step for step in CLOCK_STEPS_S if step >= least), None):
        form = "%H:%M:%S" if step < 60 else "%H:%M" if step < DAY else "%-d %b"
        times = [datetime.fromtimestamp(t, UTC) for t in range(math.ceil(start_s / step) * step, int(end_s) + 1, step)]
        return Axis(
            start_s, end_s, [(t.timestamp(), f"{t:{form if t.timestamp() % DAY else '%-d %b'}}") for t in times]
        )
    step = next(step for step in MONTH_STEPS if step * 31 * DAY >= least)
    first, last = (datetime.fromtimestamp(t, UTC).year * 12 for t in (start_s, end_s))
    times = [datetime(n // 12, n % 12 + 1, 1, tzinfo=UTC) for n in range(first, last + 12) if n % step == 0]
    ticks = [(t.timestamp(), f"{t:{'%Y' if t.month == 1 else '%b'}}") for t in times]
    return Axis(start_s, end_s, [tick for tick in ticks if start_s <= tick[0] <= end_s])


def line(style: str, x: Axis, y: Axis, xs: ArrayLike, ys: ArrayLike) -> Shape:
    """A line that breaks at each NaN."""
    across, up = x.scaled(xs), y.scaled(ys)
    return Shape(style, "".join(f"M{_points(across[run], up[run])}" for run in _runs(up)))


def dots(style: str, x: Axis, y: Axis, xs: ArrayLike, ys: ArrayLike) -> Shape:
    return Shape(style, "".join(f"M{point}h0" for point in _points(x.scaled(xs), y.scaled(ys)).split()))


def band(style: str, x: Axis, y: Axis, xs: ArrayLike, lows: ArrayLike, highs: ArrayLike) -> Shape:
    """The area between two lines, broken at each NaN."""
    across, low, high = x.scaled(xs), y.scaled(lows), y.scaled(highs)
    outlines = (
        f"M{_points(across[run], high[run])} {_points(across[run][::-1], low[run][::-1])}z" for run in _runs(low + high)
    )
    return Shape(style, "".join(outlines))


def spans(style: str, x: Axis, starts: ArrayLike, ends: ArrayLike) -> Shape:
    """Shading over the chart's whole height, never so thin that it disappears."""
    left, right = x.scaled(starts).clip(0, SIDE - 2), x.scaled(ends).clip(0, SIDE)
    return Shape(
        style, "".join(f"M{a:.0f},0H{max(b, a + 2):.0f}V{SIDE}H{a:.0f}z" for a, b in zip(left, right, strict=True))
    )


def _runs(values: NDArray[np.float64]) -> list[slice]:
    edges = np.flatnonzero(np.diff(np.isfinite(values), prepend=False, append=False))
    return [slice(start, end) for start, end in edges.reshape(-1, 2)]


def _points(across: NDArray[np.float64], up: NDArray[np.float64]) -> str:
    return " ".join(f"{a:.0f},{SIDE - b:.0f}" for a, b in zip(across.tolist(), up.tolist(), strict=True))
