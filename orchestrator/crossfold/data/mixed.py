"""Whether a column that has both numbers and words is meant as numbers."""

import re

import pyarrow.compute as pc

from crossfold.data import numbers
from crossfold.data.table import Cells

_FEW_VALUES = 12
_PLACEHOLDER = r"(?i)^(unknown|missing|nil|tb[acd]|n[./]?[ad]\.?|null|none|nan|#\pL+[!?]|\?+)$"
_BOUND = re.compile(r"[<>≤≥~]=? ?-?[\d.,]+")
_TOP_LEVEL = re.compile(r"[\d.]+ ?(\+|(or )?more)")


def words_among(sample: Cells) -> list[str]:
    """The cells that are no numbers."""
    spelled, _ = numbers.respelled(sample)
    is_number = pc.or_(*(numbers.fits(spelled, mark) for mark in ".,"))
    return list(sample.filter(pc.invert(is_number)).to_pylist())


def is_numeric(sample: Cells) -> bool:
    """If so, its words are strays to be refused. Otherwise its numbers are labels or codes."""
    # These stand in for a value of any type, so they speak for neither.
    sample = sample.filter(pc.invert(pc.match_substring_regex(sample, _PLACEHOLDER)))
    words = words_among(sample)
    if len(words) in (0, len(sample)):
        return not words
    values = set(sample.unique().to_pylist())
    few, rare = len(values) <= _FEW_VALUES, len(words) <= len(sample) / 10
    if few and any(map(_TOP_LEVEL.fullmatch, words)):
        return False  # Such as 0, 1, 2 and 3+.
    outnumbered = len(words) <= len(sample) / 2
    if few and len(words) >= 3 and all(map(str.isdecimal, values.difference(words))):
        return rare or all(_BOUND.fullmatch(word) and "." in word for word in words)
    strays = {word for word in words if not _BOUND.fullmatch(word)}
    if rare or (len(strays) <= 3 and (outnumbered or not few or not strays)):
        return True
    # Ticket and part numbers mix letters with digits, which remarks seldom do.
    codes = [word for word in words if word in strays and re.search(r"\d", word)]
    return outnumbered and len(codes) <= len(sample) / 10
