"""CSV and TSV, in blocks of lines whose cells are text until they are known to be numbers.

Arrow parses a block in which each line is one full row. Any other block goes to the `csv` module,
which is slower but takes padded quotes and line breaks in cells, and can name a faulty line.
"""

import csv
import io
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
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
from crossfold.data.table import Table, concatenate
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
        head = list(islice(wanted_rows(parser.rows(), options), HEAD_ROWS))
        header = find_header(head, options, expected)
        rows = [row for row in head if row[0] >= header.first_line]
        table = from_rows(rows, header.names, "line")
        # Joined to the first block, so that a batch shows enough of how cells are written.
        table = concatenate([table, parser.block(header.names)])
        table = replace(table, notes=text.notes + header.notes)
        while len(table) or not parser.finished:
            progress = text.stored.tell() / size if size else 1.0
            table = replace(table, separator=dialect.separator, parse_as=parser.parse_as)
            yield replace(tidied(table, options), progress=progress)
            table = parser.block(header.names)


class Parser:
    """Reads on through a text by rows or by blocks, counting lines."""

    def __init__(self, stream: IO[str], dialect: Dialect, options: DataOptions) -> None:
        csv.field_size_limit(2**31 - 1)
        self._stream, self._dialect, self._options = stream, dialect, options
        self.line = 0
        self.finished = False
        self.parse_as: dict[str, pa.DataType] = {}

    def rows(self, block: IO[str] | None = None) -> Iterator[Row]:
        """The rows that start in `block`, or else all that are left."""
        lines = block or self._stream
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

    def block(self, names: list[str]) -> Table:
        # A wide table gets longer blocks, as each column of each block has a fixed cost.
        length = min(max(BLOCK_CHARACTERS, len(names) * BLOCK_CHARACTERS // 256), 2**26)
        block = self._stream.read(length) + self._stream.readline()
        self.finished = not block
        if block and (arrow := self._parse_plain(block, names)) is not None:
            table = Table.of(arrow, self.line + 1, unit="line")
            self.line += len(table)
            return table
        rows = wanted_rows(self.rows(io.StringIO(block)), self._options)
        return from_rows(list(rows), names, "line")

    def _parse_plain(self, block: str, names: list[str]) -> pa.Table | None:
        separator, quote = self._dialect.separator, self._dialect.quote
        # The extra empty line is swallowed if the last row leaves a quote open.
        data = block.encode() + (b"\n" if block.endswith("\n") else b"\n\n")
        codes = np.frombuffer(data, np.uint8)
        quoted = bool(quote) and quote in block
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
        for numeric in (self.parse_as, {}) if self.parse_as else ({},):
            convert = arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()) | numeric,
                null_values=list(MISSING) if numeric else [""],
                strings_can_be_null=not numeric,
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
