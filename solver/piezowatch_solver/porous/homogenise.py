"""Effective moduli of a porous solid, by finite elements on random periodic cells in three dimensions.

Pores are overlapping spheroids in a cube of trilinear voxels. Stiffnesses are 6 × 6, in Voigt's order
(11, 22, 33, 23, 13, 12), and in the units of the Young's modulus that is given.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import fft, sparse
from skfem import Basis, ElementHex1, ElementVector, MeshHex
from skfem.models.elasticity import lame_parameters, linear_elasticity

from piezowatch_solver.errors import StructureError
from piezowatch_solver.physics.forms import Real

Single = NDArray[np.float32]
VOIGT = ((0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1))
PORE_RADIUS = 1 / 8
"""In sides of the cell."""


class Cell:
    """A periodic cube of `voxels` a side, of an isotropic solid."""

    def __init__(self, voxels: int, youngs: float, poisson: float) -> None:
        self.shape = (voxels,) * 3
        self._youngs = youngs
        basis = Basis(MeshHex(), ElementVector(ElementHex1()))
        self._element = linear_elasticity(*lame_parameters(1.0, poisson)).assemble(basis).toarray().astype(np.float32)
        corners = basis.mesh.p.astype(int)
        nodes = np.ravel_multi_index(
            tuple(np.indices(self.shape).reshape(3, 1, -1) + corners[:, :, None]), self.shape, mode="wrap"
        )
        self._dofs = (3 * nodes[:, None] + np.arange(3)[:, None]).reshape(24, -1)
        # A voxel's displacements under each of the six unit strains.
        affine = np.zeros((8, 3, 6), np.float32)
        for load, (i, j) in enumerate(VOIGT):
            affine[:, i, load] = corners[j]
        self._affine = affine.reshape(24, 1, 6)
        # The solid without pores is a convolution, which the Fourier transform inverts: it preconditions every cell.
        kick = np.eye(3 * voxels**3, 3, dtype=np.float32)
        stencil = self._scatter(self._dofs) @ self._forces(kick[self._dofs])
        symbol = fft.rfftn(stencil.reshape(*self.shape, 3, 3), axes=(0, 1, 2)).real
        symbol[0, 0, 0] = np.eye(3)
        self._compliance = np.linalg.inv(symbol).astype(np.float32)
        self._compliance[0, 0, 0] = 0

    def stiffness(self, solid: NDArray[np.bool_]) -> Real:
        """Mean stress for each mean strain, where only these voxels are solid. Conjugate gradients solve all six."""
        dofs = self._dofs[:, solid.ravel()]
        scatter = self._scatter(dofs)
        residual = -(scatter @ self._forces(np.broadcast_to(self._affine, (*dofs.shape, 6))))
        ripple, direction, previous = np.zeros_like(residual), np.zeros_like(residual), np.ones(6, np.float32)
        energy = dofs.shape[1] * _dot(self._affine[:, 0], self._forces(self._affine))
        for _ in range(2000):
            guess = self._precondition(residual)
            size = _dot(residual, guess)
            if (size <= 2e-5 * energy + 1e-9 * solid.size).all():
                local = ripple[dofs] + self._affine
                work = local.reshape(-1, 6).T.astype(float) @ self._forces(local)
                return np.asarray(self._youngs * work / solid.size)
            direction *= size / (previous + 1e-30)
            direction += guess
            force = scatter @ self._forces(direction[dofs])
            step = size / (_dot(direction, force) + 1e-30)
            ripple += step * direction
            residual -= step * force
            energy, previous = energy - step * size, size
        raise StructureError("a porous cell did not converge: it is too porous to hold together")

    def _forces(self, local: Single) -> Single:
        return np.asarray(self._element @ local.reshape(24, -1)).reshape(-1, local.shape[-1])

    def _scatter(self, dofs: NDArray[np.int64]) -> "sparse.csr_array[np.float32]":
        entries = np.ones(dofs.size, np.float32), (dofs.ravel(), np.arange(dofs.size))
        return sparse.csr_array(entries, shape=(3 * self._dofs.shape[1], dofs.size))

    def _precondition(self, residual: Single) -> Single:
        spectrum = fft.rfftn(residual.reshape(*self.shape, 3, 6), axes=(0, 1, 2))
        solved = (self._compliance @ spectrum.view(np.float32)).view(np.complex64)
        return np.asarray(fft.irfftn(solved, self.shape, axes=(0, 1, 2)), np.float32).reshape(-1, 6)


def _dot(a: Single, b: Single) -> Single:
    return np.asarray(np.einsum("ij,ij->j", a, b, dtype=np.float64), np.float32)


def pore_order(voxels: int, aspect: float, rng: np.random.Generator) -> NDArray[np.int64]:
    """The order in which random pores, each grown from its centre, take the voxels. `aspect` is height over width."""
    radii = voxels * PORE_RADIUS * aspect ** np.array([-1 / 3, -1 / 3, 2 / 3])
    taken = np.full((voxels,) * 3, np.inf)
    pore = 0
    while np.isinf(taken).mean() > 0.03:
        offsets = (np.arange(voxels) - rng.uniform(0, voxels, (3, 1)) + voxels / 2) % voxels - voxels / 2
        x, y, z = np.ix_(*(offsets / radii[:, None]) ** 2)
        taken = np.minimum(taken, np.where(x + y + z < 1, pore + x + y + z, np.inf))
        pore += 1
    return taken.argsort(axis=None).argsort().reshape(taken.shape)


def random_cell(cell: Cell, porosities: Sequence[float], aspect: float, seed: Sequence[int]) -> Real:
    """The stiffness of one random cell as its pores multiply, at each porosity (a fraction)."""
    order = pore_order(cell.shape[0], aspect, np.random.default_rng(seed))
    return np.array([cell.stiffness(order >= round(porosity * order.size)) for porosity in porosities])


def bulk_and_shear(stiffness: Real) -> tuple[Real, Real]:
    """The moduli averaged over all directions, for which the bounds hold whatever the pores' shape."""
    diagonal = np.diagonal(stiffness, axis1=-2, axis2=-1)
    bulk = stiffness[..., :3, :3].sum(axis=(-2, -1)) / 9
    return bulk, (diagonal[..., :3].sum(axis=-1) + 2 * diagonal[..., 3:].sum(axis=-1) - 3 * bulk) / 10


