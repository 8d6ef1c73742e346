"""Describes a spec's run before it starts, for its store and for `crossfold plan`."""

from dataclasses import asdict, replace
from datetime import datetime

import numpy as np
from scipy.sparse import issparse

from crossfold.credentials import bare_urls, redact
from crossfold.data.folds.overview import FoldOverview, describe_folds
from crossfold.models.metrics import models_giving
from crossfold.runs.preparation import PreparedSpec
from crossfold.runs.records import DataInfo, PlanSummary, RunInfo
from crossfold.search.engine.plan import describe_savings, plan_of
from crossfold.search.engine.recipes import Planner
from crossfold.search.identity.fingerprint import Fingerprint

_FOLDS_DRAWN = 12


def info_of(prepared: PreparedSpec) -> RunInfo:
    splits = prepared.splits
    return replace(
        prepared.problem.info(),
        kind="spec",
        started=datetime.now().astimezone().isoformat(timespec="seconds"),
        data=_data_info(prepared),
        scheme=redact(prepared.scheme),
        seed=prepared.spec.seed,
        select=prepared.spec.select,
        test_rows=len(splits.test) if splits and splits.test is not None else None,
        roc_models=_roc_models(prepared),
        safeguards=list(splits.safeguards) if splits else [],
        doubts=[*map(redact, splits.doubts)] if splits else [],
        notes=[*map(redact, prepared.notes)],
        warnings=[*map(redact, prepared.warnings)],
    )


def _roc_models(prepared: PreparedSpec) -> dict[str, bool]:
    problem, classes = prepared.problem, prepared.problem.source.targets.classes
    if not prepared.splits or classes is None or len(classes) < 3:
        return {}
    scored = [fold for fold in problem.job.folds if len(fold.test)]
    return models_giving("roc_auc_ovr", prepared.data, scored, problem.candidates)


def _data_info(prepared: PreparedSpec) -> DataInfo:
    data, options = prepared.data, prepared.spec.data
    is_array = isinstance(data.X, np.ndarray)
    return {
        "name": data.name,
        "target": data.target,
        "task": data.task,
        "rows": prepared.problem.source.n_rows,
        "features": data.X.shape[1],
        "dtypes": data.dtypes,
        "held_as": "sparse" if issparse(data.X) else "array" if is_array else "frame",
        "spelling": asdict(data.spelling) if data.spelling else None,
        "ids": [data.id_column] if data.id_column else list(prepared.space.ids),
        "text_labels": data.y.dtype.kind in "OU",
        "text_ids": data.ids is not None and data.ids.dtype.kind in "OU",
        "unused": list(prepared.space.ids),
        "options": options.model_dump(exclude_unset=True) | {"path": bare_urls(options.path)},
    }


def fold_diagram(prepared: PreparedSpec) -> list[FoldOverview]:
    if not (splits := prepared.splits):
        return []
    return describe_folds(replace(splits, folds=splits.folds[:_FOLDS_DRAWN]))


def plan_spec(prepared: PreparedSpec, share: bool) -> PlanSummary:
    problem = prepared.problem
    recipes = Planner(problem.job, Fingerprint(), share).recipes(problem.candidates)
    as_run, passes = problem.source.plan(recipes)
    n_folds = len(problem.folds) + sum(len(inner.folds) for inner in problem.nested)
    plan, info = plan_of(as_run, n_folds), info_of(prepared)
    # Each outer fold also fits whichever candidate wins within it.
    outer = len(problem.nested)
    models = [candidate.model.name for candidate in problem.candidates]
    planned: PlanSummary = {
        "data": info.data,
        "scheme": info.scheme,
        "metrics": info.metrics,
        "safeguards": info.safeguards,
        "doubts": info.doubts,
        "warnings": info.warnings,
        "notes": [*info.notes, *problem.strategy.notes(problem.start())],
        "models": {name: models.count(name) for name in dict.fromkeys(models)},
        "candidates": plan.candidates,
        "distinct_candidates": plan.distinct_candidates,
        "folds": n_folds,
        "pairs": plan.pairs + outer,
        "streamed": passes is not None,
        "fits": plan.fits,
        "unshared_fits": plan.unshared_fits,
        "savings": describe_savings(plan.sharing, plan.declines),
    }
    if passes:
        planned["passes"], planned["partitions"] = passes
    else:
        planned["tasks"] = plan.tasks + outer
    return planned
