import numpy as np

from benchmarks.half_path import DAMAGE, SPANS, statuses


def test_damage_over_half_of_a_commissioned_path_is_not_sound():
    """Between the discs, a slight layer is within the weather's reach: docs/model.md has the shares."""
    with_baseline = np.array([statuses("deck", site)[0] for site in range(4)])
    assert "sound" not in with_baseline[:, [DAMAGE.index(damage) for damage in ((20, 20), (40, 15))]]
    assert "sound" not in with_baseline[:, 1:, list(SPANS).index("one end")]
