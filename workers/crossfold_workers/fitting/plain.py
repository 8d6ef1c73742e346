"""The plain fit of one step, as a pipeline would make it. It may write to the stage's X and y."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from crossfold_workers.copies import private_copy
from crossfold_workers.fitting.batch import Step
from crossfold_workers.fitting.stages import Stage
from crossfold_workers.job import TASK
from crossfold_workers.messages import Failure
from crossfold_workers.pipelines import fit_step, is_resampler, walk


def is_forest(model: Any) -> bool:
    return type(model).__module__ == "sklearn.ensemble._forest"


def fit_model(
    step: Step, stage: Stage, params: Mapping[str, Any], threads: int = 1, share: bool = False
) -> Any:
    X, y = stage.X, stage.y
    model = _fresh(step)
    fit_on_cores(model, (X, y) if y is not None or stage.depth else (X,), params, threads, share)
    return model


def fit_on_cores(
    model: Any, data: tuple[Any, ...], params: Mapping[str, Any], cores: int, share: bool
) -> None:
    """Fit `model`. A forest grows the same trees on any number of threads, so it gets them all.

    With `share`, those trees may be grown from ranked columns.
    """
    *_, (_, last) = walk(model)
    with ExitStack() as restore:
        if is_forest(last) and share and _is_only_in_plain_pipelines(last, model):
            # Not at the top, where every search would import scikit-learn's forests.
            from crossfold_workers.shortcuts.models.ranked import refit

            restore.enter_context(refit.growing_from_ranks(last))
        if is_forest(last) and cores > 1 and last.n_jobs is None:
            restore.callback(setattr, last, "n_jobs", None)
            last.n_jobs = cores
        if task := params.get(TASK):
            restore.enter_context(task.propagate_callback_context(model))
        model.fit(*data, **{name: value for name, value in params.items() if name != TASK})


def _is_only_in_plain_pipelines(step: Any, model: Any) -> bool:
    return any(found is step for _, found in walk(model, lambda each: type(each) is Pipeline))


def fit_transformer(step: Step, stage: Stage, params: Mapping[str, Any], keep: bool) -> Stage:
    """The next stage. With `keep` it holds the fitted step instead of transformed queries."""
    fitted, queries = _fresh(step), stage.queries
    X, y = fit_step(fitted, stage.X, stage.y, **params)
    if not keep and not is_resampler(fitted):
        queries = tuple(transform(fitted, query) for query in queries)
    kept = (*stage.fitted, (step.name, fitted)) if keep else ()
    return Stage(step.key, X, y, queries, fitted=kept)


def configure(base: Any, params: Mapping[str, Any]) -> Any:
    """An unfitted estimator, made as scikit-learn's searches make it."""
    estimator = clone(base, safe=False)
    return estimator.set_params(**clone(dict(params), safe=False)) if params else estimator


def _fresh(step: Step) -> Any:
    return configure(*step.origin or (step.estimator, {}))


def transform(fitted: Any, query: Any) -> Any:
    if isinstance(query, Failure):
        return query
    try:
        return fitted.transform(private_copy(query))
    except Exception as error:
        # As in a pipeline, this costs the scores but is no failure of the fit.
        return Failure.of(error)
