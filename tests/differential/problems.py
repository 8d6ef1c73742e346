"""What is searched: data, an estimator and grids, in each arrangement that shares work."""

from dataclasses import dataclass, field
from typing import Any

import lightgbm
import numpy as np
from imblearn.pipeline import Pipeline as ResamplingPipeline
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, SVR, NuSVR
from xgboost import XGBModel

from differential import models, steps
from differential.data import Data, draw_data
from differential.models import MODELS
from differential.space import Space

QUICK_MODELS = ["tree", "iterative", "neighbours", "support vectors", "ridge", "plain"]


@dataclass
class Problem:
    """The part of a case that the arrangement decides."""

    data: Data
    estimator: Any
    grids: list
    fit_params: dict = field(default_factory=dict)
    writes: bool = False
    """Some step writes to its input."""
    cv: Any = None
    scoring: Any = None
    threads: int = 1


def _model(chance, quick=0.75):
    return MODELS[chance.choice(QUICK_MODELS if chance.maybe(quick) else list(MODELS))]


def _pipeline(data, spaces, kind=Pipeline, **options):
    grid = {key: v for name, space in spaces.items() for key, v in space.under(name).items()}
    estimator = kind([(name, space.estimator) for name, space in spaces.items()])
    return Problem(data, estimator, [grid], **options)


def bare(chance):
    model = MODELS[chance.choice([*list(MODELS)[:-1], "tree", "LightGBM", "support vectors"])]
    data = draw_data(chance, chance.maybe(0.55), model.refused)
    space = model.draw(chance, data)
    return Problem(data, space.estimator, [space.grid])


def ranked_trees(chance):
    """Trees with few of the traits and settings that keep them from being grown from ranks."""
    data = draw_data(chance, chance.maybe(0.7), ("gaps", "several outputs"))
    if not data.classify:
        data.y = (10 * data.y).round()
    if data.weights is not None and chance.maybe(0.7):
        data.weights = np.ceil(data.weights)
    space = chance.one(models.forest, models.single_tree)(chance, data)
    space.estimator.set_params(max_leaf_nodes=None, ccp_alpha=0.0)
    if not data.classify:
        space.estimator.set_params(criterion="squared_error")
    return Problem(data, space.estimator, [space.grid])


def pipeline(chance):
    model = _model(chance)
    refused = {"several outputs", *model.refused} - {"gaps"}
    data = draw_data(chance, chance.maybe(0.55), refused)
    spaces = {"impute": steps.imputer(chance, data)} if data.has("gaps") else {}
    spaces["step"] = steps.transformer(chance, data)
    if chance.maybe(0.15):
        spaces["scale"] = chance.one(Space("passthrough"), steps.scaler(chance, data))
    spaces["model"] = model.draw(chance, data)
    if chance.maybe(0.1) and data.weights is None:
        tail = _pipeline(data, {name: spaces.pop(name) for name in list(spaces)[-2:]})
        spaces["model"] = Space(tail.estimator, tail.grids[0])
    problem = _pipeline(data, spaces)
    if "step" in spaces and chance.maybe(0.15):
        others = {k: v for k, v in problem.grids[0].items() if not k.startswith("step__")}
        problem.grids.append(others | {"step": ["passthrough"]})
    if not data.has("sparse") and chance.maybe(0.04):
        problem.estimator.set_output(transform="pandas")
    return problem


def equal_data(chance):
    """Settings of a first step that often give the very same data."""
    model = _model(chance, quick=0.5)
    data = draw_data(chance, chance.maybe(0.55), ("several outputs", *model.refused))
    spaces = {"impute": Space(SimpleImputer(), {"strategy": ["mean", "constant"]})}
    if chance.maybe(0.4):
        spaces["step"] = steps.transformer(chance, data)
    return _pipeline(data, spaces | {"model": model.draw(chance, data)})


def text(chance):
    model = MODELS[chance.choice(QUICK_MODELS[:-1])]
    data = draw_data(chance, chance.maybe(0.7), ("several outputs", *model.refused), text=True)
    spaces = {"words": steps.vectorizer(chance, data)}
    if chance.maybe(0.2):
        spaces["select"] = steps.selector(chance, data)
    return _pipeline(data, spaces | {"model": model.draw(chance, data)})


def resampled(chance):
    """Also with the two libraries' pipelines inside each other, which they mostly refuse."""
    model = _model(chance)
    data = draw_data(chance, True, ("gaps", "weights", "several outputs", *model.refused))
    spaces = {"resample": steps.resampler(chance, data), "model": model.draw(chance, data)}
    if chance.maybe(0.7):
        first = {"step": steps.transformer(chance, data)} if chance.maybe(0.5) else {}
        return _pipeline(data, first | spaces, ResamplingPipeline)
    outer, inner = (chance.one(Pipeline, ResamplingPipeline) for _ in range(2))
    if chance.maybe(0.5):
        spaces = {"step": steps.nested(chance, data, inner), "model": spaces["model"]}
        return _pipeline(data, spaces, outer)
    tail = _pipeline(data, spaces, inner)
    spaces = {"scale": steps.scaler(chance, data), "model": Space(tail.estimator, tail.grids[0])}
    return _pipeline(data, spaces, outer)


