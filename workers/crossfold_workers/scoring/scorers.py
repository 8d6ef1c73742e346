"""Scores a fitted model on one side of a fold, predicting once for all metrics."""

import numbers
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin

from crossfold_workers.copies import PrivateCopies, private_copy
from crossfold_workers.job import Metric
from crossfold_workers.messages import Failure
from crossfold_workers.scoring.predictor import Predictor
from crossfold_workers.scoring.quick import QuickScorer, quick_scorer

DEFAULT_SCORES = {"accuracy": ClassifierMixin.score, "r2": RegressorMixin.score}


class Scoring:
    """Computes all metrics on the test rows or the training rows of one fold."""

    def __init__(self, metrics: Sequence[Metric], y: Any, metadata: Mapping[str, Any]) -> None:
        self._metrics = [m for m in metrics if not (m.pooled and len(y) == 1)]
        self._y = y
        self._metadata = metadata
        self._quick: dict[tuple[str, str], QuickScorer | None] = {}

    def against(self, y: Any) -> "Scoring":
        return Scoring(self._metrics, y, self._metadata)

    def __call__(
        self, model: Predictor, X: Any, default_formula: str | None
    ) -> tuple[dict[str, float], list[Failure]]:
        if isinstance(X, Failure):
            return {}, [replace(X, metric=metric.name) for metric in self._metrics]
        scores: dict[str, float] = {}
        failures = []
        for metric in self._metrics:
            try:
                result = self._score(metric, model, X, default_formula)
            except Exception as error:
                failures.append(replace(Failure.of(error), metric=metric.name))
                continue
            several = isinstance(result, dict) and not metric.name
            for name, value in result.items() if several else [(metric.name, result)]:
                with suppress(AttributeError, ValueError):
                    value = value.item()
                if isinstance(value, numbers.Real):
                    scores[name] = float(value)
                else:
                    failures.append(_not_a_number(value, name, metric))
        return scores, failures

    def _score(self, metric: Metric, model: Predictor, X: Any, default: str | None) -> Any:
        params = {keyword: self._metadata[name] for keyword, name in metric.arguments.items()}
        formula = metric.formula if metric.scorer else default
        if formula and params.keys() <= {"sample_weight"}:
            # Whatever goes wrong here goes wrong again below, in scikit-learn's own words.
            with suppress(Exception):
                quick = self._quick_scorer(metric, formula, params.get("sample_weight"))
                if quick and (score := quick(model, X)) is not None:
                    return score
        data = (X,) if self._y is None else (X, private_copy(self._y))
        params = PrivateCopies().of_params(params)
        if metric.scorer:
            return metric.scorer(model.model if metric.inspects_model else model, *data, **params)
        if default:
            return DEFAULT_SCORES[default](model, *data, **params)
        return model.score(*data, **params)

    def _quick_scorer(self, metric: Metric, formula: str, weights: Any) -> QuickScorer | None:
        key = (metric.name, formula)
        if key not in self._quick:
            self._quick[key] = quick_scorer(formula, metric.positive, self._y, weights)
        return self._quick[key]


def _not_a_number(value: Any, name: str, metric: Metric) -> Failure:
    scorer = name or metric.scorer
    message = f"scoring must return a number, got {value} ({type(value)}) instead. ({scorer=!s})"
    return replace(Failure.of(ValueError(message)), metric=name, misuse=True)
