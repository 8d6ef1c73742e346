from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.utils import _safe_indexing

from crossfold_workers.shortcuts.cache import Cache
from crossfold_workers.shortcuts.protocol import Declined, Split, WholeData


def assert_identical(actual, expected):
    """The same bits in the same layout, since later steps can amplify any rounding."""
    assert type(actual) is type(expected)
    assert actual.shape == expected.shape
    if issparse(expected):
        for part in ("data", "indices", "indptr"):
            assert_identical(getattr(actual, part), getattr(expected, part))
    elif isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)
        assert_identical(actual.to_numpy(), expected.to_numpy())
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)
        assert np.isfortran(actual) == np.isfortran(expected)


@pytest.fixture
def splits():
    def make(X, y, *, first=True, cache=None):
        cache = cache or Cache()
        folds = KFold(3, shuffle=True, random_state=0).split(X)
        for fold, (train, test) in enumerate(folds):
            train = np.random.default_rng(fold).permutation(train)
            yield Split(
                key=str(fold),
                X=_safe_indexing(X, train),
                y=y[train],
                fit_params={},
                queries=[_safe_indexing(X, test), _safe_indexing(X, train)],
                whole=WholeData(X, y, train, [test, train], 3) if first else None,
                cache=cache,
                fit=None,
            )

    return make


@pytest.fixture
def served(splits):
    """The positions that a shortcut serves, each checked against its plain fit on every fold."""

    def check(shortcut, estimators, X, y, **options):
        positions = []
        for split in splits(X, y, **options):
            products = {}
            with suppress(Declined):
                products.update(shortcut.fit(estimators, split))
            for position, product in products.items():
                plain = clone(estimators[position])
                assert_identical(product.train, plain.fit_transform(split.X, split.y))
                for actual, rows in zip(product.queries, split.queries, strict=True):
                    assert_identical(actual, plain.transform(rows))
            positions.append(sorted(products))
        assert positions[0] == positions[1] == positions[2]
        return positions[0]

    return check


@pytest.fixture
def documents():
    rng = np.random.default_rng(0)
    return [" ".join(f"w{n}" for n in rng.zipf(1.3, rng.integers(25)) % 300) for _ in range(60)]


@pytest.fixture
def labels():
    return np.arange(60) % 2
