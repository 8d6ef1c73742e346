"""Reads numbers as people write them: 1,234.5, 1.234,5, 1 234,5, (12), 12-, 2,-, $5 and 3 kg."""

import re
from collections import Counter
from contextlib import suppress
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from crossfold.data.dataset import Spelling
from crossfold.data.table import (
    MISSING,
    NO_VALUE,
    SAMPLE,
    Cells,
    CellTable,
    cleaned,
    first_true,
    is_text,
    require,
    without,
)
from crossfold.errors import DataOptionError, InputError

CURRENCIES = ("$", "€", "£", "¥")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?([^\d\s.,+-][^\d\s]{0,9})")
_ZEROS = ["0", "0.0", "0,0", "0.00", "0,00"]
_NO_CENTS = "(\\d[.,])[-\u2013\u2014]{1,2}( |$)"
_STYLE = r"^[-+]?((\d+|[1-9]\d{{0,2}}([{0} ']\d{{3}})+)([{1}]\d*)?|[{1}]\d+)([eE][-+]?\d+)?$"
_STYLES = {".": _STYLE.format(",", "."), ",": _STYLE.format(".", ",")}
EITHER_MARK = r"^[-+]?(\d+|[1-9]\d{0,2}[.,]\d{3})$"

_FEW_VALUES = 12
_MOST_LEVELS = 40
_SHORT_LEVEL = re.compile(r".{1,2}|X+[SL]")
_PLACEHOLDER = r"(?i)^(unknown|missing|nil|tb[acd]|n[./]?[ad]\.?|null|none|nan|#\pL+[!?]|\?+)$"
_BOUND = re.compile(r"[<>≤≥~]=? ?-?[\d.,]+")
_TOP_LEVEL = re.compile(r"[\d.]+ ?(\+|(or )?more)")


