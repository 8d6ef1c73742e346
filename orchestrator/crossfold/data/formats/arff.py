"""Weka's ARFF: declared attributes above comma-separated rows.

SciPy's reader takes neither string attributes nor labels outside ASCII.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import takewhile

from crossfold.data.formats.dialect import Dialect
from crossfold.data.formats.rows import RowSplitter, from_rows
from crossfold.data.formats.text import open_text
from crossfold.data.locations import Location
from crossfold.data.memory import require_memory
from crossfold.data.table import CellTable, unique_names
from crossfold.spec.options import ColumnType, DataOptions

_ATTRIBUTE = re.compile(r"""\s*@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(\w*)""", re.IGNORECASE)
_COMMENTED = re.compile(r"""^((?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^%])*+)%.*""")
_TYPES: dict[str, ColumnType] = {
    "numeric": "number",
    "real": "number",
    "integer": "number",
    "date": "date",
}
_BYTES_PER_STORED_BYTE = 15


def read_arff(
    location: Location, options: DataOptions, expected: Collection[str]
) -> Iterator[CellTable]:
    require_memory(location.size() * _BYTES_PER_STORED_BYTE)
    with open_text(location, options) as text:
        bare = (_COMMENTED.sub(r"\1", line) if "%" in line else line for line in text.stream)
        above = list(takewhile(lambda line: line.strip().lower() != "@data", bare))
        lines = list(bare)
    attributes = [match for line in above if (match := _ATTRIBUTE.match(line))]
    if not attributes or any(line.startswith("{") for line in lines):
        raise ValueError("only ARFF with @attribute lines and dense rows is supported")
    quote = next((mark for line in lines for mark in re.findall("['\"]", line)), "'")
    splitter = RowSplitter(Dialect(",", quote, "\\"), options, line=len(above) + 1)
    names = unique_names([match[1].strip("'\"") for match in attributes])
    types = (_TYPES.get(match[2].lower(), "text") for match in attributes)
    rows = splitter.rows(iter(lines))
    # `?` is the format's own gap, also in a column that is kept as written.
    table = from_rows(
        [(n, ["" if c.strip() == "?" else c for c in row]) for n, row in rows], names, "line"
    )
    target = next((name for name in names if name.lower() == "class"), names[-1])
    declared = dict(zip(names, types, strict=True))
    yield replace(table, declared=declared, target=target, notes=text.notes)
