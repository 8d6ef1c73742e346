"""Bootstrap bias correction (Tsamardinos, Greasidou and Borboudakis, 2018).

Each resample picks a winner on the units it drew, and scores that winner on the units it left out.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from crossfold.search.statistics.contributions import (
    Loader,
    NoPredictions,
    ScoredRows,
    contributions,
)
from crossfold.search.statistics.intervals import Estimate, Withheld
from crossfold_workers.job import Fold, Indices, Metric
from crossfold_workers.scoring.formulas import FORMULAS
from crossfold_workers.scoring.predictions import Array

_RESAMPLES = 1000
_TAIL = 0.025
_MIN_UNITS = 5
_MIN_PERIODS = 3
_MAX_UNITS = 256


def corrected_estimate(
    scores: Array,
    predictions: Loader | None,
    *,
    metric: Metric,
    y: Array,
    classes: Array | None,
    folds: Sequence[Fold],
    blocks: Indices | None = None,
    weights: Array | None = None,
    seed: int = 0,
) -> Estimate | Withheld:
    """The best mean score, less what it gained by being picked, with a 95% interval.

    `scores` is candidates x folds, or one column of pooled scores; candidates with a gap take no
    part. `predictions(i)` is called at most once for each row of `scores`, in order. `y`, `blocks`
    and `weights` span all rows.
    """
    candidates = np.flatnonzero(np.isfinite(scores).all(axis=1))
    if not len(candidates):
        return Withheld("No candidate has a score on every fold.")
    rng = np.random.default_rng(seed)
    positions = np.concatenate([fold.test for fold in folds])
    sizes = [len(fold.test) for fold in folds] if scores.shape[1] > 1 else [len(positions)]
    rows = ScoredRows(
        y[positions],
        np.ones(len(positions)) if weights is None else weights[positions],
        _units(positions if blocks is None else blocks[positions], rng),
        np.cumsum([0, *sizes]),
    )
    n_scored = len(np.unique(positions))

    def resample(rows: ScoredRows, name: str) -> Estimate | Withheld:
        if rows.units.max() + 1 < _MIN_UNITS:
            return Withheld(f"There are fewer than {_MIN_UNITS} {name} to resample.")
        batches = contributions(scores, candidates, predictions, rows, metric, classes)
        value, low, high = _bootstrap(batches, rows.shares().mean(axis=0), rng)
        if blocks is not None and (drift := _drift(scores[candidates], folds)):
            low, high = min(low, value - drift), max(high, value + drift)
        method = f"bootstrap bias correction over {name}, 95% interval"
        return within_bounds(Estimate(value, low, high, method), metric, n_scored)

    try:
        return resample(rows, "rows" if blocks is None else "blocks of related rows")
    except NoPredictions as cause:
        if len(sizes) < _MIN_UNITS or n_scored < len(positions):
            return Withheld(
                f"A correction from fold scores alone needs {_MIN_UNITS} or more folds that "
                f"share no rows, and {cause}."
            )
        fold_of_row = np.repeat(np.arange(len(sizes)), sizes)
        return resample(replace(rows, units=_units(fold_of_row, rng)), "folds")


def _drift(scores: Array, folds: Sequence[Fold]) -> float:
    """By time, the next period's score varies as the folds' do, which short blocks cannot show."""
    periods = scores.shape[1]
    if periods < _MIN_PERIODS or any(fold.train.max() > fold.test.min() for fold in folds):
        return 0.0
    spread = scores[scores.mean(axis=1).argmax()].std(ddof=1)
    return float(stdtrit(periods - 1, 1 - _TAIL) * spread * np.sqrt(1 + 1 / periods))


def _units(labels: Indices, rng: np.random.Generator) -> Indices:
    """Codes of what is drawn as one. Random bundles of labels vary as the labels do."""
    distinct, codes = np.unique(labels, return_inverse=True)
    return np.asarray(rng.permutation(len(distinct))[codes] % _MAX_UNITS)


def _bootstrap(
    batches: Iterable[Array], mass: Array, rng: np.random.Generator
) -> tuple[float, float, float]:
    n_units = len(mass)
    draws = rng.integers(n_units, size=(_RESAMPLES, n_units))
    drawn = np.array([np.bincount(draw, minlength=n_units) for draw in draws], dtype=np.float64)
    drawn = drawn[(drawn == 0) @ mass > 0]
    left_out = (drawn == 0) / ((drawn == 0) @ mass)[:, None]
    leading, tested = np.full(len(drawn), -np.inf), np.zeros(len(drawn))
    best_mean, best_parts = -np.inf, mass
    for parts in batches:
        in_sample = drawn @ parts.T
        winners, top = in_sample.argmax(axis=1), in_sample.max(axis=1)
        better = top > leading
        leading[better] = top[better]
        tested[better] = (left_out[better] * parts[winners[better]]).sum(axis=1)
        means = parts.sum(axis=1)
        if means.max() > best_mean:
            best_mean, best_parts = means.max(), parts[means.argmax()]
    # Measured against the overall winner, the noise of the draws cancels where it always wins.
    optimism = max(0.0, (left_out @ best_parts - tested).mean())
    low, high = np.quantile(tested, [_TAIL, 1 - _TAIL])
    value = float(best_mean - optimism)
    return value, min(float(low), value), max(float(high), value)


def within_bounds(estimate: Estimate, metric: Metric, n_rows: int) -> Estimate:
    if metric.formula not in FORMULAS:
        return estimate
    bounds, low, high = FORMULAS[metric.formula].bounds, estimate.low, estimate.high
    if bounds == (0, 1):
        # A perfect record never varies when resampled, yet n rows cannot prove more than this.
        provable = _TAIL ** (1 / n_rows)
        low, high = min(low, provable), max(high, 1 - provable)
    value, low, high = np.clip([estimate.value, low, high], *bounds).tolist()
    return Estimate(value, low, high, estimate.method)
