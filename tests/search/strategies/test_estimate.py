"""The estimate after a race on pure noise, where every candidate's true accuracy is a half."""

from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import get_scorer
from sklearn.model_selection import StratifiedKFold

from crossfold.runs.assessment import estimate
from crossfold.search.engine.results import Results
from crossfold.search.strategies.race import Race
from crossfold.search.strategies.score_table import ScoreTable
from crossfold.search.strategies.state import SearchState
from crossfold_workers.job import Fold, Metric
from crossfold_workers.messages import Outcome

ACCURACY = Metric("accuracy", get_scorer("accuracy"), "accuracy")


def noise(seed):
    """Each of 100 candidates learns the sign of one feature."""
    X, y = np.random.default_rng(seed).normal(size=(200, 100)), np.arange(200) % 2
    splits = StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y)
    folds, results = [Fold.of(*split, 200) for split in splits], Results(None)
    for at, fold in enumerate(folds):
        slopes = X[fold.train].T @ (y[fold.train] - 0.5)
        for feature, labels in enumerate((X[fold.test] * slopes > 0).T.astype(np.uint8)):
            scores = {"accuracy": np.mean(labels == y[fold.test])}
            outcome = Outcome(str(feature), at, "ok", scores, predictions={"predict": labels})
            results.add(outcome)
            results.keys[feature] = outcome.candidate
            results.reveal(feature, outcome)
    return ScoreTable(folds, ACCURACY, y, np.arange(2), None, None, True, 0), results


def figures(seed):
    """The winner's mean, then estimates: a race's, a grid's, and a grid's of the survivors."""
    board, results = noise(seed)
    raced = SearchState(board, range(5), list(range(100)))
    rounds = Race().search(raced)
    next(rounds)
    with suppress(StopIteration):
        while True:
            rounds.send(results)
    survivors = [candidate for candidate in range(100) if candidate not in raced.dropped]

    def expected(state):
        table = board.table(results, state.candidates, range(5))
        experiment = SimpleNamespace(
            method=Race(), streams=False, splits=SimpleNamespace(test=None)
        )
        winner = table.mean(axis=1).argmax()
        return estimate(experiment, state, results, table, winner).value

    grids = (SearchState(board, range(5), field) for field in (raced.candidates, survivors))
    return board.means(results, survivors, range(5)).max(), *map(expected, (raced, *grids))


def test_a_race_removes_about_as_much_optimism_as_a_grid():
    winner, race, grid, survivors_only = np.mean([figures(seed) for seed in range(40)], axis=0)
    assert winner > 0.58
    assert race == pytest.approx(0.5, abs=0.02)
    assert race == pytest.approx(grid, abs=0.015)
    assert survivors_only > 0.53
