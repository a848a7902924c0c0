"""The transient solver against what theory says."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy.optimize import brentq, minimize_scalar
from scipy.sparse.linalg import eigsh, spsolve

from piezowatch_solver import fe
from piezowatch_solver.fe.grid import Axis, Grid
from piezowatch_solver.fe.member import member
from piezowatch_solver.fe.resolution import Resolution
from piezowatch_solver.fe.stepping import Stepper, respond
from piezowatch_solver.fe.system import System, patch_system, two_port
from piezowatch_solver.physics.forms import Matrix
from piezowatch_solver.physics.materials import Solid
from piezowatch_solver.physics.pulses import Drive
from piezowatch_solver.physics.specimen import Glue, Record
from piezowatch_solver.structure import load_structure
from piezowatch_solver.structure.sections import CERAMICS, Geometry

CONCRETE = Solid.isotropic(35e9, 0.2, 2400)
STRIP = load_structure("strip")
PZT4 = CERAMICS["PZT-4"].ceramic()


def even(length, elements, order):
    return Axis(np.linspace(0, length, elements + 1), np.full(elements, order))


def assembled(specimen, geometry):
    resolution = Resolution(specimen)
    return two_port(member(specimen, geometry, resolution), specimen, resolution)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_a_natural_frequency_converges_at_twice_the_order(order):
    # Lamé's mode of a free square of side a: pure shear, at ω = √2 π cs / a.
    exact = 2 * np.pi**2 * CONCRETE.c44 / CONCRETE.density
    counts, errors = (8, 16) if order == 1 else (4, 8), []
    for count in counts:
        grid = Grid(even(1, count, order), even(1, count, order))
        (found,) = eigsh(grid.stiffness(CONCRETE), 1, grid.mass(CONCRETE), sigma=exact * 1.001)[0]
        errors.append(found / exact - 1)
    assert np.log2(errors[0] / errors[1]) == pytest.approx(2 * order, abs=0.15)


@pytest.mark.parametrize("steps_a_period", [2, 4, 10])
def test_long_steps_follow_a_damped_oscillator_exactly(steps_a_period):
    drive, record, omega, decay = Drive(1.0, 1.0), Record(400, 40.0), 2 * np.pi * 1.3, 0.2
    system = System(*(Matrix([[value]]) for value in (1.0, 2 * decay, omega**2 + decay**2)))
    volts, _ = respond(Stepper(system, 2.0 * steps_a_period), np.ones(1), drive, record, 1e-6)
    fine = np.arange(0, 10, 1 / 2000)
    exact = (
        np.convolve(np.exp(-decay * fine) * np.sin(omega * fine) / omega, drive.volts(fine))[: len(fine) : 50] / 2000
    )
    assert np.abs(volts - exact).max() < 1e-3 * np.abs(exact).max()


@pytest.mark.parametrize("beta", [0, 3e-8])
def test_energy_is_kept_without_damping_and_only_falls_with_it(beta):
    specimen = STRIP.changed({"damping": {"beta_s": beta}, "spacing_mm": 8}).specimen(40, 0.2)
    # An absorbing end starts at the outermost feature, so a member with both ends in earshot has none.
    system, actuator = assembled(specimen, Geometry(ends_mm=(-8, 9)))
    system, load = system.driven_at(actuator)
    electric = np.flatnonzero(system.mass.diagonal() == 0)
    rows, energies = system.stiffness[electric], []
    for _, position, velocity in islice(Stepper(system, 2e6).kicked(load * (system.mass.diagonal() > 0)), 60):
        state = position.copy()
        state[electric] -= spsolve(rows[:, electric].tocsc(), rows @ state)
        energies.append(velocity @ system.mass @ velocity + state @ system.stiffness @ state)
    if beta:
        assert (np.diff(energies) < 0).all()
    else:
        assert np.array(energies) / energies[0] == pytest.approx(1, rel=1e-6)


def test_swapping_actuator_and_sensor_changes_nothing_for_the_same_charge():
    def sensed(specimen, geometry):
        system, actuator = assembled(specimen, geometry)
        charge = np.eye(1, system.mass.shape[0], actuator)[0] * 1e-9
        return respond(Stepper(system, 1.5e6), charge, specimen.drive, Record(200, 4e6), 1e-4)[0]

    forth = replace(STRIP.specimen(50, 0.3), sensor_glue=Glue(4e-5))
    back = replace(forth, actuator_glue=forth.sensor_glue, sensor_glue=forth.actuator_glue)
    geometry, mirrored = Geometry((-25, 31), (-5, 26)), Geometry((-31, 25), (-26, 5))
    volts = sensed(forth, geometry)
    assert np.linalg.norm(sensed(back, mirrored) - volts) < 1e-3 * np.linalg.norm(volts)
    assert np.linalg.norm(sensed(back, geometry) - volts) > 0.05 * np.linalg.norm(volts)


def test_pzt4_has_its_thickness_resonance_and_coupling():
    height = 2e-3
    grid = Grid(even(1e-4, 1, 1), even(height, 2, 6))
    system = patch_system(grid, PZT4)

    def lowest(unknowns):
        """With no motion along x, the patch is a slice of an endless plate."""
        stiffness, mass = (matrix.toarray()[unknowns, unknowns] for matrix in (system.stiffness, system.mass))
        n = grid.size
        condensed = stiffness[:n, :n] - stiffness[:n, n:] @ np.linalg.solve(stiffness[n:, n:], stiffness[n:, :n])
        return np.sqrt(np.sort(np.linalg.eigvals(np.linalg.solve(mass[:n, :n], condensed)).real)[1]) / (2 * np.pi)

    shorted, floating = lowest(slice(grid.size, -1)), lowest(slice(grid.size, None))
    stiffened = PZT4.solid.c33 + PZT4.e33**2 / PZT4.eps33
    assert floating == pytest.approx(np.sqrt(stiffened / PZT4.solid.density) / (2 * height), rel=1e-6)
    angle = np.pi / 2 * shorted / floating
    assert np.sqrt(angle / np.tan(angle)) == pytest.approx(0.51, abs=0.002)


def rayleigh_lamb(speed, omega, half, symmetric):
    k = omega / speed
    p, q = (np.sqrt(omega**2 * CONCRETE.density / c - k**2 + 0j) for c in (CONCRETE.c11, CONCRETE.c44))
    first, second = (q, p) if symmetric else (p, q)
    return (
        (q**2 - k**2) ** 2 * np.sin(first * half) / first * np.cos(second * half)
        + 4 * k**2 * second * np.sin(second * half) * np.cos(first * half)
    ).real


def misfit(speed, x_omega, amplitudes):
    """Of one wave each way, since the sensor reflects a little."""
    return np.linalg.lstsq(np.exp(1j * np.outer(x_omega, [-1, 1]) / speed), amplitudes)[1].sum()


def test_lamb_waves_travel_at_the_speeds_of_the_rayleigh_lamb_equations():
    plate = STRIP.changed({"thickness_mm": 4, "spacing_mm": 90, "damping": {"beta_s": 1e-8}})
    field = fe.Shot(plate.specimen()).wave_field(slice(None, None, 2))
    x, z = field.points.T
    between = np.abs(x) < 0.025
    top, bottom = (field.displacement[:, between & np.isclose(z, level)] for level in (0, -4e-3))
    x = x[between & np.isclose(z, 0)]
    omega = 2 * np.pi * 100e3
    # The faces move together along x in the symmetric mode, and along z in the antisymmetric one.
    modes = {True: ((top + bottom)[..., 0], (3000, 4000)), False: ((top + bottom)[..., 1], (1300, 2000))}
    for symmetric, (motion, bracket) in modes.items():
        amplitudes = np.exp(-1j * omega * field.time) @ motion
        found = minimize_scalar(misfit, bounds=bracket, args=(x * omega, amplitudes)).x
        expected = brentq(rayleigh_lamb, *bracket, args=(omega, 2e-3, symmetric))
        assert found == pytest.approx(expected, rel=0.003)


def test_absorbing_ends_echo_no_more_than_ends_too_far_to_hear():
    specimen = STRIP.specimen(30, 0.2)
    absorbed = fe.Shot(specimen).volts
    # Ends just within earshot leave no room for a sponge; an echo from them is still on its way at the record's end.
    far, near = (fe.Shot(specimen, Geometry(ends_mm=(-end, end))).volts for end in (258, 60))
    assert np.linalg.norm(absorbed - far) < 0.003 * np.linalg.norm(far)
    assert np.linalg.norm(absorbed - near) > 0.1 * np.linalg.norm(far)