def _alternatives(chance, data, spaces, **options):
    for space in spaces:
        # In a grid, XGBoost draws from a generator for each pair, so scores depend on `n_jobs`.
        inner = getattr(space.estimator, "estimator", space.estimator)
        if isinstance(inner, XGBModel):
            inner.random_state = chance.randrange(100)
    first = {"scale": Space(steps.scaler(chance, data).estimator)} if chance.maybe(0.3) else {}
    problem = _pipeline(data, first | {"model": Space(spaces[0].estimator)}, **options)
    problem.grids = [{"model": [space.estimator]} | space.under("model") for space in spaces]
    return problem


def mixed(chance):
    """Several estimators in one grid, which meet in one cache."""
    first = _model(chance, quick=0.6)
    second = first if chance.maybe(0.3) else _model(chance)
    data = draw_data(chance, chance.maybe(0.55), first.refused + second.refused)
    return _alternatives(chance, data, [model.draw(chance, data) for model in (first, second)])


def mixed_kernels(chance):
    """A classifier and a regressor with the same kernel."""
    data = draw_data(chance, True, ("text labels", *MODELS["support vectors"].refused))
    kinds = chance.some([SVC, chance.one(SVR, NuSVR)], 2)
    spaces = [models.support_vectors(chance, data, kind) for kind in kinds]
    for space in spaces:
        space.estimator.set_params(kernel="rbf", gamma=chance.one(0.1, 0.1, "scale"))
        space.grid = {"C": [1, 10]}
    return _alternatives(chance, data, spaces, scoring="neg_mean_absolute_error")


def writing(chance):
    """A candidate that writes to its input, beside one that would show it."""
    data = draw_data(chance, chance.maybe(0.6), ("weights", "several outputs", "integers"))
    witness = chance.one(models.plain, models.plain, models.single_tree, models.neighbours)
    witness = Space(witness(chance, data).estimator)
    if chance.maybe(0.25):
        spaces = chance.some([steps.writing_model(chance, data), witness], 2)
        return _alternatives(chance, data, spaces, writes=True)
    first = {"scale": steps.scaler(chance, data)} if chance.maybe(0.3) else {}
    problem = _pipeline(data, first | {"step": Space("passthrough"), "model": witness}, writes=True)
    writer = steps.writing_step(chance, data)
    grids = [{"step": [writer.estimator]} | writer.under("step"), {"step": ["passthrough"]}]
    problem.grids = chance.some(grids, 2)
    return problem


def stopped_early(chance):
    """Boosting that watches rows given to `fit`."""
    name = chance.one("LightGBM", "LightGBM", "XGBoost")
    data = draw_data(chance, chance.maybe(0.5), ("rare class", *MODELS[name].refused))
    space = MODELS[name].draw(chance, data)
    space.estimator.set_params(n_estimators=10, learning_rate=chance.one(0.5, 1.0))
    rows = slice(chance.randint(8, 20))
    params = {"eval_set": [(data.X[rows], data.y[rows])]}
    if name == "XGBoost":
        space.estimator.set_params(early_stopping_rounds=chance.one(1, 2, None))
        params["verbose"] = False
    else:
        # One fit with DART turns the callback off for all that follow in the same process.
        space.grid.pop("boosting_type", None)
        params["callbacks"] = [lightgbm.early_stopping(chance.one(1, 2), verbose=False)]
    if name == "LightGBM" and chance.maybe(0.6):
        # A depth that only the discarded trees reach still decides where the fit stops.
        space.estimator = type(space.estimator)(
            num_leaves=chance.randint(5, 8), learning_rate=0.5, min_child_samples=1, verbose=-1
        ).set_params(n_estimators=10, n_jobs=1, random_state=0)
        space.grid = {"max_depth": [-1, 3, 4]}
        params["eval_set"] = [(data.X[rows], data.y[rows][::-1])]
    return Problem(data, space.estimator, [space.grid], params)


def leave_one_out(chance):
    data = draw_data(chance, False, ("gaps", "weights", "sparse"), rows=chance.randint(5, 9))
    grid = {"alpha": chance.some([0, 1e-6, 0.01, 1, 100], 2)}
    scoring = chance.one("neg_mean_squared_error", "neg_mean_absolute_error")
    estimator = Ridge(fit_intercept=chance.maybe(0.7))
    return Problem(data, estimator, [grid], cv=LeaveOneOut(), scoring=scoring)


def threaded_ties(chance):
    """Enough rows for scikit-learn to divide a neighbour query between threads by its size."""
    X = chance.arrays.integers(2, size=(4300, chance.randint(16, 20))).astype(float)
    data = Data(True, X, chance.arrays.integers(2, size=len(X)), traits=["binary columns"])
    grid = {"n_neighbors": chance.some([1, 2, 3, 5], 2)}
    cv = [(np.arange(2200), np.arange(2200, len(X)))]
    return Problem(data, KNeighborsClassifier(), [grid], cv=cv, scoring="accuracy", threads=2)


ARRANGEMENTS = {
    bare: 40,
    ranked_trees: 6,
    pipeline: 16,
    equal_data: 3,
    mixed: 8,
    writing: 8,
    text: 6,
    resampled: 4,
    stopped_early: 4,
    leave_one_out: 2.5,
    mixed_kernels: 2,
    threaded_ties: 0.5,
}
"""Each with its share of the cases, in per cent."""
