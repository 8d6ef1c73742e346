import importlib
import os
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from dask import delayed
from distributed import Client
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score

from crossfold import GridSearchCV
from crossfold.errors import CrossfoldError
from support.clusters import Cluster
from support.streams import split_scores

CAP = 600_000_000
ROWS, WIDTH, PARTS = 2_000, 1_000, 76

OWN_MODULE = """
import os

from sklearn.base import BaseEstimator, RegressorMixin

class Mean(RegressorMixin, BaseEstimator):
    def __init__(self, shift=0):
        self.shift = shift

    def partial_fit(self, X, y):
        if self.shift is None:
            os._exit(1)
        self.sum_ = getattr(self, "sum_", 0) + X[:, 0].sum()
        self.rows_ = getattr(self, "rows_", 0) + len(X)
        return self

    fit = partial_fit

    def predict(self, X):
        return X[:, 1] + self.sum_ / self.rows_ + self.shift
"""


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    # With none allowed, a fatal task that outlives its pass would condemn its neighbour.
    impatient = {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1"}
    with Cluster(tmp_path_factory.mktemp("cluster"), **impatient).start_scheduler() as cluster:
        for _ in range(2):
            cluster.start_worker("--memory-limit", CAP, nanny=True)
        with Client(cluster.address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield client


@pytest.fixture
def mean(tmp_path, monkeypatch):
    """An estimator from a module that the workers lack."""
    (tmp_path / "own_streamed.py").write_text(OWN_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("own_streamed").Mean()
    del sys.modules["own_streamed"]


def test_data_beyond_the_workers_caps(client, mean):
    y = np.random.default_rng(0).random(ROWS * PARTS)
    X = da.from_array(y, ROWS)[:, None] + da.zeros((len(y), WIDTH), chunks=(ROWS, -1))
    assert X.nbytes > 2 * CAP
    workers = client.nthreads()
    options = {"cv": 2, "scoring": "neg_mean_absolute_error", "client": client}
    search = GridSearchCV(mean, {"shift": [0, 1]}, refit=False, **options).fit(X, y)
    assert client.nthreads() == workers  # A nanny would have replaced one over its cap.
    means = np.array([y[train].mean() for train, _ in KFold(2).split(y)])
    for shift in (0, 1):
        assert split_scores(search, shift) == pytest.approx(-means - shift)


def test_dask_ml_and_data_that_is_loaded(client, table):
    from dask_ml.linear_model import LinearRegression

    frame = dd.from_pandas(table, chunksize=300)
    X, y, expected = (
        frame[["a"]],
        frame.amount,
        cross_val_score(Ridge(0), table[["a"]], table.amount, cv=2),
    )
    for estimator in (Ridge(0), LinearRegression(solver="newton", max_iter=2)):
        search = GridSearchCV(estimator, {}, cv=2, client=client).fit(X, y)
        assert split_scores(search, 0) == pytest.approx(expected, rel=0.01)
        assert search.predict(table[["a"]]).shape == (600,)


def test_a_candidate_that_kills_its_worker_costs_only_itself(client, mean):
    y = np.arange(40.0)
    search = GridSearchCV(mean, {"shift": [None, 0]}, cv=2, client=client)
    with pytest.warns(UserWarning, match="non-finite"), pytest.warns(FitFailedWarning, match="2 f"):
        search.fit(da.ones((40, 2), chunks=20), y)
    assert search.best_params_ == {"shift": 0}
    assert type(search.best_estimator_) is type(mean)
    assert search.best_estimator_.rows_ == len(y)
    assert np.isfinite(split_scores(search, 1)).all()


def test_a_read_that_died_with_its_worker_is_made_again(client, mean, tmp_path):
    reads = tmp_path / "reads"

    def read():
        with reads.open("a") as log:
            log.write(".")
        if len(reads.read_text()) in (2, 3):  # The first is the survey's.
            os._exit(1)
        return np.ones((40, 2))

    X, y = da.from_delayed(delayed(read)(), (40, 2), float), np.arange(40.0)
    search = GridSearchCV(mean, {"shift": [0, 1]}, cv=2, client=client, refit=False).fit(X, y)
    assert len(reads.read_text()) > 3
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()


CHANGED_MODULE = """
import functools, threading
from sklearn.base import BaseEstimator, RegressorMixin

LEVEL, LOCK = 1, threading.Lock()

@functools.cache
def level():
    return LEVEL

class Cached(RegressorMixin, BaseEstimator):
    def partial_fit(self, X, y):
        with LOCK:
            self.level_ = level()
        return self

    fit = partial_fit

    def predict(self, X):
        return X[:, 0] + self.level_

class Imports(Cached):
    def predict(self, X):
        import changed_module
        return X[:, 0] + changed_module.LEVEL
"""


def test_streamed_fits_never_use_a_workers_older_variables(client, tmp_path, monkeypatch):
    (tmp_path / "changed_module.py").write_text(CHANGED_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    client.run(exec, f"import sys; sys.path.append({str(tmp_path)!r})", {})
    module = importlib.import_module("changed_module")
    X, y = da.zeros((40, 1), chunks=20), da.zeros(40, chunks=20)

    def error(model):
        options = {"scoring": "neg_mean_absolute_error", "refit": False, "client": client}
        return -GridSearchCV(model, {}, cv=2, **options).fit(X, y).best_score_

    assert error(module.Imports()) == 1
    module.LEVEL = 2
    assert error(module.Cached()) == 2
    with pytest.raises(CrossfoldError, match=r"another changed_module\.LEVEL"):
        error(module.Imports())
