"""How large a spec and its search may be."""

from math import log10

from crossfold.errors import InputError
from crossfold.spec.imports import Key

MAX_BYTES = 1_000_000
MAX_DEPTH = 40
MAX_VALUES = 200_000
MAX_VARIANTS = 2_000
MAX_CANDIDATES = 1_000_000
MAX_PAIRS = 10_000_000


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
