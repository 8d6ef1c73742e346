"""The contract's one allowance: an iterative solver may amplify rounding."""

import copy

import numpy as np
from sklearn import svm
from sklearn.model_selection import cross_validate
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

ORDERS = 40
SOLVERS = (svm.SVC, svm.SVR, svm.NuSVC, svm.NuSVR)


def explained_by_rounding(case, params, name, gap):
    """Whether this candidate's scores in scikit-learn move by `gap` when columns are reordered.

    Only for solvers to which the order means nothing but rounding: elsewhere it would change the
    random draws too, and excuse anything.
    """
    estimator = case.candidate(params)
    if not isinstance(_last_step(estimator), SOLVERS):
        return False
    original = _scores(case, estimator, name)
    return any(
        np.nanmax(np.abs(_scores(case, _reordering(estimator, seed), name) - original)) >= gap
        for seed in range(ORDERS)
    )


def _last_step(estimator):
    return _last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def _reordered(X, seed):
    X = X if hasattr(X, "tocsr") else np.asarray(X)
    return X[:, np.random.default_rng(seed).permutation(X.shape[1])]


def _reordering(estimator, seed):
    reorder = ("reorder", FunctionTransformer(_reordered, kw_args={"seed": seed}))
    if not isinstance(estimator, Pipeline):
        return Pipeline([reorder, ("model", estimator)])
    *earlier, (name, last) = estimator.steps
    if isinstance(last, Pipeline):
        return type(estimator)([*earlier, (name, _reordering(last, seed))])
    return type(estimator)([*earlier, reorder, (name, last)])


def _scores(case, estimator, name):
    case = copy.deepcopy(case)
    options = {key: case.options[key] for key in ("cv", "scoring", "return_train_score")}
    params = case.params
    if isinstance(estimator, Pipeline):
        params = {f"model__{k.removeprefix('model__')}": v for k, v in params.items()}
    data = case.problem.data
    return cross_validate(estimator, data.X, data.y, params=params, **options)[name]
