import numpy as np
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn import model_selection as sk
from sklearn.base import BaseEstimator
from sklearn.datasets import load_diabetes, load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import crossfold
from support.probes import Probe, ProbeStep, fits_in

X, y = load_iris(return_X_y=True)
X = X + np.random.default_rng(0).normal(0, 0.7, X.shape)
WEIGHTS, GROUPS = np.random.default_rng(1).uniform(0.1, 5, 150), np.arange(150) % 11
TREE, DEPTHS = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 3, 5]}

NESTS = {
    "plain": ({}, {}),
    "inner metric": ({"scoring": "neg_log_loss"}, {}),
    "outer metric": ({"scoring": "f1_macro"}, {"scoring": ["roc_auc_ovr", "accuracy"]}),
    "several": ({"scoring": ["accuracy", "neg_log_loss"], "refit": "neg_log_loss"}, {}),
    "chosen by a function": ({"refit": lambda results: 1}, {}),
    "scored by the search": ({}, {"scoring": lambda search, X, y: search.best_score_}),
    "train scores": ({}, {"return_train_score": True}),
    "groups and weights": (
        {"cv": sk.GroupKFold(3), "scoring": "accuracy"},
        {
            "cv": sk.GroupKFold(3),
            "groups": GROUPS,
            "params": {"groups": GROUPS, "sample_weight": WEIGHTS},
        },
    ),
}


def assert_same_scores(ours, theirs):
    assert list(ours) == list(theirs)
    for name in (name for name in theirs if name.startswith(("test_", "train_"))):
        np.testing.assert_allclose(ours[name], theirs[name], rtol=0, atol=1e-9)


@pytest.mark.parametrize("library", [sk, crossfold], ids=["theirs", "ours"])
@pytest.mark.parametrize("case", NESTS)
def test_nested_scores_equal_scikit_learns(case, library):
    inner, outer = ({"cv": 3} | options for options in NESTS[case])
    search = library.GridSearchCV(TREE, DEPTHS, n_jobs=1, **inner)
    assert_same_scores(
        crossfold.cross_validate(search, X, y, n_jobs=1, **outer),
        sk.cross_validate(sk.GridSearchCV(TREE, DEPTHS, **inner), X, y, **outer),
    )


def test_nested_random_search_on_workers_predicts_as_scikit_learns():
    grid = {"n_neighbors": range(1, 30)}
    search = sk.RandomizedSearchCV(KNeighborsClassifier(), grid, n_iter=4, random_state=0, cv=3)
    np.testing.assert_allclose(
        crossfold.cross_val_predict(search, X, y, method="predict_proba", n_jobs=2),
        sk.cross_val_predict(search, X, y, method="predict_proba"),
    )


def test_nested_searches_are_returned_fitted_and_of_their_own_class():
    search = sk.GridSearchCV(TREE, DEPTHS, cv=3)
    ours = crossfold.cross_validate(search, X, y, cv=2, return_estimator=True, n_jobs=2)
    theirs = sk.cross_validate(search, X, y, cv=2, return_estimator=True)
    assert_same_scores(ours, theirs)
    for a, b in zip(ours["estimator"], theirs["estimator"], strict=True):
        assert (type(a), a.best_params_, a.score(X, y)) == (type(b), b.best_params_, b.score(X, y))


def test_nested_searches_share_their_steps(tmp_path):
    model = Pipeline([("step", ProbeStep(log=str(tmp_path / "log"))), ("model", TREE)])
    search = sk.GridSearchCV(model, {"model__max_depth": [1, 2, 3]}, cv=3)
    crossfold.cross_val_score(search, X, y, cv=2, n_jobs=1)
    assert [rows for _, _, rows, _ in fits_in(tmp_path / "log")] == ["50"] * 6 + ["75"] * 2


def test_a_nested_kernel_is_cut_both_ways():
    search = sk.GridSearchCV(SVC(kernel="precomputed"), {"C": [0.001, 1]}, cv=3)
    ours = crossfold.cross_val_score(search, X @ X.T, y, n_jobs=1)
    np.testing.assert_array_equal(ours, sk.cross_val_score(search, X @ X.T, y))


