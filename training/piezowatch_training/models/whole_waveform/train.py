"""From a structure to a bundle: simulate, train, calibrate, measure, export and report."""

from pathlib import Path

import numpy as np
from msgspec.structs import replace

from piezowatch.assessment.baseline import Baseline
from piezowatch.assessment.bundle import Bundle
from piezowatch.assessment.manifest import Manifest
from piezowatch.assessment.result import Status
from piezowatch.assessment.whole_waveform import WaveformRecipe
from piezowatch.errors import InputError
from piezowatch.protocol.frame import Frame
from piezowatch_solver.structure import Structure
from piezowatch_training.models.export import export_bundle, manifest_for, to_tflite
from piezowatch_training.models.whole_waveform import trials
from piezowatch_training.models.whole_waveform.calibration import calibrate, detection_limit
from piezowatch_training.models.whole_waveform.examples import Corpus, choose_window
from piezowatch_training.models.whole_waveform.report import write_report
from piezowatch_training.models.whole_waveform.scores import Scores, score
from piezowatch_training.models.whole_waveform.trials import Life, Trial
from piezowatch_training.sweeps.sweep import STATES, read_chunk, sweep
from piezowatch_training.sweeps.workers import Workers

COUNT, STEPS = 156_000, 12_000
COUNT_BY_FINITE_ELEMENTS = 4_800
LEAST_COUNT = 120
LEAST_SAMPLES_A_PERIOD = 20
"""For the simulated record, which is stretched and resampled. Nodes may sample more slowly."""
CALIBRATION, TEST, LADDER, CRACKS, EVALUATION = range(5)
"""Streams of installations, apart from each other and from the sweep's."""


def train(
    structure: Structure,
    out: Path,
    seed: int,
    *,
    folder: Path,
    workers: Workers,
    count: int | None = None,
    steps: int | None = None,
) -> Bundle:
    """`count` solves train the network and are kept in `folder`. About a tenth as many again calibrate and test it."""
    count = count or (COUNT if structure.uniform else COUNT_BY_FINITE_ELEMENTS)
    steps = steps or min(STEPS, count // 2)
    if count < LEAST_COUNT:
        raise InputError(f"--count must be at least {LEAST_COUNT}")
    if structure.gate < structure.pulse.duration:
        raise InputError(f"{structure.name}: gate_us must let the drive end, or its crosstalk would reach the model")
    if structure.sampling.sample_rate < LEAST_SAMPLES_A_PERIOD * structure.pulse.frequency:
        raise InputError(
            f"{structure.name}: record.sample_rate_mhz must give {LEAST_SAMPLES_A_PERIOD} samples a period"
        )
    chunks = sweep(structure, count, folder, seed, workers)
    window = choose_window(structure, read_chunk(chunks[0]))
    corpus = Corpus.read(structure, window, chunks)
    held_out = max(10, count // STATES // 20)
    calibration = _trial(structure, trials.usual_life, held_out, (seed, CALIBRATION), workers)
    ladder = _trial(structure, trials.slight_life, max(1, held_out // 25), (seed, LADDER), workers)
    test, delaminated = _test_trials(structure, held_out, (seed, TEST), workers)

    from piezowatch_training.models.whole_waveform.fit import fit  # TensorFlow takes seconds to import

    network, losses = fit(corpus, steps, seed, folder)
    model = to_tflite(network, half_precision=True)
    manifest = manifest_for(structure, WaveformRecipe(window), seed=seed, solves=count, steps=steps)
    manifest = _calibrated(manifest, model, structure, calibration, ladder)
    scores = score(Bundle(manifest, model), structure, test, delaminated)
    bundle = export_bundle(out, replace(manifest, accuracy=scores), model, _clear_cases(Bundle(manifest, model), test))
    write_report(out, bundle, structure, scores, (test, delaminated), losses)
    return bundle


def evaluate(bundle: Bundle, structure: Structure, count: int, seed: int, workers: Workers) -> Scores:
    """Scores on about `count` fresh solves, which no training run has used, whatever its seed."""
    return score(bundle, structure, *_test_trials(structure, max(2, count // STATES), (seed, EVALUATION), workers))


def _trial(structure: Structure, life: Life, count: int, seed: tuple[int, int], workers: Workers) -> Trial:
    lives = trials.simulate_lives(structure, life, count, seed, workers)
    return Trial.of(structure, lives, np.random.default_rng([*seed, 0, 1]))


def _test_trials(
    structure: Structure, count: int, seed: tuple[int, int], workers: Workers
) -> tuple[Trial, Trial | None]:
    usual = _trial(structure, trials.usual_life, count, seed, workers)
    if not structure.uniform:
        return usual, None
    return usual, _trial(structure, trials.delaminated_life, max(2, count // 8), (seed[0], CRACKS), workers)


def _calibrated(manifest: Manifest, model: bytes, structure: Structure, trial: Trial, ladder: Trial) -> Manifest:
    draft = Bundle(manifest, model)
    commissioned, uncommissioned = (calibrate(draft, structure, trial, mode) for mode in (True, False))
    recipe = replace(manifest.recipe, commissioned=commissioned, uncommissioned=uncommissioned)
    limit = detection_limit(Bundle(replace(manifest, recipe=recipe), model), ladder)
    return replace(manifest, recipe=replace(recipe, detection_limit=limit))


def _clear_cases(bundle: Bundle, trial: Trial) -> list[tuple[Frame, Baseline | None]]:
    """Known answers: the best-fitting sound and damaged frames, with and without their baselines."""
    cases: list[tuple[Frame, Baseline | None]] = []
    for commissioned in (True, False):
        pairs = sorted(
            zip(trial.results(bundle, commissioned), trial.frames, strict=True), key=lambda p: p[0].misfit or 9
        )
        for status, count in ((Status.SOUND, 1), (Status.DAMAGED, 4)):
            frames = [frame for result, frame in pairs if result.status is status][:count]
            cases += [(f, trial.baselines[f.node, f.path] if commissioned else None) for f in frames]
    return cases