def plane_moduli(stiffness: Real, isotropic: bool) -> tuple[Real, Real, Real, Real]:
    """c11, c13, c33 and c44, averaged over the directions that the pores' shape makes equal."""
    if isotropic:
        bulk, shear = bulk_and_shear(stiffness)
        return bulk + 4 / 3 * shear, bulk - 2 / 3 * shear, bulk + 4 / 3 * shear, shear
    c = np.moveaxis(stiffness, (-2, -1), (0, 1))
    return (c[0, 0] + c[1, 1]) / 2, (c[0, 2] + c[1, 2]) / 2, c[2, 2], (c[3, 3] + c[4, 4]) / 2


def dilute_slopes(poisson: float) -> tuple[float, float]:
    """The shares of bulk and shear modulus lost for each unit of porosity, to a few lone spherical pores."""
    return 3 * (1 - poisson) / (2 * (1 - 2 * poisson)), 15 * (1 - poisson) / (7 - 5 * poisson)


def hashin_shtrikman(poisson: float, porosity: Real) -> tuple[Real, Real]:
    """Upper bounds on bulk and shear modulus, as shares of the solid's. With empty pores the lower ones are zero."""
    bulk, shear = ((1 - porosity) / (1 + (slope - 1) * porosity) for slope in dilute_slopes(poisson))
    return bulk, shear


def lone_pore_slopes(cell: Cell) -> tuple[float, float]:
    """`dilute_slopes` as the cell gives them with one round pore, of the size that the random ones have."""
    order = pore_order(cell.shape[0], 1.0, np.random.default_rng(0))
    solid = order >= 4 / 3 * np.pi * PORE_RADIUS**3 * order.size
    bulk, shear = (
        modulus[1] / modulus[0]
        for modulus in bulk_and_shear(np.array([cell.stiffness(order >= 0), cell.stiffness(solid)]))
    )
    return float((1 - bulk) / (1 - solid.mean())), float((1 - shear) / (1 - solid.mean()))
