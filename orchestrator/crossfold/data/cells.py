"""The one place where cells become numbers, dates, booleans or text."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from crossfold.data import dates, numbers
from crossfold.data.options import ColumnType, DataOptions
from crossfold.data.table import Cells, Table, is_text
from crossfold.errors import InputError

Kind = ColumnType | Literal["boolean"]

MISSING = frozenset(
    ["", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N", "#N/A"]
)
# These are gaps among numbers and dates, but may be meant as words among words.
_NO_VALUE = ["-", "--", "\u2013", "\u2014", ".", "None", "none", "na", "#DIV/0!", "#VALUE!"]
_SAMPLE = 1000
_FEW_VALUES = 12


class Typist:
    """Types the columns of one file. What a batch shows of its spelling holds for later ones."""

    def __init__(
        self, first: Table, options: DataOptions, chosen: Mapping[str, ColumnType]
    ) -> None:
        self._head = first.cells[:_SAMPLE]
        self._parsed = first.separator is not None
        self.notes: dict[str, str] = {}
        self._options, self._chosen = options, chosen
        self._date_formats: dict[str, str] = {}
        self._marks: dict[str, str] = {}

    def type(self, table: Table, name: str, kind: Kind | None = None) -> Cells:
        """The column as `kind`, or else as the user, the format or its cells say."""
        cells = self.parse(table, name, kind)
        codes = [code for code in self._options.missing if not isinstance(code, str)]
        if codes and (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
            coded = pc.is_in(cells.cast(pa.float64(), safe=False), pa.array(codes, pa.float64()))
            cells = pc.if_else(coded, None, cells)
        return cells

    def parse(self, table: Table, name: str, kind: Kind | None = None) -> Cells:
        """As `type`, with the numbers that stand for gaps still in it."""
        kind = kind or self._chosen.get(name)
        cells = _widened(table[name], name)
        if kind in ("text", "date") and not pa.types.is_timestamp(cells.type):
            cells = cells.cast(pa.large_string())
        if is_text(cells):
            return self._from_text(table, name, cells, kind or table.declared.get(name))
        if pa.types.is_timestamp(cells.type) and kind not in (None, "date"):
            return self._from_text(table, name, cells.cast(pa.large_string()), kind)
        return cells

    def unsettled(self, table: Table) -> set[str]:
        """The columns that `type` may change."""
        return {*(table.names if self._options.missing else table.unparsed), *self._chosen}

    def labels(self, table: Table, name: str) -> Cells:
        """Ids or groups: numbers where that merges no two and drops no zeros, and else text."""
        cells = _widened(table[name], name)
        if not is_text(cells) or name in self._chosen or name in table.declared:
            return self.type(table, name)
        text = self.type(table, name, "text")
        values = numbers.parse_plain(text)
        distinct = values is not None and len(values.unique()) == len(text.unique())
        return values if distinct and not self.is_padded(table, name) else text

    def is_padded(self, table: Table, name: str) -> bool:
        """Whether a column of no given type holds codes such as 007, which as numbers are 7."""
        cells = table[name]
        if not is_text(cells) or name in self._chosen or name in table.declared:
            return False
        for part in (cells[:_SAMPLE], cells):  # The first settles most.
            written = _without(_cleaned(part.unique()), [*MISSING, *_NO_VALUE])
            if not pc.all(pc.ascii_is_decimal(written), min_count=0).as_py():
                return False
        return bool(pc.any(pc.match_substring_regex(written, r"^0\d")).as_py())

    def _from_text(self, table: Table, name: str, cells: Cells, kind: Kind | None) -> Cells:
        numeric = kind in (None, "number")
        words = [str(word) for word in self._options.missing]
        if numeric and not words and (plain := self._plain(table, name, cells)) is not None:
            return plain
        if kind == "date" and not words and (iso := self._iso_dates(cells)) is not None:
            return iso
        gaps = [*([""] if self._chosen.get(name) == "text" else MISSING), *words]
        text = _by_distinct(lambda part: _without(_cleaned(part), gaps), cells)
        kind = kind or self._infer(name, _without(_sample(text), _NO_VALUE).drop_null())
        if kind == "text":
            lost = cells.filter(text.is_null()) if text.null_count > cells.null_count else None
            if lost and "NA" in _cleaned(lost.unique()).to_pylist():
                self.notes[name] = (
                    f"Took 'NA' in column {name!r} for a gap; `types: {{{name!r}: text}}` keeps it."
                )
            return text
        text = _without(text, _NO_VALUE)
        if kind == "date":
            return self._dates(table, name, text)
        if kind == "boolean":
            return _booleans(table, name, text)
        plain = self._plain(table, name, text)
        return self._numbers(table, name, text) if plain is None else plain

    def _infer(self, name: str, sample: Cells) -> Kind:
        if not len(sample):
            return "number"
        distinct = sample.unique()
        if pc.all(pc.is_in(pc.utf8_lower(distinct), pa.array(["true", "false"]))).as_py():
            return "boolean"
        if not pc.any(pc.match_substring_regex(distinct, r"\pN")).as_py():
            return "text"
        if self._date_candidates(name, sample):
            return "date"
        spelled = numbers.respelled(sample)
        words = sample.filter(pc.invert(pc.or_(*(numbers.fits(spelled, m) for m in ".,"))))
        if len(distinct) <= _FEW_VALUES and len(words) >= 3:
            return "text"  # Such as 0, 1, 2 and 3+.
        outnumbered = len(words) <= len(sample) / 2 or len(distinct) > _FEW_VALUES
        few_words = len(words.unique()) <= 3 and outnumbered
        return "number" if few_words or len(words) <= len(sample) / 10 else "text"

    def _plain(self, table: Table, name: str, cells: Cells) -> Cells | None:
        values = numbers.parse_plain(cells)
        doubtful = values is not None and values.type != pa.int64() and numbers.is_ambiguous(cells)
        return None if doubtful and self._mark(table, name, cells) == "," else values

    def _numbers(self, table: Table, name: str, cells: Cells) -> Cells:
        spelled = numbers.respelled(cells)
        fitting = {mark: numbers.fits(spelled, mark) for mark in ".,"}
        mark = max(fitting, key=lambda mark: pc.sum(fitting[mark]).as_py() or 0)
        _require(table, name, cells, fitting[mark], "numbers")
        if numbers.is_ambiguous(spelled):
            mark = self._mark(table, name, spelled)
        self._marks[name] = mark
        return numbers.parse(spelled, mark)

    def _mark(self, table: Table, name: str, cells: Cells) -> str:
        """The decimal mark of a column that has only cells such as 1.234 or 1,234."""
        if known := self._marks.get(name) or self._options.decimal:
            return known
        commas = pc.any(pc.match_substring(cells, ",")).as_py()
        marked = pc.match_substring_regex(cells, "[.,]")
        # Semicolons come with decimal commas, where 1.234 beside 987 is likely a whole number.
        unsure = table.separator == ";" and not pc.all(marked).as_py() and not self._file_marks
        if not commas and not unsure and "," not in self._file_marks:
            return "."
        # Programs that set off thousands with points do not separate cells with commas.
        mixed = not commas and table.separator == ","
        if pc.all(marked).as_py() if mixed else len(self._file_marks) == 1:
            mark = "." if mixed else min(self._file_marks)
            self.notes[name] = f"Took {mark!r} for the decimal mark of {name!r}; see `decimal`."
            return mark
        position = _first(marked)
        raise InputError(
            f"In column {name!r}, the mark in {cells[position].as_py()!r} on "
            f"{table.place(position)} may set off decimals or thousands. Set `decimal: '.'` or "
            "`decimal: ','` under `data:`.",
            ("data", "decimal"),
        )

    @cached_property
    def _file_marks(self) -> set[str]:
        """The decimal marks that some column leaves in no doubt."""
        # A text file's reader parses fractions only where the mark is plainly a point.
        marks = {"."} if self._parsed and pa.float64() in self._head.schema.types else set()
        for cells in filter(is_text, self._head.columns):
            spelled = numbers.respelled(_without(_cleaned(cells), [*MISSING, *_NO_VALUE]))
            if len(fit := [m for m in ".," if pc.all(numbers.fits(spelled, m)).as_py()]) == 1:
                marks.add(fit[0])
        return marks

    def _date_candidates(self, name: str, sample: Cells) -> list[str]:
        """The formats that fit most of `sample`."""
        if name in self._date_formats:
            return [self._date_formats[name]]
        alike = sample.filter(pc.match_substring_regex(sample, dates.LOOKS_LIKE_DATE))
        given = [self._options.date_format] if self._options.date_format else []
        guesses = dates.formats_of(alike[0].as_py()) if len(alike) > len(sample) / 2 else []
        for formats in (given, guesses):
            if fit := [f for f in formats if dates.parse(sample, f).null_count < len(sample) / 2]:
                return fit
        return []

    def _iso_dates(self, cells: Cells) -> Cells | None:
        if self._options.date_format is None or cells.null_count == len(cells):
            with suppress(pa.ArrowInvalid):
                cells[:8].cast(dates.TIMESTAMP)  # A cast is slow to fail on a whole column.
                return cells.cast(dates.TIMESTAMP)
        return None

    def _dates(self, table: Table, name: str, cells: Cells) -> Cells:
        if (iso := self._iso_dates(cells)) is not None:
            return iso
        formats = self._date_candidates(name, _sample(cells)) or [dates.ISO]
        readings = [(dates.parse(cells, date_format), date_format) for date_format in formats]
        readings.sort(key=lambda reading: reading[0].null_count)
        values, date_format = readings[0]
        _require(table, name, cells, pc.or_(values.is_valid(), cells.is_null()), "dates")
        for other, other_format in readings[1:]:
            if other.null_count == values.null_count and not other.equals(values):
                position = _first(pc.not_equal(other, values))
                raise InputError(
                    f"In column {name!r}, {cells[position].as_py()!r} on {table.place(position)} "
                    f"may have the day or the month first. Under `data:`, set `date_format` to "
                    f"'{date_format}' or '{other_format}'.",
                    ("data", "date_format"),
                )
        if len(readings) == 1 or readings[1][0].null_count > values.null_count:
            self._date_formats[name] = date_format
        return values


def _widened(cells: Cells, name: str) -> Cells:
    """The many types of Parquet and NumPy as the few that a Dataset has."""
    kind, types = cells.type, pa.types
    if is_text(cells) or kind in (pa.float64(), pa.float32(), pa.bool_()):
        return cells
    if types.is_dictionary(kind):
        return _widened(cells.cast(kind.value_type), name)
    if types.is_nested(kind):
        message = f"Column {name!r} holds lists. Leave it out with `drop` under `data:`."
        raise InputError(message, ("data", "drop"))
    if types.is_timestamp(kind) or types.is_date(kind):
        return cells.cast(dates.TIMESTAMP, safe=False)
    if types.is_duration(kind):
        return pc.divide(cells.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
    if types.is_integer(kind):
        return cells.cast(pa.int64(), safe=False)
    if types.is_decimal(kind):
        return cells.cast(pa.string()).cast(pa.float64())
    return cells.cast(pa.float64() if kind in (pa.float16(), pa.null()) else pa.large_string())


def _sample(cells: Cells) -> Cells:
    filled = cells.drop_null()
    if len(filled) <= _SAMPLE:
        return filled
    # Runs from all through the column, since a file may be sorted. `take` would copy it whole.
    runs = (filled.slice(len(filled) * n // 20, _SAMPLE // 20) for n in range(20))
    return pa.chunked_array([pa.concat_arrays([chunk for run in runs for chunk in run.chunks])])


def _without(cells: Cells, markers: list[str]) -> Cells:
    marked = pc.is_in(cells, pa.array(markers, cells.type))
    return pc.if_else(marked, None, cells) if pc.any(marked).as_py() else cells


def _by_distinct(change: Callable[[Cells], Cells], cells: Cells) -> Cells:
    """`change(cells)`, worked out once for each value if the column is long and repeats itself."""
    if len(cells) <= _SAMPLE or len(_sample(cells).unique()) > _SAMPLE / 2:
        return change(cells)
    changed = change(distinct := cells.unique())
    return cells if changed.equals(distinct) else pc.take(changed, pc.index_in(cells, distinct))


def _cleaned(cells: Cells) -> Cells:
    if pc.all(pc.string_is_ascii(cells)).as_py():
        trimmed = pc.ascii_trim_whitespace(cells)
        return cells if trimmed.equals(cells) else trimmed  # So that it is held once.
    # macOS stores an accent apart from its letter, which would make two labels of one.
    return pc.utf8_normalize(pc.utf8_trim_whitespace(cells), "NFC")


def _first(mask: Cells) -> int:
    return int(pc.index(mask, True).as_py())


def _booleans(table: Table, name: str, cells: Cells) -> Cells:
    cells = pc.replace_substring_regex(cells, r"^([01])\.0$", r"\1")
    _require(table, name, cells, pc.match_substring_regex(cells, "(?i)^(true|false|0|1)$"), "flags")
    return cells.cast(pa.bool_())


def _require(table: Table, name: str, cells: Cells, valid: Cells, what: str) -> None:
    if (position := _first(pc.invert(valid))) < 0:
        return
    cell = cells[position].as_py()[:60]
    spelling = "set `date_format`, " if what == "dates" else ""
    raise InputError(
        f"Column {name!r} should hold {what}, but has {cell!r} on {table.place(position)}. Correct "
        f"it, or under `data:` {spelling}count it as a gap with `missing: [{cell!r}]`, leave the "
        f"row out with `skip_rows: [{table.lines[position]}]`, or read the column as text with "
        f"`types: {{{name!r}: text}}`.",
        ("data", "types"),
    )
