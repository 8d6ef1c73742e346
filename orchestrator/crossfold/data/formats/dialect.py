"""How a text file is written: its encoding, separator and quote, as libraries find them."""

import csv
import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, dropwhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from charset_normalizer import from_bytes

from crossfold.data.locations import Location
from crossfold.data.options import DataOptions
from crossfold.errors import InputError

_SAMPLE_BYTES = 2**20
_SAMPLE_LINES = 200
# Left to choose among all code pages, the library takes Windows-1252 for its neighbours.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932"]
_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Dialect:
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


@dataclass(frozen=True)
class Text:
    stream: IO[str]
    """With no byte-order mark, and every kind of line end as a line feed."""
    sample: str
    stored: IO[bytes]
    notes: tuple[str, ...]


@contextmanager
def open_text(location: Location, options: DataOptions) -> Iterator[Text]:
    with location.open() as (content, _):
        sample = content.read(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES and (end := sample.rfind(b"\n")) > 0:
        sample = sample[: end + end % 2]  # Between characters, in UTF-16 too.
    encoding = options.encoding or _encoding(sample)
    guessed = options.encoding is None and encoding.startswith("cp")
    notes = [f"Read the text as {encoding}; if it looks wrong, set `encoding`."] if guessed else []
    if re.fullmatch("utf[-_]?8", encoding, re.IGNORECASE):
        encoding = "utf_8_sig"
    head = io.TextIOWrapper(io.BytesIO(sample), encoding).read()
    if head.count("\0") > len(head) / 5 or head.startswith(("PK\3\4", "PAR1\25")):
        raise OSError("it is not text. Give it the extension of its format, or set `encoding`")
    with location.open() as (content, stored), io.TextIOWrapper(content, encoding) as stream:
        yield Text(stream, head, stored, tuple(notes))


def _encoding(sample: bytes) -> str:
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf)
    if (best := matches.best()) is None:
        raise UnicodeError("it is not UTF-8, UTF-16, Windows-1252 or Shift_JIS")
    # The ranking goes by how natural the text looks. But text is not valid UTF-8 by chance, and
    # Japanese is not all single bytes, as the degree sign of Windows-1252 is.
    if any("utf_8" in match.could_be_from_charset for match in matches):
        return "utf_8"
    return "cp1252" if len(str(best)) == len(sample) else best.encoding


def find_dialect(sample: str, suffix: str, options: DataOptions) -> Dialect:
    head = sample.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    lines = [line for line in head if line.strip()]
    separator = options.separator or ("\t" if suffix in (".tsv", ".tab") else _separator(lines))
    if options.quote is not None:
        return Dialect(separator, options.quote)
    if '"' not in sample and f"{separator}'" in sample and _sniff(lines, separator)[1] == "'":
        return Dialect(separator, "'")
    # Tab-separated files often have no quoting at all, so that a quote is one more character.
    quoted = Dialect(separator, '"')
    return Dialect("\t", "") if separator == "\t" and not _obeys(sample, quoted) else quoted


def _separator(lines: list[str]) -> str:
    # Lines of one cell at the top are titles, which say nothing of the separator.
    lines = list(dropwhile(set(_SEPARATORS).isdisjoint, lines))
    if not lines:
        return ","
    if len(found := _on_every_line(lines)) == 1:
        return found[0]
    separator = _sniff(lines)[0]
    rivals = [mark for mark in _on_every_line(lines[len(lines) // 2 :]) if mark != ","]
    if separator == "," and rivals:  # Decimal commas pass for separators.
        raise InputError(
            f"Cells may be separated by ',' or by {rivals[0]!r}. Set `separator` under `data:`.",
            ("data", "separator"),
        )
    return separator


def _on_every_line(lines: list[str]) -> list[str]:
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines]
    return [mark for mark in _SEPARATORS if all(mark in line for line in unquoted)]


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
            message = "It is unclear what separates the cells. Set `separator` under `data:`."
            raise InputError(message, ("data", "separator")) from None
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
