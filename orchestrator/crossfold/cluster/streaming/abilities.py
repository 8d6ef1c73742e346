"""What can be learnt and scored a partition at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sklearn.base import is_classifier
from sklearn.utils import get_tags

from crossfold.cluster.streaming.stream import MOST_BATCHES
from crossfold.errors import InputError
from crossfold.models.candidates import Candidate
from crossfold.search.engine.plan import families
from crossfold.search.engine.recipes import default_formula
from crossfold.search.engine.steps import StepMaker
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold_workers.fitting.batch import Recipe
from crossfold_workers.job import Metric
from crossfold_workers.pipelines import leaves
from crossfold_workers.streaming.learners import is_dask_ml

_DASK_ML_SCORES = {"LogisticRegression": "accuracy", "LinearRegression": "r2"}


class CannotStream(InputError):
    """Raised for a search that would work on data in memory, but cannot stream."""

    step: object = None
    """The step of the model that is the cause, if one is."""


def steps_of(estimator: Any) -> Iterator[tuple[str, Any]]:
    """The estimator's `leaves`, each taken out of dask-ml's `Incremental` if it is in one."""
    for prefix, step in leaves(estimator):
        is_wrapped = is_dask_ml(step) and type(step).__name__ == "Incremental"
        yield prefix, step.estimator if is_wrapped else step


def is_stateless(step: Any) -> bool:
    declares = hasattr(step, "transform") and hasattr(step, "__sklearn_tags__")
    return declares and not get_tags(step).requires_fit


def classifies(step: Any) -> bool:
    return hasattr(step, "predict_proba") if is_dask_ml(step) else is_classifier(step)


def own_formula(step: Any) -> str | None:
    return _DASK_ML_SCORES.get(type(step).__name__) if is_dask_ml(step) else default_formula(step)


def count_passes(recipes: Sequence[Recipe], n_folds: int) -> int:
    """The fewest reads of the data that a search takes, without its refit."""
    passes = 0
    for needs in {recipe.needs for recipe in recipes}:
        alike = [recipe for recipe in recipes if recipe.needs == needs]
        chains = [[s for step in r.steps for _, s in steps_of(step.estimator)] for r in alike]
        learning = {at for c in chains for at, step in enumerate(c) if not is_stateless(step)}
        batches = len(families(0, alike)) * n_folds
        passes += (len(learning) + 1) * math.ceil(batches / MOST_BATCHES)
    return passes


def check_streams(candidates: Iterable[Candidate], metrics: Sequence[Metric]) -> list[Any]:
    """Gives each candidate's last step."""
    for metric in metrics:
        if metric.inspects_model:
            raise CannotStream(
                f"The scorer {metric.name or metric.scorer} needs a whole fold's features at once.",
                ("scoring",),
                fix="To stream, use a scorer's name or one from make_scorer.",
            )
    make, finals = StepMaker(Fingerprint()), []
    for candidate in candidates:
        key = ("models", candidate.model.name)
        if candidate.model.threads:
            raise CannotStream(
                "Streamed fits share their worker's process, so none can have `threads` of "
                "its own.",
                (*key, "threads"),
                fix="Remove it, and set OMP_NUM_THREADS for the workers.",
            )
        steps = [
            s for _, s in steps_of(make(candidate.model.estimator, candidate.params).estimator)
        ]
        for step in steps:
            learns = is_dask_ml(step) or hasattr(step, "partial_fit")
            if not (learns or is_stateless(step)):
                refusal = CannotStream(
                    f"{type(step).__name__} cannot stream, as it has no partial_fit.",
                    key,
                    fix="Use steps that have it, such as StandardScaler and SGDClassifier or "
                    "SGDRegressor, or dask-ml's estimators.",
                )
                refusal.step = step
                raise refusal
        if candidate.model.arguments and any(map(is_dask_ml, steps)):
            raise CannotStream("dask-ml's estimators cannot stream with weights.", key)
        if not all(metric.scorer for metric in metrics) and not own_formula(steps[-1]):
            raise CannotStream(
                f"The score method of {type(steps[-1]).__name__} needs a whole fold's "
                "features at once.",
                fix="To stream, name a metric as `scoring`.",
            )
        finals.append(steps[-1])
    return finals
