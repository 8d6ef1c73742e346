"""The estimate after a race on pure noise, where every candidate's true accuracy is a half."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import get_scorer
from sklearn.model_selection import StratifiedKFold

from crossfold.runs.assessment import estimate
from crossfold.runs.problem import Problem, Solution
from crossfold.runs.sources import InMemory
from crossfold.search.engine.results import Results
from crossfold.search.strategies.base import Follower
from crossfold.search.strategies.race import Race
from crossfold.search.strategies.scoring import Targets
from crossfold_workers.job import Fold, Job, Metric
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
    source, job = InMemory(n_rows=200, targets=Targets(y, True)), Job(X, y, folds, [ACCURACY])
    problem = Problem("noise", source, job, list(range(100)), range(5), ACCURACY, Race())
    return problem.keeping_predictions(), results


def figures(seed):
    """The winner's mean, then estimates: a race's, a grid's, and a grid's of the survivors."""
    problem, results = noise(seed)
    follower = Follower(Race(), problem.start())
    rounds = follower.rounds()
    next(rounds)
    with suppress(StopIteration):
        while True:
            rounds.send(results)
    raced = follower.state
    survivors = [candidate for candidate in range(100) if candidate not in raced.dropped]

    def expected(state):
        return estimate(Solution(problem, state, results).ranked()).value

    grids = (replace(problem.start(), candidates=field) for field in (raced.candidates, survivors))
    best = problem.scoring().table(results, survivors, range(5)).means.max()
    return best, *map(expected, (raced, *grids))


def test_a_race_removes_about_as_much_optimism_as_a_grid():
    winner, race, grid, survivors_only = np.mean([figures(seed) for seed in range(40)], axis=0)
    assert winner > 0.58
    assert race == pytest.approx(0.5, abs=0.02)
    assert race == pytest.approx(grid, abs=0.015)
    assert survivors_only > 0.53
