"""Everything that follows from a spec without fitting. Whatever is wrong with it is found here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from crossfold.cluster.streaming.stream import Stream
from crossfold.data.dataset import Dataset
from crossfold.data.folds.checks import find_hazards
from crossfold.data.folds.splits import Splits, make_splits
from crossfold.data.load import load_dataset, load_like
from crossfold.errors import InputError
from crossfold.models.building import build_search
from crossfold.models.candidates import Candidate
from crossfold.models.metrics import build_metrics, check_folds_give, check_models_give
from crossfold.models.space import SearchSpace
from crossfold.search.statistics.pooling import needs_pooling
from crossfold.search.strategies.registry import strategy_for
from crossfold.search.strategies.score_table import ScoreTable
from crossfold.search.strategies.state import SearchState, Strategy
from crossfold.spec.dimensions import check_size
from crossfold.spec.reading import SpecFile
from crossfold.spec.schema import Spec
from crossfold_workers.job import Fold, Job, Metric
from crossfold_workers.scoring.predictions import KeepPredictions

MOST_KEPT_PREDICTIONS = 250_000_000
"""Over all candidates. Beyond about 2 GB, only the winner's are kept."""


@dataclass(frozen=True)
class Nest:
    """An outer fold and the folds within its training rows, as positions in `Job.folds`."""

    outer: int
    inner: range


@dataclass(frozen=True)
class Experiment:
    name: str
    spec: Spec
    splits: Splits
    space: SearchSpace
    method: Strategy
    candidates: Sequence[Candidate]
    """Where the method makes its own, these are as many drawn at random."""
    job: Job
    folds: range
    """The positions in `job.folds` of those that rank the candidates."""
    nests: Sequence[Nest]
    all_rows: int
    """The position of the fold on which the winner is refitted."""
    extra_folds: Mapping[range, range]
    """The folds of a contest -> the further ones that the method needs for it."""
    board: ScoreTable
    keep: KeepPredictions
    notes: Sequence[str]
    warnings: Sequence[str]

    @property
    def data(self) -> Dataset:
        return self.splits.train

    @property
    def streams(self) -> bool:
        """If so, `data` has only the first rows, and no predictions are kept."""
        return isinstance(self.job.X, Stream)

    @property
    def metric(self) -> Metric:
        """The one that ranks."""
        return self.job.metrics[0]

    def state(self, folds: range, deadline: float | None = None) -> SearchState:
        slack = 0.0 if self.spec.select == "best" else 1.0
        extra = self.extra_folds[folds]
        return SearchState(self.board, folds, list(self.candidates), extra, slack, deadline)

    def board_for(self, metric: Metric) -> ScoreTable:
        return replace(self.board, metric=metric)


def split_data(spec: Spec) -> Splits:
    if spec.data.stream:
        message = "Streamed folds are never listed. `crossfold plan` describes them."
        raise InputError(message, ("data", "stream"))
    fold_column = next((s.column for s in (spec.cv, spec.nested) if s and s.column), None)
    dataset = load_dataset(spec.data, fold_column)
    test_path = spec.test and spec.test.path
    return make_splits(
        dataset,
        cv=spec.cv,
        nested=spec.nested,
        test=spec.test,
        test_data=load_like(test_path, spec.data, dataset) if test_path else None,
        seed=spec.seed,
    )


def prepare(spec_file: SpecFile) -> Experiment:
    spec = spec_file.spec
    with spec_file.located():
        if spec.data.stream:
            from crossfold.runs.stream_preparation import prepare_stream

            return prepare_stream(spec, spec_file.name)
        splits = split_data(spec)
        data = splits.train
        folds, nests = _number_folds(splits)
        metrics, metric_notes = build_metrics(spec, data, folds)
        check_folds_give(metrics[0], data, folds)
        space = build_search(spec, data)
        method = strategy_for(space)
        check_size(space.size, len(folds))
        candidates = space.candidates()
        if spec.models or spec.only:
            check_models_give(metrics[0], candidates)
    if any(len(fold.test) == 1 for fold in folds):
        metrics = [replace(metric, pooled=needs_pooling(metric)) for metric in metrics]
    pooled = [metric.name for metric in metrics if metric.pooled]
    if pooled:
        metric_notes.append(
            f"One row cannot give {' or '.join(pooled)}, so the folds' predictions are pooled "
            "and scored once."
        )
    classes = np.unique(data.y) if data.task == "classification" else None
    keep = KeepPredictions(classes, metrics, pooled=bool(pooled), curve=True)
    affordable = pooled or _prediction_count(folds, classes) * space.size <= MOST_KEPT_PREDICTIONS
    ranking, all_rows = range(len(splits.folds)), len(folds)
    folds.append(Fold.of(np.arange(len(data)), np.empty(0, np.intp), len(data)))
    board = ScoreTable(
        folds, metrics[0], data.y, classes, data.weights, splits.blocks, bool(affordable), spec.seed
    )
    extra_folds = {}
    for own in (ranking, *(nest.inner for nest in nests)):
        start = len(folds)
        folds += method.extra_folds(board, own)
        extra_folds[own] = range(start, len(folds))
    columns = {"weights": data.weights, "groups": data.groups}
    job = Job(
        data.X,
        data.y,
        folds,
        metrics,
        metadata={name: column for name, column in columns.items() if column is not None},
        keep=keep if affordable else None,
        seed=spec.seed,
    )
    return Experiment(
        name=spec_file.name or data.name,
        spec=spec,
        splits=splits,
        space=space,
        method=method,
        candidates=candidates,
        job=job,
        folds=ranking,
        nests=nests,
        all_rows=all_rows,
        extra_folds=extra_folds,
        board=board,
        keep=keep,
        notes=[*data.notes, *splits.notes, *metric_notes, *space.notes],
        warnings=[*splits.warnings, *find_hazards(splits)],
    )


def _number_folds(splits: Splits) -> tuple[list[Fold], list[Nest]]:
    folds, nests = list(splits.folds), []
    for outer in splits.outer:
        at = len(folds)
        folds += [outer.fold, *outer.inner]
        nests.append(Nest(at, range(at + 1, len(folds))))
    return folds, nests


def _prediction_count(folds: Sequence[Fold], classes: NDArray[np.generic] | None) -> int:
    return sum(len(fold.test) for fold in folds) * (1 if classes is None else len(classes) - 1)
