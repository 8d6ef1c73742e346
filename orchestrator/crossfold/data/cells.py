"""The one place where cells become numbers, dates, booleans or text."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from crossfold.data import dates, numbers
from crossfold.data.dataset import Spelling
from crossfold.data.sentinels import Sentinels
from crossfold.data.table import (
    MISSING,
    NO_VALUE,
    SAMPLE,
    Cells,
    CellTable,
    ColumnFinder,
    by_distinct,
    cleaned,
    is_text,
    require,
    sample_of,
    without,
)
from crossfold.errors import DataOptionError
from crossfold.spec.options import ColumnType, DataOptions

CellType = ColumnType | Literal["boolean"]


class ColumnParser:
    """Types the columns of one file. What a batch shows of its spelling holds for later ones."""

    def __init__(
        self,
        first: CellTable,
        options: DataOptions,
        chosen: Mapping[str, ColumnType],
        trained: Spelling | None = None,
    ) -> None:
        """`trained` is the spelling of the training file, if this is another."""
        self.notes: dict[str, str] = {}
        self._options, self._chosen = options, chosen
        trained = trained and trained.renamed(ColumnFinder(first.names).get)
        self._numbers = numbers.NumberColumns(first, options.decimal, trained, self.notes)
        self._dates = dates.DateColumns(options.date_format, trained, self.notes)
        self.sentinels = Sentinels(trained, kept=chosen)

    @property
    def spelling(self) -> Spelling:
        """What the columns typed so far have shown."""
        return replace(
            self._numbers.spelling,
            date_formats=self._dates.formats,
            last_years=self._dates.last_years,
            sentinels=self.sentinels.of_column,
        )

    def type(self, table: CellTable, name: str, kind: CellType | None = None) -> Cells:
        """The column as `kind`, or else as the user, the format or its cells say."""
        cells = self.parse(table, name, kind)
        if pa.types.is_timestamp(cells.type):
            return self._dates.with_centuries(name, cells)
        codes = [code for code in self._options.missing if not isinstance(code, str)]
        codes += self.sentinels.of_column.get(name, ())
        if codes and (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
            coded = pc.is_in(cells.cast(pa.float64(), safe=False), pa.array(codes, pa.float64()))
            cells = pc.if_else(coded, None, cells)
        return cells

    def parse(self, table: CellTable, name: str, kind: CellType | None = None) -> Cells:
        """As `type`, without what only a whole column settles: sentinels and centuries."""
        kind = kind or self._chosen.get(name)
        cells = _widened(table[name], name)
        if kind in ("text", "date") and not pa.types.is_timestamp(cells.type):
            cells = cells.cast(pa.large_string())
        if is_text(cells):
            return self._from_text(table, name, cells, kind or table.declared.get(name))
        if pa.types.is_timestamp(cells.type) and kind not in (None, "date"):
            return self._from_text(table, name, cells.cast(pa.large_string()), kind)
        return cells

    def unsettled(self, table: CellTable) -> set[str]:
        """The columns that `type` may change."""
        return {*(table.names if self._options.missing else table.unparsed), *self._chosen}

    def labels(self, table: CellTable, name: str) -> Cells:
        """Reads ids or groups as numbers, unless that would merge two or drop leading zeros."""
        cells = _widened(table[name], name)
        if not is_text(cells) or name in self._chosen or name in table.declared:
            return self.type(table, name)
        text = self.type(table, name, "text")
        values = numbers.parse_plain(text)
        distinct = values is not None and len(values.unique()) == len(text.unique())
        return values if distinct and not self.is_padded(table, name) else text

    def is_padded(self, table: CellTable, name: str) -> bool:
        """Whether a column of no given type holds codes such as 007, which as numbers are 7."""
        cells = table[name]
        if not is_text(cells) or name in self._chosen or name in table.declared:
            return False
        for part in (cells[:SAMPLE], cells):  # The first settles most.
            written = without(cleaned(part.unique()), [*MISSING, *NO_VALUE])
            if not pc.all(pc.ascii_is_decimal(written), min_count=0).as_py():
                return False
        return bool(pc.any(pc.match_substring_regex(written, r"^0\d")).as_py())

    def _from_text(self, table: CellTable, name: str, cells: Cells, kind: CellType | None) -> Cells:
        numeric = kind in (None, "number")
        words = [str(word) for word in self._options.missing]
        if numeric and not words and (plain := self._numbers.plain(table, name, cells)) is not None:
            return plain
        if kind == "date" and not words and (iso := self._dates.iso(cells)) is not None:
            return iso
        gaps = [*([""] if self._chosen.get(name) == "text" else MISSING), *words]
        text = by_distinct(lambda part: without(cleaned(part), gaps), cells)
        kind = kind or self._infer(name, without(sample_of(text), NO_VALUE).drop_null())
        if kind == "text":
            lost = cells.filter(text.is_null()) if text.null_count > cells.null_count else None
            if lost and "NA" in cleaned(lost.unique()).to_pylist():
                self.notes[name] = (
                    f"Took 'NA' in column {name!r} for a gap; `types: {{{name!r}: text}}` keeps it."
                )
            return text
        text = without(text, NO_VALUE)
        if kind == "date":
            return self._dates.read(table, name, text)
        if kind == "boolean":
            return _booleans(table, name, text)
        plain = self._numbers.plain(table, name, text)
        return self._numbers.read(table, name, text) if plain is None else plain

    def _infer(self, name: str, sample: Cells) -> CellType:
        if not len(sample):
            return "number"
        distinct = sample.unique()
        if pc.all(pc.is_in(pc.utf8_lower(distinct), pa.array(["true", "false"]))).as_py():
            return "boolean"
        if not pc.any(pc.match_substring_regex(distinct, r"\pN")).as_py():
            return "text"
        if self._dates.candidates(name, sample):
            return "date"
        if numbers.is_numeric(sample):
            return "number"
        if len(words := numbers.words_among(sample)) < len(sample) / 2:
            self.notes[name] = (
                f"Took column {name!r} for text, since {words[0][:60]!r} is among its numbers; "
                "see `types` and `missing`."
            )
        return "text"


def _widened(cells: Cells, name: str) -> Cells:
    """The many types of Parquet and NumPy as the few that a Dataset has."""
    kind, types = cells.type, pa.types
    if is_text(cells) or kind in (pa.float64(), pa.float32(), pa.bool_()):
        return cells
    if types.is_dictionary(kind):
        return _widened(cells.cast(kind.value_type), name)
    if types.is_nested(kind):
        problem = f"Column {name!r} holds lists."
        raise DataOptionError(problem, "drop", fix="Leave it out with `drop` under `data:`.")
    if types.is_timestamp(kind) or types.is_date(kind):
        return cells.cast(dates.TIMESTAMP, safe=False)
    if types.is_duration(kind):
        return pc.divide(cells.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
    if types.is_integer(kind):
        return cells.cast(pa.int64(), safe=False)
    if types.is_decimal(kind):
        return cells.cast(pa.string()).cast(pa.float64())
    return cells.cast(pa.float64() if kind in (pa.float16(), pa.null()) else pa.large_string())


def _booleans(table: CellTable, name: str, cells: Cells) -> Cells:
    cells = pc.replace_substring_regex(cells, r"^([01])\.0$", r"\1")
    require(table, name, cells, pc.match_substring_regex(cells, "(?i)^(true|false|0|1)$"), "flags")
    return cells.cast(pa.bool_())
