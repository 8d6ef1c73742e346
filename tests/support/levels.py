"""Estimators and values for tests of what is stored."""

from sklearn.base import BaseEstimator


class Level(BaseEstimator):
    """Scores its level, and fails at a negative one."""

    def __init__(self, level=0, other=None):
        self.level, self.other = level, other

    def fit(self, X, y):
        if self.level == -1:
            raise ValueError("Too low.")
        return self

    def score(self, X, y):
        return 1 / self.level


class Unprintable:
    def __repr__(self):
        raise RuntimeError
