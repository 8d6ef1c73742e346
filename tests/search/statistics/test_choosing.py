import numpy as np
import pytest
from scipy import stats
from sklearn.model_selection import KFold

from crossfold.errors import InputError
from crossfold.search.statistics.intervals import tied_with_best
from crossfold.search.statistics.parameters import on_grid_edge, simplest_within_one_standard_error
from support.kept import folds_of


@pytest.mark.parametrize(
    ("gaps", "ties"),
    [
        ([0.01, 0.2, 0.03, 0.01, 9], False),
        ([0.02, 0.021, 9], False),
        ([0.01, 0.2, 0.1], True),
        ([-0.01, 0.02, 0.03, 0.01, 0.01], True),
    ],
)
def test_one_very_bad_fold_makes_no_tie(gaps, ties):
    scores = 1 - np.array([np.zeros(len(gaps)), gaps])
    assert list(tied_with_best(scores, folds_of(KFold(len(gaps)), np.zeros(60)))) == [True, ties]


def test_ties_follow_the_corrected_t_test():
    scores = np.random.default_rng(0).normal(size=(60, 10)) + np.linspace(0, 3, 60)[:, None]
    best = scores.mean(axis=1).argmax()
    others = np.delete(np.arange(60), best)
    plain = stats.ttest_rel(scores[[best]], scores[others], axis=1).statistic
    expected = 2 * stats.t.sf(plain * np.sqrt(0.1 / (0.1 + 1 / 9)), 9) >= 0.05
    scores = np.vstack([scores, [np.nan] + [9] * 9])
    tied = tied_with_best(scores, folds_of(KFold(10), np.zeros(100)))
    assert 5 < expected.sum() < 55
    assert list(tied[others]) == list(expected)
    assert tied[best] and not tied[-1]


@pytest.mark.parametrize(
    ("name", "tried", "best", "on_edge"),
    [
        ("model__C", [1, 10, 100], 1, True),
        ("C", [1, 10, 100], 100, True),
        ("C", [1, 10, 100], 10, False),
        ("C", [1, 10], 10, False),
        ("model__min_samples_leaf", [1, 2, 4], 1, False),
        ("alpha", [0, 0.1, 1], 0, False),
        ("subsample", [0.5, 0.8, 1.0], 1.0, False),
        ("max_depth", [2, 4, 8, None], 8, False),
        ("max_depth", [2, 4, 8, None], None, False),
        ("max_depth", [2, 4, 8, -1], 8, False),
        ("max_depth", [2, 4, 8, None], 2, True),
        ("kernel", ["rbf", "poly", "linear"], "rbf", False),
    ],
)
def test_grid_edges(name, tried, best, on_edge):
    assert on_grid_edge({name: best}, [{name: value} for value in tried]) == [name] * on_edge


def test_one_standard_error():
    scores = np.array([[0.8, 1.0], [0.85, 0.85], [0.81, 0.81], [0.79, 0.79], [np.nan, 1]])
    pairs = [(None, 1), (5, 1), (5, 10), (2, 100), (1, 1)]
    params = [{"model__max_depth": depth, "C": C} for depth, C in pairs]
    assert simplest_within_one_standard_error(scores, params, ["max_depth"]) == 1
    assert simplest_within_one_standard_error(scores, params, ["max_depth", "-C"]) == 2
    assert simplest_within_one_standard_error(scores, params, ["-max_depth"]) == 0
    with pytest.raises(InputError, match="Did you mean 'max_depth'"):
        simplest_within_one_standard_error(scores, params, ["maxdepth"])
