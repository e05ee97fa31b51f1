"""The error that users can mend."""


class InputError(ValueError):
    """Bad input. The message names the place and the cause, and the command prints it without a traceback."""
