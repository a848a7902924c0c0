"""The `piezowatch` command: one module a subcommand."""

from piezowatch.commands._group import ModuleGroup
from piezowatch.errors import InputError

main = ModuleGroup(__name__, "Watch concrete for surface decay with piezo waveforms.", (InputError,))
