"""The passes over a stream: one for each depth of the pairs' steps, and then one to score them.

To score, workers predict each partition, and the driver joins what they send into whole folds.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from inspect import signature
from pickle import loads
from typing import Any

import dask
import dask.array as da
import dask.bag as db
import numpy as np
from dask.delayed import delayed
from dask_ml.wrappers import Incremental
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from crossfold.cluster.streaming.abilities import classifies, is_stateless, own_formula, steps_of
from crossfold.cluster.streaming.scheduler import StreamScheduler, WorkerDied, reading
from crossfold.cluster.streaming.stream import Stream
from crossfold.data.memory import available_memory
from crossfold.errors import IncompleteError
from crossfold.models.estimators import set_seeds
from crossfold_workers.fitting.batch import Recipe
from crossfold_workers.job import Metric
from crossfold_workers.pipelines import with_leaves
from crossfold_workers.scoring.predictions import Array, response_methods
from crossfold_workers.scoring.predictor import recorded
from crossfold_workers.scoring.scorers import Scoring
from crossfold_workers.seeding import Seed, seed_for
from crossfold_workers.streaming.learners import (
    Learner,
    LearnerBundle,
    PartitionPredictions,
    answer,
    first_rows,
    is_dask_ml,
    training_rows,
)
from crossfold_workers.streaming.partitions import AssignedPartition

_SHARE_OF_MEMORY = 0.25

WINDOW = 3
"""Partitions read at a time. Dask would read them all ahead of the learners, which go in turn."""


@dataclass(frozen=True)
class Reader:
    """A stream, with the scheduler that reads it."""

    stream: Stream
    scheduler: StreamScheduler
    pack: Callable[[Any], bytes]
    """Pickles something for workers, along with its `Settings`."""

    @cached_property
    def head(self) -> AssignedPartition:
        heads = (self.scheduler.results([delayed(first_rows)(part)]) for part in self.stream.parts)
        found: AssignedPartition = next(head for [head] in heads if len(head.folds))
        return found


class Training:
    """The steps of the pairs that go through the data together."""

    def __init__(self, reader: Reader, seed: Seed | None) -> None:
        self._reader, self._seed = reader, seed
        self._learners: dict[tuple[int, str, str], Learner] = {}

    def add(self, recipe: Recipe, fold: int) -> Learner:
        """The pair's last step. Those before it are shared with the pairs that begin alike."""
        last = None
        for step in recipe.steps:
            for prefix, estimator in steps_of(step.estimator):
                own = {
                    key.removeprefix(prefix): name
                    for key, name in step.arguments.items()
                    if key.startswith(prefix)
                }
                constants = {"classes": self._reader.stream.classes} if _asks(estimator) else {}
                new = Learner(fold, last, clone(estimator), own, constants)
                if self._seed is not None:
                    # Learners run in threads, which share the global generators.
                    set_seeds(new.estimator, next(seed_for(self._seed, fold, step.key + prefix)))
                last = self._learners.setdefault((fold, step.key, prefix), new)
        assert last is not None
        return last

    def run(self) -> None:
        learners = sorted(self._learners.values(), key=reading_order)
        for depth in range(max(len(learner.chain) for learner in learners)):
            level = [learner for learner in learners if len(learner.chain) == depth + 1]
            for learner in level:
                learner.failure = learner.before.failure if learner.before else None
            incremental = []
            for learner in (learner for learner in level if not learner.failure):
                if is_dask_ml(learner.estimator):
                    self._fit_on_dask_arrays(learner)
                elif is_stateless(learner.estimator):
                    self._show_columns(learner)
                else:
                    incremental.append(learner)
            self._fit_incrementally(incremental)

    def model(self, recipe: Recipe, last: Learner) -> Any:
        """A recipe of one step, fitted, as an ordinary estimator."""

        def usable(step: Any) -> Any:
            if is_dask_ml(step) and hasattr(self._reader.head.X, "columns"):
                return make_pipeline(FunctionTransformer(np.asarray), step)
            return step

        return with_leaves(recipe.steps[0].estimator, (usable(s.estimator) for s in last.chain))

    def _show_columns(self, learner: Learner) -> None:
        """A stateless step learns only their names and number, so any rows will do."""
        head = self._reader.head
        with learner.at_work():
            X = learner.before.transform(head.X) if learner.before else head.X
            learner.call("fit", X, head.columns["y"])

    def _fit_incrementally(self, learners: Sequence[Learner]) -> None:
        parts, scheduler, done = self._reader.stream.parts, self._reader.scheduler, 0
        # New bundles are formed whenever workers come or go.
        while learners and done < len(parts):
            groups = np.array_split(
                np.array(learners), min(slots := scheduler.slots, len(learners))
            )
            bundles = [LearnerBundle(self._reader.pack(group.tolist())) for group in groups]
            # `Incremental` waits for its result, so each bundle needs a thread to wait in.
            with (
                reading(),
                dask.config.set(scheduler=scheduler),
                ThreadPoolExecutor(len(bundles)) as pool,
            ):
                while done < len(parts) and scheduler.slots == slots:
                    window = db.from_delayed(parts[done : (done := done + WINDOW)]).persist()
                    bundles = list(pool.map(partial(_teach, window), bundles))
                    del window
            taught = (learner for bundle in bundles for learner in loads(bundle.pickled)[1])
            for learner, copy in zip(learners, taught, strict=True):
                vars(learner).update(vars(copy), before=learner.before)

    def _fit_on_dask_arrays(self, learner: Learner) -> None:
        stream, scheduler = self._reader.stream, self._reader.scheduler
        pickled = delayed(self._reader.pack(learner), traverse=False)
        cuts = [delayed(training_rows)(pickled, part) for part in stream.parts]
        with (
            learner.at_work(IncompleteError, WorkerDied),
            dask.config.set(scheduler=scheduler),
            warnings.catch_warnings(),
        ):
            # Its solvers use settings that Dask and SciPy have deprecated.
            warnings.filterwarnings("ignore", "Dask configuration key|scipy.optimize: The `disp`")
            classes: Any = stream.classes
            if classifies(learner.estimator) and not {0, 1}.issuperset(classes):
                # Its logistic regression would take others for numbers, and say nothing.
                raise ValueError(f"dask-ml needs the classes 0 and 1, not {classes}.")
            X, y = (_as_array([cut[side] for cut in cuts], scheduler) for side in (0, 1))
            learner.estimator.fit(X, y)


