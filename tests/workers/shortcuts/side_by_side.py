"""Runs one search in both libraries."""

import numpy as np
from sklearn import model_selection
from sklearn.datasets import make_classification

import crossfold

X, Y = make_classification(80, 6, shift=3, random_state=0)


def same_scores(estimator, grid, X=X, y=Y, params=None, **options):
    """Checks each fold's scores against scikit-learn's, and gives Crossfold's search."""
    options = {"cv": 2, "refit": False, "n_jobs": 1, "error_score": "raise"} | options
    theirs, ours = (
        library.GridSearchCV(estimator, grid, **options).fit(X, y, **params or {})
        for library in (model_selection, crossfold)
    )
    for name, expected in theirs.cv_results_.items():
        if name.startswith("split"):
            np.testing.assert_allclose(ours.cv_results_[name], expected, rtol=0, atol=1e-9)
    return ours
