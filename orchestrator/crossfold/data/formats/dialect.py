"""The separator and the quote of a text file."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain, dropwhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from crossfold.data.table import folded
from crossfold.errors import DataOptionError
from crossfold.spec.data_options import DataOptions

_SAMPLE_LINES = 200
_SEPARATORS = ",;\t|"
_QUOTED_WORDS = re.compile(r'"[^"]*"( "[^"]*")+')
"""The header that R's `write.table` writes."""


@dataclass(frozen=True)
class Dialect:
    """The characters that separate, quote and escape the cells of a text file."""

    separator: str
    quote: str
    escape: str | None = None

    def for_csv(self) -> dict[str, Any]:
        return {
            "delimiter": self.separator,
            "quotechar": self.quote or None,
            "quoting": csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            "escapechar": self.escape,
            "skipinitialspace": True,
        }


def find_dialect(
    sample: str, suffix: str, options: DataOptions, expected: Collection[str]
) -> Dialect:
    skip = options.skip_rows if isinstance(options.skip_rows, int) else 0
    sample = sample.split("\n", skip)[-1]
    lines = list(filter(str.strip, sample.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]))
    given = options.separator or ("\t" if suffix in (".tsv", ".tab") else None)
    separator = given or _separator(lines, expected)
    if options.quote is not None:
        return Dialect(separator, options.quote)
    if '"' not in sample and f"{separator}'" in sample and _sniff(lines, separator)[1] == "'":
        return Dialect(separator, "'")
    # Tab-separated files often have no quoting at all, so that a quote is one more character.
    quoted = Dialect(separator, '"')
    return Dialect("\t", "") if separator == "\t" and not _obeys(sample, quoted) else quoted


def _separator(lines: list[str], expected: Collection[str]) -> str:
    """The mark that sets off an expected name in the header, the only mark, or DuckDB's guess."""
    if lines and _QUOTED_WORDS.fullmatch(lines[0]):
        return " "
    # Lines of one cell at the top are titles, which say nothing of the separator.
    lines = list(dropwhile(set(_SEPARATORS).isdisjoint, lines))
    if not lines:
        return ","
    wanted = {folded(name) for name in expected if not name.lstrip("-").isdecimal()}
    everywhere = [m for m in _SEPARATORS if all(m in line for line in lines[len(lines) // 2 :])]
    for mark in everywhere:
        cells = (cell.strip(' "') for line in lines[:5] for cell in folded(line).split(mark))
        if wanted and not wanted.isdisjoint(cells):
            return mark
    separator = everywhere[0] if len(everywhere) == 1 else _sniff(lines)[0]
    if separator == "," and (rivals := [mark for mark in everywhere if mark != ","]):
        raise DataOptionError(
            f"Cells may be separated by ',' or by {rivals[0]!r}.",
            "separator",
            fix="Set `separator` under `data:`.",
        )
    return separator


def _sniff(lines: list[str], separator: str | None = None) -> tuple[str, str]:
    """DuckDB's separator and quote. Plain files are spared the time that it takes to import."""
    import duckdb

    given = "" if separator is None else f", delim=chr({ord(separator)})"
    query = f"SELECT Delimiter, Quote FROM sniff_csv(?, ignore_errors=true{given})"
    with TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as connection:
        file = Path(folder, "sample.csv")
        file.write_bytes("\n".join([*lines, ""]).encode())
        try:
            found, quote = connection.execute(query, [str(file)]).fetchall()[0]
        except duckdb.Error:
            raise DataOptionError(
                "It is unclear what separates the cells.",
                "separator",
                fix="Set `separator` under `data:`.",
            ) from None
    return found, quote


def _obeys(sample: str, dialect: Dialect) -> bool:
    if dialect.quote not in sample:
        return True
    lines = io.StringIO(sample)
    try:
        cells = chain.from_iterable(csv.reader(lines, strict=True, **dialect.for_csv()))
        # Two stray quotes can pair up, and would make one cell of the rows between them.
        return not any("\n" in cell and dialect.separator in cell for cell in cells)
    except csv.Error:
        return not lines.read()  # The sample may end inside a quoted cell.
