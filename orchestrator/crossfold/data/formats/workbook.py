"""Excel and OpenDocument workbooks. Cells become text, to be typed as those of a CSV file are."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from crossfold.data.formats.grid import from_rows, tidied, wanted_rows
from crossfold.data.formats.header import HEAD_ROWS, Row, find_header
from crossfold.data.locations import Location
from crossfold.data.memory import require_memory
from crossfold.data.options import DataOptions
from crossfold.data.table import Table, folded
from crossfold.errors import InputError, suggest

_BYTES_PER_STORED_BYTE = 30


def read_workbook(
    location: Location, options: DataOptions, expected: Collection[str]
) -> Iterator[Table]:
    from python_calamine import CalamineWorkbook

    require_memory(location.size() * _BYTES_PER_STORED_BYTE)
    with location.open() as (content, _), CalamineWorkbook.from_filelike(content) as book:
        sheet = _choose_sheet(book, options, expected)
        rows = list(_rows(book, sheet, options))
        notes = (f"Read the sheet {sheet!r}.",) if len(book.sheet_names) > 1 else ()
    header = find_header(rows[:HEAD_ROWS], options, expected)
    table = from_rows([row for row in rows if row[0] >= header.first_line], header.names, "row")
    yield replace(tidied(table, options), notes=notes + header.notes)


def _rows(book: Any, sheet: str, options: DataOptions) -> Iterator[Row]:
    cells = book.get_sheet_by_name(sheet, load_merged_cells=False)
    top = cells.start[0] if cells.start else 0
    rows = enumerate(cells.to_python(), top + 1)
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
            message = f"There is no sheet {options.sheet!r}. {suggest(options.sheet, names)}"
            raise InputError(message, ("data", "sheet"))
        return chosen
    if len(names) == 1:
        return names[0]
    heads = {name: list(islice(_rows(book, name, options), HEAD_ROWS)) for name in names}
    filled = [name for name in names if heads[name]] or names[:1]
    wanted = set(map(folded, expected))
    naming = [n for n in filled if any(wanted & set(map(folded, row)) for _, row in heads[n])]
    if len(candidates := naming or filled) > 1:
        raise InputError(
            f"Several sheets may hold the data: {', '.join(map(repr, candidates))}. "
            "Set `sheet` under `data:`.",
            ("data", "sheet"),
        )
    return candidates[0]
