"""One channel of an oscilloscope's text export, as a frame. One reader serves every maker.

A column that rises evenly is an index or a time. Every other column of numbers is a channel.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from piezowatch.errors import InputError
from piezowatch.protocol.frame import Frame
from piezowatch.recordings.scope_header import SECONDS, TIME_NAME, Header, labels, unit_in
from piezowatch.recordings.scope_table import Table

MAX_BYTES = 512 << 20
TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
OVER_RANGE = 1e30  # instruments write infinity, or 9.9E+37

# Times without a unit are seconds only if that makes a rate at which ultrasound could have been recorded.
LONGEST_UNLABELLED_STEP = 1.001e-4


@dataclass(frozen=True)
class ScopeOptions:
    """Channels count from 1. A time unit or a sample rate overrules the file."""

    channel: int = 1
    time_unit: str | None = None
    sample_rate_hz: float | None = None


def read_scope(path: Path, options: ScopeOptions) -> Frame:
    """The frame's node is named after the file, and time zero is taken as the drive's start."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"a recording may have {MAX_BYTES >> 20} MiB: export fewer points")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        table = Table(file)
        axis, is_time, channel = _roles(table, options)
        values, lines, first = table.read([channel] if axis is None else [channel, axis])
    header = Header(table)
    step = 1.0 if axis is None else _step(values[:, 1], lines)
    if axis is not None and is_time:
        interval = _interval(step, header, axis, options)
        pretrigger = -values.item(0, 1) / step
    else:
        interval = 1 / options.sample_rate_hz if options.sample_rate_hz else header.interval() or 0.0
        if not interval:
            raise InputError("it has no time column and states no sample rate: give --sample-rate")
        if axis is not None and values[0, 1] != 1:  # an index that starts at one counts from one
            first = int(values[0, 1])
        start = header.start()
        pretrigger = max(0, -first) if start is None else -start / interval - first
    if not (1e-13 < interval < 1e3 and abs(pretrigger) < 1e15):
        raise InputError(f"a time base of {interval:.3g} s a sample cannot be right: give --sample-rate")
    return Frame(
        node=re.sub(r"[^A-Za-z0-9_.-]", "_", path.stem)[:64],
        sample_rate_hz=float(f"{1 / interval:.7g}"),
        pretrigger_samples=round(pretrigger, 4) + 0.0,
        samples=_in_range(values[:, 0]) * header.volts_per_unit(channel),
        volts_per_count=1.0,
        adc_bits=None,
    )


def _roles(table: Table, options: ScopeOptions) -> tuple[int | None, bool, int]:
    """The chosen channel's time or index column, if it has one; whether that is a time; and the channel's own."""
    clocks, indexes, channels = [], [], []
    for column in table.columns:
        values = table.preview(column)
        steps = np.diff(values)
        names = labels(table, column)
        named = names and (TIME_NAME.match(names[0]) or any(unit_in(name, SECONDS) for name in names[:2]))
        if len(table.columns) == 1 or not steps.any():
            channels.append(column)
        elif not named and (steps == 1).mean() > 0.9:
            indexes.append(column)
        elif named or _rises(values, steps, loosely=column == table.columns[0]):
            clocks.append(column)
        else:
            channels.append(column)
    if not 1 <= options.channel <= len(channels):
        raise InputError(f"no --channel {options.channel}: it has {len(channels)}, not counting index and time")
    channel = channels[options.channel - 1]
    if not (axes := clocks or indexes):
        return None, False, channel
    # Some exports give each channel its own time column, on its left. Whole microseconds look like an index.
    return max((axis for axis in axes if axis < channel), default=axes[0]), bool(clocks or options.time_unit), channel


def _rises(values: NDArray[np.float64], steps: NDArray[np.float64], loosely: bool) -> bool:
    if (steps < 0).mean() > 0.01 or (steps > 0).mean() < 0.05:
        return False
    line = np.linspace(values[0], values[-1], values.size)
    return bool((loosely and (steps > 0).mean() > 0.9) or np.abs(values - line).max() < 0.02 * (line[-1] - line[0]))


def _step(times: NDArray[np.float64], lines: NDArray[np.int64]) -> float:
    """Rounded times wander a little about their line everywhere. A gap or a second record breaks it in one place."""
    if not np.abs(times).max() < OVER_RANGE or times[-1] <= times[0]:
        raise InputError("the time column does not rise from its first row to its last")
    even, step = np.linspace(times[0], times[-1], times.size, retstep=True)
    wobble = np.abs(np.diff(times) - step)
    if np.abs(times - even).max() > 0.2 * step + 2 * np.quantile(wobble, 0.98, method="lower"):
        raise InputError(f"line {lines[wobble.argmax() + 1]}: the samples are not evenly spaced in time")
    return float(step)


def _interval(step: float, header: Header, clock: int, options: ScopeOptions) -> float:
    if options.sample_rate_hz:
        return 1 / options.sample_rate_hz
    if unit := TIME_UNITS[options.time_unit] if options.time_unit else header.seconds_per_unit(clock):
        return step * unit
    stated = header.interval()
    for unit in TIME_UNITS.values():
        if stated and abs(step * unit / stated - 1) < 0.01:
            return step * unit
    if step > LONGEST_UNLABELLED_STEP:
        raise InputError(f"its times step by {step:.4g} and it names no unit: give --time-unit s, ms, us or ns")
    return step


def _in_range(volts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Samples marked as over range take the largest value that was in range, as if they had clipped."""
    known = volts[np.abs(volts) < OVER_RANGE]
    if not known.size:
        raise InputError("every sample of the channel is over range")
    return np.asarray(volts.clip(known.min(), known.max()))
