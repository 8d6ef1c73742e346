"""Finds where the table starts among a file's first rows, and names its columns."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import mode

from crossfold.data.table import MISSING, UNNAMED, folded, unique_names
from crossfold.errors import DataOptionError, InputError
from crossfold.spec.options import DataOptions

HEAD_ROWS = 100
NumberedRow = tuple[int, Sequence[str]]
"""A line number and its cells."""

_LONG_NAME = 30
_FIGURES = re.compile(r"[-+\u2212($€£]*[.,]?\d[-+\d\s.,:/eET%)]*")
_RULER = re.compile(r"[-=_]+|[-=_+:]{3,}")


@dataclass(frozen=True)
class Header:
    """The names of a file's columns, and where its data begins."""

    names: list[str]
    first_line: int
    """No data lies above this line."""
    notes: tuple[str, ...]


def find_header(
    head: list[NumberedRow],
    options: DataOptions,
    expected: Collection[str],
    row_labels: bool = False,
) -> Header:
    """Finds the header among `head`, the first rows that the user has not skipped.

    With `row_labels`, the header may lack a cell above the first column, as R writes it.
    """
    head = [row for row in head if any(map(str.strip, row[1]))]
    if not head:
        raise InputError("The file is empty.", ("data", "path"))
    lines, rows = [line for line, _ in head], [[cell.strip() for cell in row] for _, row in head]
    if options.header is False:  # Unless the names for a file with no header are written in it.
        expected = list(filter(UNNAMED.fullmatch, expected))
    start = _naming_row(rows, expected)
    guessed = start is None and options.header is None
    if start is None:
        if options.header is False or (guessed and _is_data(rows, lines[0])):
            _refuse_title(lines, rows)
            names = [f"column_{position}" for position in range(len(rows[0]))]
            note = f"Line {lines[0]} is data, not a header: columns are named from column_0."
            return Header(names, lines[0], (note,))
        start = 0 if options.skip_rows else _first_wide_row(rows)
        if start and guessed and _is_data(rows[start:], lines[start]):
            _refuse_title(lines, rows)
            raise DataOptionError(
                f"Line {lines[0]} may be a title or data.",
                "skip_rows",
                fix=f"Under `data:`, set `skip_rows: {lines[start] - 1}` for a title, or `header: "
                "false` for data.",
            )
    notes = [f"Took line {lines[start]} for the header, and the data to follow it."]
    notes, first = notes if start or guessed else [], start + 1
    if _is_ruler(rows[first:]):
        notes.append(f"Took line {lines[first]} for a ruler under the header.")
        first += 1
    names = _widened(rows[start], rows[first:], row_labels)
    if guessed:
        _refuse_title([lines[start], *lines[first:]], [names, *rows[first:]])
    if _has_row_labels(names, rows[first:]):
        raise InputError(
            f"The header on line {lines[start]} has one cell fewer than the rows.",
            ("data", "path"),
            fix="If these start with row labels, put a separator in front of the header. Otherwise "
            "add the missing name, or quote the cells that hold a comma.",
        )
    return Header(unique_names(names), lines[first - 1] + 1, tuple(notes))


def _widened(names: list[str], below: list[list[str]], row_labels: bool) -> list[str]:
    """The names, with a blank one for each separator that ends the rows, or for row labels."""
    if not any(any(row[len(names) :]) for row in below):
        return names + [""] * (max(map(len, below[:20]), default=0) - len(names))
    return ["", *names] if row_labels and _has_row_labels(names, below) else names


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _usual_width(rows: list[list[str]]) -> int:
    return mode(map(len, reversed(rows)))


def _naming_row(rows: list[list[str]], expected: Collection[str]) -> int | None:
    """The fullest row that names an expected column, and not as a label that it happens to have."""
    positions = {str(n) for n in range(-len(rows[-1]), len(rows[-1]))}
    wanted = {folded(name) for name in expected} - positions
    if not wanted:
        return None
    naming = (
        n
        for n, row in enumerate(rows[:30])
        if wanted & set(map(folded, row)) and not _has_label(rows, n, wanted)
    )
    best = next(naming, None)
    if best == 0 and all(rows[0]) and len(rows[0]) >= len(rows[-1]):
        return 0
    if best is not None:
        best = max([best, *naming], key=lambda n: _filled(rows[n]))
    if not best:
        return best
    full = [row for row in rows[:best] if _filled(row) >= _filled(rows[best])]
    # Titles that hold the separator may be as full as a header. Rows of data above it rule it out.
    if _heads_figures(rows[best], rows[best + 1 :]):
        full = [row for row in full if _fits_figures(row, rows[best + 1 :])]
    return None if len(full) > 1 else best


