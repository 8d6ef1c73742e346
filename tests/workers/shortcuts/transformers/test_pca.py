import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.sparse import csr_array
from sklearn.decomposition import PCA

from crossfold_workers.shortcuts.protocol import Declined
from crossfold_workers.shortcuts.transformers.pca import OneDecomposition


def table(rows, columns):
    X = np.random.default_rng(0).normal(3, np.linspace(1, 4, columns), (rows, columns))
    return X, np.zeros(rows)


@pytest.mark.parametrize("solver", ["auto", "full", "covariance_eigh"])
@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("shape", [(300, 12), (60, 50)])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float32, pd.DataFrame])
def test_gives_each_size_exactly(served, solver, whiten, shape, form):
    X, y = table(*shape)
    sizes = [1, 5, 0.5, 0.95, None, 99, "mle"]
    group = [PCA(size, svd_solver=solver, whiten=whiten) for size in sizes]
    assert served(OneDecomposition(), group, form(X), y) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("solver", ["full", "covariance_eigh"])
def test_keeps_pandas_output(served, solver):
    X, y = table(90, 8)
    group = [PCA(size, svd_solver=solver).set_output(transform="pandas") for size in (2, 5)]
    assert served(OneDecomposition(), group, pd.DataFrame(X).add_prefix("x"), y) == [0, 1]


def test_leaves_the_sizes_that_auto_would_randomize(served):
    group = [PCA(size) for size in (5, 47, 48, 0.9)]
    assert served(OneDecomposition(), group, *table(780, 60)) == [2, 3]


def test_declines_sparse_input(served):
    X, y = table(300, 12)
    assert served(OneDecomposition(), [PCA(2), PCA(3)], csr_array(X), y) == []


@pytest.mark.parametrize(
    "pca", [PCA(svd_solver="randomized"), PCA(svd_solver="arpack"), PCA(copy=False)]
)
def test_declines_by_parameters(pca):
    with pytest.raises(Declined):
        OneDecomposition().varies(pca)


def test_declines_an_unknown_version(monkeypatch):
    assert OneDecomposition().varies(PCA())
    monkeypatch.setattr(sklearn, "__version__", "9.0.0")
    with pytest.raises(Declined):
        OneDecomposition().varies(PCA())
