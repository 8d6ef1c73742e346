"""Reads one file's columns of numbers, and settles the decimal mark and unit of each."""

from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from crossfold.data import numbers
from crossfold.data.spelling import Spelling
from crossfold.data.table import Cells, Table, is_text
from crossfold.data.text_cells import (
    MISSING,
    NO_VALUE,
    SAMPLE,
    cleaned,
    first_true,
    require,
    without,
)
from crossfold.errors import DataOptionError, InputError


class NumberColumns:
    def __init__(
        self, first: Table, decimal: str | None, trained: Spelling | None, notes: dict[str, str]
    ) -> None:
        self._head, self._separator = first.cells[:SAMPLE], first.separator
        self._decimal, self._trained, self._notes = decimal, trained, notes
        self._marks: dict[str, str] = {}
        self._units: dict[str, str] = {}

    @property
    def spelling(self) -> Spelling:
        marks = self._parsed_marks() | self._marks
        shown = set(marks.values())
        usual = self._decimal or (shown.pop() if len(shown) == 1 else None)
        return Spelling(self._separator, marks, usual, self._units)

    def plain(self, table: Table, name: str, cells: Cells) -> Cells | None:
        values = numbers.parse_plain(cells)
        if values is None or values.type == pa.int64():
            return values
        if numbers.is_ambiguous(cells):
            self._marks[name] = self._mark(table, name, cells)
        elif name not in self._marks and pc.any(pc.match_substring(cells[:SAMPLE], ".")).as_py():
            self._marks[name] = "."
        return None if self._marks.get(name) == "," else values

    def read(self, table: Table, name: str, cells: Cells) -> Cells:
        spelled, unit = numbers.respelled(cells)
        fitting = {mark: numbers.fits(spelled, mark) for mark in ".,"}
        counts = {mark: pc.sum(fits).as_py() or 0 for mark, fits in fitting.items()}
        mark = self._marks.get(name) or max(counts, key=counts.__getitem__)
        require(table, name, cells, fitting[mark], "numbers")
        if unit:
            self._keep_unit(table, name, cells, unit)
        if numbers.is_ambiguous(spelled):
            mark = self._marks[name] = self._mark(table, name, spelled)
        elif counts["."] != counts[","]:
            self._marks[name] = mark
        return numbers.parse(spelled, mark)

    def _keep_unit(self, table: Table, name: str, cells: Cells, unit: str) -> None:
        known, where = self._units.get(name, unit), "above"
        if self._trained:
            # A currency sign is often just a spreadsheet's way to show the same number.
            harmless = unit if unit in numbers.CURRENCIES else ""
            known, where = self._trained.units.get(name, harmless), "in training"
        if unit.casefold() != known.casefold():
            position = first_true(cells.is_valid())
            raise InputError(
                f"Column {name!r} has {cells[position].as_py()!r} on {table.place(position)}, but "
                f"{f'the unit {known!r}' if known else 'no unit'} {where}.",
                ("data", "path"),
                fix=f"Convert the values, and write them as {where}.",
            )
        self._units[name] = unit

    def _mark(self, table: Table, name: str, cells: Cells) -> str:
        """The decimal mark of a column that has only cells such as 1.234 or 1,234."""
        if known := self._marks.get(name) or self._decimal or self._trained_mark(name, cells):
            return known
        marked, shown = pc.match_substring_regex(cells, "[.,]"), set(self._shown_marks.values())
        # Beside 987, the point in 1.234 is as likely to set off thousands.
        after_commas = self._trained and self._trained.mark(name) == ","
        point = "." if pc.all(marked).as_py() and not after_commas else None
        mark = min(shown) if len(shown) == 1 else None
        if not pc.any(pc.match_substring(cells, ",")).as_py():
            # Programs that set off thousands with points do not separate cells with commas.
            by_program = table.separator == "," or name in table.declared
            if "," not in shown and (shown or by_program):
                return "."
            # Semicolons come with decimal commas.
            if by_program or (not shown and table.separator != ";"):
                mark = point
        if mark:
            self._notes[name] = f"Took {mark!r} for the decimal mark of {name!r}; see `decimal`."
            return mark
        position = first_true(marked)
        raise DataOptionError(
            f"In column {name!r}, the mark in {cells[position].as_py()!r} on "
            f"{table.place(position)} may set off decimals or thousands.",
            "decimal",
            fix="Set `decimal: '.'` or `decimal: ','` under `data:`.",
        )

    def _trained_mark(self, name: str, cells: Cells) -> str | None:
        """None if this file may have been saved in another way."""
        if (trained := self._trained) is None or (known := trained.mark(name)) is None:
            return None
        if self._separator != trained.separator:
            telling = self._separator in (",", ";") and self._head.num_columns > 1
            # A wrong guess that the mark sets off thousands is the likelier one.
            if telling or not pc.any(pc.match_substring(cells, known)).as_py():
                return None
        alike = all(
            trained.mark(other) in (mark, None) for other, mark in self._shown_marks.items()
        )
        return known if alike else None

    def _parsed_marks(self) -> dict[str, str]:
        """A text file's reader parses fractions only where the mark is plainly a point."""
        schema = self._head.schema
        columns = zip(schema.names, schema.types, strict=True) if self._separator else ()
        return {name: "." for name, kind in columns if kind == pa.float64()}

    @cached_property
    def _shown_marks(self) -> dict[str, str]:
        """The decimal marks of the columns that leave them in no doubt."""
        marks = self._parsed_marks()
        for name, cells in zip(self._head.schema.names, self._head.columns, strict=True):
            if is_text(cells):
                spelled, _ = numbers.respelled(without(cleaned(cells), [*MISSING, *NO_VALUE]))
                if len(fit := [m for m in ".," if pc.all(numbers.fits(spelled, m)).as_py()]) == 1:
                    marks[name] = fit[0]
        return marks
