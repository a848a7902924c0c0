"""One entry point for both solvers."""

from typing import Literal

from piezowatch_solver import fe, layered
from piezowatch_solver.errors import StructureError
from piezowatch_solver.physics.forms import Real
from piezowatch_solver.physics.specimen import Specimen
from piezowatch_solver.structure import Structure

Method = Literal["fe", "layered"]


def chosen_method(structure: Structure, method: Method | None = None) -> Method:
    """The layered solver wherever it applies, unless another is asked for."""
    if method == "layered" and not structure.uniform:
        raise StructureError(f"{structure.name}: the layered solver needs an unbounded, uniform slab; use fe")
    if method == "fe" and structure.patch.disc:
        raise StructureError(f"{structure.name}: finite elements are in plane strain, and have no discs; use layered")
    return method or ("layered" if structure.uniform else "fe")


def simulate(structure: Structure, specimen: Specimen, method: Method | None = None, refinement: float = 1.0) -> Real:
    """Sensor volts at `specimen.record.time`. The structure gives its geometry, and the specimen all else.

    `refinement` scales the finite elements' resolution: above 1 checks a result, and below 1 trades error for time.
    """
    if chosen_method(structure, method) == "layered":
        return layered.simulate(specimen)
    return fe.Shot(specimen, structure.geometry, refinement).volts
