"""Errors whose message is written for the user. The command line prints them without a traceback."""


class InputError(ValueError):
    """A file, folder or setting cannot be used; the message names it and the fix."""


class DivergenceError(ArithmeticError):
    """Training ran away; the message says which setting to change."""
