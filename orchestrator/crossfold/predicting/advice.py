"""Advice for a file to predict, whose reader has no `data:` section to change."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from crossfold.errors import InputError

_FIXES = {
    "decimal": "Write the numbers as in 1250 or 1.25.",
    "date_format": "Write the dates as in 2021-12-31.",
    "types": "Correct the cell, or empty it.",
    "missing": "Correct the cell, or empty it.",
    "sheet": "Save the sheet to predict as a file of its own.",
    "encoding": "Save the file as UTF-8, or in the encoding of the training file.",
}
_OTHERWISE = "Correct the file, or save it with the layout of the training file."
_PROBLEM = re.compile(r"(.*\.) ", re.DOTALL)


@contextmanager
def without_options() -> Iterator[None]:
    """Replaces the sentence of an error that offers options, and those after it."""
    try:
        yield
    except InputError as error:
        before, *options = re.split(r"`[a-z_]+[`:]", str(error), maxsplit=1)
        if not options or not (problem := _PROBLEM.match(before)):
            raise
        fix = _FIXES.get(str(error.key[-1]) if error.key else "", _OTHERWISE)
        raise InputError(f"{problem[1]} {fix}") from None
