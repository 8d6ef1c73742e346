"""One seed gives one case: a problem, folds, scorers, and the function that is called."""

import copy
from dataclasses import dataclass

import numpy as np
from sklearn import model_selection
from sklearn.metrics import make_scorer
from sklearn.pipeline import Pipeline

from differential.chance import Chance
from differential.problems import ARRANGEMENTS, Problem
from differential.space import trimmed
from differential.user_code import digest, digest_of_model

FAILED = -123456.0
"""An `error_score` that tells a failure from a score that is not a number."""
IN_PROCESSES = 250
"""Every so many seeds, Crossfold fits in other processes."""


@dataclass
class Case:
    """A call that is made of both libraries."""

    seed: int
    arrangement: str
    problem: Problem
    function: str
    options: dict
    params: dict
    n_jobs: int

    def candidate(self, params):
        return copy.deepcopy(self.problem.estimator).set_params(**copy.deepcopy(params))


def draw_case(seed):
    chance = Chance(seed)
    arrange = chance.choices(list(ARRANGEMENTS), list(ARRANGEMENTS.values()))[0]
    problem = arrange(chance)
    most = chance.one(4, 4, 4, 6) if len(problem.grids) == 1 else chance.one(2, 2, 3)
    problem.grids = [trimmed(chance, grid, most) for grid in problem.grids]
    function = chance.choices(
        ["GridSearchCV", "RandomizedSearchCV", "cross_validate"], [84, 10, 6]
    )[0]
    scoring = problem.scoring or _scoring(chance, problem)
    options = {
        "cv": problem.cv or _folds(chance, problem.data),
        "scoring": scoring,
        "error_score": chance.one(np.nan, FAILED, FAILED),
        # scikit-learn would score the rows that a step has overwritten.
        "return_train_score": chance.maybe(0.15) and not problem.writes,
    }
    if function != "cross_validate":
        metric = next(iter(scoring)) if isinstance(scoring, dict) else True
        options["refit"] = chance.maybe(0.06) and metric
    if function == "RandomizedSearchCV":
        options |= {"n_iter": chance.randint(2, 4), "random_state": chance.random_state()}
    params = dict(problem.fit_params)
    if problem.data.weights is not None:
        prefix = "model__" if isinstance(problem.estimator, Pipeline) else ""
        params[f"{prefix}sample_weight"] = problem.data.weights
    in_processes = seed % IN_PROCESSES == IN_PROCESSES - 1 and problem.threads == 1
    return Case(seed, arrange.__name__, problem, function, options, params, 1 + in_processes)


def _folds(chance, data):
    count, seed = chance.one(2, 2, 2, 2, 2, 3), chance.randrange(100)
    stratify = data.classify and not data.has("several outputs")
    shuffled = model_selection.StratifiedKFold if stratify else model_selection.KFold
    rows = chance.arrays.permutation(data.rows)
    repeated = chance.arrays.choice(rows[8:], data.rows)
    return chance.one(
        count,
        shuffled(count, shuffle=True, random_state=seed),
        model_selection.KFold(count, shuffle=True, random_state=seed),
        model_selection.ShuffleSplit(chance.one(1, 2), test_size=0.3, random_state=seed),
        model_selection.ShuffleSplit(chance.one(1, 2), test_size=0.3, random_state=seed),
        model_selection.TimeSeriesSplit(2, test_size=data.rows // 4),
        [(repeated, rows[:12])],
    )


def _scoring(chance, problem):
    data = problem.data
    names = ["r2", "neg_mean_squared_error", "neg_mean_absolute_error", "explained_variance"]
    names += ["neg_root_mean_squared_error", "neg_median_absolute_error"]
    responses = ["predict"]
    if data.classify:
        names = ["accuracy", "balanced_accuracy", "f1_macro", "f1_weighted", "recall_macro"]
        names += ["precision_micro", "matthews_corrcoef"]
        binary = not (data.has("several classes") or data.has("rare class"))
        if binary:
            names += ["roc_auc", *["f1", "average_precision"] * (not data.has("text labels"))]
        if hasattr(problem.estimator, "predict_proba"):
            names += ["neg_log_loss", "neg_log_loss", "neg_brier_score", "roc_auc_ovr"]
        responses += [("predict_proba", "decision_function", "predict")] * 2
        responses += [("decision_function", "predict_proba", "predict")]
        if data.has("several outputs"):
            names, responses = ["accuracy", "f1_macro"], ["predict"]
    exact = make_scorer(digest, response_method=chance.choice(responses))
    # scikit-learn would compute a second metric from rows that a step has overwritten.
    if problem.writes or chance.maybe(0.7):
        return chance.choices([exact, chance.choice(names), None, digest_of_model], [12, 5, 2, 1])[
            0
        ]
    return {name: name for name in chance.some(names, chance.one(1, 1, 2))} | {"digest": exact}
