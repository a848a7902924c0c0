"""A patch as its glue and its wire see it. It is meshed once, and reduced to a few dozen shapes."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from skfem import Basis, ElementLineP2, ElementQuad2, MeshLine, MeshQuad

from piezowatch_solver.layered.slab import Complex
from piezowatch_solver.layered.tractions import shapes_along
from piezowatch_solver.physics.forms import Forms, Real, RoundForms
from piezowatch_solver.physics.specimen import Patch


@dataclass(frozen=True)
class _Reduced:
    """With both electrodes grounded. `ports` has a column for each traction term, then one for the voltage."""

    mass: Real
    elastic: Real
    electric: Real
    ports: Real
    clamped_capacitance: float


@lru_cache(maxsize=512)
def patch_compliance(patch: Patch, s: tuple[complex, ...], terms: int) -> tuple[Complex, Complex, Complex]:
    """For each s: the foot's compliance with the electrodes shorted, its motion for a volt, and the capacitance."""
    # A shorter series is the start of a longer one, so one model serves nearly every specimen of a sweep.
    most = max(8, 4 * math.ceil(terms / 4)) if patch.disc else max(24, 8 * math.ceil(terms / 8))
    response = _response(patch, s, most)
    kept = np.r_[:terms, most : most + terms]
    return response[:, kept[:, None], kept], response[:, kept, -1], response[:, -1, -1]


@lru_cache(maxsize=128)
def _response(patch: Patch, s: tuple[complex, ...], terms: int) -> Complex:
    solid = patch.ceramic.solid
    reduced = _reduce(replace(patch, ceramic=replace(patch.ceramic, solid=replace(solid, alpha=0, beta=0))), terms)
    z = np.array(s)[:, None, None]
    dynamic = z * (z + solid.alpha) * reduced.mass + (1 + solid.beta * z) * reduced.elastic + reduced.electric
    response = np.asarray(reduced.ports.T @ np.linalg.solve(dynamic, reduced.ports), np.complex128)
    response[:, -1, -1] += reduced.clamped_capacitance
    return response


@lru_cache(maxsize=16)
def _reduce(patch: Patch, terms: int) -> _Reduced:
    # Cosine spacing refines towards the corners, where the glue's traction peaks.
    along = -np.cos(np.linspace(np.pi / 2 if patch.disc else 0, np.pi, 4 * terms + 1)) * patch.width / 2
    through = (1 - np.cos(np.linspace(0, np.pi, 3 + terms // (2 if patch.disc else 4)))) * patch.height / 2
    basis = Basis(MeshQuad.init_tensor(along, through), ElementQuad2())
    forms, ceramic = (RoundForms if patch.disc else Forms)(basis), patch.ceramic
    mass, elastic = forms.mass(ceramic.solid), forms.stiffness(ceramic.solid)
    coupling, dielectric = forms.coupling(ceramic), forms.dielectric(ceramic)

    height = basis.doflocs[1] / patch.height
    inner = np.flatnonzero((height > 1e-9) & (height < 1 - 1e-9))
    inner_coupling, inner_dielectric = coupling[:, inner], dielectric[inner][:, inner]
    potential_of = splu(inner_dielectric.tocsc()).solve
    one_volt = (height > 1 - 1e-9).astype(float)
    one_volt[inner] = -potential_of((dielectric @ one_volt)[inner])
    feet = [_foot_loads(basis, along, patch, terms, axis) for axis in (0, 1)]
    ports = np.column_stack([sparse.block_diag(feet).toarray(), coupling @ one_volt])

    # Block Krylov shapes: the responses to the ports, then to the inertia of those responses. The shift, near the
    # first lengthwise resonance, stands in for the support that a free patch lacks.
    shift = ceramic.solid.c44 / ceramic.solid.density * (np.pi / patch.width) ** 2
    balance = ceramic.e33 / ceramic.eps33
    saddle = sparse.block_array(
        [
            [elastic + shift * mass, balance * inner_coupling],
            [balance * inner_coupling.T, -(balance**2) * inner_dielectric],
        ],
        format="csc",
    )
    factor = splu(saddle)
    shapes, loads = np.empty((len(ports), 0)), ports
    for _ in range(4):
        block = factor.solve(np.pad(loads, ((0, len(inner)), (0, 0))))[: len(ports)]
        shapes = np.linalg.qr(np.hstack([shapes, block]))[0]
        loads = mass @ shapes[:, -ports.shape[1] :]
    charges = inner_coupling.T @ shapes
    return _Reduced(
        mass=shapes.T @ (mass @ shapes),
        elastic=shapes.T @ (elastic @ shapes),
        electric=charges.T @ potential_of(charges),
        ports=shapes.T @ ports,
        clamped_capacitance=float(one_volt @ dielectric @ one_volt),
    )


def _foot_loads(basis: Basis, edges: Real, patch: Patch, terms: int, axis: int) -> Real:
    """∫ v tₙ over the patch's lower face, for each shape function v and each term tₙ of the traction on an axis."""
    line = Basis(MeshLine(edges), ElementLineP2(), intorder=(2 if patch.disc else 1) * (terms + 2))
    x = np.asarray(line.global_coordinates())[0]
    area = line.dx * (2 * np.pi * x if patch.disc else 1)
    series = shapes_along(patch, x, terms, axis)
    on_line = np.zeros((line.N, terms))
    for (function,), dofs in zip(line.basis, line.element_dofs, strict=True):
        on_line[dofs] += np.einsum("eq,eqn->en", np.asarray(function) * area, series)
    foot = np.flatnonzero(basis.doflocs[1] == 0)
    loads = np.zeros((basis.N, terms))
    loads[foot[np.argsort(basis.doflocs[0, foot])]] = on_line[np.argsort(line.doflocs[0])]
    return loads
