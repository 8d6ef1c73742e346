"""Turns rows of text cells, from a text file or a sheet, into batches of named columns."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, tee

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crossfold.data.formats.dialect import Dialect
from crossfold.data.formats.header import NumberedRow
from crossfold.data.table import CellTable, blanks, is_text
from crossfold.errors import DataOptionError
from crossfold.spec.options import DataOptions

_QUOTED_OR_TAB = re.compile(r'("[^"]*")|\t')


def skipped_lines(options: DataOptions) -> Sequence[int]:
    skip = options.skip_rows or ()
    return range(1, skip + 1) if isinstance(skip, int) else skip


def wanted_rows(rows: Iterable[NumberedRow], options: DataOptions) -> Iterator[NumberedRow]:
    skipped, every = skipped_lines(options), options.keeps_empty_rows
    return (r for r in rows if r[0] not in skipped and (every or any(map(str.strip, r[1]))))


class RowSplitter:
    """Splits lines into rows of text, and counts them."""

    def __init__(self, dialect: Dialect, options: DataOptions, line: int = 0) -> None:
        csv.field_size_limit(2**31 - 1)
        self.dialect, self.options, self.line = dialect, options, line

    def rows(self, lines: Iterator[str], more: Iterable[str] = ()) -> Iterator[NumberedRow]:
        """The wanted rows that start in `lines`. The last may end in `more`."""
        return wanted_rows(self._all_rows(lines, more), self.options)

    def _all_rows(self, lines: Iterator[str], more: Iterable[str]) -> Iterator[NumberedRow]:
        style, skipped = self.dialect.for_csv(), skipped_lines(self.options)
        for line in lines:
            self.line = start = self.line + 1
            if start in skipped and isinstance(skipped, range):
                continue
            if self.dialect.separator == " " and "\t" in line:  # Tabs align columns too.
                line = _QUOTED_OR_TAB.sub(lambda found: found[1] or " ", line)
            cells = next(csv.reader([line], **style))
            if cells and cells[-1].endswith("\n"):
                cells = self._spanning_row(chain([line], lines, more))
            yield start, cells or [""]

    def _spanning_row(self, lines: Iterator[str]) -> list[str]:
        start, separator = self.line, self.dialect.separator
        lines, seen = tee(lines)
        # Strictly, or a stray quote would swallow every row up to the next one.
        reader = csv.reader(lines, strict=True, **self.dialect.for_csv())
        try:
            cells = next(reader)
        except csv.Error:
            raise DataOptionError(
                f"A quote on line {start} is not closed.",
                "quote",
                fix="Correct it, or set `quote: ''` under `data:` if quotes are ordinary "
                "characters in this file.",
            ) from None
        self.line += reader.line_num - 1
        written = "".join(islice(seen, reader.line_num))
        if self.options.quote is None and _swallows_rows(cells, separator, written):
            raise DataOptionError(
                f"Quotes make one row of lines {start} to {self.line}, though each looks like a "
                "row.",
                "quote",
                fix="Under `data:`, set `quote: ''` if they are ordinary characters, such as inch "
                "marks, or `quote: '\"'` if the cell does span these lines.",
            )
        return cells


def _swallows_rows(cells: list[str], separator: str, written: str) -> bool:
    """Whether each line that a quoted cell spans would be a full row without the quotes."""

    def is_spaced(text: str) -> bool:
        return text.count(separator) == text.count(f"{separator} ")

    for position, cell in enumerate(cells):
        # A space follows the commas of prose, which tells them apart unless all cells are padded.
        if "\n" in cell and separator in cell and (is_spaced(written) or not is_spaced(cell)):
            lines = (separator * position + cell + separator * len(cells[position + 1 :])).split(
                "\n"
            )
            if all(line.count(separator) == len(cells) - 1 for line in lines if line):
                return True
    return False


def from_rows(rows: list[NumberedRow], names: list[str], unit: str) -> CellTable:
    width = len(names)
    if width > 1:  # A blank line is no row. One of separators alone is.
        rows = [row for row in rows if len(row[1]) > 1 or any(map(str.strip, row[1]))]
    named = max((n for n, name in enumerate(names, 1) if name != f"Unnamed: {n - 1}"), default=0)
    for line, cells in rows:
        if len(cells) != width and (len(cells) < named or any(map(str.strip, cells[width:]))):
            raise DataOptionError(
                f"Expected {named} cells on {unit} {line}, and found {len(cells)}.",
                "skip_rows",
                fix=f"Correct it, or under `data:` leave it out with `skip_rows: [{line}]`, or set "
                "`separator` or `quote`.",
            )
    padded = (row if len(row) == width else [*row, *[""] * width][:width] for _, row in rows)
    texts = [cell.strip() or None for column in zip(*padded, strict=True) for cell in column]
    cells, count = pa.array(texts, pa.large_string()), len(rows)
    columns = [cells.slice(position * count, count) for position in range(width)]
    return CellTable(pa.table(columns, names), np.array([line for line, _ in rows], np.int64), unit)


def tidied(table: CellTable, options: DataOptions) -> CellTable:
    """Drops blank and skipped rows, and stops at a second header."""
    blank = np.arange(len(table))
    for cells in table.cells.itercolumns():
        blank = blank[blanks(cells if len(blank) == len(table) else cells.take(blank))]
        if not len(blank):
            break
    keep = ~np.isin(table.lines, skipped_lines(options))
    keep[blank] &= options.keeps_empty_rows
    table = table.filter(keep)
    _refuse_second_header(table)
    return table


def _refuse_second_header(table: CellTable) -> None:
    if not all(map(is_text, table.cells.itercolumns())):
        return
    named = [name for name in table.names if not name.startswith("Unnamed: ")][:4]
    if len(named) < 2 or named[0].isdecimal():
        return
    suspects = np.arange(len(table))
    for name in named:
        cells = table[name]
        text = pc.utf8_trim_whitespace(cells if name == named[0] else cells.take(suspects))
        suspects = suspects[pc.equal(text, name).fill_null(False).to_numpy()]
        if not len(suspects):
            return
    raise DataOptionError(
        f"The header is repeated on {table.place(suspects[0])}.",
        "skip_rows",
        fix=f"Remove it, or leave it out with `skip_rows: [{table.lines[suspects[0]]}]` under "
        "`data:`.",
    )
