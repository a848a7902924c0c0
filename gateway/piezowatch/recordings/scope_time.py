"""A channel's sample interval and time zero, from its column of times and from what the header states."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from piezowatch.errors import InputError
from piezowatch.recordings.scope_header import Header, Setting
from piezowatch.recordings.scope_table import STAMP
from piezowatch.recordings.scope_volts import OVER_RANGE
from piezowatch.recordings.units import HERTZ, SAMPLES, SECONDS, Amount, amount, size_of, unclear_unit, unit_in

TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
TIME_WORDS = r"t|time|times|timestamp|x value|x_value|zeit|temps|tiempo|tempo|tijd|tid|czas|время|时间|時間"

# Times without a unit are seconds only if that makes a rate at which ultrasound could have been recorded.
LONGEST_UNLABELLED_STEP = 1.001e-4

_RATE_OPTION, _UNIT_OPTION, _ZERO_OPTION = "--sample-rate", "--time-unit s, ms, us or ns", "--pretrigger"
_UNIT_NAMES = r"(?:horizontal|horiz\.?|[hxt]|time|timebase) (?:axis )?(?:units?(?: label)?|dimension)"
_INTERVAL = (
    r"sampl(?:e|ing) (?:interval|period|spacing)|time (?:interval|step|increment|per (?:point|sample))|(?:x )?increment"
    r"|[xt] incr?|delta(?: [xt])?|d[tx]|h resolution|signal resolution|abtastintervall|horiz(?:ontal)? interval"
)
_RATE = r"(?:sampl(?:e|ing)|acquisition|digiti[sz](?:er|ing|ation)) (?:rate|freq(?:uency)?)|abtast(?:rate|frequenz)|fs"
_START = (r"[xt] 0|x org|x origin|x start|x zero|h offset|time of first (?:sample|point)", r"start(?: time)?")
_MEASURE = r"(?: (?:samples?|points?|count|length|size|time|depth|ratio))?"
_TRIGGER = (
    rf"(?:pre|vor) trig(?:ger)?{_MEASURE}|pre samples|(?:samples|points) before (?:the )?trigger",
    r"trig(?:ger)? (?:point|index|sample|address|position|pos|location|at)|zero index|pt off|reference position",
    rf"post trig(?:ger)?{_MEASURE}",
    r"trig(?:ger)? time",
)
_MIDDLE = r"cent(?:er|re)|mid"
_DELAY = r"trig(?:ger)? (?:delay|offset)|(?:horizontal|time) (?:position|offset|delay)|delay(?: time)?"


class Axis(NamedTuple):
    """A column that rises evenly: times, or the samples' numbers."""

    column: int
    is_time: bool
    values: NDArray[np.float64]
    lines: NDArray[np.int64]


class TimeBase(NamedTuple):
    """`start_s` is the time of the first sample, or None where the file does not say."""

    interval_s: float
    start_s: float | None


def time_base(header: Header, axis: Axis | None, count: int, time_unit: str | None, rate_hz: float | None) -> TimeBase:
    """`time_unit` and `rate_hz` overrule the file. Only a column of times gives a start here."""
    start = None
    if axis and axis.is_time:
        stated = None
        with suppress(InputError):  # the column can speak for itself
            stated = _stated_interval(header, count)
        step, resolution = _step(axis, rounded=stated is not None)
        unit = 1 / rate_hz / step if rate_hz else _seconds_per_unit(header, axis, step, stated, time_unit)
        interval, start = step * unit, axis.values.item(0) * unit
        if stated and not rate_hz and abs(stated - interval) * (count - 1) <= resolution * unit:
            interval = stated
    else:
        step = _step(axis, rounded=False)[0] if axis else 1.0
        interval = 1 / rate_hz if rate_hz else step * (_stated_interval(header, count) or 0.0)
        if not interval:
            raise InputError(f"it has no time column and states no sample rate: give {_RATE_OPTION}")
    if not 1e-13 < interval < 1e3:
        raise InputError(f"a time base of {interval:.3g} s a sample cannot be right: give {_RATE_OPTION}")
    return TimeBase(interval, start)


