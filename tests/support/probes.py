"""Estimators that count their fits in a file, and fail on request."""

import ctypes
import os
import signal
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.tree import DecisionTreeClassifier

from crossfold_workers import spare_cores


def fits_in(log):
    """The lines that probes have written: kind, value, rows and process id."""
    path = Path(log)
    return [line.split() for line in path.read_text().splitlines()] if path.exists() else []


def _begin_fit(probe, kind, X):
    if probe.log:
        with Path(probe.log).open("a") as file:
            file.write(f"{kind} {probe.value} {np.shape(X)[0]} {os.getpid()}\n")
    time.sleep(probe.seconds)
    match probe.fault:
        case "raise":
            raise ValueError("asked to fail")
        case "warn":
            warnings.warn("asked to warn", RuntimeWarning, stacklevel=1)
        case "segfault":
            os.kill(os.getpid(), signal.SIGSEGV)
        case "exit":
            os._exit(7)
        case "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        case "wait":
            while not Path(f"{probe.log}-go").exists():
                time.sleep(0.02)
        case "hang":
            ctypes.PyDLL(None).sleep(600)  # Holds the GIL.


class Probe(ClassifierMixin, BaseEstimator):
    """A tree of depth `value`."""

    def __init__(self, value=1, log=None, fault=None, seconds=0.0):
        self.value = value
        self.log = log
        self.fault = fault
        self.seconds = seconds

    def fit(self, X, y, sample_weight=None):
        _begin_fit(self, "model", X)
        self.tree_ = DecisionTreeClassifier(max_depth=self.value, random_state=0)
        self.classes_ = self.tree_.fit(X, y, sample_weight=sample_weight).classes_
        return self

    def predict(self, X):
        return self.tree_.predict(X)

    def predict_proba(self, X):
        return self.tree_.predict_proba(X)


class ProbeStep(TransformerMixin, BaseEstimator):
    """Drops the first `value` columns."""

    def __init__(self, value=0, log=None, fault=None, seconds=0.0):
        self.value = value
        self.log = log
        self.fault = fault
        self.seconds = seconds

    def fit(self, X, y=None):
        _begin_fit(self, "step", X)
        self.n_features_in_ = np.shape(X)[1]
        return self

    def transform(self, X):
        return np.asarray(X)[:, self.value :]


class CoreProbe(BaseEstimator):
    """Scores the number of cores that its fit was offered."""

    def fit(self, X, y):
        self.cores_ = spare_cores.available()
        return self

    def score(self, X, y):
        return self.cores_


class SlowLastScore:
    """Scores a tree by its depth. On the smaller fold, a stump waits for `go` and gets `last`."""

    def __init__(self, go, last):
        self.go, self.last = go, last

    def __call__(self, tree, X, y):
        if tree.max_depth > 1 or len(y) % 2:
            return tree.max_depth
        while not self.go.exists():
            time.sleep(0.02)
        return self.last
