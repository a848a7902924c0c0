"""The semi-analytical solver, for layers that are uniform along the strip: only the patches are meshed."""

from piezowatch_solver.layered.response import simulate

__all__ = ["simulate"]