def reading_order(learner: Learner) -> tuple[int, int]:
    """Puts side by side the learners that read the same rows through the same steps."""
    return learner.fold, id(learner.before)


def _asks(estimator: Any) -> bool:
    """Whether it must be told all the classes, as a partition may lack some."""
    method = getattr(estimator, "partial_fit", None)
    return bool(method and classifies(estimator) and "classes" in signature(method).parameters)


def _teach(window: Any, bundle: LearnerBundle) -> Any:
    # It insists on a metric, and computes none.
    return Incremental(bundle, scoring="r2", shuffle_blocks=False).fit(window).estimator_


def _as_array(blocks: Sequence[Any], scheduler: StreamScheduler) -> Any:
    forms = scheduler.results([delayed((block.shape, block.dtype)) for block in blocks])
    return da.concatenate(
        [
            da.from_delayed(block, *form)
            for block, form in zip(blocks, forms, strict=True)
            if form[0][0]
        ]
    )


def score(
    reader: Reader, stream: Stream, metrics: Sequence[Metric], fitted: Iterable[Learner]
) -> Iterator[tuple[Learner, dict[str, Any]]]:
    """Each learner with the fields of an `Outcome` that come of scoring it on the stream."""
    classes, learners = reader.stream.classes, sorted(fitted, key=reading_order)
    width = 1 if classes is None else len(classes)
    pair_bytes = 8 * width * len(metrics) * stream.rows / stream.n_folds
    at_once = max(1, int(_SHARE_OF_MEMORY * available_memory() / pair_bytes))
    for start in range(0, len(learners), at_once):
        group = learners[start : start + at_once]
        questions = [(each, _methods(each.estimator, metrics)) for each in group]
        pickled = delayed(reader.pack(questions), traverse=False)
        parts, answers = [], defaultdict(list)
        for part, given in reader.scheduler.results(
            [delayed(answer)(pickled, p) for p in stream.parts]
        ):
            parts.append(part)
            for learner, one in zip(group, given, strict=True):
                answers[learner].append(one)
        stream.check_files()
        fold = None
        for learner in group:
            if learner.fold != fold:
                fold = learner.fold
                columns = _joined(
                    [{k: v[p.folds == fold] for k, v in p.columns.items()} for p in parts]
                )
                scoring = Scoring(metrics, columns["y"], columns)
            yield learner, _scores(learner, answers.pop(learner), classes, scoring)


def _methods(model: Any, metrics: Sequence[Metric]) -> set[str]:
    def preferred(metric: Metric) -> str:
        return next((name for name in response_methods(metric) if hasattr(model, name)), "predict")

    # A made scorer may prefer labels to the responses that it can also use.
    made = hasattr(model, "predict") and not all(metric.formula for metric in metrics)
    return {*map(preferred, metrics), *["predict"] * made}


def _scores(
    learner: Learner, answers: Sequence[PartitionPredictions], classes: Any, scoring: Scoring
) -> dict[str, Any]:
    if failure := next((each.failure for each in answers if each.failure), None):
        scores, failures = scoring(recorded({}), failure, None)
    else:
        responses = _joined([each.responses for each in answers if each.responses])
        model = learner.estimator
        # dask-ml's estimators say neither what they are nor what their classes are.
        classes = getattr(model, "classes_", classes) if classifies(model) else None
        scores, failures = scoring(recorded(responses, classes), None, own_formula(model))
    seconds = sum(each.seconds for each in answers)
    return {"scores": scores, "failures": tuple(failures), "score_time": seconds}


def _joined(pieces: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([p[name] for p in pieces]) for name in next(iter(pieces), ())}
