import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from crossfold.search.strategies.row_order import looks_shuffled

ROWS = 3000
RAMP = np.linspace(-1, 1, ROWS)


def rows(kind):
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(ROWS, 8)), rng.normal(size=ROWS)
    y = X[:, 0] * (RAMP if kind == "relation drifts" else 1) + noise
    if kind == "a feature drifts":
        X[:, 3] += 0.5 * RAMP
    if kind == "groups of ten":
        X[:, 1:] += rng.normal(size=(ROWS // 10, 7)).repeat(10, axis=0)
    key = {"sorted by target": y, "sorted by a feature": X[:, 5]}.get(kind, RAMP)
    return X[key.argsort()], y[key.argsort()]


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csc_array, np.ndarray.tolist])
@pytest.mark.parametrize(
    "kind",
    [
        "sorted by target",
        "sorted by a feature",
        "a feature drifts",
        "relation drifts",
        "groups of ten",
    ],
)
def test_order_is_seen_until_the_rows_are_shuffled(kind, form):
    X, y = rows(kind)
    assert not looks_shuffled(form(X), y)
    order = np.random.default_rng(1).permutation(ROWS)
    assert looks_shuffled(form(X[order]), y[order])


def test_words_gaps_and_constants():
    rng = np.random.default_rng(0)
    towns, y = rng.choice(["Ayr", "Bath", "Cork", None], ROWS), rng.choice(["no", "yes"], ROWS)
    table = pd.DataFrame({"town": towns, "same": 1, "age": rng.choice([np.nan, 30, 40], ROWS)})
    assert looks_shuffled(table, y)
    assert not looks_shuffled(table.sort_values("town"), y)
    texts = ["word " * n for n in rng.integers(1, 50, ROWS)]
    assert looks_shuffled(texts, y)
    assert not looks_shuffled(sorted(texts, key=len), y)


def test_what_cannot_be_read_counts_as_ordered():
    X, y = rows("shuffled")
    assert not looks_shuffled(X, np.asarray(None))
    assert not looks_shuffled(object(), y)
