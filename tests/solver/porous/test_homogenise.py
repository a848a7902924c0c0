"""Porous cells against the exact results for porous solids."""

import numpy as np
import pytest

from piezowatch_solver.physics.materials import Solid
from piezowatch_solver.porous import homogenise

POROSITIES = np.array([0, 0.1, 0.3, 0.5, 0.7])


def test_a_cell_without_pores_is_its_solid():
    stiffness = homogenise.Cell(8, 35, 0.3).stiffness(np.ones((8, 8, 8), bool))
    solid = Solid.isotropic(35, 0.3, 1)
    for isotropic in (True, False):
        moduli = homogenise.plane_moduli(stiffness, isotropic)
        assert moduli == pytest.approx((solid.c11, solid.c13, solid.c33, solid.c44), rel=1e-5)


def test_sheets_between_voids_carry_plane_stress_and_nothing_across():
    solid = np.ones((8, 8, 8), bool)
    solid[:, :, :2] = False
    moduli = homogenise.plane_moduli(homogenise.Cell(8, 35, 0.3).stiffness(solid), isotropic=False)
    assert moduli == pytest.approx((0.75 * 35 / (1 - 0.3**2), 0, 0, 0), abs=0.01)


@pytest.mark.parametrize("poisson", [0.1, 0.2, 0.35])
def test_one_pore_gives_the_dilute_limit(poisson):
    slopes = homogenise.lone_pore_slopes(homogenise.Cell(24, 35, poisson))
    assert slopes == pytest.approx(homogenise.dilute_slopes(poisson), rel=0.04)


@pytest.mark.parametrize("aspect", [1, 0.5])
def test_random_cells_weaken_within_the_hashin_shtrikman_bounds(aspect):
    stiffness = homogenise.random_cell(homogenise.Cell(20, 35, 0.2), POROSITIES, aspect, [1])
    bounds = homogenise.hashin_shtrikman(0.2, POROSITIES)
    for modulus, bound in zip(homogenise.bulk_and_shear(stiffness), bounds, strict=True):
        assert bound == pytest.approx((1 - POROSITIES) / (1 + POROSITIES))
        assert (modulus[1:] / modulus[0] < bound[1:]).all()
        assert modulus / modulus[0] == pytest.approx((1 - POROSITIES) ** 2, abs=0.05)
    c11, _, c33, _ = homogenise.plane_moduli(stiffness[2], isotropic=False)
    assert c33 / c11 == pytest.approx(1 if aspect == 1 else 0.65, abs=0.12)
