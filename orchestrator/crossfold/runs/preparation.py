"""Builds a spec's `Problem`, without fitting. Whatever is wrong with the spec is found here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from crossfold.data.dataset import Dataset
from crossfold.data.folds.guarding import guarded_splits
from crossfold.data.folds.hazards import find_hazards
from crossfold.data.folds.splits import Splits
from crossfold.data.load import load_dataset, load_like
from crossfold.errors import InputError
from crossfold.models.building import build_search
from crossfold.models.candidates import Candidate
from crossfold.models.metrics import build_metrics, check_folds_give, check_models_give
from crossfold.models.named_columns import columns_in_use
from crossfold.models.space import Grid, SearchSpace
from crossfold.runs.problem import InnerSearch, Problem, Solution
from crossfold.runs.sources import HeldOutRows, InMemory, Streamed
from crossfold.search.statistics.parameters import on_grid_edge, simplest_within_one_standard_error
from crossfold.search.statistics.pooling import needs_pooling
from crossfold.search.statistics.score_table import ScoreTable
from crossfold.search.strategies.registry import STRATEGIES
from crossfold.search.strategies.scoring import Targets
from crossfold.spec.dimensions import Choice, check_size
from crossfold.spec.reading import SpecFile
from crossfold.spec.schema import Spec
from crossfold_workers.job import Fold, Job
from crossfold_workers.streaming.partitions import HELD_OUT

MOST_KEPT_PREDICTIONS = 250_000_000
"""Over all candidates. Beyond about 2 GB, only the winner's are kept."""


@dataclass(frozen=True)
class PreparedSpec:
    """A spec's problem, with what only a spec can tell of it."""

    spec: Spec
    problem: Problem
    space: SearchSpace
    data: Dataset
    """It shows the columns and their types. Of a stream, it is only the first rows."""
    splits: Splits | None
    """None where the folds' rows are never listed."""
    scheme: str
    """The folds, in words."""
    all_rows: int
    """The position in the job of the fold on which the winner is refitted."""
    notes: Sequence[str]
    warnings: Sequence[str]


def prepare(spec_file: SpecFile) -> PreparedSpec:
    spec = spec_file.spec
    with spec_file.located():
        prepared = _streamed(spec) if spec.data.stream else _in_memory(spec)
    problem = replace(prepared.problem, name=spec_file.name or prepared.data.name, seed=spec.seed)
    problem = replace(problem, refit="task")
    if spec.select != "best":
        problem = replace(problem, simplest=partial(_simplest, prepared.space, spec.simplest))
    return replace(prepared, problem=problem)


def split_data(spec: Spec) -> Splits:
    if spec.data.stream:
        fix = "`crossfold plan` describes them."
        raise InputError("Streamed folds are never listed.", ("data", "stream"), fix=fix)
    fold_column = next((s.column for s in (spec.cv, spec.nested) if s and s.column), None)
    dataset = load_dataset(spec.data, fold_column)
    test_path = spec.test and spec.test.path
    test_data = load_like(test_path, spec.data, dataset) if test_path else None
    return guarded_splits(dataset, spec, test_data, partial(columns_in_use, spec))


def _in_memory(spec: Spec) -> PreparedSpec:
    splits = split_data(spec)
    data = splits.train
    folds = [*splits.folds, *(f for outer in splits.outer for f in (outer.fold, *outer.inner))]
    metrics, metric_notes = build_metrics(spec, data, folds)
    check_folds_give(metrics[0], data, folds)
    space = build_search(spec, data, folds)
    strategy = STRATEGIES[spec.search.kind](space)
    check_size(space.size, len(folds))
    candidates = space.candidates()
    if spec.models or spec.only:
        check_models_give(metrics[0], candidates)
    if any(len(fold.test) == 1 for fold in folds):
        metrics = [replace(metric, pooled=needs_pooling(metric)) for metric in metrics]
    if pooled := [metric.name for metric in metrics if metric.pooled]:
        metric_notes.append(
            f"One row cannot give {' or '.join(pooled)}, so the folds' predictions are pooled "
            "and scored once."
        )
    columns = {"weights": data.weights, "groups": data.groups}
    metadata = {name: column for name, column in columns.items() if column is not None}
    all_rows = Fold.for_refit(len(data))
    problem = Problem(
        data.name,
        _source(splits),
        Job(data.X, data.y, [*folds, all_rows], metrics, metadata, seed=spec.seed),
        candidates,
        range(len(splits.folds)),
        metrics[0],
        strategy,
        list(_inner_searches(splits, candidates)),
        seed=spec.seed,
    )
    if pooled or _prediction_count(problem) * space.size <= MOST_KEPT_PREDICTIONS:
        problem = problem.keeping_predictions()
    return PreparedSpec(
        spec,
        problem.with_extra_folds(),
        space,
        data,
        splits,
        splits.description,
        all_rows=len(folds),
        notes=[*data.notes, *splits.notes, *metric_notes, *space.notes],
        warnings=[*splits.warnings, *find_hazards(splits)],
    )