def stated_pretrigger(header: Header, base: TimeBase, count: int, first: int) -> float:
    """The samples before the trigger, as far as the file says. `first` is the number of the first sample."""
    interval, start = base
    if start is None:
        stated = _stated_start(header, interval * count)
        start = min(0, first) * interval if stated is None else stated + first * interval
    elif abs(start) <= 1.5 * interval:
        start += min(0, _stated_start(header, interval * count) or 0)
    from_zero = abs(start) <= 1.5 * interval or start == first * interval > 0
    if start < 0 and not from_zero:
        return -start / interval
    # Times that never go below zero may count from the first sample, wherever the trigger was.
    if not (trigger := _trigger(header)):
        delay = header.one(_DELAY, _ZERO_OPTION) if from_zero and not header.maker.middle else None
        if delay and re.match(r"[-+0.,]*[1-9]", delay.value):  # makers differ on its sign, and on where it counts from
            raise delay.refusal(_ZERO_OPTION)
        return -start / interval
    if re.match(_MIDDLE, trigger.value, re.IGNORECASE):
        return count / 2
    value, unit = header.amount(trigger, _ZERO_OPTION, _implied_unit(header, trigger))
    name = trigger.name.lower()
    if "post" not in name and (not value or (size_of(unit, SECONDS) and not from_zero)):
        return -start / interval
    samples = in_samples(Amount(abs(value) if "pre" in name else value, unit), interval, count)  # some count it back
    if samples is None or not 0 <= samples <= count:
        raise trigger.refusal(_ZERO_OPTION)
    return count - samples if "post" in name else samples


def _trigger(header: Header) -> Setting | None:
    """The setting that places the trigger. One called just `Trigger` mostly gives a source or a level instead."""
    for names in _TRIGGER:
        setting = header.one(rf"(?:[a-z]{{1,12}} ){{0,2}}(?:{names})", _ZERO_OPTION)
        if setting and not STAMP.search(setting.value) and setting.value.lower() not in ("off", "none", "no", "n/a"):
            return setting
    for setting in header.all("trigger"):
        given = amount(setting.value, header.decimal_mark, setting.unit)
        if re.match(_MIDDLE, setting.value, re.IGNORECASE) or (given and in_samples(given, 1, 1)):
            return setting
    return None


def pretrigger_of(text: str) -> Amount:
    """What `--pretrigger` says. A bare number below 1 is seconds, and any other a count of samples."""
    given = amount(text)
    if given and not given.unit:
        given = Amount(given.value, "s" if abs(given.value) < 1 else "samples")
    if not given or in_samples(given, 1, 1) is None:
        raise InputError(f"{text!r:.40} is not a pretrigger, such as 150us, 50% or 300 for a count of samples")
    return given


def in_samples(span: Amount, interval_s: float, count: int) -> float | None:
    if span.unit.lower() in ("%", "percent"):
        return span.value * count / 100
    if re.fullmatch(SAMPLES, span.unit, re.IGNORECASE):
        return span.value
    size = size_of(span.unit, SECONDS)
    return span.value * size / interval_s if size else None


def _implied_unit(header: Header, trigger: Setting) -> str:
    if re.search("sample|point|index|address|count|length|size|^pt", trigger.name, re.IGNORECASE):
        return "samples"
    stated = re.search("time", trigger.name, re.IGNORECASE) and header.one(_UNIT_NAMES, _ZERO_OPTION, words=True)
    return stated.value if stated else ""


def _step(axis: Axis, rounded: bool) -> tuple[float, float]:
    """The mean step, and how far rounding may have moved the last time.

    Rounded times wander a little about their line everywhere. A gap or a second record breaks it in one place.
    """
    times = axis.values
    if not np.abs(times).max() < OVER_RANGE or times[-1] <= times[0]:
        raise InputError("the time column does not rise from its first row to its last")
    even, step = np.linspace(times[0], times[-1], times.size, retstep=True)
    steps = np.diff(times)
    wobble = np.abs(steps - step)
    resolution = 2 * float(np.quantile(wobble, 0.98, method="lower"))
    if rounded and (later := steps[(steps == 0).argmax() :])[0] == 0 and later.min() == 0 and later.any():
        resolution = max(resolution, float(later[later > 0].min()))  # times so rounded that they repeat
    if np.abs(times - even).max() > 0.2 * step + resolution:
        line, hint = axis.lines[wobble.argmax() + 1], "If a second segment starts here, save one a file"
        raise InputError(f"line {line}: the samples are not evenly spaced in time. {hint}")
    return float(step), resolution


