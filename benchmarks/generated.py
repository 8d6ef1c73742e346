"""The seeded tables of `adaptive.py`. Each has a `TARGET` column."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, make_classification, make_friedman1

from adaptive_cases import SEED, TARGET


def measurements(rows: int) -> pd.DataFrame:
    """Two overlapping classes; correlated and useless columns, in different units."""
    X, y = make_classification(
        rows, 20, n_informative=10, n_redundant=4, flip_y=0.05, scale=None, random_state=SEED
    )
    return _table(X, y)


def rare_events(rows: int) -> pd.DataFrame:
    """About one row in fifteen is positive."""
    return _table(
        *make_classification(rows, 10, n_informative=6, weights=[0.94], random_state=SEED)
    )


def smooth_response(rows: int) -> pd.DataFrame:
    """A noisy, non-linear function of five columns out of fifteen."""
    return _table(*make_friedman1(rows, 15, noise=1.0, random_state=SEED))


def noisy_digits(rows: int) -> pd.DataFrame:
    """The bundled 8 x 8 digits, drawn with replacement, with noise on each pixel."""
    rng = np.random.default_rng(SEED)
    X, y = load_digits(return_X_y=True)
    drawn = rng.integers(len(X), size=rows)
    return _table(np.clip(X[drawn] / 16 + rng.normal(0, 0.2, (rows, 64)), 0, 1), y[drawn])


def _table(X: Any, y: Any) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x").assign(**{TARGET: y})
