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

from crossfold.api import problem
from crossfold.api.failures import raise_if_fatal
from crossfold.api.session import Session
from crossfold.cluster.backend import Backend
from crossfold.cluster.streaming.abilities import CannotStream, check_streams, classifies
from crossfold.cluster.streaming.folds import SPLITTERS, job_folds, make_stream, survey
from crossfold.cluster.streaming.partitions import blocks, partitions
from crossfold.cluster.streaming.scheduler import StreamScheduler, site_for
from crossfold.data.memory import available_memory
from crossfold.models.candidates import Candidate
from crossfold_workers.job import Job
from crossfold_workers.streaming.parts import HELD_OUT, MOST_CLASSES

_COPIES = 3
"""Of data in memory: the partitions, their concatenation, and a fold."""


Prepared = tuple[Job, list[Candidate]]


def stream_or_load(
    search: Any,
    session: Session,
    scorers: Mapping[str, Any],
    X: Any,
    y: Any,
    params: dict[str, Any],
) -> tuple[Prepared | None, tuple[Any, Any, dict[str, Any]]]:
    """The streamed job, or else None and the arguments in memory, as scikit-learn takes them."""
    with site_for(Backend.for_n_jobs(session.n_jobs, session.client, None)) as site:
        try:
            routed = problem.route_search(search, scorers, params)
            return _streamed(search, session, X, y, routed, site), (X, y, params)
        except CannotStream as refusal:
            if not _fits_in_memory(X, site):
                refusal.problem = f"The data does not fit in memory. {refusal.problem}"
                raise
        return None, compute(X, y, params, scheduler=site)


def refit(session: Session, job: Job, winner: Candidate) -> tuple[Any, float]:
    """The model fitted on all rows, and the seconds that it took."""
    start = time.perf_counter()
    with replace(session, out=None).engine(job, [winner]) as engine:
        [outcome] = engine.fit(winner, [HELD_OUT])
    raise_if_fatal(outcome, "raise")
    return outcome.model, time.perf_counter() - start


def _streamed(
    search: Any, session: Session, X: Any, y: Any, routed: problem.Routed, site: StreamScheduler
) -> Prepared:
    if not search._streams:
        raise CannotStream(f"{type(search).__name__} cannot stream. Use GridSearchCV.")
    if y is None:
        raise CannotStream("A streamed search needs y.")
    if search.return_train_score or search.fit_timeout:
        raise CannotStream("return_train_score and fit_timeout cannot stream. Leave them out.")
    # The survey finds the classes.
    fit = {name: value for name, value in routed.fit.items() if name.split("__")[-1] != "classes"}
    job, model = problem.make_job(
        search.estimator, np.empty((0, 0)), None, [], search.scoring, replace(routed, fit=fit)
    )
    with session.repeatable():
        choices = list(search._parameter_sets())
    problem.check_parameter_names(search.estimator, choices)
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
    parts = partitions(X, columns, site)
    found = survey(parts, classify, site)
    if found.classes is None and classify:
        raise CannotStream(f"To stream, y must be one column of at most {MOST_CLASSES:,} classes.")
    with session.repeatable():
        stream = make_stream(parts, found, splitter)
    return replace(job, X=stream, folds=job_folds(stream.n_folds), metadata={}), candidates


def _splitter(cv: Any, classify: bool) -> Any:
    splitter = check_cv(cv, [0, 1], classifier=classify)
    if type(splitter) not in SPLITTERS:
        name = type(cv).__name__
        raise CannotStream(f"cv={name} cannot stream. Use KFold, StratifiedKFold or GroupKFold.")
    return splitter


def _fits_in_memory(X: Any, site: StreamScheduler) -> bool:
    room = available_memory() / _COPIES
    if hasattr(type(X), "chunks") and not np.isnan(X.nbytes):
        return bool(X.nbytes <= room)
    sizes = site.results([delayed(sizeof)(block) for block in blocks(X)])
    return all(total <= room for total in accumulate(sizes))
