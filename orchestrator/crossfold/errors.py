"""Errors that users are meant to read. Each carries the exit code of the command line."""

from collections.abc import Iterable
from difflib import get_close_matches


class CrossfoldError(Exception):
    """The run failed."""

    exit_code = 1


class InputError(CrossfoldError, ValueError):
    """A bad spec, data file or option.

    `key` is the path to the offending entry of the spec, from which its line is looked up.
    """

    exit_code = 2

    def __init__(self, message: str, key: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.key = key


class IncompleteError(CrossfoldError):
    """The run could not go on, and the same call resumes it."""

    exit_code = 3


def suggest(name: object, valid: Iterable[object]) -> str:
    """A sentence that offers the valid name nearest to `name`, or else the first few."""
    names = {str(option).casefold(): str(option) for option in valid}
    if nearest := get_close_matches(str(name).casefold(), names, n=1):
        return f"Did you mean {names[nearest[0]]!r}?"
    shown = ", ".join(list(names.values())[:20])
    return f"Choose from: {shown}{', ...' if len(names) > 20 else '.'}"
