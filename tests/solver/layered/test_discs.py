import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from piezowatch_solver import layered
from piezowatch_solver.layered import discs
from piezowatch_solver.layered.tractions import terms_for
from piezowatch_solver.physics.specimen import Glue
from piezowatch_solver.structure import load_structure
from tests.solver.layered.plain_discs import DiscOnSlab

DECK = load_structure("deck")
SLAB = DECK.changed({"thickness_mm": 25, "spacing_mm": 60, "damage": {"depth_mm": [0, 20]}})
ORTHOTROPIC = {"c11_gpa": 42, "c13_gpa": 9.5, "c33_gpa": 30, "c44_gpa": 12}
OTHER = SLAB.changed({"concrete": ORTHOTROPIC, "patch": {"diameter_mm": 15, "height_mm": 1, "ceramic": "PZT-5H"}})


@pytest.mark.parametrize(
    ("specimen", "hertz"),
    [(SLAB.specimen(40, 5), 45e3), (replace(OTHER.specimen(), sensor_glue=Glue(3e-4)), 110e3)],
    ids=["damaged", "orthotropic, with other discs and unequal glue"],
)
def test_discs_agree_with_plain_axisymmetric_finite_elements(specimen, hertz):
    # The real part of s damps the echo of the round slab's rim.
    s = np.array([1.5e5 + 2j * np.pi * hertz])
    plain = DiscOnSlab(specimen, s[0], reach=0.17)
    charge, motion = plain.driven(specimen.actuator_glue)
    volts = plain.heard(specimen.sensor_glue, motion, specimen.spacing)
    assert discs.capacitance(specimen, s, terms_for(specimen, 11.5), 11.5)[0] == pytest.approx(charge, rel=2e-4, abs=0)
    assert layered.transfer(specimen, s)[0] == pytest.approx(volts, rel=2e-3, abs=0)


def test_a_sweeps_tolerance_keeps_discs_within_one_per_cent():
    specimen = DECK.specimen(55, 4)
    rough, fine = (layered.simulate(specimen, tolerance) for tolerance in (2e-3, 1e-5))
    assert np.linalg.norm(rough - fine) < 0.01 * np.linalg.norm(fine)
    assert np.abs(fine[specimen.record.time < 40e-6]).max() < 1e-3 * np.abs(fine).max()


def test_the_solver_compiles_where_no_cache_can_be_written():
    # numba is left only a place that it refuses for a plain file, which is what a read-only install comes to.
    nowhere = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    code = "from piezowatch_solver.layered.slab import _over; print(_over(2 + 0j).real, _over.stats.cache_path)"
    done = subprocess.run([sys.executable, "-c", code], env=nowhere, capture_output=True, text=True)
    assert done.stdout.split() == ["0.5", "None"], done.stderr
