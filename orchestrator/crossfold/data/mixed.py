"""Whether a column that has both numbers and words is meant as numbers."""

import re
from collections import Counter

import pyarrow.compute as pc

from crossfold.data import numbers
from crossfold.data.table import Cells

_FEW_VALUES = 12
_MOST_LEVELS = 40
_SHORT_LEVEL = re.compile(r".{1,2}|X+[SL]")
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
    known = sample.filter(pc.invert(pc.match_substring_regex(sample, _PLACEHOLDER)))
    words, values = words_among(known), set(known.unique().to_pylist())
    few, rare = len(values) <= _FEW_VALUES, len(words) <= len(known) / 10
    if few and len(sample) - len(known) + len(words) >= 3 and numbers.respelled(known)[1].isalpha():
        return False  # Such as 3G, 4G and WiFi.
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
    """Such as 3+ after 0, 1 and 2, or recurring letters among floors and sizes."""
    counts, few = Counter(words), len(values) <= _FEW_VALUES
    if few and any(map(_TOP_LEVEL.fullmatch, counts)):
        return True
    recurring = all(_SHORT_LEVEL.fullmatch(word) and n >= 3 for word, n in counts.items())
    whole = len(values) <= _MOST_LEVELS and all(map(str.isdecimal, values.difference(counts)))
    return recurring and whole and (few or len(counts) > 1)
