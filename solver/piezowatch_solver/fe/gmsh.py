"""A section drawn in Gmsh, read through meshio as straight triangles in named regions."""

import contextlib
import io
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import meshio
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from piezowatch_solver.errors import StructureError
from piezowatch_solver.physics.forms import Real
from piezowatch_solver.structure.sections import MM

MAX_BYTES = 20 << 20


@dataclass(frozen=True)
class Triangles:
    """`points` are [x or z, point] in metres and `corners` are [3, triangle]. `regions` names each triangle's."""

    points: Real
    corners: NDArray[np.int64]
    regions: NDArray[np.str_]

    def cut(self, axis: int, position: float) -> "Triangles":
        """With every triangle that the line crosses split along it, so that materials can change there."""
        side = self.points[axis] - position
        side[np.abs(side) < 1e-7 * np.ptp(self.points[axis])] = 0
        count = len(side)

        def edge_keys(a: NDArray[np.int64], b: NDArray[np.int64]) -> NDArray[np.int64]:
            return np.asarray(np.minimum(a, b) * count + np.maximum(a, b))

        a, b = self.corners, np.roll(self.corners, 1, axis=0)
        crossed = np.unique(edge_keys(a, b)[side[a] * side[b] < 0])
        a, b = np.divmod(crossed, count)
        added = (self.points[:, a] * side[b] - self.points[:, b] * side[a]) / (side[b] - side[a])
        side = np.concatenate([side, np.zeros(len(crossed))])
        corners, regions = self.corners, self.regions
        for _ in range(3):
            split = side[corners[0]] * side[corners[1]] < 0
            a, b, c = corners[:, split]
            middle = count + np.searchsorted(crossed, edge_keys(a, b))
            corners = np.roll(np.hstack([corners[:, ~split], [a, middle, c], [middle, b, c]]), -1, axis=0)
            regions = np.concatenate([regions[~split], regions[split], regions[split]])
        return Triangles(np.hstack([self.points, added]), corners, regions)


def read_gmsh(path: Path) -> Triangles:
    """A plane mesh in millimetres, whose y is our z."""
    status = path.stat()
    if status.st_size > MAX_BYTES:
        raise StructureError(f"{path}: larger than 20 MiB; save a coarse mesh, since the solver refines it")
    return _read(path, status.st_mtime_ns)


@lru_cache(maxsize=4)
def _read(path: Path, _modified: int) -> Triangles:
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            mesh = meshio.gmsh.read(path)
    except Exception as error:  # meshio's parsers fail in many ways
        raise StructureError(f"{path}: not a Gmsh mesh that meshio reads (format 2.2 or 4.1): {error!r:.80}") from error
    names = {tag: name for name, (tag, dimension) in mesh.field_data.items() if dimension == 2}
    triangles, regions = [], []
    for cells, tags in zip(mesh.cells, mesh.cell_data.get("gmsh:physical", ()), strict=False):
        if cells.dim == 2:
            for half in ([0, 1, 2], [0, 2, 3])[: 1 + cells.type.startswith("quad")]:
                triangles.append(cells.data[:, half])
                regions += [names.get(tag, "") for tag in tags.tolist()]
    if not regions or "" in regions:
        raise StructureError(f'{path}: every surface needs a name, as in Physical Surface("concrete") = {{1}};')
    used, corners = np.unique(np.vstack(triangles).T, return_inverse=True)
    points = mesh.points[used].T * MM
    if not np.isfinite(points).all() or np.ptp(points[2]) > 1e-6 * np.ptp(points[0]):
        raise StructureError(f"{path}: the mesh must lie in the plane of x and y")
    _check_whole(path, points, corners.reshape(3, -1))
    return Triangles(points[:2], corners.reshape(3, -1), np.array(regions))


def _check_whole(path: Path, points: Real, corners: NDArray[np.int64]) -> None:
    a, b, c = (points[:, corner] for corner in corners)
    if not np.cross(b - a, c - a, axis=0)[2].all():
        raise StructureError(f"{path}: a triangle has no area")
    if np.unique(np.sort(corners, axis=0), axis=1).shape != corners.shape:
        raise StructureError(f"{path}: a surface is in two regions")
    edges = corners.ravel(), np.roll(corners, 1, axis=0).ravel()
    pieces, _ = connected_components(sparse.csr_array((np.ones(corners.size), edges)), directed=False)
    if pieces > 1:
        raise StructureError(f"{path}: the mesh is in {pieces} pieces; make regions share their edges (Coherence;)")
