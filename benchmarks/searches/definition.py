"""What a search consists of."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Search:
    """The arguments of one call of `GridSearchCV`, `RandomizedSearchCV` or `cross_val_score`."""

    X: Any
    y: Any
    model: Any
    grid: Any
    """None means `cross_val_score`."""
    cv: int
    scoring: str | list[str] | None = None
    """Of several, the first ranks."""
    n_iter: int | None = None
    """A number means `RandomizedSearchCV`."""
