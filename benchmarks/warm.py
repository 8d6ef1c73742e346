"""Fills Numba's cache with Crossfold's compiled loops, as a user's first long search does."""

import os

from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.ensemble import (
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)

if __name__ == "__main__":
    os.environ["CROSSFOLD_COMPILED_TREES"] = "always"
    from crossfold import GridSearchCV

    X, y = load_iris(return_X_y=True)
    for kind in (RandomForestClassifier, RandomForestRegressor, GradientBoostingClassifier):
        for features in (X, sparse.csr_array(X)):
            model = kind(n_estimators=2, random_state=0)
            GridSearchCV(model, {"max_depth": [2, 3]}, cv=2, n_jobs=1).fit(features, y)
