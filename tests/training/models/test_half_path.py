import numpy as np

from benchmarks.half_path import DAMAGE, statuses
from piezowatch_solver.structure import load_structure


def test_damage_over_half_of_a_commissioned_path_is_never_sound_once_it_would_warn():
    warned = [load_structure("deck").alarms.warns(*damage) for damage in DAMAGE]
    with_baseline = np.array([statuses("deck", site)[0] for site in range(4)])
    assert sum(warned) == 4
    assert "sound" not in with_baseline[:, warned]
