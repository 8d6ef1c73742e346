"""Reads columns of dates, each in its own format. Those with a time zone are converted to UTC."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from crossfold.data.dataset import Spelling
from crossfold.data.table import Cells, CellTable, first_true, once_for_each, require, sample_of
from crossfold.errors import DataOptionError

ISO = "ISO8601"
TIMESTAMP = pa.timestamp("us")
LOOKS_LIKE_DATE = (
    r"(?i)^(\d{4}-\d\d$|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([ T,]|$)|\d{4}年"
    r"|\d\d?[- ][a-z]{3,9}[- ]\d{2,4}|[a-z]{3,9} \d\d?,? \d{4}"
    r"|\d\d?[a-z]{3}(19|20)?\d\d([ :]|$)|[a-z]{3}-\d\d$|[a-z]{3,9}[- ](19|20)\d\d$)"
)
_DAY_AND_CLOCK = (
    r"^(?P<day>.+?)(?: ?\(.\))?(?:(?:,? +|[T:]|\b)(?P<clock>\d\d?(?:[:時]| ?[AaPp][Mm]\b).*))?$"
)
_CLOCK_CODES = re.compile(r"[ T,:]*%[HI](?!.*%[dmYybB]).*")
_CLOCK_CHANGES = {
    "^$": "00:00",
    "時$": ":00",
    "[分秒]$| ?(UTC|GMT)$": "",
    "[時分]": ":",
    "(?i) ([ap]m)": r"\1",
}
_TWELVE_HOURS = [
    f"%I{minutes}%p{zone}" for zone in ("", " %z") for minutes in (":%M", ":%M:%S", ":%M:%S.%f", "")
]
_SHORT_YEAR = re.compile(r"^(\d\d?[-/. ]\w+[-/. ])(\d\d)\b")
_PRESENT = 2027
"""Not the clock's year, since a file must give the same data when a search is resumed."""
_YEARS_AHEAD = 10
_WIDE_GAP_YEARS = 20
_LAST_YEAR_OF_STRPTIME = 2068
_NOT_GUESSED = ["%d%b%Y", "%d%b%y", "%b-%y", "%b-%Y", "%b %Y", "%B-%Y", "%B %Y"]


class DateColumns:
    """Reads one file's columns of dates, and settles the format of each."""

    def __init__(self, given: str | None, trained: Spelling | None, notes: dict[str, str]) -> None:
        self._given, self._trained, self._notes = given, trained, notes
        self._short_years: set[str] = set()
        self.formats: dict[str, str] = {}
        self.last_years = dict(trained.last_years) if trained else {}

    def candidates(self, name: str, sample: Cells) -> list[str]:
        """The formats that fit most of `sample`."""
        if name in self.formats:
            return [self.formats[name]]
        alike = sample.filter(pc.match_substring_regex(sample, LOOKS_LIKE_DATE))
        are_dates = len(alike) > len(sample) / 2 and not _are_months_and_days(alike)
        given = [self._given] if self._given else []
        guesses = _formats_of(alike[0].as_py()) if are_dates else []
        for formats in (given, guesses):
            if fit := [f for f in formats if parse(sample, f).null_count < len(sample) / 2]:
                return fit
        return []

    def iso(self, cells: Cells) -> Cells | None:
        if self._given is None or cells.null_count == len(cells):
            with suppress(pa.ArrowInvalid):
                cells[:8].cast(TIMESTAMP)  # A cast is slow to fail on a whole column.
                return cells.cast(TIMESTAMP)
        return None

    def read(self, table: CellTable, name: str, cells: Cells) -> Cells:
        if (iso := self.iso(cells)) is not None:
            return iso
        formats = self.candidates(name, sample_of(cells)) or [ISO]
        readings = {date_format: parse(cells, date_format) for date_format in formats}
        fewest = min(reading.null_count for reading in readings.values())
        best = [f for f, reading in readings.items() if reading.null_count == fewest]
        if self._trained and (trained := self._trained.date_formats.get(name)):
            best = [f for f in best if _order_of(f) == _order_of(trained)] or best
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
        if "%y" in best[0]:
            self._short_years.add(name)
        return values

    def with_centuries(self, name: str, dates: Cells) -> Cells:
        """Gives two-digit years their century, which a whole training column decides."""
        is_short = name in self._short_years
        if not self._trained and dates.null_count < len(dates):
            if is_short:
                first, last = _span_of(np.asarray(pc.year(dates).drop_null().unique()))
                self._notes[name] = f"Took the two-digit years in {name!r} for {first} to {last}."
            else:
                first, last = (pc.year(date).as_py() for date in pc.min_max(dates).values())
            halfway_to_first = last + max(first + 99 - last, 0) // 2
            self.last_years[name] = min(halfway_to_first, max(_PRESENT, last + _YEARS_AHEAD))
        if not is_short:
            return dates
        last = self.last_years.get(name, _LAST_YEAR_OF_STRPTIME)
        centuries = (last - pc.year(dates).fill_null(last).to_numpy()) // 100
        if not centuries.any():
            return dates
        months = (values := dates.to_numpy()).astype("datetime64[M]")
        moved = months + centuries * np.timedelta64(1200, "M") + (values - months)
        return pa.chunked_array([moved], TIMESTAMP)


