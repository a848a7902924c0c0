"""Random damage for training: uniform layers, and profiles that fade with depth."""

import numpy as np

from piezowatch_solver.structure import Structure

Profile = tuple[tuple[float, float], ...]
"""Steps of (thickness in metres, porosity as a fraction), from the top down."""

GRADED_SHARE = 0.27
TOO_DEEP_SHARE = 0.04
"""Layers up to three times the structure's range, so that the model knows when damage has outgrown it."""


def equivalent(profile: Profile) -> tuple[float, float]:
    """The uniform layer that stands for a profile: porosity ∫p² / ∫p in %, and depth (∫p)² / ∫p² in mm."""
    first, second = (sum(thickness * porosity**power for thickness, porosity in profile) for power in (1, 2))
    return (100 * second / first, 1e3 * first**2 / second) if second else (0.0, 0.0)


def draw_damage(structure: Structure, rng: np.random.Generator) -> Profile:
    """A little beyond the structure's range, and denser where damage is slight, since that is the hard part."""
    most_porous, deepest = structure.damage.porosity_pct[1] / 100, structure.damage.depth_mm[1] / 1e3
    porosity_limit = structure.moduli[-1].porosity_pct / 100 if structure.moduli else 0.9
    porosity = most_porous * (rng.uniform(0.02, 0.27) if rng.random() < 0.25 else rng.uniform(0, 1.06))
    depth = deepest * (rng.uniform(0, 0.3) if rng.random() < 0.15 else rng.uniform(0, 1.12))
    kind = rng.random()
    if kind < TOO_DEEP_SHARE:
        depth = deepest * rng.uniform(1.1, 3.2)
    elif kind < TOO_DEEP_SHARE + GRADED_SHARE:
        return graded(porosity, depth, porosity_limit, 0.9 * structure.thickness, rng)
    return ((min(depth, 0.9 * structure.thickness), min(porosity, porosity_limit)),)


def graded(porosity: float, depth: float, porosity_limit: float, room: float, rng: np.random.Generator) -> Profile:
    """A staircase with the given equivalent layer, or a slighter one if its surface or its foot would not fit."""
    steps = int(rng.integers(4, 9))
    # Steps thicken with depth, where the waves resolve less.
    edges = np.linspace(0, 1, steps + 1) ** rng.uniform(1, 1.4)
    middle = (edges[1:] + edges[:-1]) / 2
    if rng.random() < 0.5:
        shape = 1 - middle ** np.exp(rng.uniform(-0.5, 1.2))
    else:
        shape = np.exp(-rng.uniform(2, 4) * middle ** rng.uniform(0.9, 2.5))
    unit_pct, unit_mm = equivalent(tuple(zip(np.diff(edges), shape, strict=True)))
    scale = 100 * porosity / unit_pct
    if scale * shape[0] > porosity_limit:
        scale = rng.uniform(0.4, 1) * porosity_limit / shape[0]
    thicknesses = np.diff(edges) * min(1e3 * depth / unit_mm, room)
    return tuple(zip(thicknesses.tolist(), (scale * shape).tolist(), strict=True))
