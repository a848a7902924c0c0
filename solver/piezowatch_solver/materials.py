"""Materials in plane strain and SI units. Axis 1 runs along the strip and axis 3 through it."""

from dataclasses import dataclass, replace
from typing import Self

VACUUM_PERMITTIVITY = 8.8541878128e-12


@dataclass(frozen=True)
class Solid:
    """An orthotropic solid with Rayleigh damping: `alpha` (1/s) on its mass and `beta` (s) on its stiffness."""

    c11: float
    c13: float
    c33: float
    c44: float
    density: float
    alpha: float = 0.0
    beta: float = 0.0

    @classmethod
    def isotropic(cls, youngs: float, poisson: float, density: float, alpha: float = 0.0, beta: float = 0.0) -> Self:
        shear = youngs / (2 * (1 + poisson))
        lame = 2 * shear * poisson / (1 - 2 * poisson)
        return cls(lame + 2 * shear, lame, lame + 2 * shear, shear, density, alpha, beta)

    def scaled(self, stiffness: float = 1.0, density: float = 1.0, beta: float = 1.0) -> Self:
        return replace(
            self,
            c11=self.c11 * stiffness,
            c13=self.c13 * stiffness,
            c33=self.c33 * stiffness,
            c44=self.c44 * stiffness,
            density=self.density * density,
            beta=self.beta * beta,
        )


@dataclass(frozen=True)
class Ceramic:
    """A piezoceramic poled along axis 3: stress constants in C/m² and clamped permittivities in F/m."""

    solid: Solid
    e31: float
    e33: float
    e15: float
    eps11: float
    eps33: float


PZT4 = Ceramic(
    Solid(c11=139e9, c13=74.3e9, c33=115e9, c44=25.6e9, density=7500.0),
    e31=-5.2,
    e33=15.1,
    e15=12.7,
    eps11=730 * VACUUM_PERMITTIVITY,
    eps33=635 * VACUUM_PERMITTIVITY,
)
