"""Trains and questions many steps on one read of a partition."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Self

import numpy as np
from dask.base import is_dask_collection
from sklearn import config_context
from sklearn.base import BaseEstimator

from crossfold_workers.copies import private_copy
from crossfold_workers.messages import Failure, Mismatch
from crossfold_workers.scoring.predictions import Array
from crossfold_workers.streaming.by_value import ImportedVariables, dumps
from crossfold_workers.streaming.partitions import AssignedPartition
from crossfold_workers.user_code.pickling import loads
from crossfold_workers.versions import Versions, check_versions


def is_dask_ml(step: Any) -> bool:
    return type(step).__module__.startswith("dask_ml.")


@dataclass(frozen=True)
class Settings:
    """What travels with the learners to each task, whichever worker takes it."""

    config: Mapping[str, Any]
    versions: Versions
    imported: ImportedVariables

    def applied(self) -> Any:
        check_versions(self.versions)
        self.imported.check()
        return config_context(**self.config)


@dataclass(eq=False)
class Learner:
    """One step of a pipeline on one fold."""

    fold: int
    before: "Learner | None"
    estimator: Any
    arguments: Mapping[str, str]
    """Keyword of `partial_fit` -> entry of `AssignedPartition.columns`."""
    constants: Mapping[str, Any]
    seconds: float = 0.0
    failure: Failure | None = None

    @property
    def chain(self) -> list["Learner"]:
        return [*(self.before.chain if self.before else ()), self]

    def call(self, method: str, X: Any, *others: Any, **keywords: Any) -> Any:
        X = private_copy(X)
        if not is_dask_ml(self.estimator):
            return getattr(self.estimator, method)(X, *others, **keywords)
        # It has learnt from arrays, and may answer lazily even for rows in memory.
        result = getattr(self.estimator, method)(np.asarray(X))
        return result.compute(scheduler="sync") if is_dask_collection(result) else result

    def transform(self, X: Any) -> Any:
        for step in self.chain:
            X = step.call("transform", X)
        return X

    @contextmanager
    def at_work(self, *not_its_fault: type[Exception]) -> Iterator[None]:
        start = perf_counter()
        try:
            yield
        except Mismatch:
            raise
        except not_its_fault:
            raise
        except Exception as error:
            self.failure = Failure.of(error)
        self.seconds += perf_counter() - start


class _Inputs:
    """Cuts and transforms a partition once for each run of learners that read the same."""

    def __init__(self, partition: AssignedPartition, testing: bool) -> None:
        self._partition, self._testing = partition, testing
        self._reader: tuple[int, Learner | None] | None = None

    def __call__(self, learner: Learner) -> tuple[Any, Mapping[str, Array]]:
        if self._reader != (learner.fold, learner.before):
            rows = self._partition.side(learner.fold, self._testing)
            X = learner.before.transform(rows.X) if learner.before and len(rows.folds) else rows.X
            self._reader, self._inputs = (learner.fold, learner.before), (X, rows.columns)
        return self._inputs


class LearnerBundle(BaseEstimator):  # type: ignore[misc]
    """Many learners as one estimator, so that one read of a partition trains them all.

    They travel pickled: the scheduler then needs none of the user's code.
    """

    def __init__(self, pickled: bytes, last_partition: int = -1) -> None:
        self.pickled = pickled
        self.last_partition = last_partition

    def partial_fit(self, X: Sequence[AssignedPartition], y: Any = None) -> Self:
        [partition] = X
        if partition.number <= self.last_partition:  # Dask ran the task again.
            return self
        settings, learners = loads(self.pickled)
        inputs = _Inputs(partition, testing=False)
        with settings.applied():
            for learner in (learner for learner in learners if not learner.failure):
                with learner.at_work():
                    rows, columns = inputs(learner)
                    keywords = {key: columns[name] for key, name in learner.arguments.items()}
                    if len(y := columns["y"]):
                        learner.call("partial_fit", rows, y, **keywords, **learner.constants)
        self.pickled, self.last_partition = dumps((settings, learners)), partition.number
        return self

    fit = partial_fit


def first_rows(partitions: Sequence[AssignedPartition]) -> AssignedPartition:
    return partitions[0].take(np.arange(min(len(partitions[0].folds), 100)))


def training_rows(pickled: bytes, partitions: Sequence[AssignedPartition]) -> tuple[Any, Array]:
    settings, learner = loads(pickled)
    with settings.applied():
        X, columns = _Inputs(partitions[0], testing=False)(learner)
    return np.asarray(X), columns["y"]


@dataclass(frozen=True)
class PartitionPredictions:
    """One learner's predictions for the test rows of one partition."""

    responses: Mapping[str, Array]
    seconds: float
    failure: Failure | None


def answer(
    pickled: bytes, partitions: Sequence[AssignedPartition]
) -> tuple[AssignedPartition, list[PartitionPredictions]]:
    """The partition without its features, and each learner's responses to its test rows."""
    [partition], (settings, questions) = partitions, loads(pickled)
    inputs, answers = _Inputs(partition, testing=True), []
    with settings.applied():
        for learner, methods in questions:
            learner.seconds, responses = 0.0, {}
            with learner.at_work():
                X, columns = inputs(learner)
                if len(columns["y"]):
                    responses = {name: np.asarray(learner.call(name, X)) for name in methods}
            answers.append(PartitionPredictions(responses, learner.seconds, learner.failure))
    return AssignedPartition(partition.number, None, partition.columns, partition.folds), answers
