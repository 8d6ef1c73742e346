import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, make_scorer

from crossfold_workers.scoring.formulas import FORMULAS
from crossfold_workers.scoring.quick import quick_scorer

LABEL_SETS = [
    np.array([0, 1, 2, 3]),
    np.array([1, 2, 5, 9], dtype=np.int8),
    np.array([-1.0, 1.0, 2.0, 3.0]),
    np.array([False, True]),
    np.array(["a", "bb", "c", "d"]),
    np.array(["a", "bb", "c", "d"], dtype=object),
]


class Regressor(RegressorMixin, BaseEstimator):
    def predict(self, X):
        return X["predict"]


class Classifier(ClassifierMixin, BaseEstimator):
    def predict(self, X):
        return X["predict"]

    def predict_proba(self, X):
        return X["probabilities"]


class MarginClassifier(Classifier):
    def decision_function(self, X):
        return X["margins"]


def pick(rng, *options):
    return options[rng.integers(len(options))]


def spoil(rng, values):
    """Mostly the values themselves, and now and then a form that needs care."""
    if rng.random() < 0.88:
        return values
    if values.dtype.kind != "f":
        return pick(rng, values[:, None], values.astype(object), values[1:], values.astype(str))
    with_gap = values.copy()
    with_gap[0] = np.nan
    single = values.astype(np.float32)
    return pick(rng, single, single, with_gap, values * 1.5, values * 0, -values, values[:, None])


def regression_case(rng, n):
    y = rng.gamma(2, size=n) * pick(rng, 1, 1e4) + pick(rng, 0, 0, -2, 1e5)
    predicted = abs(y + rng.normal(size=n) * y.std() * rng.random())
    y = pick(rng, y, y, y.astype(int), y.astype(np.float32))
    predicted = pick(rng, predicted, predicted, predicted.astype(np.float32))
    return Regressor(), {"predict": spoil(rng, predicted)}, y


def classification_case(rng, n):
    model = pick(rng, Classifier, MarginClassifier)()
    model.classes_ = classes = pick(rng, *LABEL_SETS)[: pick(rng, 2, 2, 2, 3, 4)]
    codes = rng.integers(len(classes), size=n)
    margins = rng.normal(size=(n, len(classes))) + np.eye(len(classes))[codes] * rng.random() * 2
    margins = margins.round(pick(rng, 0, 9)) * pick(rng, 1, 1, 50)
    X = {
        "predict": classes[margins.argmax(axis=1) * (rng.random() < 0.9)],
        "probabilities": softmax(margins, axis=1),
        "margins": margins[:, 1] if len(classes) == 2 else margins,
    }
    return model, {name: spoil(rng, values) for name, values in X.items()}, classes[codes]


def reference(name, positive):
    scorer = get_scorer(name)
    if positive is None:
        return scorer
    return make_scorer(
        scorer._score_func,
        response_method=scorer._response_method,
        greater_is_better=scorer._sign > 0,
        pos_label=positive,
        **scorer._kwargs,
    )


@pytest.mark.parametrize("name", FORMULAS)
def test_formula_equals_the_scorer_or_declines(name):
    rng, formula, answered = np.random.default_rng(0), FORMULAS[name], 0
    make_case = regression_case if formula.reads == "numbers" else classification_case
    for _ in range(150):
        n = pick(rng, 1, 2, 5, 30, 30, 200)
        model, X, y = make_case(rng, n)
        positive = pick(rng, None, *model.classes_.tolist()) if formula.has_positive else None
        y = spoil(rng, y)
        if y.ndim == 1:
            y = pick(rng, y, y.tolist(), pd.Series(y), pd.Series(y, dtype="category"))
        weights = pick(rng, None, None, spoil(rng, rng.random(n)), rng.integers(0, 40, n))
        quick = quick_scorer(name, positive, y, weights)
        if quick is not None and (score := quick(model, X)) is not None:
            answered += 1
            with warnings.catch_warnings(action="error"):
                expected = reference(name, positive)(model, X, y, sample_weight=weights)
            assert score == pytest.approx(expected, rel=1e-12, abs=0)
    assert answered >= 15


def test_an_unknown_version_of_scikit_learn_does_its_own_scoring(monkeypatch):
    assert quick_scorer("accuracy", None, [0, 1], None)
    monkeypatch.setattr("sklearn.__version__", "99.0.0")
    assert quick_scorer("accuracy", None, [0, 1], None) is None


def test_many_classes_on_few_rows():
    model, y = Classifier(), np.arange(40) % 30
    model.classes_ = np.arange(30)
    X = {"predict": y[::-1] % 29}
    assert quick_scorer("accuracy", None, y, None)(model, X) == get_scorer("accuracy")(model, X, y)


@pytest.mark.parametrize("y", [None, [], [[0, 1], [1]], [1, "a"], np.eye(2), [0.5, 1.5]])
def test_unusual_targets_are_declined(y):
    assert quick_scorer("accuracy", None, y, None) is None
