"""Runs a case on both libraries, and holds Crossfold's answer to the contract."""

import copy
import os
import warnings
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn import model_selection
from threadpoolctl import ThreadpoolController

import crossfold
from crossfold.runs import early_refit
from crossfold_workers import spare_cores
from crossfold_workers.shortcuts.models.ranked.loading import SETTING
from differential.cases import FAILED
from differential.description import written
from differential.rounding import explained_by_rounding
from differential.user_code import digest_of_model

BOUND = 1e-9


@dataclass
class Answer:
    """What one library gave."""

    error: Exception | None = None
    candidates: list = field(default_factory=list)
    scores: dict = field(default_factory=dict)
    """For each name such as `test_score`, an array of candidates by folds."""
    search: Any = None


@dataclass
class Verdict:
    """How the two answers compare."""

    differences: list
    shortcuts: set = field(default_factory=set)
    scored: bool = False
    """At least one pair has a real score, so the agreement is not only on failing."""
    rounded: bool = False
    """Some score is beyond 1e-9, but within what reordering the columns does to scikit-learn's."""


def compare(case):
    # Trees this small would never be grown from ranks.
    trees = patch.dict(os.environ, {SETTING: "always"})
    with trees, warnings.catch_warnings(), _thread_pools().limit(limits=case.problem.threads):
        warnings.simplefilter("ignore")
        expected = _answer(model_selection, case)
        if case.options.get("refit") and not _has_sound_winner(expected):
            case.options["refit"] = False
            expected = _answer(model_selection, case)
        if isinstance(expected.error, AttributeError) and isinstance(case.options["scoring"], dict):
            expected = _each_metric_alone(case)
        with _spare_cores(1 + case.seed % 3), patch.object(early_refit, "SHORTEST_FIT", 0):
            return judge(case, expected, _answer(crossfold, case, n_jobs=case.n_jobs))


def _spare_cores(count):
    """Trees this small would never be grown on several threads."""
    return patch.multiple(spare_cores, available=lambda: count, useful_threads=lambda _: count)


def _each_metric_alone(case):
    """Among several metrics, one that a candidate has no method for stops scikit-learn's search.

    Crossfold promises that each scores as it does alone.
    """
    scores = {}
    for name, scorer in case.options["scoring"].items():
        alone = replace(case, options=case.options | {"scoring": {name: scorer}})
        answer = _answer(model_selection, alone)
        if answer.error:
            return answer
        scores |= answer.scores
    return Answer(None, answer.candidates, scores)


@cache
def _thread_pools():
    return ThreadpoolController()


def _answer(library, case, **extra):
    case = copy.deepcopy(case)  # So that neither side sees what the other has changed.
    problem, function = case.problem, getattr(library, case.function)
    X, y = problem.data.X, problem.data.y
    try:
        if case.function == "cross_validate":
            params = model_selection.ParameterGrid(problem.grids)[0]
            found = function(
                case.candidate(params), X, y, params=case.params, **case.options, **extra
            )
            scores = {k: np.array([v]) for k, v in found.items() if not k.endswith("_time")}
            return Answer(None, [params], scores)
        search = function(problem.estimator, problem.grids, **case.options, **extra)
        results = search.fit(X, y, **case.params).cv_results_
    except Exception as error:
        return Answer(error)
    names = [key.removeprefix("split0_") for key in results if key.startswith("split0_")]
    folds = range(search.n_splits_)
    scores = {n: np.column_stack([results[f"split{f}_{n}"] for f in folds]) for n in names}
    return Answer(None, results["params"], scores, search)


def judge(case, expected, actual):
    if expected.error or actual.error:
        if type(expected.error) is type(actual.error):
            return Verdict([])
        return Verdict([f"scikit-learn {_ending(expected)}, and Crossfold {_ending(actual)}"])
    shapes = [{name: s.shape for name, s in a.scores.items()} for a in (expected, actual)]
    if shapes[0] != shapes[1]:
        return Verdict([f"the tables of scores are {shapes[1]}, not {shapes[0]}"])
    verdict = Verdict([], set(actual.search.savings()) if actual.search else set())
    verdict.scored = any(_real(scores).any() for scores in expected.scores.values())
    for name, wanted in expected.scores.items():
        found = actual.scores[name]
        close = np.isclose(found, wanted, rtol=0, atol=_bound(case, verdict), equal_nan=True)
        for pair in map(tuple, np.argwhere(~close)):
            candidate, gap = expected.candidates[pair[0]], abs(found[pair] - wanted[pair])
            real = _real(found[pair]) and _real(wanted[pair])
            doubtful = real and not verdict.differences  # One difference settles the case.
            if doubtful and explained_by_rounding(case, candidate, name, gap):
                verdict.rounded = True
            else:
                where = f"{name} on fold {pair[1]} of {written(candidate)}"
                verdict.differences.append(f"{found[pair]}, not {wanted[pair]}, is the {where}")
    if expected.search and not verdict.differences:
        verdict.differences += _winner_differences(case, expected, actual)
    return verdict


def _ending(answer):
    if answer.error is None:
        return "gave scores"
    last_line = str(answer.error).strip().split("\n")[-1]
    return f"raised {type(answer.error).__name__} ({last_line})"


def _real(scores):
    return np.isfinite(scores) & (scores != FAILED)


def _bound(case, verdict):
    if "ridge leave-one-out" in verdict.shortcuts:
        return BOUND * max(1, np.abs(np.asarray(case.problem.data.y)).max())
    return BOUND


def _has_sound_winner(answer):
    """Only scikit-learn lets a candidate with a failed fit win."""
    if answer.error:
        return False
    tests = [scores for name, scores in answer.scores.items() if name.startswith("test")]
    return all(_real(scores[answer.search.best_index_]).all() for scores in tests)


def _winner_differences(case, expected, actual):
    if not hasattr(expected.search, "best_index_") or not _has_sound_winner(expected):
        return
    wanted, found = expected.search.best_index_, actual.search.best_index_
    refit = case.options["refit"]
    name = f"test_{refit if isinstance(refit, str) else 'score'}"
    means, our_means = (answer.scores[name].mean(axis=1) for answer in (expected, actual))
    if wanted != found:
        # Only rounding within the contract may choose between two means. Equal ones go by order.
        tie = BOUND + np.abs(means - our_means)[[wanted, found]].sum()
        exact = np.array_equal(means[[wanted, found]], our_means[[wanted, found]])
        if exact or not (means[wanted] - means[found] <= tie and our_means.argmax() != wanted):
            yield f"the winner is candidate {found}, not {wanted}, of means {means}"
    elif refit:
        theirs, ours = (_refitted_digest(case, answer) for answer in (expected, actual))
        if not np.isclose(ours, theirs, rtol=0, atol=BOUND, equal_nan=True):
            yield f"the refitted winner's predictions have the digest {ours}, not {theirs}"


def _refitted_digest(case, answer):
    try:
        return digest_of_model(answer.search, copy.deepcopy(case.problem.data.X), None)
    except Exception:
        return FAILED
