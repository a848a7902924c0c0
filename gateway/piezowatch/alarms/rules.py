"""What one result says for or against each alarm."""

from typing import Annotated

import msgspec

from piezowatch.alarms.table import Alarm
from piezowatch.assessment.result import Result, Status


class Threshold(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Damage that is at least this porous and this deep, both together."""

    porosity_pct: Annotated[float, msgspec.Meta(ge=0, le=100)]
    depth_mm: Annotated[float, msgspec.Meta(ge=0)]


class Rules(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A path's alarm settings. Without `interval_s`, the time between its frames is learned."""

    warning: Threshold
    critical: Threshold
    raise_after: Annotated[int, msgspec.Meta(ge=1)] = 3
    clear_after: Annotated[int, msgspec.Meta(ge=1)] = 5
    deadband_pct: Annotated[float, msgspec.Meta(ge=0, le=50)] = 5.0
    interval_s: Annotated[float, msgspec.Meta(gt=0)] | None = None


WITHOUT_MODEL = Rules(warning=Threshold(0, 0), critical=Threshold(0, 0))
"""For work that weighs no result, and so need not load a bundle for its thresholds."""

# True is evidence for an alarm and False against it. None is neither: it leaves a count as it stands.
Evidence = tuple[bool | None, bool | None, bool | None, bool | None]
WEIGHED = (Alarm.DAMAGE_WARNING, Alarm.DAMAGE_CRITICAL, Alarm.UNEXPLAINED_CHANGE, Alarm.SENSOR_FAULT)

_BAD_SIGNAL, _UNEXPLAINED = Status.BAD_SIGNAL, Status.UNEXPLAINED  # an enum's attribute is slow to look up


def evidence_of(result: Result, rules: Rules) -> Evidence:
    """For each of `WEIGHED`. A broken signal says nothing of the concrete. An unexplained one says nothing of decay,
    and does not vouch for the sensor: a patch that has all but come off gives such frames too."""
    if result.status == _BAD_SIGNAL:
        return None, None, None, True
    if result.status == _UNEXPLAINED:
        return None, None, True, None
    porosity, depth = result.porosity_pct or 0.0, result.depth_mm or 0.0
    band = 1 - rules.deadband_pct / 100
    return (
        _reaches(porosity, depth, rules.warning, band),
        _reaches(porosity, depth, rules.critical, band),
        None if (result.misfit or 0.0) > band else False,
        False,
    )


def _reaches(porosity_pct: float, depth_mm: float, threshold: Threshold, band: float) -> bool | None:
    if not depth_mm or porosity_pct < threshold.porosity_pct * band or depth_mm < threshold.depth_mm * band:
        return False
    return (porosity_pct >= threshold.porosity_pct and depth_mm >= threshold.depth_mm) or None
