"""Boosting: the first rounds of the longest fit are the shorter fits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from copy import copy
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone

from crossfold_workers.scoring.predictor import Predictor
from crossfold_workers.shortcuts.models import xgboost_input
from crossfold_workers.shortcuts.protocol import Declined, Products, Split, require_proof

Shorten = Callable[[int], Predictor]
"""Gives the model after this many rounds. Is asked in rising order."""


class BoostingSize(ABC):
    """The base of shortcuts that get every number of rounds from the longest fit."""

    parameter = "n_estimators"
    fit_params = ("sample_weight",)
    fewest = 2
    """The number of candidates from which it gains."""

    def check(self, estimator: Any) -> None:
        """Decline unless a round leaves earlier ones alone, and is blind to how many follow."""
        require_proof("sklearn")

    @abstractmethod
    def shortener(self, model: Any, fit: Callable[..., Any], split: Split) -> Shorten:
        """Fit `model` by calling `fit`, with any further keywords."""

    def rounds(self, estimator: Any) -> Any:
        return getattr(estimator, self.parameter)

    def varies(self, estimator: Any) -> Collection[str] | None:
        rounds = self.rounds(estimator)
        valid = isinstance(rounds, Integral) and not isinstance(rounds, bool) and int(rounds) > 0
        self.check(estimator)
        return (self.parameter,) if valid else None

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        if len(estimators) < self.fewest:
            return
        order = sorted((self.rounds(e), i) for i, e in enumerate(estimators))
        model = clone(estimators[order[-1][1]])
        fit = partial(model.fit, split.X, split.y, **split.fit_params)
        shorten = self.shortener(model, fit, split)
        yield from ((i, shorten(int(rounds))) for rounds, i in order)


class _StagedPredictions:
    """Walks once through each of a model's `staged_` methods."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._walks: dict[tuple[str, int], tuple[Iterator[Any], int, Any, Any]] = {}

    def answer(self, rounds: int, method: str, X: Any) -> Any:
        key = (method, id(X))
        if key not in self._walks:
            self._walks[key] = (getattr(self._model, f"staged_{method}")(X), 0, None, X)
        stages, done, result, _ = self._walks[key]
        for _ in range(rounds - done):
            # A fit that stopped early is also the fit of every later limit.
            result = next(stages, result)
        self._walks[key] = (stages, rounds, result, X)  # Held, so that its id is not reused.
        # Unlike the plain methods, staged ones may drop the axis of one row or keep one column.
        result = np.atleast_1d(result)
        binary = method == "decision_function" and result.shape[1:] == (1,)
        return result.ravel() if binary else result


class GradientBoostingSize(BoostingSize):
    """Every `n_estimators` of scikit-learn's gradient boosting, from its first rounds."""

    name = "gradient boosting size"
    fewest = 1
    classes = (
        "sklearn.ensemble.GradientBoostingClassifier",
        "sklearn.ensemble.GradientBoostingRegressor",
    )

    def shortener(self, model: Any, fit: Callable[..., Any], split: Split) -> Shorten:
        weighted = split.fit_params.get("sample_weight") is not None
        model._fit_stage = _LeanRounds(model, weighted)
        try:
            fit()
        finally:
            del model._fit_stage

        def shorten(rounds: int) -> Predictor:
            shorter = copy(model)
            shorter.estimators_ = model.estimators_[:rounds]
            return Predictor(model, lambda method, X: getattr(shorter, method)(X))

        return shorten


class _LeanRounds:
    """Runs scikit-learn's round without the work that changes nothing."""

    def __init__(self, model: Any, weighted: bool) -> None:
        self._round = model._fit_stage
        self._X: Any = None
        # The other losses take quantiles, which are defined differently with weights.
        by_sums = model.loss in ("log_loss", "exponential", "squared_error")
        self._ones_only = by_sums and not weighted and model.subsample == 1

    def __call__(
        self, i: int, X: Any, y: Any, raw: Any, weights: Any, *rest: Any, **more: Any
    ) -> Any:
        if self._X is None:
            # A split reads one column at a time.
            self._X = np.asfortranarray(X) if isinstance(X, np.ndarray) else X
        with config_context(skip_parameter_validation=i > 0):
            weights = None if self._ones_only else weights
            return self._round(i, self._X, y, raw, weights, *rest, **more)


