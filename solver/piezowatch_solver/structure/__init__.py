"""The structure file and its types."""

from piezowatch_solver.structure.definition import PorousLayer, Structure, load_structure, structure_from

__all__ = ["PorousLayer", "Structure", "load_structure", "structure_from"]
