"""Excel and OpenDocument workbooks. Cells become text, to be typed as those of a CSV file are."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from crossfold.data.formats.header import HEAD_ROWS, NumberedRow, find_header
from crossfold.data.formats.rows import from_rows, tidied, wanted_rows
from crossfold.data.locations import Location
from crossfold.data.memory import require_memory
from crossfold.data.table import CellTable, folded
from crossfold.errors import DataOptionError, InputError, suggest
from crossfold.spec.options import DataOptions

_BYTES_PER_STORED_BYTE = 30
_CellRange = tuple[tuple[int, int], tuple[int, int]]
"""The first and the last cell, each as its row and column from 0."""


def read_workbook(
    location: Location, options: DataOptions, expected: Collection[str]
) -> Iterator[CellTable]:
    from python_calamine import CalamineWorkbook, MergedCellsNotSupported

    require_memory(location.size() * _BYTES_PER_STORED_BYTE)
    with location.open() as (content, _), CalamineWorkbook.from_filelike(content) as book:
        name = _choose_sheet(book, options, expected)
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            merged = sheet.merged_cell_ranges
        except MergedCellsNotSupported:
            sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
        rows = list(_rows(sheet, options))
        notes = (f"Read the sheet {name!r}.",) if len(book.sheet_names) > 1 else ()
    header = find_header(rows[:HEAD_ROWS], options, expected)
    rows = [row for row in rows if row[0] >= header.first_line]
    if merged := [cells for cells in merged if cells[0][0] + 1 >= header.first_line]:
        rows = _unmerged(rows, sheet, merged)
    table = from_rows(rows, header.names, "row")
    yield replace(tidied(table, options), notes=notes + header.notes)


def _unmerged(rows: list[NumberedRow], sheet: Any, merged: list[_CellRange]) -> list[NumberedRow]:
    """The rows with a merged cell's value, which is stored once, in each row that it spans."""
    filled = {number: list(cells) for number, cells in rows}
    values = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in merged:
        if top >= len(values) or left >= len(values[top]) or values[top][left] == "":
            continue
        value, position = _text(values[top][left]), left - sheet.start[1]
        for number in filled.keys() & range(top + 1, bottom + 2):
            cells = filled[number]
            # Alone in its row, a wide cell is a heading or a footnote.
            if right > left and (any(cells[:position]) or any(cells[position + 1 :])):
                raise DataOptionError(
                    f"The cell {value[:60]!r} on row {number} is merged across columns.",
                    "skip_rows",
                    fix=f"Unmerge it, or leave the row out with `skip_rows: [{number}]` under "
                    "`data:`.",
                )
            cells[position] = value
    return list(filled.items())


def _rows(sheet: Any, options: DataOptions) -> Iterator[NumberedRow]:
    top = sheet.start[0] if sheet.start else 0
    rows = enumerate(sheet.to_python(), top + 1)
    return wanted_rows(((number, list(map(_text, row))) for number, row in rows), options)


def _text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # With a fourth decimal, 1.234 cannot be taken for a thousand and more.
    return f"{text}0" if text[-4:-3] == "." else text


def _choose_sheet(book: Any, options: DataOptions, expected: Collection[str]) -> str:
    names: list[str] = book.sheet_names
    if options.sheet is not None:
        choices = {str(n): name for n, name in enumerate(names)} | {folded(n): n for n in names}
        if (chosen := choices.get(folded(str(options.sheet)))) is None:
            problem = f"There is no sheet {options.sheet!r}."
            raise InputError(problem, ("data", "sheet"), fix=suggest(options.sheet, names))
        return chosen
    if len(names) == 1:
        return names[0]
    sheets = ((name, book.get_sheet_by_name(name, load_merged_cells=False)) for name in names)
    heads = {name: list(islice(_rows(sheet, options), HEAD_ROWS)) for name, sheet in sheets}
    filled = [name for name in names if heads[name]] or names[:1]
    wanted = set(map(folded, expected))
    naming = [n for n in filled if any(wanted & set(map(folded, row)) for _, row in heads[n])]
    if len(candidates := naming or filled) > 1:
        raise DataOptionError(
            f"Several sheets may hold the data: {', '.join(map(repr, candidates))}.",
            "sheet",
            fix="Set `sheet` under `data:`.",
        )
    return candidates[0]
