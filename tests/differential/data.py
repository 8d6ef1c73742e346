"""Small data sets with the traits that make shortcuts hard."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

WORDS = ["ant", "Bee", "bee", "cat", "dog", "eel", "élan", "fox", "gnu", "hen", "the", "and", "a"]


@dataclass
class Data:
    """The arguments of `fit`, and the names of the traits that they were given."""

    classify: bool
    X: Any = None
    y: Any = None
    weights: Any = None
    traits: list = field(default_factory=list)

    @property
    def rows(self):
        return len(self.y)

    def has(self, trait):
        return trait in self.traits


def draw_data(chance, classify, refused=(), rows=None, text=False):
    """Traits in `refused`, on which the estimator is expected to fail, are drawn less often."""
    data = Data(classify)

    def trait(name, probability):
        drawn = chance.maybe(probability / 15 if name in refused else probability)
        data.traits += [name] * drawn
        return drawn

    rows = rows or chance.randint(24, 70)
    X = _numbers(chance, trait, rows)
    signal = X[:, 0] - X[:, 1] * X[:, 2] + chance.arrays.normal(size=rows) * chance.one(0, 0.5, 1)
    y = (_labels if classify else _targets)(chance, trait, signal, X)
    if trait("duplicate rows", 0.2):
        copies = chance.arrays.integers(rows, size=(2, rows // 2))
        X[copies[0]] = X[copies[1]]
        if chance.maybe(0.5):
            y[copies[0]] = y[copies[1]]
    if trait("sorted rows", 0.1):
        order = np.argsort(signal)
        X, y = X[order], y[order]
    if trait("weights", 0.3):
        data.weights = _weights(chance, trait, rows)
    data.X = _documents(chance, trait, X) if text else _container(chance, trait, X)
    data.y = y
    if data.has("frame") and chance.maybe(0.7):
        data.y = (pd.Series if y.ndim == 1 else pd.DataFrame)(y, index=data.X.index)
    elif y.ndim == 1 and trait("target as a column", 0.03):
        data.y = y[:, None]
    return data


def _numbers(chance, trait, rows):
    columns = rows if trait("wide", 0.04) else chance.randint(3, 7)
    X = chance.arrays.normal(size=(rows, columns))
    if trait("ties", 0.35):
        X = chance.one(X.round(), X.round(1), (X > 0) * 1.0)
    if trait("constant column", 0.08):
        X[:, -1] = chance.one(0, 1, 0.1)
    elif trait("equal columns", 0.08):
        X[:, -1] = X[:, 0]
    return X


def _labels(chance, trait, signal, X):
    count = chance.randint(3, 4) if trait("several classes", 0.4) else 2
    ranks = signal.argsort(kind="stable").argsort()
    y = (count * (ranks / len(ranks)) ** chance.one(1, 1, 1.7)).astype(int)
    if trait("several outputs", 0.1):
        return np.column_stack([y, X[:, 1] > 0])
    if trait("rare class", 0.12):
        y[chance.some(range(len(y)), chance.randint(1, 3))] = count
        y = (y + chance.one(0, 1)) % (count + 1)
    if trait("text labels", 0.2):
        return np.array(["no", "yes", "maybe", "ask again", "n"], chance.one(str, object))[y]
    if trait("spaced labels", 0.1):
        return 2 * y - 1
    if trait("float labels", 0.05):
        return y.astype(float)
    return y


def _targets(chance, trait, signal, X):
    y = np.column_stack([signal, X[:, 1]]) if trait("several outputs", 0.12) else signal
    if trait("positive targets", 0.4):
        y = np.abs(y) + chance.one(0, 1)
    if trait("whole targets", 0.3):
        return y.round().astype(chance.one(int, float))
    if trait("tied targets", 0.15):
        return y.round(1)
    return y.astype(np.float32) if trait("float32 targets", 0.1) else y


def _weights(chance, trait, rows):
    if trait("whole weights", 0.4):
        weights = chance.arrays.integers(1, 4, rows).astype(chance.one(int, float))
    else:
        weights = chance.arrays.uniform(0.1, 3, rows).round(chance.one(1, 12))
    if trait("zero weights", 0.25):
        weights[chance.arrays.random(rows) < 0.15] = 0
    return weights


def _container(chance, trait, X):
    if trait("uneven scales", 0.1):
        X = X * 10.0 ** chance.arrays.integers(-2, 3, X.shape[1])
    if trait("far from zero", 0.08):
        X = X + chance.one(10, 1000)
    if trait("gaps", 0.2):
        X[chance.arrays.random(X.shape) < 0.1] = np.nan
    elif trait("integers", 0.06):
        X = (2 * X).round().astype(int)
    if trait("float32", 0.15):
        X = X.astype(np.float32)
    if trait("sparse", 0.12):
        kind = chance.one(sparse.csr_matrix, sparse.csr_array, sparse.csc_matrix)
        return kind(np.where(np.abs(X) < 0.5, 0, X))
    if trait("frame", 0.12):
        names = [f"x{column}" for column in range(X.shape[1])]
        return pd.DataFrame(X, chance.arrays.permutation(len(X)), names)
    return np.asfortranarray(X) if trait("Fortran order", 0.1) else X


def _documents(chance, trait, X):
    documents = [
        " ".join(chance.choices(WORDS[: 8 if row[0] > 0 else None], k=chance.randint(0, 7)))
        + f" rare{chance.randrange(30)}" * chance.maybe(0.3)
        for row in X
    ]
    if trait("series of documents", 0.2):
        return pd.Series(documents, chance.arrays.permutation(len(X)))
    return np.array(documents, object) if trait("array of documents", 0.3) else documents
