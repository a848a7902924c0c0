"""The `piezowatch-lab` command: one module a subcommand."""

from piezowatch.commands._group import ModuleGroup
from piezowatch.errors import InputError
from piezowatch_solver.errors import StructureError

main = ModuleGroup(__name__, "Simulate a structure and train its model.", (InputError, StructureError))