class NumberColumns:
    """Reads one file's columns of numbers, and settles the decimal mark and unit of each."""

    def __init__(
        self, first: CellTable, decimal: str | None, trained: Spelling | None, notes: dict[str, str]
    ) -> None:
        self._head, self._separator = first.cells[:SAMPLE], first.separator
        self._decimal, self._trained, self._notes = decimal, trained, notes
        self._marks: dict[str, str] = {}
        self._units: dict[str, str] = {}

    @property
    def spelling(self) -> Spelling:
        marks = self._parsed_marks() | self._marks
        shown = set(marks.values())
        usual = self._decimal or (shown.pop() if len(shown) == 1 else None)
        return Spelling(self._separator, marks, usual, self._units)

    def plain(self, table: CellTable, name: str, cells: Cells) -> Cells | None:
        values = parse_plain(cells)
        if values is None or values.type == pa.int64():
            return values
        if _is_ambiguous(cells):
            self._marks[name] = self._mark(table, name, cells)
        elif name not in self._marks and pc.any(pc.match_substring(cells[:SAMPLE], ".")).as_py():
            self._marks[name] = "."
        return None if self._marks.get(name) == "," else values

    def read(self, table: CellTable, name: str, cells: Cells) -> Cells:
        spelled, unit = _respelled(cells)
        fitting = {mark: _fits(spelled, mark) for mark in ".,"}
        counts = {mark: pc.sum(fit).as_py() or 0 for mark, fit in fitting.items()}
        mark = self._marks.get(name) or max(counts, key=counts.__getitem__)
        require(table, name, cells, fitting[mark], "numbers")
        if unit:
            self._keep_unit(table, name, cells, unit)
        if _is_ambiguous(spelled):
            mark = self._marks[name] = self._mark(table, name, spelled, unit)
        elif counts["."] != counts[","]:
            self._marks[name] = mark
        return _parse(spelled, mark)

    def _keep_unit(self, table: CellTable, name: str, cells: Cells, unit: str) -> None:
        known, where = self._units.get(name, unit), "above"
        if self._trained:
            # A currency sign is often just a spreadsheet's way to show the same number.
            harmless = unit if unit in CURRENCIES else ""
            known, where = self._trained.units.get(name, harmless), "in training"
        if unit.casefold() != known.casefold():
            position = first_true(without(cells, _ZEROS).is_valid())
            raise InputError(
                f"Column {name!r} has {cells[position].as_py()!r} on {table.place(position)}, but "
                f"{f'the unit {known!r}' if known else 'no unit'} {where}.",
                ("data", "path"),
                fix=f"Convert the values, and write them as {where}.",
            )
        self._units[name] = unit

    def _mark(self, table: CellTable, name: str, cells: Cells, unit: str = "") -> str:
        """The decimal mark of a column that has only cells such as 1.234 or 1,234."""
        if known := self._marks.get(name) or self._decimal or self._trained_mark(name, cells):
            return known
        marked, shown = pc.match_substring_regex(cells, "[.,]"), set(self._shown_marks.values())
        # Beside 987, the point in 1.234 is as likely to set off thousands.
        after_commas = self._trained and self._trained.mark(name) == ","
        point = "." if pc.all(marked).as_py() and not after_commas else None
        mark = min(shown) if len(shown) == 1 else None
        if not pc.any(pc.match_substring(cells, ",")).as_py():
            # Programs that set off thousands with points do not separate cells with commas.
            by_program = table.separator == "," or name in table.declared
            if "," not in shown and (shown or by_program):
                return "."
            # Semicolons come with decimal commas.
            if by_program or (not shown and table.separator != ";"):
                mark = point
        if not mark and (of_money := _mark_of_money(cells, unit)):
            trained = self._trained and self._trained.mark(name)
            mark = of_money if trained in (None, of_money) else None
        if mark:
            self._notes[name] = f"Took {mark!r} for the decimal mark of {name!r}; see `decimal`."
            return mark
        position = first_true(marked)
        raise DataOptionError(
            f"In column {name!r}, the mark in {cells[position].as_py()!r} on "
            f"{table.place(position)} may set off decimals or thousands.",
            "decimal",
            fix="Set `decimal: '.'` or `decimal: ','` under `data:`.",
        )

    def _trained_mark(self, name: str, cells: Cells) -> str | None:
        """The column's mark in training, unless this file may have been saved in another way."""
        if (trained := self._trained) is None or (known := trained.mark(name)) is None:
            return None
        if self._separator != trained.separator:
            telling = self._separator in (",", ";") and self._head.num_columns > 1
            # A wrong guess that the mark sets off thousands is the likelier one.
            if telling or not pc.any(pc.match_substring(cells, known)).as_py():
                return None
        alike = all(
            trained.mark(other) in (mark, None) for other, mark in self._shown_marks.items()
        )
        return known if alike else None

    def _parsed_marks(self) -> dict[str, str]:
        """The marks of columns that the reader has parsed, which it does only for a point."""
        schema = self._head.schema
        columns = zip(schema.names, schema.types, strict=True) if self._separator else ()
        return {name: "." for name, kind in columns if kind == pa.float64()}

    @cached_property
    def _shown_marks(self) -> dict[str, str]:
        """The decimal marks of the columns that leave them in no doubt."""
        marks = self._parsed_marks()
        for name, cells in zip(self._head.schema.names, self._head.columns, strict=True):
            if is_text(cells):
                spelled, _ = _respelled(without(cleaned(cells), [*MISSING, *NO_VALUE]))
                if len(fit := [m for m in ".," if pc.all(_fits(spelled, m)).as_py()]) == 1:
                    marks[name] = fit[0]
        return marks


def parse_plain(cells: Cells) -> Cells | None:
    """The column as int64 or float64, if all of it is in the notation of programs."""
    # A cast is slow to fail on a whole column, so the first cells choose what to try.
    head = "".join(f"{cell}," for cell in cells[:8].to_pylist() if cell)
    if re.fullmatch(r"([-+]?\d+,)*", head):
        with suppress(pa.ArrowInvalid):
            return (pc.utf8_ltrim(cells, "+") if "+" in head else cells).cast(pa.int64())
    if re.fullmatch(r"(?i)([-+.\de,]|nan|inf|inity)*", head):
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64())
    return None


def _respelled(cells: Cells) -> tuple[Cells, str]:
    """The cells with ASCII digits and the sign in front, and the unit taken off most of them.

    A cell that lacks this unit is emptied, so that it is no number. Zero needs no unit.
    """
    cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\u2212", "-")
    cells = pc.replace_substring_regex(cells, _NO_CENTS, r"\100\2")
    found, amounts = "", without(cells, _ZEROS)
    for unit in (*_written_unit(amounts.drop_null()), *CURRENCIES, "%"):
        if (pc.mean(marked := pc.match_substring(amounts, unit)).as_py() or 0) > 0.5:
            bare = pc.utf8_trim_whitespace(pc.replace_substring(amounts, unit, ""))
            amounts, found = pc.if_else(marked, bare, ""), found + unit
    cells = pc.coalesce(amounts, cells) if found else cells
    return pc.replace_substring_regex(cells, r"^\((.+)\)$|^(.+)-$", r"-\1\2"), found


