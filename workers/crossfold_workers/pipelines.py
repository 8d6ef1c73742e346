"""The steps of a pipeline: how they are listed, and how one is fitted."""

from collections.abc import Callable, Iterator
from typing import Any

from sklearn.pipeline import Pipeline


def is_pipeline(estimator: Any) -> bool:
    return isinstance(estimator, Pipeline)


def is_working(step: Any) -> bool:
    """False for the steps that a pipeline skips: None and "passthrough"."""
    return step is not None and not isinstance(step, str)


def is_resampler(step: Any) -> bool:
    return hasattr(step, "fit_resample") and not is_pipeline(step)


def walk(
    estimator: Any, opens: Callable[[Any], bool] = is_pipeline, names: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each step with the names that lead to it, through the pipelines that `opens` accepts."""
    if opens(estimator):
        for name, step in estimator.steps:
            yield from walk(step, opens, (*names, name))
    else:
        yield names, estimator


def leaves(estimator: Any) -> Iterator[tuple[str, Any]]:
    """Each working step, through nested pipelines, with the prefix of its parameters."""
    for names, step in walk(estimator):
        if is_working(step):
            yield "".join(f"{name}__" for name in names), step


def with_leaves(estimator: Any, others: Iterator[Any]) -> Any:
    """New pipelines of the same shape, with these steps in the places of its `leaves`."""
    if is_pipeline(estimator):
        return type(estimator)([(name, with_leaves(s, others)) for name, s in estimator.steps])
    return next(others) if is_working(estimator) else estimator


def fit_step(step: Any, X: Any, y: Any, /, **params: Any) -> tuple[Any, Any]:
    """Fit a step that is not the last, and give the training data of the next."""
    if is_resampler(step):
        X, y = step.fit_resample(X, y, **params)
    elif hasattr(step, "fit_transform"):
        X = step.fit_transform(X, y, **params)
    else:
        X = step.fit(X, y, **params).transform(X)
    return X, y
