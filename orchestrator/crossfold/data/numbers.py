"""Numbers as people write them: 1,234.5, 1.234,5, 1 234,5, (12), 12-, 2,-, $5, 12% and 3 kg."""

import re
from collections import Counter
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from crossfold.data.table import Cells

CURRENCIES = ("$", "€", "£", "¥")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]* ?([^\d\s.,+-][^\d\s]{0,9})")
_NO_CENTS = "(\\d[.,])[-\u2013\u2014]{1,2}( |$)"
_STYLE = r"^[-+]?((\d+|[1-9]\d{{0,2}}([{0} ']\d{{3}})+)([{1}]\d*)?|[{1}]\d+)([eE][-+]?\d+)?$"
_STYLES = {".": _STYLE.format(",", "."), ",": _STYLE.format(".", ",")}
EITHER_MARK = r"^[-+]?(\d+|[1-9]\d{0,2}[.,]\d{3})$"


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


def respelled(cells: Cells) -> tuple[Cells, str]:
    """With ASCII digits and spaces and the sign in front, apart from the unit that most cells have.

    A cell that lacks this unit is emptied, so that it is no number.
    """
    cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\u2212", "-")
    cells = pc.replace_substring_regex(cells, _NO_CENTS, r"\100\2")
    found = ""
    for unit in (*_written_unit(cells), *CURRENCIES, "%"):
        if (pc.mean(marked := pc.match_substring(cells, unit)).as_py() or 0) > 0.5:
            bare = pc.utf8_trim_whitespace(pc.replace_substring(cells, unit, ""))
            cells, found = pc.if_else(marked, bare, ""), found + unit
    return pc.replace_substring_regex(cells, r"^\((.+)\)$|^(.+)-$", r"-\1\2"), found


def _written_unit(cells: Cells) -> list[str]:
    """Such as kg, if nearly all of the first cells with a digit end in it."""
    head = [cell for cell in cells[:100].to_pylist() if cell and re.search(r"\d", cell)]
    units = Counter(match[1] for cell in head if (match := _WITH_UNIT.fullmatch(cell)))
    return [unit for unit, count in units.items() if count > 0.9 * len(head)]


def fits(cells: Cells, mark: str) -> Cells:
    """Which cells are numbers, if `mark` is the decimal mark."""
    return pc.match_substring_regex(cells, _STYLES[mark])


def is_ambiguous(cells: Cells) -> bool:
    """Whether every mark could as well set off thousands as decimals."""
    return bool(
        all(re.match(EITHER_MARK, cell) for cell in cells[:8].to_pylist() if cell)  # Settles most.
        and pc.all(pc.match_substring_regex(cells, EITHER_MARK)).as_py()
        and pc.any(pc.match_substring_regex(cells, "[.,]")).as_py()
    )


def parse(cells: Cells, mark: str) -> Cells | None:
    digits = pc.replace_substring_regex(cells, "[, ']" if mark == "." else "[. ']", "")
    return parse_plain(pc.replace_substring(digits, ",", "."))
