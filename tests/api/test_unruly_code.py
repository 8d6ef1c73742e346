"""Estimators and scorers that break scikit-learn's conventions, yet work in its searches."""

import tracemalloc

import numpy as np
import pytest
from sklearn import model_selection as reference
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction import DictVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler
from sklearn.svm import SVC

from crossfold import GridSearchCV

X, Y = load_diabetes(return_X_y=True)


class Wrapping(RegressorMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.model_ = self.build(X, y, sample_weight)
        return self

    def predict(self, X):
        return self.model_.predict(X)


class KeepsKeywords(Wrapping):
    def __init__(self, **keywords):
        self.keywords = keywords

    def set_params(self, **keywords):
        self.keywords.update(keywords)
        return self

    def build(self, X, y, weights):
        return Ridge(**self.keywords).fit(X, y)


class ForgetsWhenPickled(Wrapping):
    def __init__(self, function=None):
        self.function = function

    def __getstate__(self):
        return {**vars(self), "function": None}

    def build(self, X, y, weights):
        return Ridge().fit(self.function(X), y)


class ScalesWeights(Wrapping):
    def __init__(self, factor=1):
        self.factor = factor

    def build(self, X, y, weights):
        weights[y > 150] *= self.factor
        return Ridge().fit(X, y, weights)


class PopsAKey(TransformerMixin, BaseEstimator):
    def __init__(self, key="0"):
        self.key = key

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        for row in X:
            row.pop(self.key, None)
        return X


def as_records(X):
    return [{str(column): value for column, value in enumerate(row)} for row in X]


def shifts_the_truth(truth, predicted):
    truth += 10
    return -np.abs(truth - predicted).mean()


RECORDS = make_pipeline(FunctionTransformer(as_records), PopsAKey(), DictVectorizer(), Ridge(0.01))
CASES = {
    "state set by set_params": (KeepsKeywords(), {"alpha": [100, 0.01]}, None, {}),
    "parameter missing from pickles": (
        ForgetsWhenPickled(),
        {"function": [np.sin, np.square]},
        None,
        {},
    ),
    "fit changes weights": (
        ScalesWeights(),
        {"factor": [3, 2]},
        None,
        {"sample_weight": Y * 0 + 1},
    ),
    "step changes records": (RECORDS, {"popsakey__key": ["2", "8", "0"]}, None, {}),
    "metric changes the truth": (Ridge(), {"alpha": [1, 2, 3]}, make_scorer(shifts_the_truth), {}),
}


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("name", CASES)
def test_same_scores_as_scikit_learn(name, n_jobs):
    estimator, grid, scoring, params = CASES[name]
    ours, theirs = (
        search(estimator, grid, scoring=scoring, cv=2, refit=False, n_jobs=jobs).fit(X, Y, **params)
        for search, jobs in ((GridSearchCV, n_jobs), (reference.GridSearchCV, 1))
    )
    np.testing.assert_allclose(
        ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=1e-9
    )


def test_a_frozen_model_is_left_as_it_is():
    forest = RandomForestRegressor(2, n_jobs=2).fit(X, Y)
    GridSearchCV(make_pipeline(FrozenEstimator(forest)), {}, cv=2, n_jobs=1).fit(X, Y)
    assert forest.n_jobs == 2


def test_a_scorers_error_names_the_estimator():
    search = GridSearchCV(
        SVC(), {"C": [1, 2]}, scoring="neg_log_loss", error_score="raise", n_jobs=1
    )
    with pytest.raises(AttributeError, match="SVC has none"):
        search.fit(X, Y > 150)


def test_memory_does_not_grow_with_the_length_of_a_pipeline():
    data = np.random.default_rng(0).random((20_000, 20))

    def peak(n_steps):
        pipeline = make_pipeline(*(MaxAbsScaler() for _ in range(n_steps)), Ridge())
        tracemalloc.start()
        try:
            GridSearchCV(pipeline, {}, cv=2, refit=False, n_jobs=1).fit(data, data[:, 0])
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    # The interpreter's own tables, such as that of interned strings, may grow during any one run.
    assert min(peak(12), peak(12)) < peak(2) + data.nbytes / 2
