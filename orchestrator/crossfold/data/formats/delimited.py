"""CSV and TSV, in blocks of lines whose cells are text until their type is known.

Arrow parses a block in which each line is one full row. Any other block goes to the `csv` module,
which is slower but takes padded quotes and line breaks in cells, and can name a faulty line.
"""

import csv
import io
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, tee
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from crossfold.data.cells import MISSING
from crossfold.data.formats.dialect import Dialect, find_dialect, open_text
from crossfold.data.formats.grid import from_rows, skipped_lines, tidied, wanted_rows
from crossfold.data.formats.header import HEAD_ROWS, Row, find_header
from crossfold.data.locations import Location
from crossfold.data.options import DataOptions
from crossfold.data.table import Table
from crossfold.errors import InputError

BLOCK_CHARACTERS = 2**22


def read_delimited(
    location: Location, options: DataOptions, expected: Collection[str]
) -> Iterator[Table]:
    size = location.size()
    with open_text(location, options) as text:
        skip = options.skip_rows if isinstance(options.skip_rows, int) else 0
        dialect = find_dialect(text.sample.split("\n", skip)[-1], location.suffix, options)
        parser = Parser(text.stream, dialect, options)
        ahead, again = tee(text.stream)
        # Fewer rows of a very wide table tell as much.
        count = min(HEAD_ROWS, max(text.sample.count("\n") + 1, 10))
        head = list(islice(wanted_rows(parser.rows(ahead), options), count))
        header = find_header(head, options, expected)
        above = next((line - 1 for line, _ in head if line >= header.first_line), parser.line)
        seen, parser.line = "".join(islice(again, above, parser.line)), above
        # A wide table gets longer blocks, as each column of each block has a fixed cost.
        length = min(BLOCK_CHARACTERS * max(1, len(header.names) // 256), 2**26)
        block = _read_block(text.stream, length, seen)
        while block.size > 1:
            yield replace(
                tidied(parser.table(block, header.names), options),
                notes=text.notes + header.notes,
                separator=dialect.separator,
                parse_as=parser.parse_as,
                progress=text.stored.tell() / size if size else 1.0,
            )
            block = _read_block(text.stream, length)


def _read_block(stream: IO[str], length: int, start: str = "") -> pa.Buffer:
    """Whole lines in UTF-8, and then an empty one, which a quote left open would swallow."""
    text = start + stream.read(length) + stream.readline()
    return pa.py_buffer((text + ("\n" if text.endswith("\n") or not text else "\n\n")).encode())


class Parser:
    """Reads on through a text by rows or by blocks, counting lines."""

    def __init__(self, stream: Iterator[str], dialect: Dialect, options: DataOptions) -> None:
        csv.field_size_limit(2**31 - 1)
        self._stream, self._dialect, self._options = stream, dialect, options
        self.line = 0
        self.parse_as: dict[str, pa.DataType] = {}

    def rows(self, lines: Iterator[str]) -> Iterator[Row]:
        """The rows that start in `lines`."""
        style, skipped = self._dialect.for_csv(), skipped_lines(self._options)
        for line in lines:
            self.line = start = self.line + 1
            if start in skipped and isinstance(skipped, range):
                continue
            cells = next(csv.reader([line], **style))
            if cells and cells[-1].endswith("\n"):
                # Strictly, or a stray quote would swallow every row up to the next one.
                reader = csv.reader(chain([line], lines, self._stream), strict=True, **style)
                try:
                    cells = next(reader)
                except csv.Error:
                    raise InputError(
                        f"A quote on line {start} is not closed. Correct it, or set `quote: ''` "
                        "under `data:` if quotes are ordinary characters in this file.",
                        ("data", "quote"),
                    ) from None
                self.line += reader.line_num - 1
            yield start, cells

    def table(self, block: pa.Buffer, names: list[str]) -> Table:
        if (arrow := self._parse_plain(block, names)) is not None:
            table = Table.of(arrow, self.line + 1, unit="line")
            self.line += len(table)
            return table
        lines = io.StringIO(block[:-1].to_pybytes().decode())
        rows = wanted_rows(self.rows(lines), self._options)
        return from_rows(list(rows), names, "line")

    def _parse_plain(self, data: pa.Buffer, names: list[str]) -> pa.Table | None:
        separator, quote = self._dialect.separator, self._dialect.quote
        codes = np.frombuffer(data, np.uint8)
        quoted = bool(quote) and bool((codes == ord(quote)).any())
        if separator == " " or (quoted and _has_padded_quote(codes, self._dialect)):
            return None
        lines = np.count_nonzero(codes == ord("\n"))
        large = len(data) >= BLOCK_CHARACTERS
        size = len(data) // 4 if large else len(data)
        read = arrow_csv.ReadOptions(column_names=names, use_threads=large, block_size=size)
        parse = arrow_csv.ParseOptions(
            delimiter=separator,
            quote_char=quote or False,
            newlines_in_values=quoted,
            ignore_empty_lines=False,
        )
        for typed in (self.parse_as, {}) if self.parse_as else ({},):
            convert = arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()) | typed,
                null_values=list(MISSING) if typed else [""],
                strings_can_be_null=not typed,
                check_utf8=False,
            )
            with suppress(pa.ArrowInvalid):
                table = arrow_csv.read_csv(pa.BufferReader(data), read, parse, convert)
                return table[:-1] if len(table) == lines else None
        return None


def _has_padded_quote(codes: NDArray[np.uint8], dialect: Dialect) -> bool:
    """Whether a quote follows a space that follows a separator or another space."""
    quotes = np.flatnonzero(codes == ord(dialect.quote))
    padded = quotes[codes[quotes - 1] == ord(" ")]
    return bool(np.isin(codes[padded - 2], [ord(dialect.separator), ord(" ")]).any())
