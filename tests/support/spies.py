"""Steps that note which rows they are given, for runs in the test's own process."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

FITS = []
"""For each fit, the first column of its rows, and then of each set of rows that it predicted."""


class Spy(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        FITS.append([np.asarray(X)[:, 0]])
        return self

    def predict(self, X):
        FITS[-1].append(np.asarray(X)[:, 0])
        return np.full(len(X), self.classes_[0])


class Doubler:
    def fit_resample(self, X, y):
        return pd.concat([X, X.loc[X.index]]), np.tile(y, 2)


def double(X, y):
    return np.vstack([X, X]), np.tile(y, 2)
