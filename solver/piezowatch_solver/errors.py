"""The error for a structure that the user can mend."""


class StructureError(ValueError):
    """A structure file, mesh or table is wrong. The message is one line that names it and the cause."""