def _has_label(rows: list[list[str]], n: int, wanted: set[str]) -> bool:
    """Whether row `n` is data, in which a wanted name is a value."""
    row, below = rows[n], rows[n + 1 :]
    above = [other for other in rows[:n] if len(other) == len(row) <= _filled(other) + 1]
    cells = ((at, cell) for at, cell in enumerate(row) if folded(cell) in wanted)
    recurs = any(other != row and other[at : at + 1] == [c] for at, c in cells for other in below)
    if not (recurs or above) or _heads_figures(row, below):
        return False
    if _fits_figures(row, below):
        return recurs or any(_heads_figures(other, below) for other in above)
    return recurs and any(_filled(other) >= _filled(row) for other in above)


def _over_figures(row: list[str], below: list[list[str]]) -> Iterator[bool]:
    """For each cell above a column of figures, whether it is one too."""
    alike = (other for other in below if len(other) >= len(row) and other != row)
    for cell, *column in zip(row, *alike, strict=False):
        if cell not in MISSING and _are_figures([c for c in column if c not in MISSING]):
            yield bool(_FIGURES.fullmatch(cell))


def _are_figures(cells: list[str]) -> bool:
    return sum(bool(_FIGURES.fullmatch(cell)) for cell in cells[:20]) > len(cells[:20]) * 0.8


def _heads_figures(row: list[str], below: list[list[str]]) -> bool:
    return not all(_over_figures(row, below))


def _fits_figures(row: list[str], below: list[list[str]]) -> bool:
    return set(_over_figures(row, below)) == {True}


def _first_wide_row(rows: list[list[str]]) -> int:
    width = _usual_width(rows)
    widest = max(_filled(row[:width]) for row in rows)
    wide = [n for n, row in enumerate(rows) if _filled(row) >= max(widest - 1, widest * 0.6)]
    # A title that holds the separator is wide too, but seldom has just as many cells as the table.
    exact = next((n for n in wide if len(rows[n]) == width), 0)
    return exact if exact > wide[0] and _heads_figures(rows[exact], rows[exact + 1 :]) else wide[0]


def _is_ruler(rows: list[list[str]]) -> bool:
    """Whether the first row is only dashes, unlike signs or gaps, which recur below."""
    marks = [(at, cell) for at, cell in enumerate(rows[0]) if cell] if rows else []
    return all(_RULER.fullmatch(cell) for _, cell in marks) and not all(
        any(row[at : at + 1] == [cell] for row in rows[1:]) for at, cell in marks
    )


def _has_row_labels(names: list[str], rows: list[list[str]]) -> bool:
    labels = {row[0] for row in rows if len(row) == len(names) + 1}
    return len(labels) == len(rows) > 0 and all(
        c.isdecimal() or not _FIGURES.fullmatch(c) for c in labels
    )


def _refuse_title(lines: list[int], rows: list[list[str]]) -> None:
    """Stops at a first row that has too few or too many cells for most of those below it."""
    first, width = rows[0], _usual_width(rows)
    usual = [n for n, row in enumerate(rows) if len(row) == width]
    if any(first[width:]) or any(any(rows[n][len(first) :]) for n in usual):
        line = lines[usual[0]]
        raise DataOptionError(
            f"The rows from line {line} have {width} cells, but line {lines[0]} has {len(first)}.",
            "skip_rows",
            fix=f"If it is a title, set `skip_rows: {line - 1}` under `data:`. Otherwise correct "
            "it, or set `separator`.",
        )


def _is_data(rows: list[list[str]], line: int) -> bool:
    """Whether the first row is of a kind with those below it."""
    first = rows[0]
    below = [row for row in rows[1:] if len(row) == len(first) and row != first]
    figures, repeated, stands_out = [], False, False
    for cell, *column in zip(first, *below, strict=True):
        cells = [other for other in column if other not in MISSING]
        if cell in MISSING or not cells:
            continue
        if _are_figures(cells):
            if not _FIGURES.fullmatch(cell):
                return False
            figures.append(cell)
        else:
            repeated |= cell in cells
            stands_out |= len(set(cells)) * 10 <= len(cells)
    # With words alone, a first row of sentences is more likely data with a rare label.
    doubtful = stands_out or _counts_up(figures) if figures else max(map(len, first)) > _LONG_NAME
    if doubtful and not repeated:
        raise DataOptionError(
            f"Line {line} may hold column names or data.",
            "header",
            fix="Set `header: true` or `header: false` under `data:`.",
        )
    return bool(figures) or repeated


def _counts_up(cells: list[str]) -> bool:
    """Whether the cells count up, as years and pandas' names for an array's columns do."""
    whole = len(cells) > 2 and all(map(str.isdecimal, cells))
    return whole and all(int(b) - int(a) == 1 for a, b in pairwise(cells[:-1]))
