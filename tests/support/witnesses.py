"""A streaming estimator that writes down what it is shown, and waits on request."""

import json
import os
import time
from pathlib import Path

from sklearn.base import BaseEstimator, RegressorMixin


def witness(log, gate=None, **entries):
    """As a model of a spec."""
    params = {"log": str(log), "gate": gate and str(gate)}
    return {"estimator": "support.witnesses:Witness", "params": params, **entries}


def seen(log, method):
    """For each call, the process and the first feature's values."""
    lines = Path(log).read_text().split("\n")[:-1] if Path(log).exists() else []
    return [(pid, rows) for called, pid, rows in map(json.loads, lines) if called == method]


class Witness(RegressorMixin, BaseEstimator):
    """Predicts the mean, and learns nothing until the file `gate` exists."""

    def __init__(self, log=None, gate=None):
        self.log = log
        self.gate = gate

    def partial_fit(self, X, y):
        self._note("partial_fit", X)
        while self.gate and not Path(self.gate).exists():
            time.sleep(0.02)
        self.sum_ = getattr(self, "sum_", 0) + y.sum()
        self.rows_ = [*getattr(self, "rows_", []), *X.iloc[:, 0]]
        return self

    fit = partial_fit

    def predict(self, X):
        self._note("predict", X)
        return [self.sum_ / len(self.rows_)] * len(X)

    def _note(self, method, X):
        with Path(self.log).open("a") as file:
            file.write(json.dumps([method, os.getpid(), X.iloc[:, 0].tolist()]) + "\n")
