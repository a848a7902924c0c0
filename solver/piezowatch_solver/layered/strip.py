"""The strip's surface compliance at one wavenumber and complex frequency.

With ux = U sin kx and uz = W cos kx, the equations of motion through a layer are a' = A b and b' = B a, where
a = (U, σzz) and b = (W, σxz). Each layer is therefore one exact element, whatever its thickness: its stiffness
follows from tanh √(AB) for motions even and odd about its mid-plane. Layers are condensed from the bottom up.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from piezowatch_solver.specimen import Layer

Complex = NDArray[np.complex128]
Symmetric = tuple[Complex, Complex, Complex]
"""The xx, xz and zz entries of a symmetric 2 × 2 matrix."""


def surface_compliance(layers: Sequence[Layer], s: Complex, k: NDArray[np.float64]) -> Symmetric:
    """Displacement of the top face for a unit traction on it (m/Pa), as arrays of [s, k]."""
    xx, xz, zz = _element(layers[-1], s, k, None)
    for layer in layers[-2::-1]:
        xx, xz, zz = _element(layer, s, k, (xx, xz, zz))
    scale = 1 / (xx * zz - xz * xz)
    return zz * scale, -xz * scale, xx * scale


def _element(layer: Layer, s: Complex, k: NDArray[np.float64], below: Symmetric | None) -> Symmetric:
    """The stiffness of a layer's top face when its bottom face rests on `below`."""
    even, odd = _half_stiffnesses(layer, s, k)
    xx, xz, zz = (e + o for e, o in zip(even, odd, strict=True))
    dxx, dxz, dzz = (e - o for e, o in zip(even, odd, strict=True))
    # The bottom face is the top one in a mirror, which flips the sign of xz.
    bxx, bxz, bzz = (xx, xz, zz) if below is None else (xx + below[0], xz - below[1], zz + below[2])
    scale = 1 / (bxx * bzz - bxz * bxz)
    first = (bzz * dxx - bxz * dxz) * scale, (bxx * dxz - bxz * dxx) * scale
    second = (bzz * dxz - bxz * dzz) * scale, (bxx * dzz - bxz * dxz) * scale
    xx -= dxx * first[0] + dxz * first[1]
    xz -= dxx * second[0] + dxz * second[1]
    zz -= dxz * second[0] + dzz * second[1]
    return xx, xz, zz


def _half_stiffnesses(layer: Layer, s: Complex, k: NDArray[np.float64]) -> tuple[Symmetric, Symmetric]:
    """Half the top face's stiffness in motions that are even, and odd, about the mid-plane."""
    solid = layer.solid
    viscous = (1 + solid.beta * s)[:, None]
    inertia = (solid.density * s * (s + solid.alpha))[:, None] / viscous
    k2, ratio = k * k, solid.c13 / solid.c33
    shear = inertia / solid.c44 + k2  # −det A
    pressure = inertia / solid.c33 + k2 * (solid.c11 / solid.c33)  # −det B
    # The trace of AB exceeds shear + pressure by this much, which is zero in an isotropic solid.
    anisotropy = (solid.c11 - solid.c13 * ratio) / solid.c44 - 2 * ratio - 1 - solid.c11 / solid.c33
    first, second = shear, pressure
    if abs(anisotropy) > 1e-12:
        mean = (shear + pressure + anisotropy * k2) / 2
        split = _sqrt(((shear - pressure) / 2) ** 2 + anisotropy * k2 * (mean - anisotropy * k2 / 4))
        first, second = mean + split, mean - split
    t1, t2 = _tanh_over_root(first, layer.thickness / 2), _tanh_over_root(second, layer.thickness / 2)
    slope = (t1 - t2) / (first - second)
    level, product = t1 + slope * second, t1 * t2
    sloped_pressure, sloped_shear = slope * pressure, slope * shear
    even = (viscous * solid.c33 / 2) / (level - sloped_pressure * (solid.c33 / solid.c44))
    odd = (viscous * solid.c44 / 2) / (level - sloped_shear * (solid.c44 / solid.c33))
    return (
        (even * pressure * product, even * (level * ratio + sloped_pressure) * k, even),
        (odd, odd * (level + sloped_shear * ratio) * -k, odd * shear * product),
    )


def _tanh_over_root(square: Complex, depth: float) -> Complex:
    """tanh(q·depth) / q for q² = `square`. Real functions are vectorised in NumPy, and complex ones are not."""
    root = _sqrt(square)
    real, imaginary = np.tanh(root.real * depth), np.tan(root.imag * depth)
    return _complex(real, imaginary) / (_complex(1.0, real * imaginary) * root)


def _sqrt(z: Complex) -> Complex:
    """Either square root, several times faster than `np.sqrt`."""
    larger = np.sqrt((np.abs(z) + np.abs(z.real)) / 2)
    smaller = z.imag / (2 * larger)
    positive = z.real > 0
    return _complex(np.where(positive, larger, smaller), np.where(positive, smaller, larger))


def _complex(real: NDArray[np.float64] | float, imaginary: NDArray[np.float64]) -> Complex:
    z = np.empty(imaginary.shape, np.complex128)
    z.real, z.imag = real, imaginary
    return z
