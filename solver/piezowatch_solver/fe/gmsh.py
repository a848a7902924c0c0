"""A section drawn in Gmsh, read through meshio as straight triangles in named regions."""

import contextlib
import io
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import meshio
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from piezowatch_solver.errors import StructureError
from piezowatch_solver.physics.forms import Real
from piezowatch_solver.structure.sections import MM

MAX_BYTES = 20 << 20
CONCRETE, DAMAGED = "concrete", "damaged"
"""The regions that take the specimen's layers. Where a mesh has the second, damage stays inside it."""

_UNNAMED = 'every surface needs a name, as in Physical Surface("concrete") = {1};'
_SAVE_ALL = "saved with -save_all (Mesh.SaveAll, or Save all elements), which loses the regions: save it without"
_SOLID = "a 3D mesh. Draw the section through both patches in x and y, and mesh it with gmsh -2"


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
        _check_entities(path)
        with contextlib.redirect_stderr(io.StringIO()):
            mesh = meshio.gmsh.read(path)
    except StructureError:
        raise
    except Exception as error:  # meshio's parsers fail in many ways
        if "gmsh:physical" in str(error):
            raise StructureError(f"{path}: {_SAVE_ALL}") from error
        raise StructureError(f"{path}: not a Gmsh mesh that meshio reads (format 2.2 or 4.1): {error!r:.80}") from error
    if any(cells.dim == 3 for cells in mesh.cells):
        raise StructureError(f"{path}: {_SOLID}")
    triangles, regions = _one_region_each(path, *_named_triangles(path, mesh))
    used, corners = np.unique(triangles.T, return_inverse=True)
    points = mesh.points[used].T * MM
    if not np.isfinite(points).all() or np.ptp(points[2]) > 1e-6 * np.ptp(points[0]):
        raise StructureError(f"{path}: the mesh must be a section in the plane of x and y")
    _check_whole(path, points, corners.reshape(3, -1))
    _check_seams(path, points, corners.reshape(3, -1))
    return Triangles(points[:2], corners.reshape(3, -1), regions)


def _check_entities(path: Path) -> None:
    """Gmsh saves no triangle of a surface that is in no group. Format 4.1 still lists it, which meshio passes over."""
    data = path.read_bytes()
    if not (form := re.match(rb"\$MeshFormat\s+4\.1 ([01]) 8", data)) or b"$Entities" not in data:
        return
    section = data.partition(b"$Entities")[2].partition(b"$EndEntities")[0].partition(b"\n")[2]
    stream, words = io.BytesIO(section), iter(section.split())

    def take(kind: str, count: int = 1) -> list[int]:
        if form[1] == b"0":
            return [int(float(next(words))) for _ in range(count)]
        return [int(value) for value in np.frombuffer(stream.read(count * int(kind[1])), kind, count)]

    *counts, volumes = take("u8", 4)
    if volumes:
        raise StructureError(f"{path}: {_SOLID}")
    for dimension, count in enumerate(counts):
        for _ in range(count):
            (tag,), _box = take("i4"), take("f8", 6 if dimension else 3)
            groups, _bounds = take("i4", *take("u8")), take("i4", *take("u8")) if dimension else []
            if dimension == 2 and not groups:
                raise StructureError(f"{path}: surface {tag} is in no group. Cut a void out of its surface; {_UNNAMED}")


def _named_triangles(path: Path, mesh: meshio.Mesh) -> tuple[NDArray[np.int64], NDArray[np.str_]]:
    """Each triangle once for every group that it is in. Format 2.2 repeats it, and 4.1 has sets."""
    names = {tag: name for name, (tag, dimension) in mesh.field_data.items() if dimension == 2}
    triangles, regions = [], []
    for block, (cells, tags) in enumerate(zip(mesh.cells, mesh.cell_data.get("gmsh:physical", ()), strict=False)):
        if cells.dim != 2:
            continue
        if names and not tags.any():
            raise StructureError(f"{path}: {_SAVE_ALL}")
        sets = (name for name in names.values() if name in mesh.cell_sets and len(mesh.cell_sets[name][block]))
        groups = [[name] * len(tags) for name in sets]
        for named in groups or [[names.get(tag, "") for tag in tags.tolist()]]:
            for half in ([0, 1, 2], [0, 2, 3])[: 1 + cells.type.startswith("quad")]:
                triangles.append(cells.data[:, half])
                regions += named
    if not regions or "" in regions:
        raise StructureError(f"{path}: {_UNNAMED}")
    return np.vstack(triangles), np.array(regions)


def _one_region_each(
    path: Path, triangles: NDArray[np.int64], regions: NDArray[np.str_]
) -> tuple[NDArray[np.int64], NDArray[np.str_]]:
    """Damaged concrete is concrete, so a surface may be in both of those groups."""
    _, same = np.unique(np.sort(triangles), axis=0, return_inverse=True)
    kept = (regions != CONCRETE) | ~np.isin(same.ravel(), same.ravel()[regions == DAMAGED])
    same, regions = same.ravel()[kept], regions[kept]
    if (counts := np.bincount(same)).max() > 1:
        both = " and ".join(map(repr, regions[same == counts.argmax()].tolist()))
        raise StructureError(f"{path}: a surface is in two regions, {both}")
    return triangles[kept], regions


def _check_seams(path: Path, points: Real, corners: NDArray[np.int64]) -> None:
    """Two surfaces that each have their own line between the same points are not joined along it."""
    edges = np.sort([corners.ravel(), np.roll(corners, 1, axis=0).ravel()], axis=0)
    edges, uses = np.unique(edges, axis=1, return_counts=True)
    start, end = (points[0] + 1j * points[1])[edges[:, uses == 1]]
    middles = np.column_stack([(start + end).real, (start + end).imag]) / 2
    for edge, near in enumerate(KDTree(middles).query_ball_point(middles, np.abs(end - start) / 2)):
        along = ((start + end)[near] / 2 - start[edge]) / (end[edge] - start[edge])
        if np.count_nonzero(np.abs(along.imag) < 1e-6) > 1:
            x, y = middles[edge] / MM
            raise StructureError(
                f"{path}: surfaces touch at x = {x:.4g}, y = {y:.4g} without sharing their line (Coherence;). "
                "Draw a real crack as a thin slit"
            )


def _check_whole(path: Path, points: Real, corners: NDArray[np.int64]) -> None:
    a, b, c = (points[:, corner] for corner in corners)
    if not np.cross(b - a, c - a, axis=0)[2].all():
        raise StructureError(f"{path}: a triangle has no area")
    edges = corners.ravel(), np.roll(corners, 1, axis=0).ravel()
    pieces, _ = connected_components(sparse.csr_array((np.ones(corners.size), edges)), directed=False)
    if pieces > 1:
        raise StructureError(f"{path}: the mesh is in {pieces} pieces; make regions share their edges (Coherence;)")
