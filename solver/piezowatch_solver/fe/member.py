"""A rectangular member of layers: unbounded or with free ends, damaged all along or over a span."""

import math
from dataclasses import replace

import numpy as np

from piezowatch_solver.fe.body import Body, Picture, interfaces, solids_at
from piezowatch_solver.fe.grid import Axis, Grid
from piezowatch_solver.fe.resolution import Resolution, check_size, pressure_speed, shear_speed
from piezowatch_solver.physics.forms import Real
from piezowatch_solver.physics.specimen import Specimen
from piezowatch_solver.structure.sections import MM, Geometry

SPONGE_WAVELENGTHS = 5.5
"""The length of an absorbing end, in pressure waves at the drive's frequency."""
SPONGE_NEPERS = 6.0
"""What such a wave loses on its way in and out again."""


def member(specimen: Specimen, geometry: Geometry, resolution: Resolution) -> Body:
    fastest = max(pressure_speed(layer.solid) for layer in specimen.layers)
    slowest = min(shear_speed(layer.solid) for layer in specimen.layers)
    thickness = float(interfaces(specimen.layers)[-1])
    span = [x * MM for x in geometry.damage_span_mm or (-math.inf, math.inf)]
    ends = [x * MM for x in geometry.ends_mm or (-math.inf, math.inf)]
    reach = resolution.patch_edges[-1]
    # Nothing beyond the horizon can echo within the record.
    horizon = max(fastest * specimen.record.duration / 2 + specimen.patch.width, 2 * reach)
    features = [-reach, reach, *(x for x in span + ends if abs(x) < horizon)]
    core = max(min(features), ends[0]), min(max(features), ends[1])
    wavelength = fastest / specimen.drive.frequency
    sponge = resolution.refinement * SPONGE_WAVELENGTHS * wavelength
    left, right = max(ends[0], core[0] - sponge, -horizon), min(ends[1], core[1] + sponge, horizon)

    def absorption(x: Real) -> Real:
        """Damping on the mass. A perfectly matched layer would amplify a plate's backward waves."""
        inside = np.maximum(np.maximum(core[0] - x, x - core[1]), 0) / sponge
        return 4 * SPONGE_NEPERS * fastest / sponge * inside**3

    def wavenumber(x: float) -> float:
        return resolution.wavenumber(slowest, resolution.path(x, 0), thickness)

    breaks = [left, right, *(x for x in span if left < x < right)]
    grid = Grid(resolution.axis(breaks, resolution.patch_edges, wavenumber), _through(specimen, resolution, horizon))
    check_size(2 * grid.size)
    x, z = (middles.ravel() for middles in np.meshgrid(grid.x.middles, grid.z.middles, indexing="ij"))
    solids = solids_at(specimen.layers, -z, (span[0] < x) & (x < span[1]))
    return Body(
        mass=grid.mass(solids),
        damping=grid.damping(solids) + Grid(replace(grid.x, weight=absorption), grid.z).mass(solids),
        stiffness=grid.stiffness(solids),
        top_edges=grid.x.edges,
        top=lambda x: grid.at(x, np.zeros(1)),
        picture=lambda: _picture(grid, max(left, core[0] - wavelength), min(right, core[1] + wavelength)),
    )


def _through(specimen: Specimen, resolution: Resolution, horizon: float) -> Axis:
    bottoms = np.minimum(interfaces(specimen.layers), horizon)

    def wavenumber(z: float) -> float:
        speed = shear_speed(specimen.layers[np.searchsorted(bottoms[:-1], -z)].solid)
        return resolution.wavenumber(speed, resolution.path(0, z))

    return resolution.axis([0.0, *(-bottoms).tolist()], [0.0], wavenumber)


def _picture(grid: Grid, left: float, right: float) -> Picture:
    x, z = _sample_points(grid.x), _sample_points(grid.z)
    x = x[(left <= x) & (x <= right)]
    index = np.arange(len(x) * len(z)).reshape(len(x), len(z))
    a, b, c, d = (corner.ravel() for corner in (index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]))
    points = np.column_stack([np.repeat(x, len(z)), np.tile(z, len(x))])
    return Picture(points, np.hstack([[a, b, c], [a, c, d]]).T, grid.at(x, z))


def _sample_points(axis: Axis) -> Real:
    counts = np.concatenate([[0], 2 * axis.orders.cumsum()])
    return np.interp(np.arange(counts[-1] + 1), counts, axis.edges)
