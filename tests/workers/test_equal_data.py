"""Settings of a first step that give equal data share the later fits, and no others do."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeClassifier

import crossfold
from workers.shortcuts.side_by_side import X, Y, same_scores

MODEL = Pipeline(
    [("fill", SimpleImputer()), ("scale", StandardScaler()), ("m", LogisticRegression())]
)
FILLS = {"fill__strategy": ["mean", "median", "constant"]}
GRID = FILLS | {"m__C": [0.1, 10]}
OPTIONS = {"scoring": "neg_log_loss", "cv": [(np.arange(50), np.arange(50, 80))]}


def test_an_imputer_with_nothing_to_fill_is_tried_once():
    search = same_scores(MODEL, GRID, return_train_score=True, **OPTIONS)
    assert search.savings()["equal data"] == {"pairs": 4, "fits": 0}


@pytest.mark.parametrize("row", [0, 79], ids=["training", "test"])
def test_one_gap_makes_the_data_differ(row):
    gappy = X.copy()
    gappy[row, 0] = np.nan
    assert "equal data" not in same_scores(MODEL, GRID, gappy, **OPTIONS).savings()


def test_a_model_without_a_seed_is_fitted_for_each_setting():
    grid = FILLS | {"m": [ExtraTreeClassifier()], "m__max_depth": [2, 3]}
    search = crossfold.GridSearchCV(MODEL, grid, n_jobs=1, **OPTIONS).fit(X, Y)
    assert "equal data" not in search.savings()


def test_a_reused_score_keeps_its_warning_and_a_fit_time():
    with pytest.warns(ConvergenceWarning):
        search = crossfold.GridSearchCV(MODEL, GRID | {"m__max_iter": [1]}, n_jobs=1, refit=False)
        search.fit(X, Y)
    assert search.savings()["equal data"]["pairs"] == 20
    assert (search.cv_results_["mean_fit_time"] > 0).all()
