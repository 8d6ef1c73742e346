"""Numbers as people write them: 1,234.5, 1.234,5, 1 234,5, (12), 12-, $5 and 12%."""

import pyarrow as pa
import pyarrow.compute as pc

from crossfold.data.table import Cells

_UNITS = "$€£¥%"
_STYLE = r"^[-+]?((\d+|[1-9]\d{{0,2}}([{0} ']\d{{3}})+)([{1}]\d*)?|[{1}]\d+)([eE][-+]?\d+)?$"
_STYLES = {".": _STYLE.format(",", "."), ",": _STYLE.format(".", ",")}
_EITHER = r"^[-+]?(\d+|[1-9]\d{0,2}[.,]\d{3})$"


def parse_plain(cells: Cells) -> Cells | None:
    """The column as int64 or float64, if all of it is in the notation of programs."""
    head = cells[:32].drop_null().to_pylist()
    whole = all(cell.lstrip("+-").isdecimal() for cell in head)
    if whole and head and head[0].startswith("+"):
        cells = pc.utf8_ltrim(cells, "+")
    for kind in (pa.int64(), pa.float64()) if whole else (pa.float64(),):
        try:
            cells[:2].cast(kind)  # A cast is slow to fail on a whole column of words.
            return cells.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None


def respelled(cells: Cells) -> Cells:
    """With ASCII digits and spaces, the sign in front, and no unit that all cells share."""
    cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\u2212", "-")
    for unit in _UNITS:
        if pc.all(pc.match_substring(cells, unit)).as_py():
            cells = pc.utf8_trim_whitespace(pc.replace_substring(cells, unit, ""))
    return pc.replace_substring_regex(cells, r"^\((.+)\)$|^(.+)-$", r"-\1\2")


def fits(cells: Cells, mark: str) -> Cells:
    """Which cells are numbers, if `mark` is the decimal mark."""
    return pc.match_substring_regex(cells, _STYLES[mark])


def is_ambiguous(cells: Cells) -> bool:
    """Whether every mark could as well set off thousands as decimals."""
    return bool(
        pc.all(pc.match_substring_regex(cells, _EITHER)).as_py()
        and pc.any(pc.match_substring_regex(cells, "[.,]")).as_py()
    )


def parse(cells: Cells, mark: str) -> Cells | None:
    digits = pc.replace_substring_regex(cells, "[, ']" if mark == "." else "[. ']", "")
    return parse_plain(pc.replace_substring(digits, ",", "."))
