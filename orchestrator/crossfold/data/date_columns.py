"""Reads one file's columns of dates, and settles the format of each."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from crossfold.data import dates
from crossfold.data.spelling import Spelling
from crossfold.data.table import Cells, Table
from crossfold.data.text_cells import first_true, require, sample_of
from crossfold.errors import DataOptionError


class DateColumns:
    def __init__(self, given: str | None, trained: Spelling | None) -> None:
        self._given, self._trained = given, trained
        self.formats: dict[str, str] = {}

    def candidates(self, name: str, sample: Cells) -> list[str]:
        """The formats that fit most of `sample`."""
        if name in self.formats:
            return [self.formats[name]]
        alike = sample.filter(pc.match_substring_regex(sample, dates.LOOKS_LIKE_DATE))
        are_dates = len(alike) > len(sample) / 2 and not dates.are_months_and_days(alike)
        given = [self._given] if self._given else []
        guesses = dates.formats_of(alike[0].as_py()) if are_dates else []
        for formats in (given, guesses):
            if fit := [f for f in formats if dates.parse(sample, f).null_count < len(sample) / 2]:
                return fit
        return []

    def iso(self, cells: Cells) -> Cells | None:
        if self._given is None or cells.null_count == len(cells):
            with suppress(pa.ArrowInvalid):
                cells[:8].cast(dates.TIMESTAMP)  # A cast is slow to fail on a whole column.
                return cells.cast(dates.TIMESTAMP)
        return None

    def read(self, table: Table, name: str, cells: Cells) -> Cells:
        if (iso := self.iso(cells)) is not None:
            return iso
        formats = self.candidates(name, sample_of(cells)) or [dates.ISO]
        readings = {date_format: dates.parse(cells, date_format) for date_format in formats}
        fewest = min(reading.null_count for reading in readings.values())
        best = [f for f, reading in readings.items() if reading.null_count == fewest]
        if self._trained and (trained := self._trained.date_formats.get(name)):
            best = [f for f in best if dates.order_of(f) == dates.order_of(trained)] or best
        values = readings[best[0]]
        require(table, name, cells, pc.or_(values.is_valid(), cells.is_null()), "dates")
        for other in best[1:]:
            if not readings[other].equals(values):
                position = first_true(pc.not_equal(readings[other], values))
                raise DataOptionError(
                    f"In column {name!r}, {cells[position].as_py()!r} on {table.place(position)} "
                    "may have the day or the month first.",
                    "date_format",
                    fix=f"Under `data:`, set `date_format` to '{best[0]}' or '{other}'.",
                )
        if len(best) == 1:
            self.formats[name] = best[0]
        return values
