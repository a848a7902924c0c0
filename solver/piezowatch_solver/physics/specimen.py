"""Everything that one simulation needs, in SI units. Both solvers take a `Specimen`."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from piezowatch_solver.physics.materials import Ceramic, Solid
from piezowatch_solver.physics.pulses import Drive


@dataclass(frozen=True)
class Layer:
    thickness: float
    solid: Solid


@dataclass(frozen=True)
class Patch:
    """A disc whose diameter is `width`, or else a long strip that lies across the path."""

    width: float
    height: float
    ceramic: Ceramic
    disc: bool = False


@dataclass(frozen=True)
class Glue:
    """A massless spring between a patch and the slab: its moduli over its thickness."""

    thickness: float
    shear_modulus: float = 1.2e9
    normal_modulus: float = 5e9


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
    """Layers from the top down, unbounded sideways, under two equal patches `spacing` apart, centre to centre."""

    layers: tuple[Layer, ...]
    patch: Patch
    spacing: float
    actuator_glue: Glue
    sensor_glue: Glue
    drive: Drive
    record: Record
