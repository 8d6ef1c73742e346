"""Every registered shortcut gives scikit-learn's scores, from as few fits as its cases say."""

import importlib
import warnings
from pathlib import Path

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer

import crossfold
from crossfold_workers.shortcuts import REGISTRY
from crossfold_workers.shortcuts.models.ranked.loading import SETTING
from workers.shortcuts.cases.case import Case

CASES = [
    case
    for path in sorted((Path(__file__).parent / "cases").glob("*.py"))
    for case in getattr(
        importlib.import_module(f"workers.shortcuts.cases.{path.stem}"), "CASES", ()
    )
]
NEED_NO_INTERNALS = {"one scoring of features", "unchanged branches fitted once"}


def digest(y, response):
    """Moves with every single prediction, also where a class is missing or labels are text."""
    values = np.asarray(response).ravel()
    if values.dtype.kind in "OU":
        values = np.char.str_len(values.astype(str))
    return float(np.cos(np.arange(len(values))) @ values.astype(float))


def metrics(estimator):
    methods = ("predict", "predict_proba", "decision_function")
    digests = {m: make_scorer(digest, response_method=m) for m in methods if hasattr(estimator, m)}
    return {"named": "accuracy" if is_classifier(estimator) else "r2", **digests}


def run(search_class, case, **options):
    data = case.make_data()
    search = search_class(
        case.estimator,
        case.grid,
        scoring=case.scoring or metrics(case.estimator),
        cv=case.cv,
        refit=False,
        return_train_score=case.train_scores,
        **options,
    )
    params = {} if data.weights is None else {case.weights_to: data.weights}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        search.fit(data.X, data.y, **params)
    return search, any(issubclass(w.category, ConvergenceWarning) for w in caught)


def compare(case):
    """Checks the scores, and gives the number of pairs and what the shortcut says it did."""
    expected, should_warn = run(model_selection.GridSearchCV, case)
    actual, warned = run(crossfold.GridSearchCV, case, n_jobs=1)
    columns = [name for name in expected.cv_results_ if name.startswith("split")]
    for name in columns:
        np.testing.assert_allclose(
            actual.cv_results_[name], expected.cv_results_[name], rtol=0, atol=1e-9, err_msg=name
        )
    assert any(np.isfinite(expected.cv_results_[name]).any() for name in columns)
    assert warned == should_warn
    counts = actual.savings().get(case.shortcut, {"pairs": 0, "fits": 0})
    counts = {name: counts[name] for name in ("pairs", "fits")}
    return len(expected.cv_results_["params"]), expected.n_splits_, counts


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.shortcut}: {case.label}")
def test_same_scores_from_fewer_fits(case, monkeypatch):
    monkeypatch.setenv(SETTING, "always" if case.ranked else "never")
    candidates, folds, counts = compare(case)
    if case.fits is None:
        assert 0 < counts["fits"] < counts["pairs"]
    else:
        served = (case.served or candidates) if case.fits else 0
        assert counts == {"pairs": served * folds, "fits": case.fits * folds}


def applying(name):
    return [case for case in CASES if case.shortcut == name and case.fits != 0]


@pytest.mark.parametrize("name", [shortcut.name for shortcut in REGISTRY])
def test_every_shortcut_has_a_case_where_it_applies(name):
    assert applying(name)


def test_every_case_names_a_shortcut():
    assert {case.shortcut for case in CASES} <= {shortcut.name for shortcut in REGISTRY}


@pytest.mark.parametrize("name", [s.name for s in REGISTRY if s.name not in NEED_NO_INTERNALS])
def test_an_unknown_library_version_is_fitted_plainly(name, monkeypatch):
    for library in ("sklearn", "xgboost", "lightgbm"):
        monkeypatch.setattr(f"{library}.__version__", "99.0.0")
    assert compare(applying(name)[0])[2]["pairs"] == 0


class Quantiles:
    name = "quantiles"
    classes = ("sklearn.dummy.DummyRegressor",)

    def varies(self, estimator):
        return ["quantile"] if estimator.strategy == "quantile" else None

    def fit(self, estimators, split):
        values = np.quantile(split.y, [estimator.quantile for estimator in estimators])
        for position, value in enumerate(values):
            constant = DummyRegressor(strategy="constant", constant=value)
            yield position, constant.fit(split.X, split.y)


def test_a_users_own_shortcut_is_used(restored_registry):
    crossfold.register_shortcut(Quantiles())
    grid = {"quantile": [0.1, 0.5, 0.9]}
    case = Case("quantiles", "", DummyRegressor(strategy="quantile"), grid)
    assert compare(case)[2] == {"pairs": 6, "fits": 2}


def test_a_scorer_that_reads_the_model_gets_the_real_one():
    def limit(model, X, y):
        return model.max_iter

    case = Case("iteration limit", "", LogisticRegression(), {"max_iter": [50, 99]}, scoring=limit)
    assert compare(case)[2]["pairs"] == 0
