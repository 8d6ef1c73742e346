"""Seeded tables that resemble real ones. Each has a `TARGET` column."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits, make_classification, make_friedman1

from searches import SEED, TARGET


def measurements(rows: int) -> pd.DataFrame:
    """Two overlapping classes; correlated and useless columns, in different units."""
    X, y = make_classification(
        rows, 20, n_informative=10, n_redundant=4, flip_y=0.05, scale=None, random_state=SEED
    )
    return _table(X, y)


def measurements_with_gaps(rows: int) -> pd.DataFrame:
    table = measurements(rows)
    features = table.drop(columns=TARGET)
    gaps = np.random.default_rng(SEED).random(features.shape) < 0.05
    return features.mask(gaps).join(table[TARGET])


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


def customers(rows: int) -> pd.DataFrame:
    """Skewed numbers and categories of 3 to 200 levels, with gaps. A minority is positive."""
    rng = np.random.default_rng(SEED)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 85, rows),
            "income": rng.lognormal(10.5, 0.6, rows).round(),
            "balance": rng.normal(1500, 3000, rows).round(2),
            "tenure": rng.exponential(5, rows).round(1),
            "visits": rng.poisson(4, rows),
        }
    )
    log_odds = ((table - table.mean()) / table.std()).to_numpy() @ rng.normal(0, 0.7, 5) - 1.5
    for name, levels in {"plan": 3, "channel": 5, "region": 12, "job": 30, "town": 200}.items():
        level = rng.choice(levels, rows, p=_zipf(levels))
        log_odds += rng.normal(0, 0.5, levels)[level]
        table[name] = [f"{name} {number}" for number in level]
    for name in ("age", "income", "job"):
        table[name] = table[name].mask(rng.random(rows) < 0.08)
    return table.assign(**{TARGET: (rng.logistic(size=rows) < log_odds).astype(int)})


def documents(rows: int) -> pd.DataFrame:
    """Texts of about 100 words from a Zipf vocabulary. Each of four topics favours some words."""
    rng = np.random.default_rng(SEED)
    letters, size = list("abcdefghijklmnopqrstuvwxyz"), 30_000
    words = np.array(["".join(rng.choice(letters, n)) for n in rng.integers(2, 11, size)])
    cumulative = np.cumsum(_zipf(size) * rng.lognormal(0, 0.3, (4, size)), axis=1)
    topics = rng.choice(4, rows, p=[0.4, 0.3, 0.2, 0.1])
    lengths = rng.lognormal(4.4, 0.6, rows).astype(int) + 3
    texts = [
        " ".join(words[cumulative[topic].searchsorted(rng.random(n) * cumulative[topic, -1])])
        for topic, n in zip(topics, lengths, strict=True)
    ]
    return pd.DataFrame({"text": [f"{text.capitalize()}." for text in texts], TARGET: topics})


def _zipf(size: int) -> Any:
    weights = 1 / np.arange(1, size + 1)
    return weights / weights.sum()


def _table(X: Any, y: Any) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x").assign(**{TARGET: y})
