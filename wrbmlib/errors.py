"""Errors and notices that are written for the user. The command line prints them without a traceback."""

import logging

log = logging.getLogger("wrbmlib")


class InputError(ValueError):
    """A file, folder or setting cannot be used; the message names it and the fix."""


class Unavailable(InputError):
    """A dataset cannot be had. The pipeline goes on without it."""


class DivergenceError(ArithmeticError):
    """Training ran away; the message says which setting to change."""


def refuse(heading: str, problems: list[str], most: int = 50) -> None:
    """Raise one ``InputError`` that lists all the problems, if there are any."""
    if problems:
        more = [f"and {len(problems) - most} more"] if len(problems) > most else []
        raise InputError("\n  ".join([f"{heading} ({len(problems)}):", *problems[:most], *more]))
