"""What is known of a run before it starts. It is stored, so that `show` needs no spec."""

from dataclasses import asdict, replace
from datetime import datetime
from typing import Any

import numpy as np
from scipy.sparse import issparse

from crossfold.credentials import bare_urls, redact
from crossfold.data.folds.overview import FoldOverview, describe_folds
from crossfold.runs.preparation import Experiment

_FOLDS_DRAWN = 12


def outline_of(experiment: Experiment) -> dict[str, Any]:
    data, options = experiment.data, experiment.spec.data
    return {
        "metrics": [metric.name for metric in experiment.job.metrics],
        "n_folds": len(experiment.folds),
        "n_candidates": len(experiment.candidates),
        "started": datetime.now().astimezone().isoformat(timespec="seconds"),
        "data": {
            "name": data.name,
            "target": data.target,
            "task": data.task,
            "rows": len(data),
            "features": data.X.shape[1],
            "dtypes": data.dtypes,
            "held_as": _held_as(data.X),
            "spelling": data.spelling and asdict(data.spelling),
            "ids": [data.id_column] if data.id_column else list(experiment.space.ids),
            "text_labels": data.y.dtype.kind in "OU",
            "text_ids": data.ids is not None and data.ids.dtype.kind in "OU",
            "unused": list(experiment.space.ids),
            "options": options.model_dump(exclude_unset=True) | {"path": bare_urls(options.path)},
        },
        "scheme": redact(experiment.splits.description),
        "seed": experiment.spec.seed,
        "notes": [*map(redact, experiment.notes)],
        "warnings": [*map(redact, experiment.warnings)],
    }


def _held_as(X: Any) -> str:
    return "sparse" if issparse(X) else "array" if isinstance(X, np.ndarray) else "frame"


def fold_diagram(experiment: Experiment) -> list[FoldOverview]:
    if experiment.streams:  # The driver never holds a stream's rows.
        return []
    splits = experiment.splits
    return describe_folds(replace(splits, folds=splits.folds[:_FOLDS_DRAWN]))
