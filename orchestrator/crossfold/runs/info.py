"""Describes an experiment before it starts, for its store and its plan."""

from dataclasses import asdict, replace
from datetime import datetime

import numpy as np
from scipy.sparse import issparse

from crossfold.credentials import bare_urls, redact
from crossfold.data.folds.overview import FoldOverview, describe_folds
from crossfold.models.metrics import models_giving
from crossfold.runs.preparation import Experiment
from crossfold.runs.records import DataInfo, RunInfo

_FOLDS_DRAWN = 12


def info_of(experiment: Experiment) -> RunInfo:
    splits = experiment.splits
    return RunInfo(
        kind="spec",
        metrics=[metric.name for metric in experiment.job.metrics],
        n_folds=len(experiment.folds),
        n_candidates=len(experiment.candidates),
        started=datetime.now().astimezone().isoformat(timespec="seconds"),
        data=_data_info(experiment),
        scheme=redact(splits.description),
        seed=experiment.spec.seed,
        select=experiment.spec.select,
        test_rows=len(splits.test) if splits.test is not None and not experiment.streams else None,
        roc_models=_roc_models(experiment),
        safeguards=list(splits.safeguards),
        doubts=[*map(redact, splits.doubts)],
        notes=[*map(redact, experiment.notes)],
        warnings=[*map(redact, experiment.warnings)],
    )


def _roc_models(experiment: Experiment) -> dict[str, bool]:
    classes = experiment.keep.classes
    if experiment.streams or classes is None or len(classes) < 3:
        return {}
    folds = experiment.job.folds
    return models_giving("roc_auc_ovr", experiment.data, folds, experiment.candidates)


def _data_info(experiment: Experiment) -> DataInfo:
    data, options = experiment.data, experiment.spec.data
    is_array = isinstance(data.X, np.ndarray)
    return {
        "name": data.name,
        "target": data.target,
        "task": data.task,
        "rows": len(data),
        "features": data.X.shape[1],
        "dtypes": data.dtypes,
        "held_as": "sparse" if issparse(data.X) else "array" if is_array else "frame",
        "spelling": asdict(data.spelling) if data.spelling else None,
        "ids": [data.id_column] if data.id_column else list(experiment.space.ids),
        "text_labels": data.y.dtype.kind in "OU",
        "text_ids": data.ids is not None and data.ids.dtype.kind in "OU",
        "unused": list(experiment.space.ids),
        "options": options.model_dump(exclude_unset=True) | {"path": bare_urls(options.path)},
    }


def fold_diagram(experiment: Experiment) -> list[FoldOverview]:
    if experiment.streams:  # The driver never holds a stream's rows.
        return []
    splits = experiment.splits
    return describe_folds(replace(splits, folds=splits.folds[:_FOLDS_DRAWN]))
