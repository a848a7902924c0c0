"""The `piezowatch-lab` command: one module a subcommand."""

import sys
from importlib.util import find_spec

from piezowatch.commands._group import ModuleGroup
from piezowatch.errors import InputError
from piezowatch_solver.errors import StructureError

main = ModuleGroup(__name__, "Simulate a structure and train its model.", (InputError, StructureError))


def start() -> None:
    """A gateway's install has this command too, but none of its libraries."""
    if find_spec("skfem") is None:
        sys.exit("Error: the lab needs its libraries: run `make lab`, or install piezowatch with the extra [lab]")
    main()
