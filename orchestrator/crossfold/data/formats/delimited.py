"""CSV and TSV, in blocks of lines that Arrow parses side by side.

A block in which some line is not one full row is split by the `csv` module, which takes padded
quotes and line breaks in cells, and can name a faulty line.
"""

import io
from collections import deque
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from crossfold.data.formats.dialect import Dialect, find_dialect
from crossfold.data.formats.header import HEAD_ROWS, find_header
from crossfold.data.formats.rows import RowSplitter, from_rows, tidied
from crossfold.data.formats.text import open_text, open_utf8
from crossfold.data.locations import Location
from crossfold.data.numbers import EITHER_MARK
from crossfold.data.roles import steering_options, visible_names
from crossfold.data.table import MISSING, CellTable
from crossfold.spec.options import DataOptions

_WHOLE = r"^-?\d{1,18}$"
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"

BLOCK_BYTES = 2**22
_MOST_THREADS = 8
_FEED, _RETURN = b"\n\r"


@dataclass(frozen=True)
class PlainColumns:
    """The features whose numbers Arrow parses, because their text leaves nothing to decide."""

    types: dict[str, pa.DataType]
    gaps: frozenset[str] = frozenset([""])
    """Only the markers met so far, since Arrow looks for each in every cell."""

    @classmethod
    def of(cls, head: CellTable, options: DataOptions) -> Self:
        if any(isinstance(marker, str) for marker in options.missing):
            return cls({})
        names = visible_names(head)
        features = head.names if options.features is None else map(names.get, options.features)
        roles = (options.target, *steering_options(options).values(), *options.drop, *options.types)
        as_written = {names.get(column) for column in roles if column is not None}
        return cls({n: pa.int64() for n in features if n and n not in as_written}).after(head)

    def after(self, text: CellTable) -> Self:
        """The columns that are still plain once these rows have been seen."""
        if not self.types or not len(text):
            return self
        columns = text.cells.select(list(self.types)).columns
        cells = pa.concat_arrays([chunk for column in columns for chunk in column.chunks])
        gaps = pc.is_in(cells := cells.fill_null(""), pa.array(MISSING, cells.type))
        filled = ~np.asarray(gaps).reshape(len(columns), -1)
        trimmed = pc.ascii_trim(cells, " ")

        def all_match(pattern: str) -> np.ndarray:
            matches = np.asarray(pc.match_substring_regex(trimmed, pattern)).reshape(filled.shape)
            return np.asarray(np.all(matches, axis=1, where=filled) & filled.any(axis=1))

        whole = all_match(_WHOLE)
        plain = whole | (all_match(_NUMBER) & ~all_match(EITHER_MARK))
        found = zip(self.types.items(), plain, whole, strict=True)
        types = {name: t if stays else pa.float64() for (name, t), fits, stays in found if fits}
        return type(self)(types, self.gaps.union(cells.filter(gaps).unique().to_pylist()))

    @cached_property
    def conversion(self) -> csv.ConvertOptions:
        return csv.ConvertOptions(
            column_types=self.types,
            default_column_type=pa.large_string(),
            null_values=list(self.gaps) if self.types else [""],
            strings_can_be_null=not self.types,
        )


@dataclass(frozen=True)
class _Block:
    """A stretch of the file that one thread parses."""

    data: bytearray
    """Whole lines in UTF-8, and then an empty one, which a quote left open would swallow."""
    progress: float

    def lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self.data[:-1]), "utf_8_sig")

    def has_blank_line(self) -> bool:
        """Whether a line is empty. `re` would be slow, and hold up the other threads."""
        codes = np.frombuffer(self.data, np.uint8)[:-1]
        ends = np.flatnonzero((codes == _FEED) | (codes == _RETURN))
        repeats = ends[1:][np.diff(ends) == 1]
        in_crlf = (codes[repeats - 1] == _RETURN) & (codes[repeats] == _FEED)
        return bool(ends[0] == 0 or not in_crlf.all())

    def count_lines(self) -> int:
        codes = np.frombuffer(self.data, np.uint8)
        ends = codes == _FEED
        if _RETURN in self.data:
            ends |= (codes == _RETURN) & ~np.append(ends[1:], False)
        return int(np.count_nonzero(ends))


_PendingBlock = tuple[_Block, PlainColumns, Future[pa.Table | None]]


