"""Between the patches, slighter damage or a path without a baseline can pass as sound: docs/lab.md has the shares."""

import pytest

from benchmarks.half_path import DAMAGE, SOUND, outcomes, shots, solved, spans_of
from piezowatch.assessment.bundle import load_bundle
from piezowatch_training.workers import Workers


@pytest.mark.parametrize(
    ("damage", "spans", "baselines"),
    [
        pytest.param((10, 5), (0, 1, 1, 3), ("with", "without"), id="under either patch"),
        pytest.param((20, 5), (0, 2, 2, 2), ("with",), id="between the patches"),
    ],
)
def test_slight_damage_over_half_of_the_path_is_never_sound(damage, spans, baselines, tmp_path):
    every_span = shots(DAMAGE.index(damage), refinement=0.8)
    volts = solved([[every_span[span] for span in spans]], tmp_path, Workers(1))
    for outcome in map(outcomes(load_bundle("deck"), volts).get, baselines):
        control, sound = spans_of(outcome) == SOUND, outcome.status == "sound"
        assert not sound[~control].any()
        assert sound[control].mean() > 0.9
