"""The dimensions of a grid, each a list or a range, and how large a search they may make."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, log10
from typing import Any

from crossfold.errors import InputError, suggest
from crossfold.imports import Key

RANGE_KINDS = ("linear", "uniform", "log", "integer")
# Estimators have no public account of their parameters' types, but they name their counts alike.
_COUNT = re.compile(
    r"(n|num)_.+|k|degree|(min|max)_(df|features|samples)|(batch|leaf)_size|.+_(depth|iter|nodes"
    r"|leaves|bins?|rounds?|neighbors|categories|child_samples|samples_(leaf|split)|data_in_leaf)"
)
_COUNTS_PER_DECADE = 20
_MOST_LISTED_COUNTS = 100_000

MAX_VARIANTS = 2_000
MAX_CANDIDATES = 1_000_000
MAX_PAIRS = 10_000_000


@dataclass(frozen=True)
class Choice:
    """A dimension that lists its values, each also as a summary shows it."""

    values: Sequence[Any]
    shown: Sequence[Any]

    @property
    def size(self) -> int:
        return len(self.values)


@dataclass(frozen=True)
class Range:
    """A dimension from `low` to `high`, both included: `n` even points, or a distribution."""

    kind: str
    """uniform, log or integer."""
    low: float
    high: float
    n: int | None = None

    @property
    def size(self) -> int | None:
        """The number of points, or None where the range is continuous."""
        if self.kind != "integer":
            return self.n
        whole_numbers = int(self.high - self.low) + 1
        return min(self.n or whole_numbers, whole_numbers)

    def point(self, position: int) -> float:
        steps = max((self.size or 1) - 1, 1)
        value = self.quantile(position / steps)
        # Parameters such as n_estimators insist on ints, while in 0, 0.5, 1 the 1 is a share.
        whole = isinstance(self.low, int) and self.quantile(1 / steps) % 1 == value % 1 == 0
        return int(value) if whole else value

    def quantile(self, share: float) -> float:
        if self.kind == "log":
            value = 10 ** (log10(self.low) + share * (log10(self.high) - log10(self.low)))
        else:
            value = self.low * (1 - share) + self.high * share
        return round(value) if self.kind == "integer" else float(f"{value:.14g}")


Dimension = Choice | Range


def read_dimension(entry: Any, key: Key) -> Dimension:
    if isinstance(entry, Mapping) and set(entry) == {"choice"}:
        entry = entry["choice"]
    elif isinstance(entry, Mapping) and not {"estimator", "steps", "import"} & set(entry):
        return _read_range(entry, key)
    if isinstance(entry, str) and "," in entry and not entry.startswith("("):
        raise InputError(f"Put the values of {key[-1]} in brackets: [{entry}].", key)
    values = list(entry) if isinstance(entry, list | tuple | range) else [entry]
    if not values:
        raise InputError(
            f"The list for {key[-1]} is empty.", key, fix="Give it a value, or remove it."
        )
    return Choice(values, values)


def _read_range(entry: Mapping[str, Any], key: Key) -> Dimension:
    for name in entry:
        if name not in (*RANGE_KINDS, "n"):
            hint = suggest(name, [*RANGE_KINDS, "choice", "n"])
            raise InputError(
                f"Unknown key {name!r} in the range for {key[-1]}.",
                (*key, name),
                fix=f"{hint} A mapping that is itself a value goes in a list.",
            )
    kinds = [kind for kind in RANGE_KINDS if kind in entry]
    if len(kinds) != 1:
        raise InputError(
            f"The range for {key[-1]} needs just one of: {', '.join(RANGE_KINDS)}.", key
        )
    kind, n = kinds[0], entry.get("n")
    if n is not None and (type(n) not in (int, float) or not n >= 1 or n % 1):
        raise InputError(f"n must be a whole number of points, not {n!r}.", (*key, "n"))
    low, high = _read_bounds(kind, entry[kind], key)
    written = Range("uniform" if kind == "linear" else kind, low, high, n and int(n))
    # Up to 1, some of these take shares.
    is_whole = high > 1 and low % 1 == high % 1 == 0
    is_count = is_whole and _COUNT.fullmatch(str(key[-1]).rpartition("__")[2])
    return _rounded(written) if is_count else written


def _rounded(written: Range) -> Dimension:
    """The range as distinct whole numbers, so that no search tries one twice."""
    if written.kind != "log" or (written.n or 0) > _MOST_LISTED_COUNTS:
        return Range("integer", int(written.low), int(written.high), written.n)
    n = written.n or ceil(_COUNTS_PER_DECADE * log10(written.high / written.low)) + 1
    values = sorted({round(written.quantile(at / max(n - 1, 1))) for at in range(n)})
    return Choice(values, values)


def _read_bounds(kind: str, bounds: Any, key: Key) -> tuple[float, float]:
    types = (int,) if kind == "integer" else (int, float)
    if not (
        isinstance(bounds, list | tuple)
        and len(bounds) == 2
        and all(type(bound) in types and abs(bound) < 1e300 for bound in bounds)
    ):
        numbers = "whole numbers" if kind == "integer" else "numbers"
        raise InputError(f"{kind} takes two {numbers}, [low, high], not {bounds!r}.", key)
    low, high = bounds
    if low >= high:
        raise InputError(f"The range {bounds} must go from a lower to a higher number.", key)
    if kind == "log" and low <= 0:
        raise InputError(
            f"A log range must be above 0, not {bounds}.",
            key,
            fix="Give the values themselves and not their exponents, as in [0.001, 100].",
        )
    return low, high


def check_size(n_candidates: int, n_folds: int, key: Key = ("models",)) -> None:
    if n_candidates > MAX_CANDIDATES:
        problem = f"{_count(n_candidates)} candidates, and the limit is {MAX_CANDIDATES:,}"
    elif n_candidates * n_folds > MAX_PAIRS:
        problem = (
            f"{n_candidates:,} candidates on {_count(n_folds)} folds, "
            f"and the limit is {MAX_PAIRS:,} pairs"
        )
    else:
        return
    raise InputError(
        f"The search has {problem}.",
        key,
        fix="Make it smaller, or sample it with search: {kind: random, n_iter: 100}.",
    )


def check_variants(n_variants: int, key: Key) -> None:
    """Refuses too many combinations of estimators, as each is built even in a random search."""
    if n_variants > MAX_VARIANTS:
        raise InputError(
            f"The alternative steps, estimators and grids make {_count(n_variants)} combinations, "
            f"and the limit is {MAX_VARIANTS:,} a model.",
            key,
            fix="List fewer.",
        )


def _count(number: int) -> str:
    return f"{number:,}" if number < 10**18 else f"about 10^{round(log10(number))}"
