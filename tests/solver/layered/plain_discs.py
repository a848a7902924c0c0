"""One disc on a round slab by plain axisymmetric finite elements, at one complex frequency.

It shares no weak form, series or transform with the layered solver, and does not use reciprocity.
"""

import numpy as np
from scipy import sparse
from scipy.interpolate import CubicSpline
from scipy.sparse.linalg import splu
from skfem import Basis, BilinearForm, ElementLineP2, ElementQuad2, ElementVector, MeshLine, MeshQuad

CELL = 2.5e-3


def strains(u, r):
    """rr, θθ, zz and 2 rz."""
    return np.array([u.grad[0, 0], u[0] / r, u.grad[1, 1], u.grad[0, 1] + u.grad[1, 0]])


def dynamic_stiffness(basis, solid, s):
    c11, c13, c33, c12 = solid.c11, solid.c13, solid.c33, solid.c12 or solid.c11 - 2 * solid.c44
    moduli = np.array([[c11, c12, c13, 0], [c12, c11, c13, 0], [c13, c13, c33, 0], [0, 0, 0, solid.c44]])

    @BilinearForm
    def stiffness(u, v, w):
        return (strains(v, w.x[0]) * np.tensordot(moduli, strains(u, w.x[0]), 1)).sum(axis=0) * 2 * np.pi * w.x[0]

    mass = BilinearForm(lambda u, v, w: solid.density * (u[0] * v[0] + u[1] * v[1]) * 2 * np.pi * w.x[0])
    return (1 + solid.beta * s) * stiffness.assemble(basis) + s * (s + solid.alpha) * mass.assemble(basis)


def face(basis, edges):
    """A matrix for each axis that picks the motion of the face z = 0 at the nodes of a line with these edges."""
    line, picks = Basis(MeshLine(edges), ElementLineP2()), []
    for dofs in basis.split_indices():
        on_face = dofs[np.abs(basis.doflocs[1, dofs]) < 1e-12]
        nearest = np.abs(line.doflocs[0][:, None] - basis.doflocs[0, on_face]).argmin(axis=1)
        picks.append(sparse.eye_array(basis.N, format="csr")[on_face[nearest]])
    return line, picks


class DiscOnSlab:
    """The unknowns are the slab's motion, the disc's, its inner potentials, and last its upper electrode's."""

    def __init__(self, specimen, s, reach):
        patch, ceramic = specimen.patch, specimen.patch.ceramic
        radius, fine = patch.width / 2, np.geomspace(2e-5, CELL, 7)
        foot = np.union1d(np.linspace(0, radius - 1.5 * CELL, 4), np.append(radius - fine, radius))
        along = np.union1d(foot, np.append(radius + fine, np.arange(radius + 2 * CELL, reach, CELL)))
        bottoms = np.cumsum([layer.thickness for layer in specimen.layers])
        down = np.union1d(np.append(fine, bottoms).round(9), np.arange(0, bottoms[-1], CELL).round(9))
        mesh, element = MeshQuad.init_tensor(along, -down[::-1]), ElementVector(ElementQuad2())
        owners = np.searchsorted(bottoms, -mesh.p[1, mesh.t].mean(axis=0))
        slab = sum(
            dynamic_stiffness(Basis(mesh, element, intorder=4, elements=np.flatnonzero(owners == n)), layer.solid, s)
            for n, layer in enumerate(specimen.layers)
        )

        disc = Basis(MeshQuad.init_tensor(foot, patch.height * np.array([0, 0.02, 0.1, 0.3, 0.6, 1])), element)
        potential = disc.with_element(ElementQuad2())

        @BilinearForm
        def coupling(phi, v, w):
            rr, hoop, zz, rz = strains(v, w.x[0])
            through = (ceramic.e31 * (rr + hoop) + ceramic.e33 * zz) * phi.grad[1]
            return (through + ceramic.e15 * rz * phi.grad[0]) * 2 * np.pi * w.x[0]

        @BilinearForm
        def dielectric(phi, psi, w):
            energy = ceramic.eps11 * phi.grad[0] * psi.grad[0] + ceramic.eps33 * phi.grad[1] * psi.grad[1]
            return energy * 2 * np.pi * w.x[0]

        height = potential.doflocs[1] / patch.height
        inner = np.eye(potential.N)[:, (height > 1e-9) & (height < 1 - 1e-9)]
        volts = sparse.csr_array(np.column_stack([inner, height > 1 - 1e-9]))
        theta, capacity = coupling.assemble(potential, disc) @ volts, volts.T @ dielectric.assemble(potential) @ volts
        piezo = sparse.block_array([[dynamic_stiffness(disc, ceramic.solid, s), theta], [theta.T, -capacity]])
        self.unglued = sparse.block_diag([slab, piezo], format="csr")

        whole = Basis(mesh, element, intorder=1)
        self.top, self.top_picks = face(whole, along)
        (self.foot, below), (_, above) = face(whole, foot), face(disc, foot)
        self.area = BilinearForm(lambda u, v, w: u * v * 2 * np.pi * w.x[0]).assemble(
            Basis(self.foot.mesh, ElementLineP2(), intorder=5)
        )
        nothing = sparse.csr_array((self.foot.N, volts.shape[1]))
        self.jumps = [sparse.hstack([-lower, upper, nothing]) for lower, upper in zip(below, above, strict=True)]

    def _springs(self, glue):
        return [self.area * modulus / glue.thickness for modulus in (glue.shear_modulus, glue.normal_modulus)]

    def _glued(self, glue):
        pairs = zip(self.jumps, self._springs(glue), strict=True)
        return (self.unglued + sum(jump.T @ spring @ jump for jump, spring in pairs)).tocsc()

    def driven(self, glue):
        """For a volt: the charge, and the radial and upright motion of the slab's face as functions of the radius."""
        system = self._glued(glue)
        state = np.append(solve(system[:-1, :-1], -system[:-1, [-1]].toarray()[:, 0]), 1)
        motions = [pick @ state[: pick.shape[1]] for pick in self.top_picks]
        nodes = np.argsort(self.top.doflocs[0])
        return -(system @ state)[-1], [CubicSpline(self.top.doflocs[0, nodes], motion[nodes]) for motion in motions]

    def heard(self, glue, motion, spacing):
        """The floating electrode's volts, under the waves of a source so far away: their mean round each ring."""
        turn = np.exp(2j * np.pi * np.arange(32) / 32)
        place = spacing + self.foot.doflocs[0][:, None] * turn
        radial, upright = (part(np.abs(place)) for part in motion)
        incident = (radial * np.cos(np.angle(place / turn))).mean(axis=1), upright.mean(axis=1)
        loads = zip(self.jumps, self._springs(glue), incident, strict=True)
        return solve(self._glued(glue), sum(jump.T @ (spring @ u) for jump, spring, u in loads))[-1]


def solve(system, load):
    """Scaled to a unit diagonal, since metres and volts differ by many orders."""
    scale = sparse.diags_array(np.abs(system.diagonal()) ** -0.5)
    factors = splu((scale @ system @ scale).tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.01)
    return scale @ factors.solve(scale @ load)
