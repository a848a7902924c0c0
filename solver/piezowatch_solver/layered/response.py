"""The sensor's voltage: patches and strip are joined through the glue at each complex frequency."""

import math

import numpy as np
from numpy.typing import NDArray

from piezowatch_solver.layered.patch import patch_compliance
from piezowatch_solver.layered.strip import Complex
from piezowatch_solver.layered.wavenumbers import foot_compliance
from piezowatch_solver.specimen import Glue, Specimen

BLOCK = 24
"""Frequencies solved together: few enough to stay in the processor's cache and to share a wavenumber rule."""
PADDING = 1.25
"""The period of the Fourier series, in records."""


def simulate(specimen: Specimen, tolerance: float = 1e-5) -> NDArray[np.float64]:
    """Sensor volts at `specimen.record.time`. Each series is cut where its terms have fallen to `tolerance`."""
    nepers = -math.log(tolerance)
    record = specimen.record
    samples = math.ceil(PADDING * record.samples)
    period = samples / record.sample_rate
    # Whatever still rings after one period wraps round; the real part of s damps it first.
    damping = 0.75 * nepers / period
    terms = legendre_terms(specimen, nepers)
    blocks: list[Complex] = []
    energy = 0.0
    # Blocks are added until one holds nothing, or up to the record's sample rate.
    for first in range(0, samples - BLOCK + 1, BLOCK):
        s = damping + 2j * np.pi / period * np.arange(first, first + BLOCK)
        blocks.append(_transfer(specimen, s, terms, nepers) * specimen.drive.laplace(s))
        power = np.abs(blocks[-1]) ** 2
        energy += power.sum()
        if s[-1].imag > 4 * np.pi * specimen.drive.frequency and power.sum() < tolerance**2 * energy:
            break
    spectrum = np.concatenate(blocks)
    spectrum[0] /= 2
    spectrum[-BLOCK:] *= np.cos(np.linspace(0, np.pi / 2, BLOCK + 2)[1:-1]) ** 2
    damped = 2 * record.sample_rate * np.fft.ifft(spectrum, samples).real
    return np.asarray(damped[: record.samples] * np.exp(damping * record.time))


def legendre_terms(specimen: Specimen, nepers: float) -> int:
    """Enough for the traction's peaks at a foot's edges, which are sharpest for stiff glue on a thin, soft layer."""
    surface, width = specimen.layers[0].solid, specimen.patch.width
    thinness = min(max(width / specimen.layers[0].thickness / 1.5, 1.0), 4.0)
    stiffest = max(glue.shear_modulus / glue.thickness for glue in (specimen.actuator_glue, specimen.sensor_glue))
    sharpness = thinness * min(width * stiffest / surface.c44, 300.0)
    radians = np.pi * specimen.drive.frequency * width * math.sqrt(surface.density / surface.c44)
    return 2 * math.ceil(max(nepers * (1.0 + 0.22 * sharpness ** (1 / 3)), 1.5 * radians + 6) / 2)


def _transfer(specimen: Specimen, s: Complex, terms: int, nepers: float) -> Complex:
    """Sensor volts for a volt on the actuator. The unknowns are the glue's tractions on the strip."""
    own, across = foot_compliance(specimen, s, terms, nepers)
    shorted, per_volt, capacitance = patch_compliance(specimen.patch, tuple(s), terms)
    # With no net charge the sensor's voltage follows its traction, which stiffens it.
    sensitivity = per_volt / capacitance[:, None]
    floating = shorted - per_volt[:, :, None] * sensitivity[:, None, :]
    system = np.block([[own + shorted, across.mT], [across, own + floating]])
    diagonal = np.arange(4 * terms)
    glues = (specimen.actuator_glue, specimen.sensor_glue)
    system[:, diagonal, diagonal] += np.concatenate([glue_compliance(g, specimen.patch.width, terms) for g in glues])
    load = np.concatenate([per_volt, np.zeros_like(per_volt)], axis=1)
    traction = np.linalg.solve(system, load[:, :, None])[:, 2 * terms :, 0]
    return np.asarray((sensitivity * traction).sum(axis=1))


def glue_compliance(glue: Glue, width: float, terms: int) -> NDArray[np.float64]:
    norms = width / (2 * np.arange(terms) + 1)
    return np.concatenate([norms / glue.shear_modulus, norms / glue.normal_modulus]) * glue.thickness
