"""Rows of text cells, from a text file or a sheet, as batches of named columns."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossfold.data.formats.header import Row
from crossfold.data.options import DataOptions
from crossfold.data.table import Table, blanks, is_text
from crossfold.errors import InputError


def skipped_lines(options: DataOptions) -> Sequence[int]:
    skip = options.skip_rows or ()
    return range(1, skip + 1) if isinstance(skip, int) else skip


def wanted_rows(rows: Iterable[Row], options: DataOptions) -> Iterator[Row]:
    skipped = skipped_lines(options)
    return (row for row in rows if row[0] not in skipped and any(map(str.strip, row[1])))


def from_rows(rows: list[Row], names: list[str], unit: str) -> Table:
    width = len(names)
    named = max((n for n, name in enumerate(names, 1) if name != f"Unnamed: {n - 1}"), default=0)
    for line, cells in rows:
        if len(cells) != width and (len(cells) < named or any(map(str.strip, cells[width:]))):
            raise InputError(
                f"Expected {named} cells on {unit} {line}, and found {len(cells)}. Correct it, "
                f"or under `data:` leave it out with `skip_rows: [{line}]`, or set `separator` "
                "or `quote`.",
                ("data", "skip_rows"),
            )
    padded = (row if len(row) == width else [*row, *[""] * width][:width] for _, row in rows)
    columns = zip(*padded, strict=True) if rows else [()] * width
    texts = ([cell.strip() or None for cell in column] for column in columns)
    arrays = (pa.chunked_array([text], pa.large_string()) for text in texts)
    lines = np.array([line for line, _ in rows], dtype=np.int64)
    return Table(dict(zip(names, arrays, strict=True)), lines, unit)


def tidied(table: Table, options: DataOptions) -> Table:
    """Drops blank and skipped rows, and stops at a second header."""
    blank = np.arange(len(table))
    for cells in table.columns.values():
        if len(blank):
            blank = blank[blanks(cells if len(blank) == len(table) else cells.take(blank))]
    keep = ~np.isin(table.lines, skipped_lines(options))
    keep[blank] = False
    table = table.filter(keep)
    _refuse_second_header(table)
    return table


def _refuse_second_header(table: Table) -> None:
    named = [name for name in table.columns if not name.startswith("Unnamed: ")][:4]
    if len(named) < 2 or named[0].isdecimal() or not all(map(is_text, table.columns.values())):
        return
    suspects = np.arange(len(table))
    for name in named:
        cells = table.columns[name]
        text = pc.utf8_trim_whitespace(cells if name == named[0] else cells.take(suspects))
        suspects = suspects[pc.equal(text, name).fill_null(False).to_numpy()]
        if not len(suspects):
            return
    raise InputError(
        f"The header is repeated on {table.place(suspects[0])}. Remove it, or leave it out with "
        f"`skip_rows: [{table.lines[suspects[0]]}]` under `data:`.",
        ("data", "skip_rows"),
    )