def _source(splits: Splits) -> InMemory:
    data, test = splits.train, splits.test
    return InMemory(
        n_rows=len(data),
        targets=Targets(data.y, data.task == "classification", data.weights, splits.blocks),
        test=None if test is None else HeldOutRows(test.X, test.y, test.weights),
        fit_weights=None if data.weights is None else "weights",
        row_numbers=data.rows,
        ids=data.ids,
    )


def _inner_searches(splits: Splits, candidates: Sequence[Candidate]) -> Iterator[InnerSearch]:
    """In the job, each outer fold is followed by the folds within it."""
    at = len(splits.folds)
    for outer in splits.outer:
        inner = range(at + 1, at + 1 + len(outer.inner))
        yield InnerSearch(inner, candidates, at)
        at = inner.stop


def _prediction_count(problem: Problem) -> int:
    classes = problem.source.targets.classes
    rows = sum(len(fold.test) for fold in problem.job.folds)
    return rows * (1 if classes is None else len(classes) - 1)


def _streamed(spec: Spec) -> PreparedSpec:
    from crossfold.cluster.streaming.parquet import check_candidates, open_stream

    opened = open_stream(spec)
    stream, data = opened.stream, opened.sample
    metrics, metric_notes = build_metrics(spec, opened.labelled)
    space = build_search(spec, opened.labelled)
    check_size(space.size, stream.n_folds)
    candidates = space.candidates()
    check_candidates(candidates, metrics)
    check_models_give(metrics[0], candidates)
    source = Streamed.of(stream, None if data.weights is None else "weights")
    job = Job(stream, None, stream.folds, metrics, seed=spec.seed)
    problem = Problem(data.name, source, job, candidates, range(stream.n_folds), metrics[0])
    notes = [*opened.notes, *metric_notes, *space.notes]
    return PreparedSpec(spec, problem, space, data, None, opened.scheme, HELD_OUT, notes, [])


def _simplest(
    space: SearchSpace, order: Sequence[str], candidates: Sequence[Candidate], table: ScoreTable
) -> int:
    models = {name: at for at, name in enumerate(space.grids)}
    params = [{**c.written, "model": models[c.model.name]} for c in candidates]
    return simplest_within_one_standard_error(table.scores, params, order)


def edge_warnings(space: SearchSpace, solution: Solution) -> list[str]:
    """One for each of the winner's parameters that lies on the edge of its grid."""
    winner, candidates = solution.best, solution.state.candidates
    means = solution.table.means[[other.model.name == winner.model.name for other in candidates]]
    if np.allclose(means, means[0], rtol=1e-12, atol=0):
        return []  # The winner is merely the first.
    offered = [each for grid in space.grids[winner.model.name] for each in _offered(grid)]
    return [
        f"The best {name} ({winner.written[name]:g}) is on the edge of its grid. "
        "A value beyond it may do better."
        for name in on_grid_edge(winner.written, offered)
    ]


def _offered(grid: Grid) -> Iterator[dict[str, Any]]:
    """Enough of a grid's values, drawn or not, to show its edges. A continuous range has none."""
    yield dict(grid.fixed)
    for name, dimension in grid.dimensions.items():
        if isinstance(dimension, Choice):
            yield from ({name: value} for value in dimension.shown)
        elif size := dimension.size:
            yield from ({name: dimension.point(at)} for at in (0, size // 2, size - 1))
