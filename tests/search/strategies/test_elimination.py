"""Races on made-up predictions, where every candidate's true error is known."""

from contextlib import suppress

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold

from crossfold.search.engine.results import Results
from crossfold.search.strategies.base import Follower, SearchState
from crossfold.search.strategies.race import Race
from crossfold.search.strategies.scoring import FoldScoring, Targets
from crossfold_workers.job import Fold, Metric
from crossfold_workers.messages import Outcome

NAME = "neg_mean_squared_error"
ROWS = 500


def raced(spreads, seed):
    """The pairs taken, and the winner's regret in standard errors.

    All candidates share each row's error, and add one of their own with the given spread.
    """
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=ROWS) + rng.normal(size=(len(spreads), ROWS)) * spreads[:, None]
    splits = KFold(5, shuffle=True, random_state=seed).split(errors[0])
    folds, results = [Fold.of(*split, ROWS) for split in splits], Results(None)
    for candidate, own in enumerate(errors):
        results.keys[candidate] = key = str(candidate)
        for at, fold in enumerate(folds):
            scores, kept = {NAME: -np.mean(own[fold.test] ** 2)}, {"predict": own[fold.test]}
            results.add(outcome := Outcome(key, at, "ok", scores, predictions=kept))
            results.reveal(candidate, outcome)
    metric = Metric(NAME, get_scorer(NAME), NAME)
    scoring = FoldScoring(folds, metric, Targets(np.zeros(ROWS), classify=False), True, seed)
    follower = Follower(Race(), SearchState(scoring, range(5), list(range(len(spreads)))))
    rounds = follower.rounds()
    pairs = len(next(rounds).candidates)
    with suppress(StopIteration):
        while True:
            pairs += len(rounds.send(results).candidates)
    means = -(errors**2).mean(axis=1)
    error = (errors[means.argmax()] ** 2).std() / np.sqrt(ROWS)
    return pairs, (means.max() - np.delete(means, list(follower.state.dropped)).max()) / error


def test_a_crowd_of_near_equals_is_thinned_though_none_is_clearly_behind():
    pairs, regrets = zip(*(raced(np.full(100, 0.08), seed) for seed in range(20)), strict=True)
    assert np.mean(pairs) < 125
    assert max(regrets) < 0.5


def test_rivals_that_may_still_win_by_much_stay_in():
    pairs, regrets = zip(*(raced(np.full(100, 1.0), seed) for seed in range(20)), strict=True)
    assert np.mean(pairs) > 135
    assert max(regrets) < 1
