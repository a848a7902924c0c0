"""Each solver checks the other. They share materials and weak forms, and no mesh or treatment of time."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from piezowatch_solver.errors import StructureError
from piezowatch_solver.physics.specimen import Glue
from piezowatch_solver.simulation import chosen_method, simulate
from piezowatch_solver.structure import load_structure

EXAMPLES = Path(__file__).parents[2] / "examples"
STRIPS = {"patch": {"width_mm": 20}}
SMALL = STRIPS | {"thickness_mm": 50, "spacing_mm": 80, "record": {"samples": 300}}
DECK, STRIP = load_structure("long_deck"), load_structure("strip")
SLAB = DECK.changed(SMALL)


def uniform(structure, porosity, depth):
    return structure, structure.specimen(porosity, depth)


CASES = {
    "strip": uniform(STRIP, 60, 0.25),
    "long_deck": uniform(DECK, 35, 12),
    "sound": uniform(SLAB, 0, 0),
    "thin soft skin": uniform(SLAB, 80, 1),
    "graded": (
        SLAB,
        replace(SLAB.specimen(), layers=SLAB.damaged(SLAB.sound_layers, [(4e-3, p) for p in (0.6, 0.45, 0.3, 0.1)])),
    ),
    "anisotropic layers": uniform(
        load_structure(EXAMPLES / "overlay.yaml").changed(STRIPS | {"record": {"samples": 400}}), 30, 32
    ),
    "anisotropic table": uniform(load_structure(EXAMPLES / "flat_pores.yaml").changed(SMALL), 55, 10),
    "unequal glue": (SLAB, replace(SLAB.specimen(20, 8), actuator_glue=Glue(4e-5), sensor_glue=Glue(6e-4))),
    "damping on the mass": uniform(SLAB.changed({"damping": {"alpha_per_s": 3e4}}), 20, 8),
    "hann": uniform(SLAB.changed({"drive": {"shape": "hann", "half_waves": 6}}), 20, 8),
    "square": uniform(SLAB.changed({"drive": {"shape": "square", "half_waves": 3}}), 20, 8),
    "one square half-wave on another ceramic": uniform(
        SLAB.changed({"drive": {"shape": "square", "half_waves": 1}, "patch": {"ceramic": "PZT-5H"}}), 0, 0
    ),
    "a drive far below the patch's resonance": uniform(
        STRIP.changed({"drive": {"frequency_khz": 30}, "record": {"samples": 100}}), 30, 0.2
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_solvers_agree_to_one_per_cent(case):
    by_fe, by_layers = (simulate(*CASES[case], method) for method in ("fe", "layered"))
    assert np.linalg.norm(by_fe - by_layers) < 0.01 * np.linalg.norm(by_layers)


def test_the_layered_solver_is_the_default_only_where_it_applies():
    kerb = load_structure(EXAMPLES / "kerb.yaml")
    assert (chosen_method(DECK), chosen_method(DECK, "fe"), chosen_method(kerb)) == ("layered", "fe", "fe")
    with pytest.raises(StructureError, match="kerb: the layered solver needs an unbounded"):
        simulate(kerb, kerb.specimen(), "layered")
