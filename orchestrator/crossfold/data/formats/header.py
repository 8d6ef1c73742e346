"""Finds where the table starts among a file's first rows, and names its columns."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from crossfold.data.cells import MISSING
from crossfold.data.options import DataOptions
from crossfold.data.table import UNNAMED, folded, unique_names
from crossfold.errors import InputError

HEAD_ROWS = 100
Row = tuple[int, Sequence[str]]
"""A line number and its cells."""

_LONG_NAME = 30
_FIGURES = re.compile(r"[-+\u2212($€£]*[.,]?\d[-+\d\s.,:/eET%)]*")


@dataclass(frozen=True)
class Header:
    names: list[str]
    first_line: int
    """No data lies above this line."""
    notes: tuple[str, ...]


def find_header(head: list[Row], options: DataOptions, expected: Collection[str]) -> Header:
    """`head` has the first rows that are neither blank nor skipped by the user."""
    if not head:
        raise InputError("The file is empty.", ("data", "path"))
    rows = [[cell.strip() for cell in cells] for _, cells in head]
    width = max(map(len, rows[:20]))
    if options.header is False:  # Unless the names for a file with no header are written in it.
        expected = list(filter(UNNAMED.fullmatch, expected))
    start = _naming_row(rows, expected)
    guessed = start is None and options.header is None
    if start is None:
        if options.header is False or (options.header is None and _is_data(rows, head[0][0])):
            names = [f"column_{position}" for position in range(len(rows[0]))]
            note = f"Line {head[0][0]} is data, not a header: columns are named from column_0."
            return Header(names, head[0][0], (note,))
        start = 0 if options.skip_rows else _first_wide_row(rows)
        if start and options.header is None and _is_data(rows[start:], head[start][0]):
            raise InputError(
                f"Line {head[0][0]} may be a title or data. Under `data:`, set "
                f"`skip_rows: {head[start][0] - 1}` or `header: false`.",
                ("data", "skip_rows"),
            )
    line = head[start][0]
    notes = (f"Took line {line} for the header, and the data to follow it.",)
    # Rows may end in a separator that the header lacks.
    spare = not any(any(row[len(rows[start]) :]) for row in rows[start:])
    padding = [""] * (width - len(rows[start]) if spare else 0)
    return Header(unique_names(rows[start] + padding), line + 1, notes if start or guessed else ())


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _naming_row(rows: list[list[str]], expected: Collection[str]) -> int | None:
    """The fullest row that names an expected column."""
    positions = {str(n) for n in range(-len(rows[-1]), len(rows[-1]))}
    wanted = {folded(name) for name in expected} - positions
    if not wanted:
        return None
    if all(rows[0]) and len(rows[0]) >= len(rows[-1]) and wanted & set(map(folded, rows[0])):
        return 0
    naming = [n for n, row in enumerate(rows[:30]) if wanted & set(map(folded, row))]
    best = max(naming, key=lambda n: _filled(rows[n]), default=None)
    # A row below others that are as full is data in which the name happens to occur.
    if best and sum(_filled(row) >= _filled(rows[best]) for row in rows[:best]) > 1:
        return None
    return best


def _first_wide_row(rows: list[list[str]]) -> int:
    widest = max(map(_filled, rows))
    return next(n for n, row in enumerate(rows) if _filled(row) >= max(widest - 1, widest * 0.6))


def _is_data(rows: list[list[str]], line: int) -> bool:
    """Whether the first row is of a kind with those below it."""
    first = rows[0]
    below = [row for row in rows[1:] if len(row) == len(first) and row != first]
    figures, repeated, stands_out = [], False, False
    for cell, *column in zip(first, *below, strict=True):
        cells = [other for other in column if other not in MISSING]
        if cell in MISSING or not cells:
            continue
        if sum(bool(_FIGURES.fullmatch(other)) for other in cells[:20]) > len(cells[:20]) * 0.8:
            if not _FIGURES.fullmatch(cell):
                return False
            figures.append(cell)
        else:
            repeated |= cell in cells
            stands_out |= len(set(cells)) * 10 <= len(cells)
    # With words alone, a first row of sentences is more likely data with a rare label.
    doubtful = stands_out or _counts_up(figures) if figures else max(map(len, first)) > _LONG_NAME
    if doubtful and not repeated:
        raise InputError(
            f"Line {line} may hold column names or data. Set `header: true` or `header: false` "
            "under `data:`.",
            ("data", "header"),
        )
    return bool(figures) or repeated


def _counts_up(cells: list[str]) -> bool:
    """As years do, and the names that pandas gives to the columns of an array."""
    whole = len(cells) > 2 and all(map(str.isdecimal, cells))
    return whole and all(int(b) - int(a) == 1 for a, b in pairwise(cells[:-1]))
