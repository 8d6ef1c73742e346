"""Specs, tables and user code for the tests of specs."""

from textwrap import dedent

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from crossfold.data.dataset import Dataset
from crossfold.models.building import build_search
from crossfold.spec.document import parse_yaml
from crossfold.spec.reading import read_spec


def spec_of(text="", **overrides):
    written, _ = parse_yaml("data: {path: table.csv, target: y}\n" + dedent(text), "spec")
    return read_spec(written, overrides).spec


def dataset_of(X, y, task="classification", **roles):
    return Dataset("table", X, np.asarray(y), "y", task, np.arange(len(y)), **roles)


def numeric(labels=(0, 1), rows=120, **roles):
    codes = np.arange(rows) % len(labels)
    values = np.random.default_rng(0).normal(size=(rows, 3)) + codes[:, None]
    return dataset_of(pd.DataFrame(values, columns=list("abc")), np.array(labels)[codes], **roles)


def mixed(rows=120, **roles):
    """The colour gives the class away, so a model scores well only if that column reaches it."""
    random = np.random.default_rng(0)
    y = np.array(["no", "yes"], dtype=object)[np.arange(rows) % 2]
    columns = {
        "id": np.arange(rows),
        "size": np.where(np.arange(rows) % 7, random.normal(size=rows), np.nan),
        "colour": pd.Series(np.where(y == "yes", "red", "blue")).mask(np.arange(rows) == 5),
        "flag": random.random(rows) > 0.5,
        "site": "north",
    }
    return dataset_of(pd.DataFrame(columns), y, **roles)


def sentences(rows=120):
    random = np.random.default_rng(0)
    y = np.array(["ham", "spam"], dtype=object)[np.arange(rows) % 2]
    start = {"ham": "see you at", "spam": "win a prize"}
    texts = pd.Series([f"{start[label]} {random.integers(10**6)}" for label in y])
    return dataset_of(pd.DataFrame({"text": texts.mask(texts.index == 3)}), y)


def search_of(text, dataset=None, **overrides):
    return build_search(spec_of(text, **overrides), numeric() if dataset is None else dataset)


def configured(candidate):
    return clone(candidate.model.estimator).set_params(**candidate.params)


def fitted(candidate, dataset):
    metadata = {"weights": dataset.weights, "groups": dataset.groups}
    arguments = {keyword: metadata[name] for keyword, name in candidate.model.arguments.items()}
    return configured(candidate).fit(dataset.X, dataset.y, **arguments)


def scaled_linear(with_mean=True):
    scale = StandardScaler(with_mean=with_mean)
    return Pipeline([("scale", scale), ("model", LogisticRegression())])


class Repeat:
    """A plain resampler, which keeps the index that it was given."""

    def __init__(self, times=2):
        self.times = times

    def fit_resample(self, X, y):
        self.index = list(X.index)
        return pd.concat([X.loc[X.index]] * self.times), np.tile(y, self.times)


class RowCounter(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.rows_, self.classes_ = len(X), np.unique(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.classes_[0])


macro_f1 = make_scorer(f1_score, average="macro")


def unweighted(estimator, X, y):
    return estimator.score(X, y)
