"""A finite section of any shape: the user's mesh, refined for the waves and cut along the layers."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import Delaunay, KDTree
from skfem import Basis, ElementTriP4, MeshTri

from piezowatch_solver.errors import StructureError
from piezowatch_solver.fe.body import Body, Picture, interfaces, solids_at
from piezowatch_solver.fe.gmsh import CONCRETE, DAMAGED, Triangles, read_gmsh
from piezowatch_solver.fe.resolution import Resolution, check_size, shear_speed
from piezowatch_solver.physics.forms import Forms, Matrix, Real, Solids
from piezowatch_solver.physics.materials import Solid
from piezowatch_solver.physics.specimen import Specimen
from piezowatch_solver.structure.sections import MM, Geometry

RADIANS = 8.0
"""The most phase that the shortest wave turns through along a quartic triangle's longest side."""


def section(specimen: Specimen, geometry: Geometry, resolution: Resolution) -> Body:
    path = Path(geometry.mesh or "")
    triangles = read_gmsh(path)
    host = specimen.layers[-1].solid
    materials = {name: material.solid(host.alpha, host.beta) for name, material in (geometry.regions or {}).items()}
    _check_regions(path, set(triangles.regions.tolist()), set(materials))
    _check_feet(path, MeshTri(triangles.points, triangles.corners), resolution.patch_edges)
    _check_scale(path, triangles, resolution.patch_edges, float(interfaces(specimen.layers)[-1]))

    triangles = _refined(triangles, materials, resolution)
    span = [x * MM for x in geometry.damage_span_mm or ()]
    for axis, lines in enumerate((span, [0, *-interfaces(specimen.layers)[:-1]])):
        for line in lines:
            triangles = triangles.cut(axis, line)
    x, z = triangles.points[:, triangles.corners].mean(axis=1)
    damaged = (z < 0) & (triangles.regions == (DAMAGED if DAMAGED in triangles.regions else CONCRETE))
    if span:
        damaged &= (span[0] < x) & (x < span[1])
    layered = solids_at(specimen.layers, -z, damaged)
    solids = [materials.get(name, solid) for name, solid in zip(triangles.regions.tolist(), layered, strict=True)]

    return on_triangles(Basis(MeshTri(triangles.points, triangles.corners), ElementTriP4(), intorder=8), solids)


def on_triangles(basis: Basis, solids: Solids) -> Body:
    forms = Forms(basis)
    top_edges = np.unique(basis.mesh.p[0, basis.mesh.facets[:, _top_facets(basis.mesh)]])
    return Body(
        mass=forms.mass(solids),
        damping=forms.damping(solids),
        stiffness=forms.stiffness(solids),
        top_edges=top_edges,
        top=lambda x: _on_top(basis, x),
        picture=lambda: _picture(basis),
    )


def _check_regions(path: Path, drawn: set[str], given: set[str]) -> None:
    if missing := sorted(drawn - given - {CONCRETE, DAMAGED}):
        raise StructureError(f"{path}: name region {missing[0]!r} {CONCRETE}, or give it under geometry.regions")
    if absent := sorted(given - drawn):
        raise StructureError(f"{path}: has no region {absent[0]!r}, only {', '.join(sorted(drawn))}")
    if layered := sorted(given & {CONCRETE, DAMAGED}):
        raise StructureError(f"{path}: region {layered[0]!r} takes the structure's concrete, not geometry.regions")


def _check_feet(path: Path, mesh: MeshTri, edges: list[float]) -> None:
    ends = mesh.p[0, mesh.facets[:, _top_facets(mesh)]]
    for left, right in (edges[:2], edges[2:]):
        if np.ptp(np.clip(ends, left, right), axis=0).sum() < (right - left) * (1 - 1e-6):
            raise StructureError(
                f"{path}: a patch needs a flat top face at y = 0 from x = {left / MM:g} to {right / MM:g} "
                "(the mesh is in millimetres, with x = 0 midway between the patches)"
            )


def _check_scale(path: Path, triangles: Triangles, edges: list[float], thickness: float) -> None:
    """A mesh has no unit, so one drawn in another is known by its depth. A web under one patch is no such sign."""
    x, z = triangles.points[:, triangles.corners]
    depths = []
    for middle in np.reshape(edges, (2, 2)).mean(axis=1):
        left, right = x - middle, np.roll(x, 1, axis=0) - middle
        crosses = (left > 0) != (right > 0)
        heights = z + (np.roll(z, 1, axis=0) - z) * left / np.where(crosses, left - right, 1)
        depths.append(np.abs((heights * crosses * np.sign(right - left)).sum(axis=0)).sum())
    if min(depths) > 3 * thickness or max(depths) < thickness / 5:
        raise StructureError(
            f"{path}: the mesh is {min(depths) / MM:.4g} mm deep under the patches, and the structure's thickness is "
            f"{thickness / MM:g} mm. Draw it in millimetres, or set thickness_mm"
        )


