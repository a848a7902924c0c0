"""Materials in SI units. Axis 1 runs along the path and axis 3 through the slab."""

import math
from dataclasses import dataclass, replace
from typing import Self

VACUUM_PERMITTIVITY = 8.8541878128e-12


@dataclass(frozen=True)
class Solid:
    """An orthotropic solid with Rayleigh damping: `alpha` (1/s) on its mass and `beta` (s) on its stiffness.

    Under discs it is the same in every level direction, and `c12` is c11 − 2 c44 unless it is given.
    """

    c11: float
    c13: float
    c33: float
    c44: float
    density: float
    alpha: float = 0.0
    beta: float = 0.0
    c12: float | None = None

    @classmethod
    def isotropic(cls, youngs: float, poisson: float, density: float, alpha: float = 0.0, beta: float = 0.0) -> Self:
        shear = youngs / (2 * (1 + poisson))
        lame = 2 * shear * poisson / (1 - 2 * poisson)
        return cls(lame + 2 * shear, lame, lame + 2 * shear, shear, density, alpha, beta)

    @property
    def poisson(self) -> float:
        """With `youngs`, it describes the isotropic solid that is most like this one."""
        return self.c13 / (self.c13 + math.sqrt(self.c11 * self.c33))

    @property
    def youngs(self) -> float:
        return 2 * self.c44 * (1 + self.poisson)

    @property
    def c66(self) -> float:
        return self.c44 if self.c12 is None else (self.c11 - self.c12) / 2

    def scaled(self, stiffness: float = 1.0, density: float = 1.0, beta: float = 1.0) -> Self:
        return replace(
            self,
            c11=self.c11 * stiffness,
            c13=self.c13 * stiffness,
            c33=self.c33 * stiffness,
            c44=self.c44 * stiffness,
            c12=self.c12 and self.c12 * stiffness,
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
