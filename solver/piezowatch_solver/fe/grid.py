"""Rectangular elements whose order is chosen column by column and row by row.

Shape functions are products of integrated Legendre polynomials along x and z. So every form is a Kronecker product
of two small matrices, and stays sparse at any order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.polynomial.legendre import leggauss, legvander
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from piezowatch_solver.physics.forms import Derivative, Matrix, Real, WeakForms, scattered

gauss = cache(leggauss)


@dataclass(frozen=True, eq=False)
class Axis:
    """Elements between rising `edges`. The first unknowns are the values at the edges. `weight` enters integrals."""

    edges: Real
    orders: NDArray[np.int64]
    weight: Callable[[Real], Real] = np.ones_like

    @property
    def size(self) -> int:
        return int(self.orders.sum()) + 1

    @property
    def middles(self) -> Real:
        return (self.edges[:-1] + self.edges[1:]) / 2

    @cached_property
    def dofs(self) -> NDArray[np.int64]:
        """Each element's unknowns, and −1 for the shape functions above its order."""
        used = np.arange(2, self.orders.max() + 1) <= self.orders[:, None]
        inner = np.where(used, len(self.orders) + used.cumsum().reshape(used.shape), -1)
        first = np.arange(len(self.orders))
        return np.column_stack([first, first + 1, inner])

    def integral(self, coefficient: Real, test_slope: bool, trial_slope: bool) -> Matrix:
        order = int(self.orders.max())
        points, weights = gauss(order + 3)
        half = np.diff(self.edges)[:, None] / 2
        values, slopes = _shapes(points, order)
        test, trial = (slopes if slope else values for slope in (test_slope, trial_slope))
        scale = coefficient[:, None] * half ** (1 - test_slope - trial_slope)
        weighted = scale * weights * self.weight(self.middles[:, None] + half * points)
        return scattered((test.T * weighted[:, None, :]) @ trial, self.dofs, self.size)

    def at(self, points: Real) -> Matrix:
        """The matrix that takes the unknowns to values at `points`."""
        element = np.clip(np.searchsorted(self.edges, points) - 1, 0, len(self.orders) - 1)
        values, _ = _shapes(2 * (points - self.middles[element]) / np.diff(self.edges)[element], int(self.orders.max()))
        dofs = self.dofs[element]
        kept = (dofs >= 0) & (np.abs(values) > 1e-12)
        return Matrix((values[kept], (kept.nonzero()[0], dofs[kept])), shape=(len(points), self.size))


@dataclass(frozen=True)
class Grid(WeakForms):
    """Elements and unknowns are numbered column by column."""

    x: Axis
    z: Axis

    @property
    def size(self) -> int:
        return self.x.size * self.z.size

    def integral(self, coefficient: ArrayLike, test: Derivative, trial: Derivative) -> Matrix:
        shape = len(self.x.orders), len(self.z.orders)
        table = np.broadcast_to(np.ravel(coefficient), shape[0] * shape[1]).reshape(shape)
        # Layers that change at a few places along x make a table of low rank: one product for each rank.
        columns, strengths, rows = np.linalg.svd(table, full_matrices=False)
        total = Matrix((self.size, self.size))
        for rank in np.flatnonzero(strengths > 1e-13 * strengths[0]):
            along = self.x.integral(columns[:, rank] * strengths[rank], test == "x", trial == "x")
            through = self.z.integral(rows[rank], test == "z", trial == "z")
            total = total + Matrix(sparse.kron(along, through, format="coo"))
        return total

    def at(self, x: Real, z: Real) -> Matrix:
        """The matrix that takes the unknowns to values at every pair of `x` and `z`, column by column."""
        return Matrix(sparse.kron(self.x.at(x), self.z.at(z), format="coo"))


def _shapes(points: Real, order: int) -> tuple[Real, Real]:
    """Values and slopes on [−1, 1], by point and function: two ramps, then bubbles of rising degree."""
    legendre = legvander(points, order)
    degree = np.arange(2, order + 1)
    bubbles = (legendre[:, 2:] - legendre[:, :-2]) / np.sqrt(4 * degree - 2)
    values = np.column_stack([(1 - points) / 2, (1 + points) / 2, bubbles])
    slopes = np.column_stack([np.tile([-0.5, 0.5], (len(points), 1)), legendre[:, 1:-1] * np.sqrt(degree - 0.5)])
    return values, slopes
