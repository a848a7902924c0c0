"""Frames in, results out: the one function behind the daemon, `estimate` and `replay`."""

import math
from collections.abc import Sequence
from typing import Protocol

from msgspec.structs import replace

from piezowatch.assessment.baseline import Baseline, Baselines
from piezowatch.assessment.estimator import Estimate, Estimator, Shot
from piezowatch.assessment.result import Result, Status
from piezowatch.protocol.frame import Frame
from piezowatch.waveform.features import measure
from piezowatch.waveform.quality import SignalNeeds

_ABSENT = (None, None, None)
_ZERO = (0.0, 0.0, 0.0)


class Model(Protocol):
    """The part of a `Bundle` that assessment uses."""

    id: str
    needs: SignalNeeds
    estimator: Estimator


def assess(bundle: Model, frames: Sequence[Frame], baselines: Baselines) -> list[Result]:
    """A result for each frame, in order. No result holds a NaN, and none depends on the rest of its batch."""
    shots = [Shot(frame, measure(frame, bundle.needs), baselines.get((frame.node, frame.path))) for frame in frames]
    good = [shot for shot in shots if shot.features.fault is None]
    estimates = iter(bundle.estimator(good) if good else ())
    return [
        _result(bundle.id, shot, Estimate(Status.BAD_SIGNAL, shot.features.fault))
        if shot.features.fault
        else _result(bundle.id, shot, _vetted(next(estimates), shot.baseline))
        for shot in shots
    ]


def _vetted(estimate: Estimate, baseline: Baseline | None) -> Estimate:
    if not math.isfinite(
        sum((*estimate.porosity_pct, *estimate.depth_mm, estimate.coupling or 0, estimate.misfit or 0))
    ):
        return Estimate(Status.UNEXPLAINED, "the model gives no finite answer")
    if estimate.status is Status.SOUND and baseline and baseline.porosity_pct > 0 and baseline.depth_mm > 0:
        # Concrete does not heal: no change since commissioning means the damage that it had then.
        porosity, depth = (baseline.porosity_pct,) * 3, (baseline.depth_mm,) * 3
        return replace(estimate, status=Status.DAMAGED, porosity_pct=porosity, depth_mm=depth)
    return estimate


def _result(model: str, shot: Shot, estimate: Estimate) -> Result:
    frame, features = shot.frame, shot.features
    porosity: Sequence[float | None]
    depth: Sequence[float | None]
    if estimate.status is Status.DAMAGED:
        porosity, depth = estimate.porosity_pct, estimate.depth_mm
    else:
        porosity = depth = _ZERO if estimate.status is Status.SOUND else _ABSENT
    return Result(
        node=frame.node,
        path=frame.path,
        boot=frame.boot,
        seq=frame.seq,
        status=estimate.status,
        model=model,
        commissioned=shot.baseline is not None,
        reason=estimate.reason,
        peak_v=features.peak_v,
        peak_time_s=features.peak_time_s,
        onset_s=features.onset_s,
        porosity_pct_low=porosity[0],
        porosity_pct=porosity[1],
        porosity_pct_high=porosity[2],
        depth_mm_low=depth[0],
        depth_mm=depth[1],
        depth_mm_high=depth[2],
        temperature_c=frame.temperature_c,
        supply_v=frame.supply_v,
        coupling=estimate.coupling,
        misfit=estimate.misfit,
    )
