from benchmarks.half_path import SOUND, called_sound, outcomes, shots, solved, spans_of
from piezowatch.assessment.bundle import load_bundle
from piezowatch_training.sweeps.workers import Workers


def test_the_slightest_damage_over_half_of_the_path_is_never_sound(tmp_path):
    by_baseline = outcomes(load_bundle("long_deck"), solved([shots(0, refinement=0.8)], tmp_path, Workers(1)))
    spans = spans_of(by_baseline["with"])
    assert called_sound(by_baseline["with"]) == 0
    # Without a baseline, slight damage between the patches can pass as sound: docs/lab.md has the share.
    assert "sound" not in by_baseline["without"].status[(spans != SOUND) & (spans != "middle")]
    for outcome in by_baseline.values():
        assert (outcome.status[spans == SOUND] == "sound").mean() > 0.9
