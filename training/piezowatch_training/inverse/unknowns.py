"""What a waveform depends on, as one vector, and the waveform's derivatives. `design` and `calibrate` stand on this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self, TypeVar

import numpy as np
from msgspec import structs, to_builtins
from numpy.typing import NDArray
from scipy import fft

from piezowatch.waveform.resample import Window
from piezowatch_solver.physics.specimen import Layer, Specimen
from piezowatch_solver.structure import PorousLayer, Structure, sections
from piezowatch_training.field.receiver import Receiver
from piezowatch_training.sweeps.sweep import solve

Real = NDArray[np.float64]
Material = TypeVar("Material", bound=sections.Material)

STEP = 1e-6
"""So small that a difference hardly ever straddles one of the solver's changes of mesh or rule."""
BAND = 3.0
"""In drive frequencies."""


class Unknown(IntEnum):
    """Most are logs of the ratio to the structure's own value, and DENSITY leaves the speed as it is.

    POISSON is added to the ratio. POROSITY is in % and DEPTH in mm. SOFTENING is a further power of (1 − p) in the
    porosity law. DELAY is in periods of the drive, and the filters' corners are logs of the ratio to its frequency.
    """

    SPEED, POISSON, DENSITY, DAMPING, THICKNESS, SPACING, GLUE = range(7)
    POROSITY, DEPTH, SOFTENING, DAMAGE_DAMPING = range(7, 11)
    DELAY, HIGH_PASS, LOW_PASS = range(11, 14)


MEMBER = tuple(Unknown)[: Unknown.POROSITY]
RECEIVER = tuple(Unknown)[Unknown.DELAY :]
MEMBER_SPREAD = (0.05, 0.0144, 0.02, 0.26, 0.019, 0.004, 0.33)
"""Standard deviations over the installations that training draws. GLUE is the mean of the two patches'."""


def field_conditions(structure: Structure) -> tuple[Real, Real]:
    """The mean and the standard deviation of the unknowns over installations on sound concrete."""
    receivers = Receiver.draw(structure.pulse, np.random.default_rng(0), 1000)
    frequency = structure.pulse.frequency
    corners = np.log([receivers.high_pass_hz / frequency, receivers.low_pass_hz / frequency])
    drawn = np.vstack([receivers.delay_s * frequency, corners])
    mean, spread = np.zeros((2, len(Unknown)))
    mean[list(RECEIVER)], spread[list(RECEIVER)] = drawn.mean(axis=1), drawn.std(axis=1)
    spread[list(MEMBER)] = MEMBER_SPREAD
    return mean, spread


def scaled(material: Material, stiffness: float, density: float, poisson: float = 0.0) -> Material:
    """An orthotropic material has no one Poisson ratio: its shear modulus moves as an isotropic one's would."""
    keys = (*sections.ISOTROPIC_KEYS[:1], *sections.ORTHOTROPIC_KEYS)
    changes = {key: value * stiffness for key in keys if (value := getattr(material, key)) is not None}
    if material.poisson is None:
        changes["c44_gpa"] *= math.exp(-2 * poisson)
    else:
        changes["poisson"] = min(max(material.poisson + poisson, -0.9), 0.49)
    return structs.replace(material, density_kg_m3=material.density_kg_m3 * density, **changes)


def adjusted(structure: Structure, values: Real) -> Structure:
    """The structure with the unknowns of its member. All of its layers change alike."""
    speed, _, density, damping, thickness, spacing, glue = np.exp(values[list(MEMBER)]).tolist()
    factors = speed**2 * density, density, float(values[Unknown.POISSON])
    layers = tuple(
        structs.replace(scaled(layer, *factors), thickness_mm=layer.thickness_mm * thickness)
        for layer in structure.layers or ()
    )
    changes: dict[str, object] = {
        "damping": {"beta_s": structure.damping.beta_s * damping},
        "spacing_mm": structure.spacing_mm * spacing,
        "glue": {"thickness_mm": structure.glue.thickness_mm * glue},
    }
    if structure.thickness_mm:
        concrete = scaled(structure.concrete or sections.CONCRETE, *factors)
        changes |= {"concrete": concrete, "thickness_mm": structure.thickness_mm * thickness}
    else:
        changes |= {"layers": layers}
    return structure.changed(to_builtins(changes))


@dataclass(frozen=True)
class Forward:
    """From the unknowns to the window that a receiver of unit gain hears."""

    structure: Structure
    window: Window

    @classmethod
    def of(cls, structure: Structure, until_s: float = math.inf, rate_hz: float = math.inf) -> Self:
        """From the gate on, as far as the structure's record and a recording's end and rate allow."""
        record, pulse = structure.sampling, structure.pulse
        end_s = min(0.94 * record.duration, until_s)
        band_hz = min(BAND * pulse.frequency, min(rate_hz, record.sample_rate) / 2.2)
        samples = min(max(round(2 * band_hz * (end_s - structure.gate)), 16), 1024)
        return cls(structure, Window(structure.gate, end_s, samples, drift_per_s=1.5 * pulse.frequency))

    def __call__(self, values: Real) -> Real:
        return self.derivatives(values, ())[0]

    def volts(self, values: Real) -> Real:
        """At the sensor, on the structure's own sampling."""
        return solve(self.structure, self._specimen(values))

    def derivatives(self, values: Real, by: Sequence[Unknown]) -> tuple[Real, Real]:
        """The window, and its derivative by each unknown, as columns."""
        record, volts = self.structure.sampling, self.volts(values)
        spectrum = fft.rfft(volts, 2 * record.samples)
        cycles = 1j * fft.rfftfreq(2 * record.samples, self.structure.pulse.frequency / record.sample_rate)
        high, low = (cycles / math.exp(values[corner]) for corner in (Unknown.HIGH_PASS, Unknown.LOW_PASS))
        receiver = high / ((1 + high) * (1 + low)) * np.exp(-2 * np.pi * cycles * values[Unknown.DELAY])
        exact = dict(zip(RECEIVER, (-2 * np.pi * cycles, -1 / (1 + high), low / (1 + low)), strict=True))
        spectra = [spectrum]
        for unknown in by:
            if unknown in exact:
                spectra.append(exact[unknown] * spectrum)
            else:
                nudged = self.volts(values + STEP * np.eye(len(values))[unknown])
                spectra.append(fft.rfft((nudged - volts) / STEP, 2 * record.samples))
        windows = self.window.of_rows(fft.irfft(receiver * np.array(spectra)), record.sample_rate).astype(np.float64)
        return windows[0], windows[1:].T

    def _specimen(self, values: Real) -> Specimen:
        def decayed(layer: Layer) -> Layer:
            if not isinstance(layer, PorousLayer):
                return layer
            stiffness = (1 - layer.porosity) ** values[Unknown.SOFTENING]
            return replace(layer, solid=layer.solid.scaled(stiffness, beta=math.exp(values[Unknown.DAMAGE_DAMPING])))

        member, nominal = adjusted(self.structure, values).specimen(), self.structure.specimen()
        depth = min(values[Unknown.DEPTH] / 1e3, sum(layer.thickness for layer in member.layers))
        layers = self.structure.damaged(member.layers, [(depth, values[Unknown.POROSITY] / 100)])
        # The ceramic's damping follows in steps, so that the solver can keep the patch's response.
        ceramic = nominal.patch.ceramic
        ceramic = replace(ceramic, solid=ceramic.solid.scaled(beta=math.exp(round(4 * values[Unknown.DAMPING]) / 4)))
        patch = replace(nominal.patch, ceramic=ceramic)
        return replace(member, layers=tuple(map(decayed, layers)), patch=patch, record=nominal.record)
