"""XGBoost turns a generator into a new seed whenever it is cloned."""

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.datasets import make_regression
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

import crossfold

X, Y = make_regression(40, 3, random_state=0)


def booster():
    generator = np.random.RandomState(0)
    return XGBRegressor(n_estimators=2, subsample=0.5, n_jobs=1, random_state=generator)


def search(library):
    return library.GridSearchCV(booster(), {"max_depth": [1, 2]}, cv=2, n_jobs=1)


def test_a_search_and_its_refit_have_scikit_learns_seed():
    theirs, ours = (search(library).fit(X, Y) for library in (model_selection, crossfold))
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=1e-9)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("models", [False, True])
@pytest.mark.parametrize("make", [lambda library: make_pipeline(booster()), search])
def test_each_validation_fold_has_scikit_learns_seed(make, models):
    theirs, ours = (
        library.cross_validate(make(library), X, Y, cv=3, n_jobs=1, return_estimator=models)
        for library in (model_selection, crossfold)
    )
    np.testing.assert_allclose(ours["test_score"], theirs["test_score"], rtol=0, atol=1e-9)
