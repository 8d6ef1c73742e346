"""Errors that users are meant to read. Each carries the exit code of the command line."""

from collections.abc import Iterable
from difflib import get_close_matches


class CrossfoldError(Exception):
    """Raised when a run fails, and the base of Crossfold's other errors.

    The message is put together from the fields when it is shown. Code that knows more, such as
    which file was being read, sets a field and raises the same error again.
    """

    exit_code = 1

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.fix = fix

    def __str__(self) -> str:
        return " ".join(filter(None, [self.problem, self.fix]))


class InputError(CrossfoldError, ValueError):
    """Raised for a bad spec, data file or option."""

    exit_code = 2

    def __init__(
        self,
        problem: str,
        key: tuple[str | int, ...] = (),
        *,
        fix: str = "",
        section: str | None = None,
        place: str = "",
        source: str = "",
    ) -> None:
        super().__init__(problem, fix)
        self.key = key
        """The path to the entry of the spec that is concerned."""
        self.section = section
        """The section of the spec whose keys the fix offers to set, or "" for the top level."""
        self.place = place
        """Where that entry is written, such as `search.yaml:12`."""
        self.source = source
        """The data that was being read."""

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.place, self.source, super().__str__()]))


class DataOptionError(InputError):
    """Raised for data that a key under `data:` can make readable, as the fix explains."""

    def __init__(self, problem: str, option: str = "path", *, fix: str = "") -> None:
        super().__init__(problem, ("data", option), fix=fix, section="data")


class IncompleteError(CrossfoldError):
    """Raised when a run could not go on, and the same call resumes it."""

    exit_code = 3


def nearest(name: object, valid: Iterable[object]) -> str | None:
    """The valid name of which `name` may be a misspelling."""
    names = {str(option).casefold(): str(option) for option in valid}
    matches = get_close_matches(str(name).casefold(), names, n=1)
    return names[matches[0]] if matches else None


def suggest(name: object, valid: Iterable[object]) -> str:
    """A sentence that offers the valid name nearest to `name`, or else the first few."""
    names = list({str(option).casefold(): str(option) for option in valid}.values())
    if (meant := nearest(name, names)) is not None:
        return f"Did you mean {meant!r}?"
    shown = ", ".join(names[:20])
    return f"Choose from: {shown}{', ...' if len(names) > 20 else '.'}"
