"""Everything that the fits of one search have in common. It reaches each worker once."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.metrics import get_scorer

from crossfold_workers.notices import Filter, current_filters
from crossfold_workers.seeding import Seed

Indices = NDArray[np.intp]

TASK = "<task>"
"""Among the arguments of a fit, the callback context that it joins. `fit` never gets it."""

_PREDICTION_SCORER = type(get_scorer("accuracy"))


@dataclass(frozen=True, eq=False)
class Fold:
    """The positions of the training rows and test rows of one fold."""

    n_rows: int
    test: Indices
    _train: Indices | None
    """None for all rows outside `test`, which keeps leave-one-out linear in memory."""

    @classmethod
    def of(cls, train: ArrayLike, test: ArrayLike, n_rows: int) -> Self:
        """The fold for one item of a splitter's `split`."""
        fold = cls(n_rows, _positions(test), None)
        train = _positions(train)
        return fold if np.array_equal(train, fold.train) else cls(n_rows, fold.test, train)

    @classmethod
    def for_refit(cls, n_rows: int) -> Self:
        """The fold that trains on all rows and scores none."""
        return cls(n_rows, np.empty(0, np.intp), None)

    @property
    def train(self) -> Indices:
        if self._train is not None:
            return self._train
        return np.delete(np.arange(self.n_rows), self.test)


def _positions(rows: ArrayLike) -> Indices:
    rows = np.asarray(rows)
    return np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)


@dataclass(frozen=True)
class Metric:
    """A scorer, with the name under which its scores are kept."""

    name: str
    scorer: Callable[..., Any] | None
    """None stands for the estimator's own `score` method."""
    formula: str | None = None
    """scikit-learn's name for `scorer`, where it is that scorer in all but `positive`."""
    positive: Any = None
    """The positive class, where the scorer was given one."""
    arguments: Mapping[str, str] = field(default_factory=dict)
    """Keyword of the scorer -> the entry of `Job.metadata` that it receives."""
    pooled: bool = False
    """One row cannot give it, so for such folds the driver scores the pooled predictions."""

    @property
    def inspects_model(self) -> bool:
        """Whether the scorer may look at more than predictions, and so needs the real model."""
        return self.scorer is not None and type(self.scorer) is not _PREDICTION_SCORER


def takes_weights(scorer: Any) -> bool:
    # A made scorer's signature always has it, whatever its metric takes.
    if ask := getattr(scorer, "_accept_sample_weight", None):
        return bool(ask())
    return "sample_weight" in inspect.signature(scorer).parameters


@dataclass(frozen=True, eq=False)
class Job:
    """The data, folds, metrics and settings that all fits of one search have in common."""

    X: Any
    y: Any
    folds: Sequence[Fold]
    metrics: Sequence[Metric]
    metadata: Mapping[str, Any] = field(default_factory=dict)
    """Weights and other arguments of fits and scorers. Those with a value per row are split."""
    train_scores: bool = False
    keep: Callable[[Any, Any], Any] | None = None
    """Called with a fitted model and its test rows; the result becomes `Outcome.predictions`."""
    seed: Seed | None = None
    """Seeds the global generators before each fit, for estimators that have no seed."""
    callback_tasks: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The entry of `metadata` that a candidate has as its `TASK` -> its context on each fold."""
    config: Mapping[str, Any] = field(default_factory=get_config)
    warning_filters: Sequence[Filter] = field(default_factory=current_filters)

    @property
    def inspects_models(self) -> bool:
        """Whether any metric needs the real model, and not just its predictions."""
        return any(metric.inspects_model for metric in self.metrics)
