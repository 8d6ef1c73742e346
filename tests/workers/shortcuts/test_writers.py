"""Code that writes to its input sees its own writes, as in scikit-learn, and no other's."""

import gc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_selection import SelectFromModel, SelectKBest, f_classif
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, StandardScaler

import crossfold
from crossfold_workers.copies import BufferPool, PrivateCopies, private_copy
from crossfold_workers.fitting.stages import FoldData
from crossfold_workers.job import Fold, Job
from workers.shortcuts.side_by_side import X, Y, same_scores


def centring(X, y):
    X -= X.mean(axis=0)
    return f_classif(X, y)


def add_column(frame):
    frame["total"] = frame.sum(axis=1)
    return frame


class FlipsLabels(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        y[:9] = 1 - y[:9]
        return self

    def transform(self, X):
        return X


def unions(first):
    return [FeatureUnion([("first", first), ("pca", PCA(n))]) for n in (1, 2, 3)]


GAPS = np.where(np.arange(X.size).reshape(X.shape) % 7, X, np.nan)
RIDGE = RidgeClassifier(copy_X=False)
WRITERS = {
    "score function": (X, {"a": [SelectKBest(centring, k=k) for k in (2, 3)]}),
    "model in a union": (X, {"a": unions(SelectFromModel(RIDGE))}),
    "scaler in a union": (X, {"a": unions(StandardScaler(copy=False))}),
    "new column": (pd.DataFrame(X).add_prefix("x"), {"a": unions(FunctionTransformer(add_column))}),
    "frame": (pd.DataFrame(X), {"a": [StandardScaler(copy=False)]}),
    "boosted": (X, {"model": [AdaBoostClassifier(RIDGE, n_estimators=n) for n in (2, 3)]}),
    "NumPy function": (GAPS, {"a": [FunctionTransformer(np.nan_to_num, kw_args={"copy": False})]}),
    "two in a row": (GAPS, {"a": [SimpleImputer(copy=False)], "b": [StandardScaler(copy=False)]}),
    "labels": (X, {"a": [FlipsLabels()]}),
    "sparse": (sparse.csr_matrix(X), {"a": [MaxAbsScaler(copy=False)], "model": [Ridge()]}),
}


@pytest.mark.parametrize("train_scores", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_a_writer_changes_only_its_own_scores(name, train_scores):
    data, writer = WRITERS[name]
    pipeline = Pipeline([("a", "passthrough"), ("b", "passthrough"), ("model", GaussianNB())])
    bystander = {"a": [SimpleImputer()], "model": [Ridge(0.1)]}
    same_scores(pipeline, [writer, bystander], data, return_train_score=train_scores)


def test_a_scorer_that_reads_the_model_sees_the_writes_too():
    pipeline = Pipeline([("a", StandardScaler(copy=False)), ("model", GaussianNB())])
    options = {"scoring": lambda model, X, y: model.score(X, y), "return_train_score": True}
    same_scores(pipeline, {"a__with_mean": [True, False]}, **options)


def test_the_refit_leaves_the_callers_data_alone():
    data = X.copy()
    crossfold.GridSearchCV(Ridge(copy_X=False), {}, cv=2, n_jobs=1).fit(data, Y)
    np.testing.assert_array_equal(data, X)


class Vandal:
    name = "vandal"
    classes = ("sklearn.dummy.DummyRegressor",)

    def __init__(self, part):
        self.part = part

    def varies(self, estimator):
        return ["constant"]

    def fit(self, estimators, split):
        self.part(split)[:] = 0
        yield 0, DummyRegressor(strategy="constant", constant=9).fit(split.X, split.y)


@pytest.mark.parametrize(
    "part", [lambda s: s.X, lambda s: s.y, lambda s: s.queries[0], lambda s: s.whole.X]
)
def test_a_users_shortcut_that_writes_is_declined(part, restored_registry):
    crossfold.register_shortcut(Vandal(part))
    data = X.copy()
    search = same_scores(
        Pipeline([("m", Ridge())]), {"m": [DummyRegressor(), Ridge()]}, data, scoring="r2"
    )
    assert search.savings()["vandal"]["declined"] == {"the fit changes its input": 2}
    np.testing.assert_array_equal(data, X)


def test_a_metric_cannot_change_the_predictions_of_another():
    def zeroing(truth, predicted):
        predicted[:] = 0
        return 0

    def scores(scoring):
        search = crossfold.GridSearchCV(Ridge(), {}, scoring=scoring, refit=False, n_jobs=1)
        return search.fit(X, Y).cv_results_["mean_test_r2"]

    assert scores({"first": make_scorer(zeroing), "r2": "r2"}) == scores(["r2"])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("form", [np.asarray, lambda X: pd.DataFrame(X, copy=False)])
def test_a_copy_keeps_the_layout(form, order):
    data = form(np.array(X, order=order))
    copied, data = np.asarray(private_copy(data)), np.asarray(data)
    assert copied.strides == data.strides
    assert not np.shares_memory(copied, data)


@pytest.mark.parametrize(
    "data",
    [GAPS, pd.DataFrame(GAPS), sparse.coo_matrix(GAPS), [{"a": np.nan}], [X, X[:1]], None],
    ids=lambda data: type(data).__name__,
)
def test_an_untouched_copy_is_unchanged(data):
    copies = PrivateCopies()
    copies.of(data)
    assert not copies.changed()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("form", [np.asarray, lambda X: pd.DataFrame(X, copy=False)])
def test_a_copys_memory_is_used_again_only_when_no_view_of_it_is_left(form, order):
    original = np.array(np.arange(40_000.0).reshape(-1, 20), order=order)
    data, pool = form(original), BufferPool()
    first = np.asarray(private_copy(data, pool))
    assert first.strides == original.strides
    address, view = first.ctypes.data, first.T[1:]
    del first
    second = np.asarray(private_copy(data, pool))
    assert not np.shares_memory(second, view)
    del view
    gc.collect()
    third = np.asarray(private_copy(data, pool))
    assert third.ctypes.data == address
    np.testing.assert_array_equal(third, original)


@pytest.mark.parametrize("lone", [[True, True, True], [False, True, False], [True, False, True]])
def test_a_fold_that_was_handed_over_to_one_fit_is_cut_again_for_the_next(lone):
    folds = [Fold.of(np.arange(10, len(X)), np.arange(10), len(X))]
    fold = FoldData(Job(X.copy(), Y, folds, []), 0, pairwise=False)
    for for_one_fit in lone:
        rows = fold.first_stage(for_one_fit).private(PrivateCopies()).X
        np.testing.assert_array_equal(rows, X[10:])
        rows[:] = 0
