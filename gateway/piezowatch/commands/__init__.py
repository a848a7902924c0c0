"""The `piezowatch` command: one module a subcommand."""

import os

from piezowatch.commands._group import ModuleGroup
from piezowatch.errors import InputError

# NumPy reads this when a command first imports it. Our matrices are small, and further threads would only spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

main = ModuleGroup(__name__, "Watch concrete for surface decay with piezo waveforms.", (InputError,))
