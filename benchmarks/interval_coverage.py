"""How often the corrected estimate's interval holds the winner's true score.

Each trial draws a small data set, cross-validates 100 models on it, refits the winner, and scores
that on a large fresh sample. Run: python benchmarks/interval_coverage.py [--trials N]
"""

from dataclasses import dataclass
from math import isqrt
from typing import Any

import click
import numpy as np
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
)
from threadpoolctl import threadpool_limits

from crossfold.search.statistics.correction import corrected_estimate
from crossfold.search.statistics.intervals import Estimate
from crossfold_workers.job import Fold, Metric
from crossfold_workers.scoring.formulas import FORMULAS, Tally, Truth
from crossfold_workers.scoring.predictions import Array

N_FEATURES, N_CANDIDATES, N_FRESH = 30, 100, 10_000
SPLITTERS = {
    "5-fold": KFold(5),
    "stratified": StratifiedKFold(5),
    "hold-out": ShuffleSplit(1, test_size=0.3, random_state=0),
    "grouped": GroupKFold(5),
    "time series": TimeSeriesSplit(5),
}


@dataclass(frozen=True)
class Setting:
    metric: str
    scheme: str
    n_rows: int
    signal: float
    group_size: int = 1
    from_fold_scores: bool = False
    drift: float = 0.0
    """How far each coefficient wanders over the rows, as a share of its size."""

    @property
    def classes(self) -> Array | None:
        return None if FORMULAS[self.metric].reads == "numbers" else np.arange(2)


SETTINGS = [
    Setting("accuracy", "stratified", 100, 0),
    Setting("accuracy", "stratified", 100, 1),
    Setting("accuracy", "stratified", 500, 1),
    Setting("roc_auc", "stratified", 100, 0),
    Setting("roc_auc", "stratified", 100, 1),
    Setting("f1", "stratified", 100, 1),
    Setting("r2", "5-fold", 100, 0),
    Setting("r2", "5-fold", 100, 1),
    Setting("neg_mean_squared_error", "5-fold", 100, 1),
    Setting("accuracy", "hold-out", 200, 1),
    Setting("accuracy", "grouped", 300, 1, group_size=10),
    Setting("accuracy", "grouped", 300, 1, group_size=50),
    Setting("accuracy", "stratified", 100, 1, from_fold_scores=True),
    Setting("r2", "time series", 3000, 1),
    Setting("r2", "time series", 3000, 1, drift=0.5),
]


def draw(setting: Setting, n_rows: int, group_size: int, rng: Any) -> tuple[Array, Array, Array]:
    groups = np.arange(n_rows) // group_size
    values = rng.standard_normal((n_rows, N_FEATURES + 1))
    if setting.group_size > 1:
        values = (values + rng.standard_normal(values.shape)[groups]) / np.sqrt(2)
    X, noise = values[:, :-1], values[:, -1]
    effects = X
    if setting.drift:
        steps = rng.standard_normal(X.shape) * setting.drift / np.sqrt(setting.n_rows)
        effects = X * (1 + steps.cumsum(axis=0))
    y = setting.signal * effects @ (1 / np.arange(1, N_FEATURES + 1)) + noise
    return X, y if setting.classes is None else (y > 0).astype(int), groups


def fit_and_predict(X: Array, y: Array, new: Array, subsets: Array, setting: Setting) -> Array:
    """Candidates x rows: ridge models, each on its own features, all solved at once."""
    target = y if setting.classes is None else 2 * y - 1
    centre = X.mean(axis=0)
    gram = (X - centre).T @ (X - centre) + np.eye(N_FEATURES)
    moments = (X - centre).T @ target
    solved = np.linalg.solve(gram[subsets[..., None], subsets[:, None]], moments[subsets, None])
    weights = np.zeros((len(subsets), N_FEATURES))
    np.put_along_axis(weights, subsets, solved[..., 0], axis=1)
    return np.asarray(weights @ (new - centre).T + target.mean())


def score(setting: Setting, y: Array, outputs: Array) -> Array:
    formula = FORMULAS[setting.metric]
    read = {"numbers": outputs, "labels": (outputs > 0) * 1, "ranking": outputs[:, None]}
    return formula.score(Truth(y, 2), read[formula.reads], Tally(np.ones(len(y))))[:, 0]


def trial(setting: Setting, seed: int) -> tuple[float, float, Estimate]:
    """The true score, the best cross-validated score, and the corrected estimate."""
    rng = np.random.default_rng(seed)
    n_rows, by_time = setting.n_rows, setting.scheme == "time series"
    X, y, groups = draw(setting, n_rows + by_time * n_rows // 6, setting.group_size, rng)
    following, X, y, groups = (X[n_rows:], y[n_rows:]), X[:n_rows], y[:n_rows], groups[:n_rows]
    blocks = groups if setting.group_size > 1 else None
    subsets = rng.random((N_CANDIDATES, N_FEATURES)).argsort(axis=1)[:, :5]
    pairs = SPLITTERS[setting.scheme].split(X, y, blocks)
    blocks = groups // isqrt(n_rows) if by_time else blocks
    folds = [Fold.of(train, test, len(y)) for train, test in pairs]
    outputs = [fit_and_predict(X[f.train], y[f.train], X[f.test], subsets, setting) for f in folds]
    scores = np.column_stack(
        [score(setting, y[fold.test], each) for fold, each in zip(folds, outputs, strict=True)]
    )

    def load(candidate: int) -> list[dict[str, Array]]:
        rows = [each[candidate] for each in outputs]
        if setting.classes is None:
            return [{"predict": row} for row in rows]
        return [{"predict": (row > 0) * 1, "decision_function": row} for row in rows]

    estimate = corrected_estimate(
        scores,
        None if setting.from_fold_scores else load,
        metric=Metric(setting.metric, get_scorer(setting.metric), setting.metric),
        y=y,
        classes=setting.classes,
        folds=folds,
        blocks=blocks,
        seed=seed,
    )
    assert isinstance(estimate, Estimate), estimate
    means = scores.mean(axis=1)
    fresh_X, fresh_y = following if by_time else draw(setting, N_FRESH, 1, rng)[:2]
    refitted = fit_and_predict(X, y, fresh_X, subsets[[means.argmax()]], setting)
    return score(setting, fresh_y, refitted)[0], means.max(), estimate


@click.command(help=__doc__)
@click.option("--trials", default=300, show_default=True, type=click.IntRange(1))
def main(trials: int) -> None:
    click.echo("| Metric | Scheme | Rows | Data | True | Best CV | Estimate | Width | Coverage |")
    click.echo("|---" * 9 + "|")
    for setting in SETTINGS:
        with threadpool_limits(1):
            results = [trial(setting, seed) for seed in range(trials)]
        true, best, value, width, covered = np.mean(
            [(t, b, e.value, e.high - e.low, e.low <= t <= e.high) for t, b, e in results], axis=0
        )
        scheme = setting.scheme + ", fold scores only" * setting.from_fold_scores
        scheme += ", drifting" * bool(setting.drift)
        if setting.group_size > 1:
            scheme += f", {setting.n_rows // setting.group_size} groups"
        click.echo(
            f"| {setting.metric} | {scheme} | {setting.n_rows} "
            f"| {'signal' if setting.signal else 'noise'} "
            f"| {true:.3f} | {best:.3f} | {value:.3f} | {width:.3f} | {covered:.1%} |"
        )


if __name__ == "__main__":
    main()
