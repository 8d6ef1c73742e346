"""A case in words. Estimators' own `repr` cuts long lists of parameters short."""

import copy
import inspect

import numpy as np


def describe(case):
    problem, data = case.problem, case.problem.data
    parts = {
        "call": f"{case.function} with n_jobs={case.n_jobs}, {case.arrangement}",
        "estimator": written(problem.estimator),
        "grids": written(problem.grids),
        "options": written(case.options),
        "fit parameters": ", ".join(case.params) or "none",
        "data": ", ".join([str(np.shape(data.X)), *data.traits]),
    }
    return "\n".join(f"  {name}: {text}" for name, text in parts.items())


def written(value):
    """`value` on one line, with each estimator's parameters that are not at their defaults."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {written(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(written, value))}]"
    if isinstance(value, np.ndarray):
        return f"array{value.shape}"
    if isinstance(value, np.random.RandomState):
        return f"RandomState({value.get_state()[1][0]})"
    if not hasattr(value, "get_params"):
        return getattr(value, "__name__", None) or repr(value)
    defaults = {k: p.default for k, p in inspect.signature(type(value)).parameters.items()}
    # XGBoost's `get_params` draws from a RandomState, and gives the number in its place.
    params = copy.deepcopy(value).get_params(deep=False)
    params = {name: vars(value).get(name, item) for name, item in params.items()}
    changed = (
        f"{name}={written(item)}"
        for name, item in params.items()
        if repr(item) != repr(defaults.get(name))
    )
    return f"{type(value).__name__}({', '.join(changed)})"
