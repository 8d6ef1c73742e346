"""The separator and the quote of a text file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from crossfold.data.table import folded
from crossfold.errors import DataOptionError
from crossfold.spec.options import DataOptions

_SAMPLE_LINES = 200
_SEPARATORS = ",;\t|"
_QUOTED = re.compile(r'"(?<![^\s,;|]")(?:[^"]++|"")*+"(?![^\s,;|])')
_ALIGNED = re.compile(r"\d  +[-+.]?\d")
_VALUE = re.compile(r'""|\?|NA|[-+.]*\d[-+.\deE]*')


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
    if '"' not in sample and f"{separator}'" in sample and _closes_apostrophes(lines, separator):
        return Dialect(separator, "'")
    # Tab-separated files often have no quoting at all, so that a quote is one more character.
    quoted = Dialect(separator, '"')
    return Dialect("\t", "") if separator == "\t" and not _obeys(sample, quoted) else quoted


def _separator(lines: list[str], expected: Collection[str]) -> str:
    """The mark that sets off an expected name in the header, or else the most regular one."""
    wanted = {folded(name) for name in expected if not name.lstrip("-").isdecimal()}

    def sets_off_name(mark: str | None) -> bool:
        rows = (row for line in lines if wanted and len(row := folded(line).split(mark)) > 1)
        return any(wanted & {cell.strip(' "') for cell in row} for row in islice(rows, 5))

    bare = _QUOTED.sub('""', "\n".join(lines)).split("\n")
    body = bare[len(bare) // 2 :]
    everywhere = [mark for mark in _SEPARATORS if all(mark in line for line in body)]
    if not everywhere or (everywhere == ["\t"] and any(map(_ALIGNED.search, body))):
        rows = [line.split() for line in body]
        is_table = len({*map(len, rows)}) == 1 and len(rows[0]) > 1
        # One column of words, such as messages to predict, has spaces too.
        has_values = 2 * sum(bool(_VALUE.fullmatch(cell)) for cell in rows[0]) > len(rows[0])
        is_one_column = len(wanted) == 1 and (len(lines) < 2 or folded(lines[0]) in wanted)
        if is_table and not is_one_column and (has_values or sets_off_name(None)):
            return " "
    if named := next(filter(sets_off_name, everywhere), None):
        return named

    def regularity(mark: str) -> tuple[int, int]:
        counts = Counter(filter(None, (line.count(mark) for line in bare)))
        return max(((n, count) for count, n in counts.items()), default=(0, 0))

    separator = max(everywhere or _SEPARATORS, key=regularity)
    if separator == "," and len(everywhere) > 1:
        raise DataOptionError(
            f"Cells may be separated by ',' or by {everywhere[1]!r}.",
            "separator",
            fix="Set `separator` under `data:`.",
        )
    return separator


def _closes_apostrophes(lines: list[str], separator: str) -> bool:
    """Whether every cell that begins with an apostrophe ends with one."""
    mark = re.escape(separator)
    cells = re.finditer(f"(?m)(?:^|{mark}) *'(.*?'(?= *(?:{mark}|$)))?", "\n".join(lines))
    return all(cell[1] for cell in cells)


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
