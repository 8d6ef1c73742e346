"""Cells while they are text: their padding, their gaps, and the one that does not belong."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from crossfold.data.table import Cells, CellTable
from crossfold.errors import DataOptionError

MISSING = frozenset(
    ["", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N", "#N/A"]
)
# These are gaps among numbers and dates, but may be meant as words among words.
NO_VALUE = [
    *("-", "--", "\u2013", "\u2014", ".", "None", "none", "NONE", "na", "Null"),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
]
SAMPLE = 1000


def sample_of(cells: Cells) -> Cells:
    filled = cells.drop_null()
    if len(filled) <= SAMPLE:
        return filled
    # Runs from all through the column, since a file may be sorted. `take` would copy it whole.
    runs = (filled.slice(len(filled) * n // 20, SAMPLE // 20) for n in range(20))
    return pa.chunked_array([pa.concat_arrays([chunk for run in runs for chunk in run.chunks])])


def without(cells: Cells, markers: list[str]) -> Cells:
    marked = pc.is_in(cells, pa.array(markers, cells.type))
    return pc.if_else(marked, None, cells) if pc.any(marked).as_py() else cells


def by_distinct(change: Callable[[Cells], Cells], cells: Cells) -> Cells:
    """`change(cells)`, worked out once for each value if the column is long and repeats itself."""
    if len(cells) <= SAMPLE or len(sample_of(cells).unique()) > SAMPLE / 2:
        return change(cells)
    return once_for_each(change, cells)


def once_for_each(change: Callable[[Cells], Cells], cells: Cells) -> Cells:
    """`change(cells)`, always worked out once for each value."""
    changed = change(distinct := cells.unique())
    return cells if changed.equals(distinct) else pc.take(changed, pc.index_in(cells, distinct))


def cleaned(cells: Cells) -> Cells:
    if pc.all(pc.string_is_ascii(cells)).as_py():
        trimmed = pc.ascii_trim_whitespace(cells)
        return cells if trimmed.equals(cells) else trimmed  # So that it is held once.
    # macOS stores an accent apart from its letter, which would make two labels of one.
    return pc.utf8_normalize(pc.utf8_trim_whitespace(cells), "NFC")


def first_true(mask: Cells) -> int:
    return int(pc.index(mask, True).as_py())


def require(table: CellTable, name: str, cells: Cells, valid: Cells, what: str) -> None:
    if (position := first_true(pc.invert(valid))) < 0:
        return
    cell = cells[position].as_py()[:60]
    spelling = "set `date_format`, " if what == "dates" else ""
    raise DataOptionError(
        f"Column {name!r} should hold {what}, but has {cell!r} on {table.place(position)}.",
        "types",
        fix=f"Correct it, or under `data:` {spelling}count it as a gap with `missing: [{cell!r}]`, "
        f"leave the row out with `skip_rows: [{table.lines[position]}]`, or read the column as "
        f"text with `types: {{{name!r}: text}}`.",
    )
