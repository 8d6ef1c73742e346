"""The one place where cells become numbers, dates, booleans or text."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from crossfold.data import dates, mixed, numbers
from crossfold.data.options import ColumnType, DataOptions
from crossfold.data.spelling import Spelling
from crossfold.data.table import Cells, Names, Table, is_text
from crossfold.errors import InputError

Kind = ColumnType | Literal["boolean"]

MISSING = frozenset(
    ["", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N", "#N/A"]
)
# These are gaps among numbers and dates, but may be meant as words among words.
_NO_VALUE = [
    *("-", "--", "\u2013", "\u2014", ".", "None", "none", "NONE", "na", "Null"),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
]
_SAMPLE = 1000


class Typist:
    """Types the columns of one file. What a batch shows of its spelling holds for later ones."""

    def __init__(
        self,
        first: Table,
        options: DataOptions,
        chosen: Mapping[str, ColumnType],
        trained: Spelling | None = None,
    ) -> None:
        """`trained` is the spelling of the training file, if this is another."""
        self._head, self._separator = first.cells[:_SAMPLE], first.separator
        self.notes: dict[str, str] = {}
        self._options, self._chosen = options, chosen
        self._trained = trained and trained.renamed(Names(first.names).get)
        self._date_formats: dict[str, str] = {}
        self._marks: dict[str, str] = {}
        self._units: dict[str, str] = {}

    @property
    def spelling(self) -> Spelling:
        """What the columns typed so far have shown."""
        marks = self._parsed_marks() | self._marks
        shown = set(marks.values())
        usual = self._options.decimal or (shown.pop() if len(shown) == 1 else None)
        return Spelling(self._separator, marks, usual, self._units, self._date_formats)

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
        if mixed.is_numeric(sample):
            return "number"
        if len(words := mixed.words_among(sample)) < len(sample) / 2:
            self.notes[name] = (
                f"Took column {name!r} for text, since {words[0][:60]!r} is among its numbers; "
                "see `types` and `missing`."
            )
        return "text"

    def _plain(self, table: Table, name: str, cells: Cells) -> Cells | None:
        values = numbers.parse_plain(cells)
        if values is None or values.type == pa.int64():
            return values
        if numbers.is_ambiguous(cells):
            self._marks[name] = self._mark(table, name, cells)
        elif name not in self._marks and pc.any(pc.match_substring(cells[:_SAMPLE], ".")).as_py():
            self._marks[name] = "."
        return None if self._marks.get(name) == "," else values

    def _numbers(self, table: Table, name: str, cells: Cells) -> Cells:
        spelled, unit = numbers.respelled(cells)
        fitting = {mark: numbers.fits(spelled, mark) for mark in ".,"}
        counts = {mark: pc.sum(fits).as_py() or 0 for mark, fits in fitting.items()}
        mark = self._marks.get(name) or max(counts, key=counts.__getitem__)
        _require(table, name, cells, fitting[mark], "numbers")
        if unit:
            self._keep_unit(table, name, cells, unit)
        if numbers.is_ambiguous(spelled):
            mark = self._marks[name] = self._mark(table, name, spelled)
        elif counts["."] != counts[","]:
            self._marks[name] = mark
        return numbers.parse(spelled, mark)

    def _keep_unit(self, table: Table, name: str, cells: Cells, unit: str) -> None:
        known, where = self._units.get(name, unit), "above"
        if self._trained:
            # A currency sign is often just a spreadsheet's way to show the same number.
            harmless = unit if unit in numbers.CURRENCIES else ""
            known, where = self._trained.units.get(name, harmless), "in training"
        if unit.casefold() != known.casefold():
            position = _first(cells.is_valid())
            raise InputError(
                f"Column {name!r} has {cells[position].as_py()!r} on {table.place(position)}, but "
                f"{f'the unit {known!r}' if known else 'no unit'} {where}. Convert the values, and "
                f"write them as {where}.",
                ("data", "path"),
            )
        self._units[name] = unit

    def _mark(self, table: Table, name: str, cells: Cells) -> str:
        """The decimal mark of a column that has only cells such as 1.234 or 1,234."""
        if known := self._marks.get(name) or self._options.decimal or self._trained_mark(name):
            return known
        marked, shown = pc.match_substring_regex(cells, "[.,]"), set(self._shown_marks.values())
        # Beside 987, the point in 1.234 is as likely to set off thousands.
        point = "." if pc.all(marked).as_py() else None
        mark = min(shown) if len(shown) == 1 else None
        if not pc.any(pc.match_substring(cells, ",")).as_py():
            # Programs that set off thousands with points do not separate cells with commas.
            by_program = table.separator == "," or name in table.declared
            if "," not in shown and (shown or by_program):
                return "."
            # Semicolons come with decimal commas.
            if by_program or (not shown and table.separator != ";"):
                mark = point
        if mark:
            self.notes[name] = f"Took {mark!r} for the decimal mark of {name!r}; see `decimal`."
            return mark
        position = _first(marked)
        raise InputError(
            f"In column {name!r}, the mark in {cells[position].as_py()!r} on "
            f"{table.place(position)} may set off decimals or thousands. Set `decimal: '.'` or "
            "`decimal: ','` under `data:`.",
            ("data", "decimal"),
        )

    def _trained_mark(self, name: str) -> str | None:
        """None if this file shows that it was saved in another way."""
        if (trained := self._trained) is None:
            return None
        telling = self._separator in (",", ";") and self._head.num_columns > 1
        if telling and self._separator != trained.separator:
            return None
        alike = all(
            trained.mark(other) in (mark, None) for other, mark in self._shown_marks.items()
        )
        return trained.mark(name) if alike else None

    def _parsed_marks(self) -> dict[str, str]:
        """A text file's reader parses fractions only where the mark is plainly a point."""
        schema = self._head.schema
        columns = zip(schema.names, schema.types, strict=True) if self._separator else ()
        return {name: "." for name, kind in columns if kind == pa.float64()}

    @cached_property
    def _shown_marks(self) -> dict[str, str]:
        """The decimal marks of the columns that leave them in no doubt."""
        marks = self._parsed_marks()
        for name, cells in zip(self._head.schema.names, self._head.columns, strict=True):
            if is_text(cells):
                spelled, _ = numbers.respelled(_without(_cleaned(cells), [*MISSING, *_NO_VALUE]))
                if len(fit := [m for m in ".," if pc.all(numbers.fits(spelled, m)).as_py()]) == 1:
                    marks[name] = fit[0]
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
        readings = {date_format: dates.parse(cells, date_format) for date_format in formats}
        fewest = min(reading.null_count for reading in readings.values())
        best = [f for f, reading in readings.items() if reading.null_count == fewest]
        if self._trained and (trained := self._trained.date_formats.get(name)):
            best = [f for f in best if dates.order_of(f) == dates.order_of(trained)] or best
        values = readings[best[0]]
        _require(table, name, cells, pc.or_(values.is_valid(), cells.is_null()), "dates")
        for other in best[1:]:
            if not readings[other].equals(values):
                position = _first(pc.not_equal(readings[other], values))
                raise InputError(
                    f"In column {name!r}, {cells[position].as_py()!r} on {table.place(position)} "
                    f"may have the day or the month first. Under `data:`, set `date_format` to "
                    f"'{best[0]}' or '{other}'.",
                    ("data", "date_format"),
                )
        if len(best) == 1:
            self._date_formats[name] = best[0]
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