def _written_unit(cells: Cells) -> list[str]:
    """The unit, such as kg, in which nearly all of the first cells with a digit end."""
    head = [cell for cell in cells[:100].to_pylist() if cell and re.search(r"\d", cell)]
    units = Counter(match[1] for cell in head if (match := _WITH_UNIT.fullmatch(cell)))
    return [unit for unit, count in units.items() if count > 0.9 * len(head)]


def _mark_of_money(cells: Cells, unit: str) -> str | None:
    """The decimal mark of sums such as $1,234 or €12.345. But €1,659 may be the price of fuel."""
    has_comma = pc.any(pc.match_substring(cells, ",")).as_py()
    if unit == "€" and pc.any(pc.match_substring_regex(cells, r"\d\d[.,]")).as_py():
        return "." if has_comma else ","
    return "." if has_comma and unit in ("$", "£", "¥") else None


def _fits(cells: Cells, mark: str) -> Cells:
    """Which cells are numbers, if `mark` is the decimal mark."""
    return pc.match_substring_regex(cells, _STYLES[mark])


def _is_ambiguous(cells: Cells) -> bool:
    """Whether every mark could as well set off thousands as decimals."""
    return bool(
        all(re.match(EITHER_MARK, cell) for cell in cells[:8].to_pylist() if cell)  # Settles most.
        and pc.all(pc.match_substring_regex(cells, EITHER_MARK)).as_py()
        and pc.any(pc.match_substring_regex(cells, "[.,]")).as_py()
    )


def _parse(cells: Cells, mark: str) -> Cells | None:
    digits = pc.replace_substring_regex(cells, "[, ']" if mark == "." else "[. ']", "")
    return parse_plain(pc.replace_substring(digits, ",", "."))


def words_among(sample: Cells) -> list[str]:
    """The cells that are no numbers."""
    spelled, _ = _respelled(sample)
    is_number = pc.or_(*(_fits(spelled, mark) for mark in ".,"))
    return list(sample.filter(pc.invert(is_number)).to_pylist())


def is_numeric(sample: Cells) -> bool:
    """Whether a column with both numbers and words is meant as numbers.

    If so, its words are strays to be refused. Otherwise its numbers are labels or codes.
    """
    # These stand in for a value of any type, so they speak for neither.
    known = sample.filter(pc.invert(pc.match_substring_regex(sample, _PLACEHOLDER)))
    words, values = words_among(known), set(known.unique().to_pylist())
    few, rare = len(values) <= _FEW_VALUES, len(words) <= len(known) / 10
    if len(words) + len(sample) - len(known) > 1 and (unit := _respelled(known)[1]):
        if few and len(words) + len(sample) - len(known) >= 3 and unit.isalpha():
            return False  # Such as 3G, 4G and WiFi.
        if (
            sum(bool(_WITH_UNIT.fullmatch(word)) or word.startswith(CURRENCIES) for word in words)
            > 1
        ):
            return False  # A second unit that recurs is no slip.
    if len(words) in (0, len(known)):
        return not words
    if _are_levels(words, values):
        return False
    outnumbered = len(words) <= len(known) / 2
    if few and len(words) >= 3 and all(map(str.isdecimal, values.difference(words))):
        return rare or all(_BOUND.fullmatch(word) and "." in word for word in words)
    strays = {word for word in words if not _BOUND.fullmatch(word)}
    if rare or (len(strays) <= 3 and (outnumbered or not few or not strays)):
        return True
    # Ticket and part numbers mix letters with digits, which remarks seldom do.
    codes = [word for word in words if word in strays and re.search(r"\d", word)]
    return outnumbered and len(codes) <= len(known) / 10


def _are_levels(words: list[str], values: set[str]) -> bool:
    """Whether the words are levels, such as 3+ after 0, 1 and 2, or letters among sizes."""
    counts, few = Counter(words), len(values) <= _FEW_VALUES
    if few and any(map(_TOP_LEVEL.fullmatch, counts)):
        return True
    recurring = all(_SHORT_LEVEL.fullmatch(word) and n >= 3 for word, n in counts.items())
    whole = len(values) <= _MOST_LEVELS and all(map(str.isdecimal, values.difference(counts)))
    return recurring and whole and (few or len(counts) > 1)
