"""The layered solver against theory and against itself. test_solvers_agree.py sets it beside finite elements."""

import numpy as np
import pytest

from piezowatch_solver.layered import simulate
from piezowatch_solver.layered.slab import surface_compliance
from piezowatch_solver.physics.materials import Solid
from piezowatch_solver.physics.specimen import Layer
from piezowatch_solver.structure import load_structure

CONCRETE = Solid.isotropic(35e9, 0.2, 2400)
DECK = load_structure("long_deck")


def error(volts, reference):
    return np.linalg.norm(volts - reference) / np.linalg.norm(reference)


def test_short_waves_see_a_static_half_space():
    k = np.array([2e3, 2e4])
    xx, xz, zz = surface_compliance([Layer(0.2, CONCRETE)], np.array([1e4 + 0j]), k)
    assert xx[0] == pytest.approx(0.8 / (CONCRETE.c44 * k), rel=1e-4)
    assert zz[0] == pytest.approx(0.8 / (CONCRETE.c44 * k), rel=1e-4)
    assert abs(xz[0]) == pytest.approx(0.3 / (CONCRETE.c44 * k), rel=1e-4)


def test_a_thick_strip_resonates_at_the_rayleigh_speed():
    omega, ratios = 2 * np.pi * 100e3, np.linspace(0.8, 0.99, 1901)
    k = omega / (ratios * np.sqrt(CONCRETE.c44 / CONCRETE.density))
    _, _, zz = surface_compliance([Layer(1.0, CONCRETE)], np.array([10 + 1j * omega]), k)
    assert ratios[np.abs(zz[0]).argmax()] == pytest.approx(0.9110, abs=2e-4)


@pytest.mark.parametrize("solid", [CONCRETE, Solid(50e9, 8e9, 20e9, 9e9, 2000, alpha=1e3, beta=5e-8)])
def test_cutting_a_layer_in_pieces_changes_nothing(solid):
    s, k = 1e4 + 2j * np.pi * np.array([0, 30e3, 200e3]), np.geomspace(1, 3e3, 50)
    whole = surface_compliance([Layer(0.1, solid)], s, k)
    pieces = surface_compliance([Layer(thickness, solid) for thickness in (0.001, 0.029, 0.07)], s, k)
    np.testing.assert_allclose(pieces, whole, rtol=1e-6, atol=1e-22)


def test_nothing_arrives_before_the_pressure_wave():
    specimen = DECK.specimen()
    volts = simulate(specimen)
    assert np.abs(volts[specimen.record.time < 40e-6]).max() < 2e-4 * np.abs(volts).max()


def test_the_error_falls_with_the_tolerance():
    specimen = DECK.specimen(55, 4)
    reference = simulate(specimen, 1e-6)
    coarse, fine = (error(simulate(specimen, tolerance), reference) for tolerance in (1e-3, 1e-5))
    assert fine < 5e-4 < coarse < 1e-2
