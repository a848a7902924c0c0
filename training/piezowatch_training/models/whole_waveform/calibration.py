"""Interval widths and thresholds, from installations that training has not seen."""

import numpy as np

from piezowatch.assessment.bundle import Bundle
from piezowatch.assessment.estimator import Shot
from piezowatch.assessment.result import Status
from piezowatch.assessment.waveform_rows import Answer
from piezowatch.assessment.whole_waveform import LEAST_COUPLING, Calibration, WaveformEstimator
from piezowatch.waveform.features import measure
from piezowatch_solver.structure import Structure
from piezowatch_training.models.whole_waveform.trials import LADDER_DEPTHS, LADDER_POROSITIES, Trial

COVERAGE = 0.9
SOUND_CALLED_SOUND = 0.995
EXPLAINED, GLUE_EXPLAINED = 0.995, 0.9
SOUND_EXPLAINED, SOUND_MARGIN = 0.999, 1.1
"""Three unexplained frames in a row raise an alarm, so the limit also leaves room above all sound concrete."""
DETECTED = 0.95


def calibrate(bundle: Bundle, structure: Structure, trial: Trial, commissioned: bool) -> Calibration:
    """Split conformal prediction: each limit is a quantile of the held-out frames' own scores."""
    assert isinstance(bundle.estimator, WaveformEstimator)
    shots = [
        Shot(frame, measure(frame, bundle.needs), trial.baselines[frame.node, frame.path] if commissioned else None)
        for frame in trial.frames
    ]
    good = np.flatnonzero([shot.features.fault is None for shot in shots])
    answers, truth = bundle.estimator.answers([shots[row] for row in good]), trial.truth[good]
    odds, residual = answers[:, Answer.DAMAGE_ODDS], answers[:, Answer.RESIDUAL]
    usual, sound = trial.in_range(structure)[good], (truth.depth_mm == 0) & (truth.bond == 1)
    sound_odds = _quantile(odds[sound], SOUND_CALLED_SOUND)
    damaged = usual & (truth.depth_mm > 0)
    found = damaged & (odds >= min(sound_odds, odds[damaged].max()))
    most = structure.damage
    shares = np.column_stack([truth.porosity_pct / most.porosity_pct[1], truth.depth_mm / most.depth_mm[1]])
    errors = np.abs(answers[:, [Answer.POROSITY, Answer.DEPTH]] - shares)
    scores = errors / answers[:, [Answer.POROSITY_SPREAD, Answer.DEPTH_SPREAD]]
    # Nobody knows whether their damage is uniform or graded, so the intervals must cover each kind.
    kinds = [rows for graded in (0, 1) if (rows := found & (truth.graded == graded)).any()]
    porosity_factor, depth_factor = (max(_quantile(column[rows], COVERAGE) for rows in kinds) for column in scores.T)
    limit = max(_quantile(residual[usual], EXPLAINED), SOUND_MARGIN * _quantile(residual[sound], SOUND_EXPLAINED))
    loose = truth.bond < LEAST_COUPLING
    glue_limit = min(limit, _quantile(residual[loose], GLUE_EXPLAINED)) if loose.any() else limit
    return Calibration(porosity_factor, depth_factor, sound_odds, limit, glue_limit)


def detection_limit(bundle: Bundle, ladder: Trial) -> tuple[tuple[float, float], ...]:
    """For each porosity of a trial of `slight_life`, the least depth from which damage is nearly always found."""
    shape = len(LADDER_POROSITIES), len(LADDER_DEPTHS)
    damaged = ladder.truth.depth_mm > 0
    found = np.array([result.status is Status.DAMAGED for result in ladder.results(bundle)])[damaged]
    reliable = found.reshape(-1, *shape).mean(axis=0) >= DETECTED
    from_here_on = np.logical_and.accumulate(reliable[:, ::-1], axis=1)[:, ::-1]
    porosities, depths = (x[damaged].reshape(-1, *shape)[0] for x in (ladder.truth.porosity_pct, ladder.truth.depth_mm))
    return tuple(
        (float(f"{porosity[0]:.3g}"), float(f"{depth[row.argmax()]:.3g}"))
        for porosity, depth, row in zip(porosities, depths, from_here_on, strict=True)
        if row.any()
    )


def _quantile(scores: np.typing.ArrayLike, level: float) -> float:
    return float(np.quantile(np.asarray(scores), level, method="higher"))
