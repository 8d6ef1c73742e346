import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
)

from crossfold.search.statistics.contributions import ScoredRows, contributions
from crossfold.search.statistics.correction import corrected_estimate
from crossfold.search.statistics.intervals import Withheld
from crossfold_workers.job import Metric
from crossfold_workers.scoring.formulas import FORMULAS
from support.kept import folds_of, keep_folds, named

FIVE = KFold(5, shuffle=True, random_state=0)


def estimate(guesses, y, splitter=FIVE, groups=None, keep=True, **options):
    """The best mean accuracy among rows of guesses, and its corrected estimate."""
    folds = folds_of(splitter, y, groups)
    weights = options.get("weights", np.ones(len(y)))
    scores = np.column_stack(
        [np.average((guesses == y)[:, f.test], axis=1, weights=weights[f.test]) for f in folds]
    )

    def load(candidate):
        return [{"predict": guesses[candidate, fold.test]} for fold in folds] if keep else None

    options = {"metric": named("accuracy"), "classes": np.arange(2), **options}
    return scores.mean(axis=1).max(), corrected_estimate(scores, load, y=y, folds=folds, **options)


def coins(seed, *shape):
    return np.random.default_rng(seed).integers(2, size=shape)


@pytest.mark.parametrize("keep", [True, False])
def test_among_guessers_the_best_score_beats_chance_and_the_estimate_does_not(keep):
    runs = [estimate(coins(i, 100, 100), coins(99 - i, 100), keep=keep) for i in range(40)]
    assert np.mean([best for best, _ in runs]) > 0.61
    assert np.mean([each.value for _, each in runs]) == pytest.approx(0.5, abs=0.015)
    assert np.mean([each.low <= 0.5 <= each.high for _, each in runs]) >= 0.9


def test_by_time_the_interval_holds_a_next_period_that_differs_as_the_folds_do():
    def covered(seed):
        rng = np.random.default_rng(seed)
        *past, following = rng.normal(0.7, 0.05, 7)
        right = rng.random((1, 6000)) < np.repeat(past, 1000)
        y, blocks = np.ones(6000, int), np.arange(6000) // 77
        found = estimate(right * 1, y, TimeSeriesSplit(5), blocks=blocks)[1]
        return found.low <= following <= found.high

    assert np.mean([covered(seed) for seed in range(40)]) >= 0.9


def test_fitted_on_noise_the_best_score_beats_chance_and_the_estimate_hardly_does():
    runs = []
    for seed in range(60):
        y, features = coins(seed, 100), np.random.default_rng(99 + seed).normal(size=(100, 100))
        guesses = np.empty((100, 100), int)
        for train, test in FIVE.split(y):
            # Each candidate is a nearest-centroid classifier on a feature of its own.
            centres = [features[:, train[y[train] == c]].mean(axis=1)[:, None] for c in (0, 1)]
            guesses[:, test] = np.argmin([abs(features[:, test] - c) for c in centres], axis=0)
        runs.append(estimate(guesses, y))
    assert np.mean([best for best, _ in runs]) > 0.62
    assert np.mean([each.value for _, each in runs]) < 0.55
    assert np.mean([each.low <= 0.5 <= each.high for _, each in runs]) >= 0.95


@pytest.mark.parametrize("splitter", [FIVE, ShuffleSplit(1, random_state=0), LeaveOneOut()])
def test_one_candidate_keeps_its_score(splitter):
    best, result = estimate(coins(0, 1, 600), coins(1, 600), splitter)
    assert result.value == pytest.approx(best)
    assert result.low < best < result.high
    assert result == estimate(coins(0, 1, 600), coins(1, 600), splitter)[1]


def test_a_clear_winner_loses_nothing_and_perfection_is_not_certain():
    y, guesses = coins(1, 50), coins(0, 600, 50)
    guesses[400] = y
    _, result = estimate(guesses, y)
    assert (result.value, result.high) == pytest.approx((1, 1))
    assert result.low == pytest.approx(0.929, abs=1e-3)


def width(*args, **options):
    _, result = estimate(*args, **options)
    return result.high - result.low


def test_related_rows_add_no_certainty():
    guesses, y = coins(0, 1, 60), coins(1, 60)
    plain = pytest.approx(width(guesses, y), rel=0.2)
    assert width(guesses, y, RepeatedKFold(random_state=0)) == plain
    groups = np.tile(np.arange(60), 20)
    copies = (guesses[:, groups], y[groups])
    assert width(*copies, GroupKFold(), groups, blocks=groups) == plain
    assert width(*copies, KFold(2), weights=np.where(np.arange(1200) % 600 < 30, 1, 1e-9)) == plain
    assert width(*copies) < 0.4 * plain.expected


def test_reasons_for_giving_no_estimate():
    guesses, y = coins(0, 3, 60), coins(1, 60)
    custom = Metric("mine", lambda model, X, y: 0)
    assert "over folds" in estimate(guesses, y, metric=custom)[1].method
    assert "mine cannot" in estimate(guesses, y, RepeatedKFold(), metric=custom)[1].reason
    assert "fewer than 5" in estimate(guesses, y, blocks=np.arange(60) % 3)[1].reason
    nothing = corrected_estimate(
        np.full((2, 5), np.nan), None, metric=custom, y=y, classes=None, folds=folds_of(FIVE, y)
    )
    assert isinstance(nothing, Withheld)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", FORMULAS)
def test_contributions_predict_the_scorer_under_other_weights(name, n_classes):
    rng, metric, formula = np.random.default_rng(0), named(name), FORMULAS[name]
    if n_classes == 3 and name in ("roc_auc", "f1", "precision", "recall", "jaccard"):
        n_classes = 2
    y = rng.integers(n_classes, size=90) + 1
    X = (rng.normal(size=(90, 2)) + y[:, None] / 2).round()
    model, classes = LinearDiscriminantAnalysis(), np.unique(y)
    if formula.reads == "numbers":
        model, classes, y = Ridge(), None, y + rng.random(90)
    (fold,) = folds_of(ShuffleSplit(1, test_size=60, random_state=0), y)
    kept = keep_folds(model, X, y, [fold], metric)
    model.fit(X[fold.train], y[fold.train])
    weights, units = rng.random(60) + 0.5, np.arange(60) % 12

    def score(weights):
        return metric.scorer(model, X[fold.test], y[fold.test], sample_weight=weights)

    rows, base = ScoredRows(y[fold.test], weights, units, np.array([0, 60])), score(weights)
    (parts,) = contributions(
        np.array([[base]]), np.arange(1), lambda _: kept, rows, metric, classes
    )
    counts = 1 + 1e-4 * rng.normal(size=12)
    resampled = parts[0] @ counts / (rows.shares() @ counts)[0]
    assert resampled - base == pytest.approx(score(weights * counts[units]) - base, rel=0.02)
