"""A sweep's folder goes on only with the sweep that made it."""

import numpy as np
import pytest

from piezowatch.errors import InputError
from piezowatch_solver.structure import load_structure
from piezowatch_training.field import sites, weather
from piezowatch_training.sweeps.sweep import Stream, sweep
from piezowatch_training.sweeps.workers import Workers

PLAIN = load_structure("deck").changed({"field": {"scatter_pct": [0, 0]}})


def solves(folder, count=6, structure=PLAIN, seed=0):
    return sweep(structure, Stream(seed=seed), count, folder, Workers(1))


def test_a_sweep_extends_without_redoing(tmp_path):
    before, written = solves(tmp_path, 365).response, min(tmp_path.glob("0*.npz")).stat().st_mtime_ns
    after = solves(tmp_path, 374).response
    assert len(np.unique(after, axis=0)) == 374
    assert np.array_equal(after[:365], before)
    assert min(tmp_path.glob("0*.npz")).stat().st_mtime_ns == written


@pytest.mark.parametrize("other", [{"structure": PLAIN.changed({"thickness_mm": 120})}, {"seed": 1}])
def test_anothers_folder_is_refused_with_or_without_its_record(tmp_path, other):
    solves(tmp_path)
    with pytest.raises(InputError, match="another structure"):
        solves(tmp_path, **other)
    (tmp_path / "sweep.json").unlink()
    with pytest.raises(InputError, match=r"no sweep\.json"):
        solves(tmp_path, **other)


def test_solves_that_todays_code_would_not_make_are_refused(tmp_path, monkeypatch):
    solves(tmp_path)
    monkeypatch.setattr(sites, "REFERENCE_C", weather.REFERENCE_C + 5)
    with pytest.raises(InputError, match="would not make"):
        solves(tmp_path)
