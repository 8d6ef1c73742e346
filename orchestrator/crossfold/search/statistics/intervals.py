"""Intervals around mean scores, and the candidates that they cannot tell from the best."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from crossfold.search.statistics.score_table import ScoreTable
from crossfold_workers.job import Fold
from crossfold_workers.scoring.predictions import Array

_FOLDS_FOR_SIGN_TEST = 5
"""Of two equals, one is behind on this many folds once in 32 times."""


@dataclass(frozen=True)
class Estimate:
    """The score to expect on new data, with its interval and how it was found."""

    value: float
    low: float
    high: float
    method: str


@dataclass(frozen=True)
class Withheld:
    """The reason why a figure cannot be given."""

    reason: str


def tied_with_best(scores: Array, folds: Sequence[Fold]) -> Array:
    """A flag for each row of candidates x folds, by Nadeau and Bengio's paired t-test at 5%.

    The best is flagged too. One score a candidate allows no test, and only equals are flagged.

    One very bad fold widens that test's margin more than it moves the mean. So a candidate that is
    behind on each of five or more folds never ties, and of fewer its worst counts as the next.
    """
    means = ScoreTable(scores).means
    complete, n_folds = np.isfinite(means), scores.shape[1]
    tied = complete & (means == means.max(initial=-np.inf))
    if n_folds < 2 or not complete.any():
        return np.asarray(tied)
    gaps = scores[means.argmax()] - scores[complete]
    behind = (gaps > 0).all(axis=1)
    if n_folds > 2:
        gaps[behind] = np.minimum(gaps[behind], np.sort(gaps[behind])[:, [-2]])
    close = gaps.mean(axis=1) <= margin_of_mean(gaps, folds)
    tied[complete] |= close & ~(behind & (n_folds >= _FOLDS_FOR_SIGN_TEST))
    return np.asarray(tied)


def margin_of_mean(scores: Array, folds: Sequence[Fold]) -> Array:
    """Half of a 95% interval for the mean over the last axis, where training sets overlap."""
    # Listing every training set of leave-one-out would take quadratic time.
    sample, n_folds = folds[:: 1 + len(folds) // 100], scores.shape[-1]
    overlap = sum(len(fold.test) for fold in sample) / sum(len(fold.train) for fold in sample)
    error = np.sqrt((1 / n_folds + overlap) * scores.var(axis=-1, ddof=1))
    return np.asarray(stdtrit(n_folds - 1, 0.975) * error)
