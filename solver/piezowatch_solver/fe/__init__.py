"""The transient finite element solver, for any geometry."""

from piezowatch_solver.fe.shot import Shot

__all__ = ["Shot"]