class HistogramBoostingSize(BoostingSize):
    """Every `max_iter` of histogram gradient boosting, from its staged predictions."""

    name = "histogram boosting size"
    classes = (
        "sklearn.ensemble.HistGradientBoostingClassifier",
        "sklearn.ensemble.HistGradientBoostingRegressor",
    )
    parameter = "max_iter"

    def shortener(self, model: Any, fit: Callable[..., Any], split: Split) -> Shorten:
        fit()
        stages = _StagedPredictions(model)
        return lambda rounds: Predictor(model, partial(stages.answer, rounds))


class AdaBoostSize(BoostingSize):
    """Every `n_estimators` of AdaBoost, from its first members."""

    name = "AdaBoost size"
    classes = ("sklearn.ensemble.AdaBoostClassifier", "sklearn.ensemble.AdaBoostRegressor")

    def shortener(self, model: Any, fit: Callable[..., Any], split: Split) -> Shorten:
        fit()

        # Its staged methods add the weights in another order, which makes and breaks ties.
        def shorten(rounds: int) -> Predictor:
            shorter = copy(model)
            shorter.estimators_ = model.estimators_[:rounds]
            shorter.estimator_weights_ = model.estimator_weights_[:rounds]
            return Predictor.of(shorter)

        return shorten


class XGBoostSize(BoostingSize):
    """Every `n_estimators` of XGBoost, through `iteration_range`."""

    name = "XGBoost size"
    classes = ("xgboost.XGBClassifier", "xgboost.XGBRegressor")
    fewest = 1

    def rounds(self, estimator: Any) -> Any:
        return estimator.get_num_boosting_rounds()

    def check(self, estimator: Any) -> None:
        require_proof("xgboost")
        if estimator.early_stopping_rounds or estimator.callbacks:
            raise Declined("the model has early stopping or callbacks")
        revising = {"rate_drop", "one_drop", "process_type", "updater"}
        if estimator.booster not in (None, "gbtree") or revising & {
            *getattr(estimator, "kwargs", ())
        }:
            raise Declined("a round may change earlier ones")

    def shortener(self, model: Any, fit: Callable[..., Any], split: Split) -> Shorten:
        xgboost_input.fit_on_kept_matrix(model, fit, split)

        def answer(rounds: int, method: str, X: Any) -> Any:
            rows = xgboost_input.as_array(X, split)
            return getattr(model, method)(rows, iteration_range=(0, rounds))

        return lambda rounds: Predictor(model, partial(answer, rounds))


class LightGBMSize(BoostingSize):
    """Every `n_estimators` of LightGBM, through `num_iteration`."""

    name = "LightGBM size"
    classes = ("lightgbm.LGBMClassifier", "lightgbm.LGBMRegressor")

    def check(self, estimator: Any) -> None:
        require_proof("lightgbm")
        if estimator.boosting_type not in ("gbdt", "goss"):
            raise Declined("a round may change earlier ones")
        # The number of rounds, early stopping and the kind of boosting each have many aliases.
        extra = estimator.get_params().keys() - {"boosting_type", "boost_from_average"}
        words = ("iter", "round", "num_tree", "early_stop", "boost")
        if found := sorted(name for name in extra if any(word in name for word in words)):
            raise Declined(f"{found[0]} may change the rounds")

    def shortener(self, model: Any, fit: Callable[..., Any], split: Split) -> Shorten:
        # A round that finds no split is dropped, and later rounds go on with other samples.
        kept: list[int] = []
        fit(callbacks=[lambda state: kept.append(state.model.current_iteration())])
        return lambda rounds: Predictor(
            model, lambda method, X: getattr(model, method)(X, num_iteration=kept[rounds - 1])
        )
