"""Dates in the spelling of their column. Those with a time zone are converted to UTC."""

import re
import warnings

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from crossfold.data.table import Cells

ISO = "ISO8601"
TIMESTAMP = pa.timestamp("us")
LOOKS_LIKE_DATE = (
    r"^(\d{4}-\d\d$|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([ T,]|$)|\d{4}年"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?,? \d{4})"
)
_TWELVE_HOURS = re.compile(r"(.+) \d\d?:\d\d(:\d\d)? [AaPp][Mm]")
_SHORT_YEAR = re.compile(r"^(\d\d?[-/. ]\w+[-/. ])(\d\d)\b")


def formats_of(cell: str) -> list[str]:
    """The formats that a column with this cell may have."""
    if re.match(r"\d{4}-\d\d(-\d\d|$)", cell):
        return [ISO]
    if re.match(r"\d{4}年", cell):
        return ["%Y年%m月%d日"]
    if clock := _TWELVE_HOURS.fullmatch(cell):  # pandas guesses these for some hours only.
        time = "%I:%M:%S %p" if clock[2] else "%I:%M %p"
        return [f"{day} {time}" for day in formats_of(clock[1]) if day != ISO]
    longer = _SHORT_YEAR.sub(r"\g<1>20\2", cell)
    # Nobody puts the day first after the year, or second between dots.
    orders = [False] if cell[:4].isdigit() else [True] if "." in cell[:3] else [True, False]
    with warnings.catch_warnings(action="ignore"):  # It warns of the order that does not fit.
        guesses = {guess_datetime_format(longer, dayfirst=order) for order in orders}
    found = {guess if longer == cell else guess.replace("%Y", "%y") for guess in guesses if guess}
    return sorted(found | {guess.replace("%B", "%b") for guess in found})  # May is both.


def parse(cells: Cells, date_format: str) -> Cells:
    """Cells that do not fit the format become null."""
    distinct = cells.unique()
    dates = pd.to_datetime(distinct.to_pandas(), format=date_format, errors="coerce", utc=True)
    return pc.take(pa.array(dates).cast(TIMESTAMP, safe=False), pc.index_in(cells, distinct))
