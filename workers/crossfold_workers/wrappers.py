"""What a spec's models are wrapped in. Saved models refer to these classes by name."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.metrics import class_likelihood_ratios
from sklearn.model_selection import GroupShuffleSplit
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, get_tags
from sklearn.utils.metaestimators import available_if

from crossfold_workers.job import Indices
from crossfold_workers.pipelines import fit_step, is_resampler, is_working

# XGBoost's name, then LightGBM's others.
STOPPING_PARAMETERS = (
    "early_stopping_rounds",
    "early_stopping_round",
    "early_stopping",
    "n_iter_no_change",
)
_STOPPING_SHARE = 0.15

Steps = Sequence[tuple[str, Any]]


def _fit_transformers(steps: Steps, X: Any, y: Any) -> tuple[Any, Any]:
    for _, step in steps:
        if is_working(step):
            X, y = fit_step(step, X, y)
    return X, y


def _transform(steps: Steps, X: Any) -> Any:
    for _, step in steps:
        if is_working(step) and not is_resampler(step):
            X = step.transform(X)
    return X


class Resampler(BaseEstimator):  # type: ignore[misc]
    """Makes a plain object with `fit_resample` something that scikit-learn can clone."""

    def __init__(self, sampler: Any) -> None:
        self.sampler = sampler

    def fit_resample(self, X: Any, y: Any) -> Any:
        return self.sampler.fit_resample(X, y)


def _final_has(method: str) -> Any:
    return available_if(lambda pipeline: hasattr(pipeline.steps[-1][1], method))


class ResamplingPipeline(Pipeline):  # type: ignore[misc]
    """A pipeline in which any object with `fit_resample` is a step that acts only in `fit`."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self.steps[-1][1].fit(*_fit_transformers(self.steps[:-1], X, y))
        return self

    def predict(self, X: Any) -> Any:
        return self.steps[-1][1].predict(_transform(self.steps[:-1], X))

    @_final_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self.steps[-1][1].predict_proba(_transform(self.steps[:-1], X))

    @_final_has("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        return self.steps[-1][1].decision_function(_transform(self.steps[:-1], X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return self.steps[-1][1].score(_transform(self.steps[:-1], X), y, sample_weight)


def _inner_has(method: str) -> Any:
    return available_if(lambda wrapper: hasattr(wrapper.estimator, method))


class EncodedLabels(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Lets a classifier that insists on the labels 0 to k-1 take any."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        encode = self.classes_.searchsorted
        if "eval_y" in params:
            params["eval_y"] = encode(params["eval_y"])
        if "eval_set" in params:
            params["eval_set"] = [(rows, encode(labels)) for rows, labels in params["eval_set"]]
        self.estimator_ = clone(self.estimator)
        if isinstance(by_label := getattr(self.estimator, "class_weight", None), dict):
            by_code = {code: by_label.get(label, 1) for code, label in enumerate(self.classes_)}
            self.estimator_.set_params(class_weight=by_code)
        self.estimator_.fit(X, codes, **params)
        return self

    def predict(self, X: Any) -> Any:
        return self.classes_[self.estimator_.predict(X)]

    @_inner_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self.estimator_.predict_proba(X)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)


class EarlyStopping(BaseEstimator):  # type: ignore[misc]
    """Gives XGBoost or LightGBM a stopping set, cut from the rows that it is fitted on.

    `estimator` may be a pipeline that ends in one, whose steps then never learn from that set.
    With `ordered` the set is the last rows. Otherwise it is whole groups, or stratified.
    """

    def __init__(self, estimator: Any, ordered: bool = False, random_state: int | None = None):
        self.estimator = estimator
        self.ordered = ordered
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self.estimator_ = clone(self.estimator)
        is_pipeline = isinstance(self.estimator_, Pipeline)
        *front, (_, final) = self.estimator_.steps if is_pipeline else [("", self.estimator_)]
        booster = final.estimator if isinstance(final, EncodedLabels) else final
        y = np.asarray(y)
        held = np.zeros(len(y), dtype=bool)
        if any(booster.get_params().get(name) for name in STOPPING_PARAMETERS):
            held[self._stopping_rows(y, groups)] = True
        train, stop = np.flatnonzero(~held), np.flatnonzero(held)
        X_train, y_train = _fit_transformers(front, _safe_indexing(X, train), y[train])
        weights = None if sample_weight is None else np.asarray(sample_weight)
        params = {} if weights is None else {"sample_weight": weights[train]}
        if len(stop):
            X_stop = _transform(front, _safe_indexing(X, stop))
            stop_weights = None if weights is None else [weights[stop]]
            params |= _stopping_arguments(booster, X_stop, y[stop], stop_weights)
        final.fit(X_train, y_train, **params)
        return self

    def _stopping_rows(self, y: Any, groups: Any) -> Indices:
        classifies = is_classifier(self.estimator)
        if self.ordered:
            rows = np.arange(int(len(y) * (1 - _STOPPING_SHARE)), len(y))
        elif groups is not None and len(set(groups)) > 1:
            split = GroupShuffleSplit(1, test_size=_STOPPING_SHARE, random_state=self.random_state)
            _, rows = next(split.split(y, groups=groups))
        else:
            rows = np.random.default_rng(self.random_state).permutation(len(y))
            if classifies:  # Evenly spaced picks from rows sorted by class are stratified.
                rows = rows[np.argsort(y[rows], kind="stable")]
            rows = rows[np.arange(0.5 / _STOPPING_SHARE, len(y), 1 / _STOPPING_SHARE).astype(int)]
        # A class that occurs only in the stopping set is needed for training.
        return rows[np.isin(y[rows], np.delete(y, rows))] if classifies else rows

    @property
    def classes_(self) -> Any:
        return self.estimator_.classes_

    def predict(self, X: Any) -> Any:
        return self.estimator_.predict(X)

    @_inner_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self.estimator_.predict_proba(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        return self.estimator_.score(X, y, sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)


def _stopping_arguments(booster: Any, X: Any, y: Any, weights: Any) -> dict[str, Any]:
    if type(booster).__module__.startswith("lightgbm"):
        return {"eval_X": X, "eval_y": y, "eval_sample_weight": weights}
    return {"eval_set": [(X, y)], "sample_weight_eval_set": weights, "verbose": False}


def likelihood_ratio(y_true: Any, y_pred: Any, *, labels: Sequence[Any], which: int) -> float:
    """scikit-learn's scorers for these two ratios cannot be told which class is positive."""
    return float(class_likelihood_ratios(y_true, y_pred, labels=labels)[which])
