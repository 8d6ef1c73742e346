"""The files of a run's folder, other than its store."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from crossfold.runs.preparation import Experiment
from crossfold.runs.records import RunSummary, to_json
from crossfold.runs.report.page import write_report
from crossfold.runs.store.files import replacing
from crossfold.runs.store.folders import PREDICTIONS, RESULTS, SUMMARY, concluding
from crossfold.runs.writing import write_csv
from crossfold.search.statistics.pooling import pool
from crossfold_workers.scoring.predictions import Kept, prediction_columns


def write_ending(folder: Path, summary: RunSummary) -> None:
    """The summary goes last: it says that the rest is there, and a complete one ends all change."""
    with concluding(folder):
        with replacing(folder / RESULTS) as file:
            write_csv(summary.ranking_columns(), file)
        write_report(folder, summary)
        for left_by_a_kill in folder.glob(".*.partial"):
            left_by_a_kill.unlink(missing_ok=True)
        with replacing(folder / SUMMARY) as file:
            file.write(to_json(summary))


def write_out_of_fold(folder: Path, experiment: Experiment, kept: Sequence[Kept | None]) -> None:
    data, folds = experiment.data, experiment.splits.folds
    if not (pooled := pool(kept)):
        return
    scored = np.concatenate([fold.test for fold in folds])
    columns = {
        "row": data.rows[scored],
        **({} if data.ids is None else {"id": data.ids[scored]}),
        "fold": np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds]),
        "actual": data.y[scored],
        **prediction_columns(pooled, experiment.keep.classes),
    }
    order = np.argsort(columns["row"], kind="stable")
    with replacing(folder / PREDICTIONS) as file:
        write_csv({name: column[order] for name, column in columns.items()}, file)