def _span_of(years: NDArray[np.int64]) -> tuple[int, int]:
    """The first and last of years whose century is unknown: in the past, and in one stretch."""
    past = np.unique(_PRESENT - (_PRESENT - years) % 100)
    gaps = np.diff(past, append=past[0] + 100)
    # The stretch ends at the widest gap. Of several wide ones, the latest keeps it in the past.
    end = len(gaps) - 1 - int(np.minimum(gaps, _WIDE_GAP_YEARS)[::-1].argmax())
    last = int(past[end])
    last += 100 if last + 100 <= _PRESENT + _YEARS_AHEAD else 0
    return last - 100 + int(gaps[end]), last


def _formats_of(cell: str) -> list[str]:
    """The formats that the days of a column with this cell may have."""
    if re.match(r"\d{4}-\d\d(-\d\d|$)", cell):
        return [ISO]
    if re.match(r"\d{4}年", cell):
        return ["%Y年%m月%d日", "%Y年%m月"]
    day = pc.extract_regex(cell, _DAY_AND_CLOCK)["day"].as_py().title()
    if re.fullmatch(r"\d+[A-Za-z]+\d+|[A-Za-z]+[- ]\d+", day):
        return _NOT_GUESSED
    longer = _SHORT_YEAR.sub(r"\g<1>20\2", day)
    # Nobody puts the day first after the year, or second between dots.
    orders = [False] if day[:4].isdigit() else [True] if "." in day[:3] else [True, False]
    with warnings.catch_warnings(action="ignore"):  # It warns of the order that does not fit.
        guesses = {guess_datetime_format(longer, dayfirst=order) for order in orders}
    found = {guess if longer == day else guess.replace("%Y", "%y") for guess in guesses if guess}
    return sorted(found | {guess.replace("%B", "%b") for guess in found})  # May is both.


def _are_months_and_days(cells: Cells) -> bool:
    """Whether the numbers in cells such as Oct-23 run through a month, and so are hardly years."""
    found = pc.struct_field(pc.extract_regex(cells, r"^\pL{3}-(?P<day>\d\d)$"), "day")
    low, high = pc.min_max(found.cast(pa.int64())).as_py().values()
    return low is not None and 1 <= low <= 5 and 28 <= high <= 31


def _order_of(date_format: str) -> list[str]:
    """The order of day, month and year, whatever else the format has."""
    return re.findall("%[dmY]", date_format.replace("%y", "%Y"))


def parse(cells: Cells, date_format: str) -> Cells:
    """The cells as timestamps, or null where they do not fit. Any time may follow the day."""
    return once_for_each(lambda distinct: _parse(distinct, date_format), cells)


def _parse(cells: Cells, date_format: str) -> Cells:
    whole = date_format == ISO or re.search("%[HIXc]|:", date_format)
    values = _read(cells, date_format) if whole else None
    if values is not None and values.null_count == cells.null_count:
        return values
    parts = pc.extract_regex(cells, _DAY_AND_CLOCK)
    days, clocks = (pc.struct_field(parts, part) for part in ("day", "clock"))
    midnights = once_for_each(lambda day: _read(day, _CLOCK_CODES.sub("", date_format)), days)
    joined = pc.add(midnights, once_for_each(_since_midnight, clocks))
    return joined if values is None else pc.coalesce(values, joined)


def _since_midnight(times: Cells) -> Cells:
    for pattern, change in _CLOCK_CHANGES.items():
        times = pc.replace_substring_regex(times, pattern, change)
    times = pc.replace_substring_regex(times, r"^(\d)", r"1970-01-01 \1")
    read = _read(times, ISO)
    for clock in _TWELVE_HOURS:
        if read.null_count > times.null_count:
            read = pc.coalesce(read, _read(times, f"%Y-%m-%d {clock}"))
    return pc.subtract(read, pa.scalar(0, TIMESTAMP))


def _read(cells: Cells, date_format: str) -> Cells:
    dates = pd.to_datetime(cells.to_pandas(), format=date_format, errors="coerce", utc=True)
    return pa.array(dates).cast(TIMESTAMP, safe=False)
