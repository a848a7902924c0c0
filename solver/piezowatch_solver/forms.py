"""The weak forms of plane-strain piezoelectricity on a scalar scikit-fem basis of N functions.

A displacement has 2N unknowns: N along x, then N along z, which points up. A potential has N. With them

    M (ü + α u̇) + K (u + β u̇) + Θ φ = force        Θᵀ u − C φ = −charge

Each form is integrated for all shape functions at once, since at high order one call a pair of them is slow.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from skfem import Basis

from piezowatch_solver.materials import Ceramic, Solid

Matrix = sparse.csr_array
Solids = Solid | Sequence[Solid]


class Forms:
    """Where a form takes solids, give one for the whole mesh or one for each element."""

    def __init__(self, basis: Basis) -> None:
        self.basis = basis
        functions = [function for (function,) in basis.basis]
        value = np.stack([np.asarray(function) for function in functions], axis=1)
        dx, dz = np.stack([function.grad for function in functions], axis=2)

        def integral(test: NDArray[np.float64], trial: NDArray[np.float64]) -> NDArray[np.float64]:
            return np.asarray((test * basis.dx[:, None, :]) @ trial.transpose(0, 2, 1))

        # By element, test function and trial function: `xz` is ∫ ∂v/∂x ∂u/∂z, and so on.
        self.uv, self.xx, self.zz, self.xz = (integral(*pair) for pair in ((value,) * 2, (dx, dx), (dz, dz), (dx, dz)))
        self.zx = self.xz.transpose(0, 2, 1)

    def stiffness(self, solids: Solids, weight: ArrayLike = 1.0) -> Matrix:
        """K = ∫ ε(v) : c : ε(u), times a `weight` for each element."""
        c11, c13, c33, c44 = (_each(solids, name, weight) for name in ("c11", "c13", "c33", "c44"))
        return self._assemble(
            [
                [c11 * self.xx + c44 * self.zz, c13 * self.xz + c44 * self.zx],
                [c13 * self.zx + c44 * self.xz, c33 * self.zz + c44 * self.xx],
            ]
        )

    def mass(self, solids: Solids, weight: ArrayLike = 1.0) -> Matrix:
        """M = ∫ ρ v · u, times a `weight` for each element."""
        block = self._assemble([[_each(solids, "density", weight) * self.uv]])
        return Matrix(sparse.block_diag([block, block]))

    def coupling(self, ceramic: Ceramic) -> Matrix:
        """Θ = ∫ ε(v) : eᵀ grad φ."""
        e31, e33, e15 = ceramic.e31, ceramic.e33, ceramic.e15
        return self._assemble([[e31 * self.xz + e15 * self.zx], [e33 * self.zz + e15 * self.xx]])

    def dielectric(self, ceramic: Ceramic) -> Matrix:
        """C = ∫ grad ψ · ϵ grad φ."""
        return self._assemble([[ceramic.eps11 * self.xx + ceramic.eps33 * self.zz]])

    def _assemble(self, blocks: list[list[NDArray[np.float64]]]) -> Matrix:
        size, dofs = self.basis.N, self.basis.element_dofs.T
        rows, columns = (np.hstack([dofs + size * i for i in range(len(count))]) for count in (blocks, blocks[0]))
        local = np.block(blocks)
        rows, columns = np.broadcast_arrays(rows[:, :, None], columns[:, None, :])
        shape = size * len(blocks), size * len(blocks[0])
        return Matrix((local.ravel(), (rows.ravel(), columns.ravel())), shape=shape)


def _each(solids: Solids, name: str, weight: ArrayLike) -> NDArray[np.float64]:
    values = [getattr(solid, name) for solid in ([solids] if isinstance(solids, Solid) else solids)]
    return np.asarray(np.multiply(values, weight), dtype=np.float64)[:, None, None]
