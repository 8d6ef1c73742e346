"""A library search that is given Dask collections."""

import time
from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
from dask.base import compute
from dask.delayed import delayed
from dask.sizeof import sizeof
from sklearn.model_selection import GroupKFold, StratifiedKFold, check_cv

from crossfold.api.problem import (
    Call,
    Routed,
    check_parameter_names,
    make_job,
    make_problem,
    ranking_metric,
    route_search,
)
from crossfold.api.results import raise_if_fatal
from crossfold.cluster.streaming.abilities import CannotStream, check_streams, classifies
from crossfold.cluster.streaming.cluster_scheduler import scheduler_for
from crossfold.cluster.streaming.folds import (
    SPLITTERS,
    blocks,
    count_partitions,
    make_stream,
    partitions,
)
from crossfold.cluster.streaming.scheduler import StreamScheduler
from crossfold.data.memory import available_memory
from crossfold.models.candidates import Candidate
from crossfold.runs.problem import Problem
from crossfold.runs.sources import Streamed
from crossfold_workers.streaming.partitions import HELD_OUT, MOST_CLASSES

_COPIES = 3
"""Of data in memory: the partitions, their concatenation, and a fold."""


def stream_or_load(
    search: Any,
    call: Call,
    scorers: Mapping[str, Any],
    X: Any,
    y: Any,
    params: dict[str, Any],
) -> tuple[Problem | None, tuple[Any, Any, dict[str, Any]]]:
    """The streamed problem, or None and the arguments in memory, as scikit-learn takes them."""
    with scheduler_for(call.options.backend) as scheduler:
        try:
            routed = route_search(search, scorers, params)
            return _streamed(search, call, X, y, routed, scheduler), (X, y, params)
        except CannotStream as refusal:
            if not _fits_in_memory(X, scheduler):
                refusal.problem = f"The data does not fit in memory. {refusal.problem}"
                raise
        return None, compute(X, y, params, scheduler=scheduler)


def refit(call: Call, problem: Problem, winner: Candidate) -> tuple[Any, float]:
    """The model fitted on all rows, and the seconds that it took."""
    start = time.perf_counter()
    with replace(call, options=replace(call.options, out=None)).attempt(problem) as attempt:
        [outcome] = attempt.engine.fit(winner, [HELD_OUT])
    raise_if_fatal(outcome, "raise")
    return outcome.model, time.perf_counter() - start


def _streamed(
    search: Any, call: Call, X: Any, y: Any, routed: Routed, scheduler: StreamScheduler
) -> Problem:
    if not search._streams:
        raise CannotStream(f"{type(search).__name__} cannot stream.", fix="Use GridSearchCV.")
    if y is None:
        raise CannotStream("A streamed search needs y.")
    if search.return_train_score or search.fit_timeout:
        raise CannotStream(
            "return_train_score and fit_timeout cannot stream.", fix="Leave them out."
        )
    # The first read finds the classes.
    fit = {name: value for name, value in routed.fit.items() if name.split("__")[-1] != "classes"}
    job, model = make_job(
        search.estimator, np.empty((0, 0)), None, [], search.scoring, replace(routed, fit=fit)
    )
    with call.repeatable():
        choices = list(search._parameter_sets())
    check_parameter_names(search.estimator, choices)
    candidates = [Candidate(model, choice, choice) for choice in choices]
    finals = check_streams(candidates, job.metrics)
    if others := [name for name, value in job.metadata.items() if np.ndim(value) != 1]:
        raise CannotStream(f"{others[0].split()[-1]} cannot stream: it has no value for each row.")
    classify = any(map(classifies, finals))
    splitter = _splitter(search.cv, classify)
    classify |= type(splitter) is StratifiedKFold
    columns = {"y": y, **job.metadata}
    if type(splitter) is GroupKFold:
        if (groups := routed.split.get("groups")) is None:
            raise ValueError("The 'groups' parameter should not be None.")
        columns["groups"] = groups
    parts = partitions(X, columns, scheduler)
    found = count_partitions(parts, classify, scheduler)
    if found.classes is None and classify:
        raise CannotStream(f"To stream, y must be one column of at most {MOST_CLASSES:,} classes.")
    with call.repeatable():
        stream = make_stream(parts, found, splitter)
    job = replace(job, X=stream, folds=stream.folds, metadata={})
    source = Streamed.of(stream, model.arguments.get("sample_weight"))
    return make_problem(job, candidates, ranking_metric(job, search.refit), source=source)


def _splitter(cv: Any, classify: bool) -> Any:
    splitter = check_cv(cv, [0, 1], classifier=classify)
    if type(splitter) not in SPLITTERS:
        name = type(cv).__name__
        raise CannotStream(
            f"cv={name} cannot stream.", fix="Use KFold, StratifiedKFold or GroupKFold."
        )
    return splitter


def _fits_in_memory(X: Any, scheduler: StreamScheduler) -> bool:
    room = available_memory() / _COPIES
    if hasattr(type(X), "chunks") and not np.isnan(X.nbytes):
        return bool(X.nbytes <= room)
    sizes = scheduler.results([delayed(sizeof)(block) for block in blocks(X)])
    return all(total <= room for total in accumulate(sizes))