def _top_facets(mesh: MeshTri) -> NDArray[np.int64]:
    """The outer edges at z = 0 that face up, from left to right."""
    facets = mesh.boundary_facets()
    x, z = mesh.p[:, mesh.facets[:, facets]]
    top = (np.abs(z).max(axis=0) < 1e-7 * np.ptp(mesh.p[1])) & (mesh.p[1, mesh.t[:, mesh.f2t[0, facets]]].sum(0) < 0)
    return np.asarray(facets[top][np.argsort(x[0, top] + x[1, top])])


def _on_top(basis: Basis, x: Real) -> Matrix:
    mesh, facets = basis.mesh, _top_facets(basis.mesh)
    starts = mesh.p[0, mesh.facets[:, facets]].min(axis=0)
    cells = mesh.f2t[0, facets[np.maximum(np.searchsorted(starts, x) - 1, 0)]]
    local = basis.mapping.invF(np.array([x, np.zeros_like(x)])[:, :, None], tind=cells)[:, :, 0]
    values = np.array([basis.elem.lbasis(local, i)[0] for i in range(basis.Nbfun)])
    kept = np.abs(values) > 1e-9
    return Matrix((values[kept], (kept.nonzero()[1], basis.element_dofs[:, cells][kept])), shape=(len(x), basis.N))


def _refined(triangles: Triangles, materials: dict[str, Solid], resolution: Resolution) -> Triangles:
    names = np.unique(triangles.regions).tolist()
    mesh = MeshTri(triangles.points, triangles.corners)
    mesh = mesh.with_subdomains({name: np.flatnonzero(triangles.regions == name) for name in names})
    layers, bottoms = resolution.specimen.layers, interfaces(resolution.specimen.layers)
    # The slowest layer at or below each, since a triangle may reach into them all.
    speeds = np.minimum.accumulate([shear_speed(layer.solid) for layer in layers[::-1]])[::-1]
    singular = KDTree(np.vstack([[(x, 0) for x in resolution.patch_edges], _notches(mesh)]))
    while True:
        check_size(16 * mesh.nelements)
        corners = mesh.p[:, mesh.t]
        size = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=0).max(axis=0)
        speed = speeds[np.searchsorted(bottoms[:-1], -corners[1].max(axis=0) - size / 4)]
        for name, solid in materials.items():
            speed[mesh.subdomains[name]] = shear_speed(solid)
        x, z = corners.mean(axis=1)
        waves = [
            resolution.wavenumber(c, resolution.path(*at), bottoms[-1]) for c, *at in zip(speed, x, z, strict=True)
        ]
        allowed = RADIANS / np.array(waves)
        radius = np.hypot(corners[0] - x, corners[1] - z).max(axis=0)
        clearance = np.maximum(singular.query(np.column_stack([x, z]))[0] - radius, 0)
        allowed = np.minimum(allowed, resolution.corner + 10 * clearance)
        if (size <= allowed).all():
            break
        mesh = mesh.refined(np.flatnonzero(size > allowed))
    regions = np.empty(mesh.nelements, triangles.regions.dtype)
    for name in names:
        regions[mesh.subdomains[name]] = name
    return Triangles(mesh.p, mesh.t.astype(np.int64), regions)


def _notches(mesh: MeshTri) -> Real:
    """Re-entrant corners and crack tips, where stress is singular."""
    corners = (mesh.p[0] + 1j * mesh.p[1])[mesh.t]
    angles = np.abs(np.angle((np.roll(corners, 1, axis=0) - corners) / (np.roll(corners, -1, axis=0) - corners)))
    outer = mesh.boundary_nodes()
    return np.asarray(mesh.p[:, outer[np.bincount(mesh.t.ravel(), angles.ravel())[outer] > np.radians(235)]].T)


def _picture(basis: Basis) -> Picture:
    triangles = basis.element_dofs.T[:, Delaunay(basis.elem.doflocs).simplices].reshape(-1, 3)
    return Picture(basis.doflocs.T, triangles, Matrix(sparse.eye_array(basis.N)))
