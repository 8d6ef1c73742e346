"""Sharing stays exact across kinds of model, libraries and threads."""

import imblearn.pipeline
import numpy as np
import pytest
from imblearn.under_sampling import RandomUnderSampler
from sklearn import model_selection
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from threadpoolctl import threadpool_limits
from xgboost import XGBRegressor

import crossfold
from crossfold_workers.fitting.stages import Stage
from workers.shortcuts.side_by_side import X, Y, same_scores


def test_classifiers_and_regressors_order_their_kernels_differently():
    grid = {"model": [SVC(), SVR()], "model__C": [0.5, 1, 2]}
    search = same_scores(Pipeline([("model", SVC())]), grid, scoring="neg_mean_absolute_error")
    assert search.savings()["kernel"] == {"pairs": 12, "fits": 4}


def test_a_step_that_is_fitted_again_does_not_inherit_cached_work():
    assert Stage("step", X, Y, ()).identity != Stage("step", X + 1, Y, ()).identity


def test_tied_neighbours_under_two_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    rng = np.random.default_rng(0)
    data, y = rng.integers(2, size=(6000, 16)).astype(float), rng.random(6000) < 0.2
    options = {"cv": [(np.arange(3900), np.arange(3900, 6000))], "scoring": "neg_brier_score"}
    with threadpool_limits(2, "openmp"):
        search = same_scores(KNeighborsClassifier(), {"n_neighbors": [1, 3]}, data, y, **options)
    assert search.savings()["neighbours"] == {"pairs": 2, "fits": 1}


def test_a_generator_in_the_grid_seeds_xgboost_as_in_scikit_learn():
    grid = {"random_state": [np.random.RandomState(0)], "n_estimators": [2, 3]}
    same_scores(XGBRegressor(n_jobs=1, subsample=0.5), grid)


SAMPLER = RandomUnderSampler(sampling_strategy={0: 9, 1: 9}, random_state=0)


@pytest.mark.parametrize(
    "pipeline",
    [
        imblearn.pipeline.make_pipeline(make_pipeline(StandardScaler()), GaussianNB()),
        make_pipeline(imblearn.pipeline.make_pipeline(SAMPLER, StandardScaler()), GaussianNB()),
    ],
)
def test_a_nesting_that_its_library_refuses_fails_alike(pipeline):
    errors = []
    for library in (model_selection, crossfold):
        with pytest.raises((TypeError, ValueError)) as caught:
            library.GridSearchCV(pipeline, {}, n_jobs=1, refit=False, error_score="raise").fit(X, Y)
        errors.append(repr(caught.value))
    assert errors[0] == errors[1]


def test_a_resampling_pipeline_may_be_the_last_step():
    inner = imblearn.pipeline.make_pipeline(SAMPLER, GaussianNB())
    same_scores(make_pipeline(StandardScaler(), inner), {})