def _seconds_per_unit(header: Header, axis: Axis, step: float, stated: float | None, time_unit: str | None) -> float:
    if time_unit:
        return TIME_UNITS[time_unit]
    for label in header.labels(axis.column):
        if size := unit_in(label, SECONDS):
            return size
        if unclear := unclear_unit(label, SECONDS):
            raise InputError(f"its times' unit {unclear!r:.40} is not understood: give {_UNIT_OPTION}")
    if size := _stated_unit(header, _UNIT_OPTION):
        return size
    for size in TIME_UNITS.values():
        if stated and abs(step * size / stated - 1) < 0.05:
            return size
    if step > LONGEST_UNLABELLED_STEP:
        raise InputError(f"its times step by {step:.4g} and it names no unit: give {_UNIT_OPTION}")
    return 1.0


def _stated_unit(header: Header, option: str) -> float | None:
    setting = header.one(_UNIT_NAMES, option, words=True)
    if setting and setting.value.lower() != "time":
        if not (size := unit_in(setting.value, SECONDS)):
            raise setting.refusal(option)
        return size
    about = [text for text in header.remarks() if re.search(rf"\b(?:{TIME_WORDS}|x)\b", text, re.IGNORECASE)]
    about += [setting.value for setting in header.all("units?", words=True)]
    sizes = {size for text in about if (size := unit_in(text, SECONDS))}
    if len(sizes) > 1:
        raise InputError(f"its header speaks of more than one unit of time: give {option}")
    return sizes.pop() if sizes else None


def _stated_interval(header: Header, count: int) -> float | None:
    if span := _stated_span(header):
        return (span[1] - span[0]) / count
    setting = header.one(_INTERVAL, _RATE_OPTION)
    if setting and re.search(r"\d", setting.value) and not re.match(r"ch|y\[", setting.value, re.IGNORECASE):
        interval = _seconds(header, setting, _RATE_OPTION)
        if interval <= 0 or (interval > LONGEST_UNLABELLED_STEP and not _has_unit(header, setting)):
            raise setting.refusal(_RATE_OPTION)
        return interval
    if not (setting := header.one(_RATE, _RATE_OPTION)):
        return None
    value, unit = header.amount(setting, _RATE_OPTION)
    rate = value * (size_of(unit, HERTZ) or 0)
    if rate <= 0 or (not unit and rate < 1 / LONGEST_UNLABELLED_STEP):
        raise setting.refusal(_RATE_OPTION)
    return 1 / rate


def _stated_span(header: Header) -> list[float]:
    ends = header.all(header.maker.span) if header.maker.span else []
    if len(ends) not in (0, 2):
        raise ends[0].refusal(_RATE_OPTION)
    return [_seconds(header, end, _RATE_OPTION) for end in ends]


def _stated_start(header: Header, duration_s: float) -> float | None:
    """The time of sample number zero. A date or a time of day says nothing of the trigger."""
    if span := _stated_span(header):
        return span[0]
    if header.maker.middle and (middle := header.one(header.maker.middle, _ZERO_OPTION)):
        return _seconds(header, middle, _ZERO_OPTION) - duration_s / 2
    setting = header.one(_START[0], _ZERO_OPTION) or header.one(_START[1], _ZERO_OPTION)
    if not setting or STAMP.search(setting.value) or not re.match(r"\W*\d", setting.value):
        return None
    start = _seconds(header, setting, _ZERO_OPTION)
    if abs(start) > 1000 * duration_s and not _has_unit(header, setting):
        raise setting.refusal(_ZERO_OPTION)
    return start


def _seconds(header: Header, setting: Setting, option: str) -> float:
    value, unit = header.amount(setting, option)
    if not (size := size_of(unit, SECONDS) if unit else _stated_unit(header, option) or 1.0):
        raise setting.refusal(option)
    return value * size


def _has_unit(header: Header, setting: Setting) -> bool:
    return bool(header.amount(setting, _RATE_OPTION).unit or _stated_unit(header, _RATE_OPTION))
