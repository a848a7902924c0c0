"""Everything that one simulation needs, in SI units. Both solvers take a `Specimen`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from piezowatch_solver.materials import Ceramic, Solid


@dataclass(frozen=True)
class Layer:
    thickness: float
    solid: Solid


@dataclass(frozen=True)
class Patch:
    width: float
    height: float
    ceramic: Ceramic


@dataclass(frozen=True)
class Glue:
    """A massless spring between a patch and the strip: its moduli over its thickness."""

    thickness: float
    shear_modulus: float = 1.2e9
    normal_modulus: float = 5e9


@dataclass(frozen=True)
class Drive:
    """The actuator's voltage: `half_waves` of a sine from time zero, then nothing."""

    frequency: float
    amplitude: float = 100.0
    half_waves: int = 3

    @property
    def duration(self) -> float:
        return self.half_waves / (2 * self.frequency)

    def volts(self, time: NDArray[np.float64]) -> NDArray[np.float64]:
        driving = (time >= 0) & (time <= self.duration)
        return np.where(driving, self.amplitude * np.sin(2 * np.pi * self.frequency * time), 0.0)

    def laplace(self, s: NDArray[np.complex128]) -> NDArray[np.complex128]:
        """The Laplace transform of `volts`."""
        omega = 2 * np.pi * self.frequency
        ending = (-1.0) ** self.half_waves * np.exp(-s * self.duration)
        return np.asarray(self.amplitude * omega * (1 - ending) / (s**2 + omega**2))


@dataclass(frozen=True)
class Record:
    samples: int
    sample_rate: float

    @property
    def duration(self) -> float:
        return self.samples / self.sample_rate

    @property
    def time(self) -> NDArray[np.float64]:
        return np.arange(self.samples, dtype=np.float64) / self.sample_rate


@dataclass(frozen=True)
class Specimen:
    """Layers from the top down, unbounded along x, under two equal patches `spacing` apart, centre to centre."""

    layers: tuple[Layer, ...]
    patch: Patch
    spacing: float
    actuator_glue: Glue
    sensor_glue: Glue
    drive: Drive
    record: Record
