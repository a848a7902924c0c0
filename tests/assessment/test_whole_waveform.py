"""The shipped `deck` model on fresh simulations."""

import numpy as np
import pytest
from msgspec.structs import replace

from piezowatch.assessment.assess import assess
from piezowatch.assessment.baseline import Baseline
from piezowatch.assessment.bundle import load_bundle
from piezowatch.demo import shots
from piezowatch_solver.structure import load_structure
from piezowatch_training.field import nodes
from piezowatch_training.field.installations import State, draw_installation
from piezowatch_training.models.whole_waveform import trials
from piezowatch_training.models.whole_waveform.scores import score
from piezowatch_training.sweeps.sweep import solve_life
from piezowatch_training.sweeps.workers import Workers

DECK = load_structure("deck")


@pytest.fixture(scope="module")
def bundle():
    return load_bundle("deck")


@pytest.fixture(scope="module")
def lives():
    return trials.simulate_lives(DECK, trials.usual_life, 80, (11, 6), Workers(1))


def shot(concrete=shots.WARNING, seq=5, **options):
    return shots.shot("n", seq=seq, boot=1, concrete=concrete, **options)


def result(bundle, frame, baseline=None):
    baseline = baseline or Baseline(tuple(shot(shots.SOUND, seq) for seq in (0, 1)))
    return assess(bundle, [frame], {("n", "a"): baseline})[0]


def test_accuracy_and_coverage_hold_on_fresh_installations(bundle, lives):
    scores = score(bundle, DECK, trials.Trial.of(DECK, lives, np.random.default_rng(0)), None)
    for condition, limit in (("commissioned", 0.45), ("uncommissioned", 0.65), ("commissioned, no temperature", 0.5)):
        uniform = scores[condition]["uniform"]
        assert uniform["porosity_pct_mae"] < limit
        assert uniform["depth_mm_mae"] < 0.35
        assert min(uniform["porosity_pct_coverage"], uniform["depth_mm_coverage"]) > 0.82
        assert scores[condition]["sound"]["sound"] > 0.96


def test_cracks_are_unexplained_though_the_model_never_saw_one(bundle):
    lives = trials.simulate_lives(DECK, trials.delaminated_life, 20, (11, 7), Workers(1))
    statuses = [r.status for r in trials.Trial.of(DECK, lives, np.random.default_rng(0)).results(bundle)[1::2]]
    assert "sound" not in statuses
    assert statuses.count("unexplained") >= 18


def test_failing_glue_is_a_bad_signal_and_not_damage(bundle):
    rng = np.random.default_rng(3)
    life = solve_life(DECK, draw_installation(DECK, rng), [State(), State(sensor_glue=1.5), State(sensor_glue=6)])
    trial = trials.Trial.of(DECK, [life], rng)
    _, aged, failing = trial.results(bundle)
    assert aged.status == "sound"
    assert failing.status == "bad_signal"
    assert "glue" in failing.reason
    assert failing.porosity_pct is None


def test_polarity_gain_and_pretrigger_do_not_matter(bundle):
    frame = shot()
    expected = result(bundle, frame)
    for changed in (
        replace(frame, samples=-frame.samples),
        replace(frame, samples=frame.samples[int(frame.pretrigger_samples) :], pretrigger_samples=0),
        replace(frame, volts_per_count=frame.volts_per_count * 2),
    ):
        assert result(bundle, changed).porosity_pct == pytest.approx(expected.porosity_pct, abs=1)


def test_a_collapse_of_gain_is_a_fault_unless_the_drive_fell_too(bundle):
    baseline = Baseline(tuple(replace(shot(shots.SOUND, seq), drive_v=100.0) for seq in (0, 1)))
    weak = shot(shots.SOUND)
    weak = replace(weak, volts_per_count=weak.volts_per_count / 4)
    assert result(bundle, replace(weak, drive_v=100.0), baseline).status == "bad_signal"
    assert result(bundle, replace(weak, drive_v=25.0), baseline).status == "sound"


@pytest.mark.parametrize("sentinel", [-127.0, 85.0])
def test_a_faulty_thermometer_counts_as_none(bundle, sentinel):
    faulty, absent = (result(bundle, replace(shot(), temperature_c=reading)) for reading in (sentinel, None))
    assert faulty.porosity_pct == absent.porosity_pct


def test_without_a_baseline_it_says_so_and_is_less_sure(bundle):
    (alone,), commissioned = assess(bundle, [shot()], {}), result(bundle, shot())
    assert not alone.commissioned
    assert (
        alone.porosity_pct_high - alone.porosity_pct_low
        > commissioned.porosity_pct_high - commissioned.porosity_pct_low
    )


def test_a_baseline_on_damaged_concrete_does_not_hide_the_damage(bundle):
    got = result(bundle, shot(), Baseline((shot(seq=0), shot(seq=1))))
    assert got.porosity_pct == pytest.approx(shots.WARNING.porosity_pct, abs=1.5)


def test_an_unusable_baseline_is_named(bundle):
    got = result(bundle, shot(), Baseline((shot(unplugged=True),)))
    assert got.status == "bad_signal"
    assert "commission the path again" in got.reason


def test_intervals_widen_with_noise_and_still_cover(bundle, lives, monkeypatch):
    def uniform(noise):
        monkeypatch.setattr(nodes, "NOISE", noise)
        trial = trials.Trial.of(DECK, lives, np.random.default_rng(1))
        return score(bundle, DECK, trial, None)["commissioned"]["uniform"]

    usual, noisy = uniform(0.01), uniform(0.04)
    for name in ("porosity_pct", "depth_mm"):
        assert noisy[f"{name}_width"] > 1.5 * usual[f"{name}_width"]
        assert noisy[f"{name}_coverage"] > 0.82
