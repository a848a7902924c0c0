"""The error for input that the user can mend."""


class InputError(ValueError):
    """A file, setting or option is wrong. The message is one line that names it and the cause."""
