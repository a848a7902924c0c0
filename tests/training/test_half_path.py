import pytest

from benchmarks.half_path import DAMAGE, SOUND, outcomes, shots, solved, spans_of
from piezowatch.assessment.bundle import load_bundle
from piezowatch_training.workers import Workers


@pytest.mark.parametrize(("damage", "spans"), [((10, 5), (0, 1, 1, 3)), ((10, 20), (0, 2, 2, 2))])
def test_slight_damage_over_half_of_the_path_is_never_sound(damage, spans, tmp_path):
    """Under either patch from 5 mm deep, and between the two from 20 mm: docs/lab.md gives the rest."""
    every_span = shots(DAMAGE.index(damage), refinement=0.8)
    volts = solved([[every_span[span] for span in spans]], tmp_path, Workers(1))
    outcome = outcomes(load_bundle("deck"), volts)["with"]
    control, sound = spans_of(outcome) == SOUND, outcome.status == "sound"
    assert not sound[~control].any()
    assert sound[control].mean() > 0.9
