"""Ranks and winners, by Crossfold's rule and by scikit-learn's."""

import numpy as np
from scipy.stats import rankdata

from crossfold.search.statistics.score_table import ScoreTable

SCORES = np.array([[np.nan, 9], [1, 2], [np.inf, 0], [2, 1], [0, 0], [np.nan, 0]])


def test_only_finite_scores_win_and_the_first_of_equals_does():
    assert ScoreTable(SCORES).best() == 1
    assert ScoreTable(SCORES[[0, 2]]).best() is None


def test_by_scikit_learns_rule_infinity_counts_and_nan_comes_last():
    table = ScoreTable(SCORES, sklearn_rule=True)
    assert table.best() == 2
    assert table.ranks().tolist() == [5, 2, 1, 2, 4, 5]
    assert ScoreTable(SCORES[[0, 5]], sklearn_rule=True).best() == 0


def test_a_failed_candidate_loses_to_any_that_has_a_mean():
    table = ScoreTable(np.array([[np.nan], [9.0], [1.0]]), sklearn_rule=True)
    assert table.best(np.array([False, True, False])) == 2
    assert table.best(np.array([False, True, True])) == 1


def test_a_winner_chosen_otherwise_ranks_first():
    assert ScoreTable(np.array([[3.0], [2.0], [3.0]])).ranks(first=1).tolist() == [2, 1, 2]


def test_ranks_are_scipys():
    scores = np.random.default_rng(0).integers(4, size=(50, 2)).astype(float)
    assert ScoreTable(scores).ranks().tolist() == rankdata(-scores.mean(axis=1), "min").tolist()