def read_delimited(
    location: Location, options: DataOptions, expected: Collection[str]
) -> Iterator[CellTable]:
    with open_text(location, options) as text:
        dialect = find_dialect(text.sample, location.suffix, options, expected)
        splitter = RowSplitter(dialect, options)
        # Fewer rows of a very wide table tell as much.
        count = min(HEAD_ROWS, max(text.sample.count("\n") + 1, 10))
        head = list(islice(splitter.rows(text.stream), count))
    # Among bare commas, a cell too many is as likely to come from a decimal comma as from R.
    row_labels = dialect.separator != "," or text.sample.startswith('"')
    header = find_header(head, options, expected, row_labels)
    rows = [row for row in head if row[0] >= header.first_line]
    splitter.line = rows[0][0] - 1 if rows else splitter.line
    plain = PlainColumns.of(from_rows(rows, header.names, "line"), options)
    size, notes = location.size(), text.notes + header.notes
    # A wide table gets longer blocks, as each column of each block has a fixed cost.
    length = BLOCK_BYTES * max(1, min(len(header.names) // 600, size // BLOCK_BYTES // 7, 16))
    with open_utf8(location, text.encoding) as (content, stored):
        blocks = (
            _Block(data, stored.tell() / size if size else 1.0)
            for data in _whole_lines(content, length, splitter.line)
        )
        for table in _BlockParser(header.names, plain, splitter).tables(blocks):
            yield replace(table, notes=notes, separator=dialect.separator)


def _whole_lines(content: Any, length: int, skip: int) -> Iterator[bytearray]:
    """Blocks of about `length` bytes from below the first `skip` lines."""
    rest, last = bytearray(), False
    while not last:
        data, filled = bytearray(len(rest) + length), len(rest)
        data[:filled] = rest
        while filled < len(data) and (count := content.readinto(memoryview(data)[filled:])):
            filled += count
        if last := filled < len(data):
            data[filled:] = b"\n" if filled and data[filled - 1] != _FEED else b""
        end = data.rfind(b"\n") + 1
        end = max(end, data.rfind(b"\r", end, -1) + 1)
        rest = data[end:]
        del data[end:]
        if skip:
            lines = data.splitlines(keepends=True)
            data, skip = bytearray().join(lines[skip:]), max(skip - len(lines), 0)
        if data:
            data.append(data[-1])
            yield data


class _BlockParser:
    """Parses blocks in threads, and yields their tables in order."""

    def __init__(self, names: list[str], plain: PlainColumns, splitter: RowSplitter) -> None:
        self._names, self._plain, self._splitter = names, plain, splitter

    def tables(self, blocks: Iterator[_Block]) -> Iterator[CellTable]:
        threads = min(pa.cpu_count(), _MOST_THREADS)
        with ThreadPoolExecutor(threads) as pool:
            jobs = self._ahead(blocks, pool, threads)
            for block, plain, job in jobs:
                arrow = job.result() if plain == self._plain else self._parse(block, self._plain)
                if arrow is not None:
                    yield self._numbered(arrow, block)
                    continue
                for table in self._as_text(block, (later for later, _, _ in jobs)):
                    self._plain = self._plain.after(table)
                    yield table

    def _ahead(
        self, blocks: Iterator[_Block], pool: ThreadPoolExecutor, n: int
    ) -> Iterator[_PendingBlock]:
        jobs: deque[_PendingBlock] = deque()
        for block in blocks:
            jobs.append((block, self._plain, pool.submit(self._parse, block, self._plain)))
            if len(jobs) > n:
                yield jobs.popleft()
        yield from jobs

    def _as_text(self, block: _Block, later: Iterator[_Block]) -> Iterator[CellTable]:
        if self._plain.types and (arrow := self._parse(block, PlainColumns({}))) is not None:
            yield self._numbered(arrow, block)
            return
        begun = deque([(block, block.lines())], maxlen=1)

        def begin(following: _Block) -> Iterator[str]:
            begun.append((following, lines := following.lines()))
            return lines

        while begun:  # A row that runs into a later block leaves the rest of that one to split.
            block, lines = begun.pop()
            more = (line for following in later for line in begin(following))
            table = from_rows(list(self._splitter.rows(lines, more)), self._names, "line")
            yield tidied(replace(table, progress=block.progress), self._splitter.options)

    def _numbered(self, arrow: pa.Table, block: _Block) -> CellTable:
        lines = np.arange(len(arrow)) + self._splitter.line + 1
        self._splitter.line += len(arrow)
        return tidied(
            CellTable(arrow, lines, "line", progress=block.progress), self._splitter.options
        )

    def _parse(self, block: _Block, plain: PlainColumns) -> pa.Table | None:
        """The block's rows, or None unless each line is one row and `plain` holds for it."""
        dialect, codes = self._splitter.dialect, np.frombuffer(block.data, np.uint8)
        quoted = dialect.quote and dialect.quote.encode() in block.data
        if dialect.separator == " " or (quoted and _has_padded_quote(codes, dialect)):
            return None
        if self._splitter.options.keeps_empty_rows and block.has_blank_line():
            return None  # Arrow would take it for a row of empty cells.
        read = csv.ReadOptions(column_names=self._names, use_threads=False, block_size=len(codes))
        parse = csv.ParseOptions(
            delimiter=dialect.separator, quote_char=dialect.quote or False, ignore_empty_lines=False
        )
        try:
            arrow = csv.read_csv(pa.BufferReader(block.data), read, parse, plain.conversion)
        except pa.ArrowInvalid:
            return None
        return None if quoted and len(arrow) != block.count_lines() else arrow[:-1]


def _has_padded_quote(codes: np.ndarray, dialect: Dialect) -> bool:
    """Whether a quote follows a space that starts a cell or follows another."""
    quotes = np.flatnonzero(codes == ord(dialect.quote))
    padded = quotes[codes[quotes - 1] == ord(" ")]
    return bool(np.isin(codes[padded - 2], list(map(ord, f"{dialect.separator} \r\n"))).any())
