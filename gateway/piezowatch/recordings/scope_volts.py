"""What a channel's values are in volts. A unit or scale that the header states is used, or the file is refused."""

import re

import numpy as np
from numpy.typing import NDArray

from piezowatch.errors import InputError
from piezowatch.recordings.scope_header import Header, Setting
from piezowatch.recordings.units import COUNTS, SECONDS, VOLTS, amount, size_of, unclear_unit, unit_in

OPTION = "--unit, such as mV or 0.5mV"
OVER_RANGE = 1e30  # instruments write infinity, or 9.9E+37

_VALUES = r"vertical|vert\.?|[vy]|amplitudes?|ampl?|signal|voltages?|data|values?|samples|channels?|output|sensor"
_UNIT_NAMES = rf"(?:(?:{_VALUES}) )?(?:axis )?(?:units?|einheit|unités?)(?: label| text| string)?"
_PER_COUNT = (
    rf"(?:{VOLTS}|mv|uv|voltage) (?:per|/) (?:{COUNTS}|adc value|step|level|point)|y inc(?:rement)?|y mult(?:iplier)?"
    r"|v resolution|(?:1 )?lsb(?: size| weight| value)?|(?:scale|scaling|conversion|calibration) factor|multiplier"
)
_ZERO_COUNT = rf"y ref(?:erence)?|y off|zero (?:{COUNTS}|level)|adc (?:zero|offset)"
_ZERO_VOLTS = r"y org|y origin|y zero|v offset"
_PER_DIVISION = r"vertical scale|(?:volts?|v) (?:per|/) div(?:ision)?"
_CONVERTER = rf"{_PER_DIVISION}|(?:input |voltage |adc |vertical )?(?:range|scale|resolution|bits|gain)|full scale"


def volts_per_value(unit: str) -> float:
    """What `--unit` says: a unit such as `mV`, or a count's worth such as `0.5mV`."""
    value, name = amount(unit) or (1.0, unit)
    if not (value and (size := size_of(name or "V", VOLTS))):
        raise InputError(f"{unit!r:.40} is neither a unit, such as mV, nor what one count is worth, such as 0.5mV")
    return value * size


def in_volts(values: NDArray[np.float64], header: Header, timed: bool, unit: str | None) -> NDArray[np.float64]:
    """`timed` says that the file has a column of times. `unit` overrules the file."""
    values = in_range(values)
    if unit:
        return values * volts_per_value(unit)
    label, maker = " ".join(header.labels()), header.maker
    counted = bool(re.search(rf"(?<![^\W_]){COUNTS}(?![^\W_])", label, re.IGNORECASE))
    if size := next(filter(None, (unit_in(text, VOLTS) for text in header.labels())), None):
        return values * size
    if (unclear := unclear_unit(label, VOLTS)) and not counted:
        raise InputError(f"the channel's unit {unclear!r:.40} is not understood: give {OPTION}")
    stated = _unit_setting(header)
    counted |= bool(stated and re.fullmatch(COUNTS, stated.value.strip("()[] "), re.IGNORECASE))
    size = unit_in(stated.value, VOLTS) if stated else _remarked(header)
    if stated and not (size or counted):
        raise stated.refusal(OPTION)

    whole = not (values % 1).any()
    if maker.counts_per_division and whole and not timed and (division := header.one(_PER_DIVISION, OPTION)):
        return values * _volts(header, division, size) / maker.counts_per_division
    step = None if maker.scaled else _step(header)
    if step and (whole or counted):
        return _from_counts(values, header, step, size)
    if counted:
        raise InputError(f"its values are counts, and it does not say what one is worth: give {OPTION}")
    if step and not size and _volts(header, step, None) != 1:  # it may have been applied already
        raise step.refusal(OPTION)
    if whole and np.ptp(values) > 1 and size in (None, 1) and (scales := header.all(_CONVERTER)):
        raise InputError(f"its values are whole numbers under {str(scales[0])!r}, so may be counts: give {OPTION}")
    return values * (size or 1.0)


def in_range(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Samples marked as over range take the largest value that was in range, as if they had clipped."""
    known = values[np.abs(values) < OVER_RANGE]
    if not known.size:
        raise InputError("every sample of the channel is over range")
    return np.asarray(values.clip(known.min(), known.max()))


def _unit_setting(header: Header) -> Setting | None:
    if header.maker.unit:
        return Setting("unit", header.maker.unit)
    if header.maker.values_range and (limits := header.all(header.maker.values_range)):
        return Setting(limits[0].name, limits[0].unit)
    found = header.all(_UNIT_NAMES, words=True)
    # `Units: s, mV` names the time's too.
    return header.mine([one for one in found if unit_in(one.value, VOLTS) or not unit_in(one.value, SECONDS)], OPTION)


def _step(header: Header) -> Setting | None:
    """What one count is worth, known by its name or by a unit such as `mV/bit`."""
    per_count = [
        one for one in header.all(_CONVERTER) if re.search(rf"(?:/|per) ?{COUNTS}$", one.unit or one.value, re.I)
    ]
    return header.mine(header.all(_PER_COUNT) or per_count, OPTION)


def _remarked(header: Header) -> float | None:
    """The unit in a remark such as `All values in millivolts`."""
    about = [text for text in header.remarks() if re.search(rf"(?i:\b(?:{_VALUES})\b|volt)|[muµμ]V\b", text)]
    if unclear := next((text for text in about if re.search(rf"\bin {COUNTS}\b", text, re.IGNORECASE)), None):
        raise Setting("remark", unclear.strip("#% ")).refusal(OPTION)
    sizes = {size for text in about if (size := unit_in(text, VOLTS))}
    if len(sizes) > 1:
        raise InputError(f"its header speaks of more than one unit for the values: give {OPTION}")
    return sizes.pop() if sizes else None


def _from_counts(counts: NDArray[np.float64], header: Header, step: Setting, size: float | None) -> NDArray[np.float64]:
    if size not in (None, 1) and header.amount(step, OPTION).unit:  # whole millivolts, or counts?
        raise step.refusal(OPTION)
    zero_count, zero_volts = (header.one(names, OPTION) for names in (_ZERO_COUNT, _ZERO_VOLTS))
    counts = counts - (header.amount(zero_count, OPTION).value if zero_count else 0)
    return counts * _volts(header, step, size) + (_volts(header, zero_volts, size) if zero_volts else 0)


def _volts(header: Header, setting: Setting, size: float | None) -> float:
    """A setting that has no unit is in that of its name, as in `mV per count`, or else in that of the values."""
    value, unit = header.amount(setting, OPTION)
    if not unit:
        return value * (unit_in(setting.name, VOLTS) or size or 1.0)
    if not (own := size_of(re.split(r" ?/| per ", unit)[0], VOLTS)):
        raise setting.refusal(OPTION)
    return value * own