def test_failures_inside_a_search_are_scikit_learns():
    search = sk.GridSearchCV(Probe(2), {"fault": ["raise", None]}, cv=2)
    with pytest.warns(FitFailedWarning), pytest.warns(UserWarning, match="non-finite"):
        ours = crossfold.cross_val_score(search, X, y, cv=2, n_jobs=1)
    np.testing.assert_array_equal(ours, sk.cross_val_score(Probe(2), X, y, cv=2))
    with pytest.raises(ValueError, match=r"(?s)All the 2 fits failed.*asked to fail"):
        crossfold.cross_val_score(search.set_params(error_score="raise"), X, y, cv=2, n_jobs=1)


def test_leave_one_out_of_ridge_needs_no_fit(monkeypatch):
    data = [part[:40] for part in load_diabetes(return_X_y=True)]
    expected = sk.cross_val_predict(Ridge(), *data, cv=sk.LeaveOneOut())
    monkeypatch.setattr(Ridge, "fit", lambda *arguments: pytest.fail("Ridge was fitted"))
    ours = crossfold.cross_val_predict(Ridge(), *data, cv=sk.LeaveOneOut(), n_jobs=1)
    np.testing.assert_allclose(ours, expected, rtol=1e-10)


def test_leave_one_out_within_a_search_keeps_its_closed_form(monkeypatch):
    data, fitted = [part[:24] for part in load_diabetes(return_X_y=True)], []
    options = {"cv": sk.LeaveOneOut(), "scoring": "neg_mean_absolute_error"}
    search = sk.GridSearchCV(Ridge(), {"alpha": [0.01, 1]}, **options)
    expected, fit = sk.cross_val_score(search, *data, cv=2), Ridge.fit
    monkeypatch.setattr(Ridge, "fit", lambda *given: fitted.append(1) or fit(*given))
    np.testing.assert_allclose(crossfold.cross_val_score(search, *data, cv=2, n_jobs=1), expected)
    assert len(fitted) == 2


def test_routed_weights_reach_the_fit_and_one_scorer():
    with config_context(enable_metadata_routing=True):
        tree = DecisionTreeClassifier(max_depth=2, random_state=0)
        tree.set_fit_request(sample_weight=True)
        scoring = {
            str(asks): get_scorer("accuracy").set_score_request(sample_weight=asks)
            for asks in (True, False)
        }
        params = {"sample_weight": WEIGHTS, "groups": GROUPS}
        options = {"cv": sk.GroupKFold(3), "params": params}
        theirs = sk.cross_validate(tree, X, y, scoring=scoring, **options)
        ours = crossfold.cross_validate(tree, X, y, scoring=scoring, n_jobs=1, **options)
        lone = crossfold.cross_val_score(tree, X, y, scoring=scoring["True"], n_jobs=1, **options)
    assert_same_scores(ours, theirs)
    np.testing.assert_allclose(lone, theirs["test_True"])


class Echo(BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return sparse.csr_array(X)


@pytest.mark.parametrize(
    ("model", "target", "method"),
    [
        (TREE, np.array(["a", "b", "c"], object)[y], "predict"),
        (RandomForestClassifier(3, random_state=0), np.c_[y, y % 2], "predict_proba"),
        (Echo(), y, "predict"),
    ],
)
def test_stored_predictions_come_back_as_they_were(model, target, method, tmp_path, monkeypatch):
    options = {"cv": sk.KFold(3, shuffle=True, random_state=0), "method": method}
    expected = sk.cross_val_predict(model, X, target, **options)
    crossfold.cross_val_predict(model, X, target, n_jobs=1, out=tmp_path, **options)
    monkeypatch.setattr("crossfold_workers.fitting.evaluation.Workspace.evaluate", None)
    resumed = crossfold.cross_val_predict(model, X, target, n_jobs=1, out=tmp_path, **options)
    assert type(resumed) is type(expected)
    if sparse.issparse(expected):
        resumed, expected = resumed.toarray(), expected.toarray()
    np.testing.assert_equal(resumed, expected)


def test_a_fit_that_hangs_is_stopped():
    with pytest.raises(TimeoutError):
        crossfold.cross_val_predict(Probe(fault="hang"), X, y, cv=2, n_jobs=2, fit_timeout=0.3)
