"""A user's own scorers and steps.

Each search reads this file and all that it imports, to identify the code, so it stands apart.
"""

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin


def digest(y, response, sample_weight=None):
    """A score that moves with every single prediction, also where labels are text."""
    values = np.asarray(response).ravel()
    if values.dtype.kind in "OU":
        values = np.char.str_len(values.astype(str))
    return float(np.mean(np.cos(np.arange(len(values))) * values.astype(float)))


def digest_of_model(estimator, X, y):
    """A scorer that is a plain function."""
    return digest(y, estimator.predict(X))


def coarse_scores(X, y):
    """Scores of features, with ties."""
    return np.arange(X.shape[1]) % 2


def centring_scores(X, y):
    """Scores of features, which centre the caller's columns."""
    X -= X.mean(axis=0)
    return np.abs(X).max(axis=0)


def doubled_in_place(X):
    X *= 2
    return X


class Scribbler(TransformerMixin, BaseEstimator):
    """Overwrites one argument of `fit`, and has no parameter that could warn of it."""

    def __init__(self, argument="X"):
        self.argument = argument

    def fit(self, X, y):
        values = y if self.argument == "y" else X
        values = values.data if sparse.issparse(values) else values
        getattr(values, "iloc", values)[:] = np.array(values)[::-1]
        self.fitted_ = True
        return self

    def transform(self, X):
        return X
