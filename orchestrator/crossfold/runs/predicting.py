"""A run's predictions for new rows, as tables that keep each row's id."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np
import pandas as pd
from pyarrow import ArrowException
from scipy.sparse import csr_matrix
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from crossfold.data.dataset import Spelling
from crossfold.data.load import read_batches
from crossfold.data.table import ColumnFinder
from crossfold.errors import CrossfoldError, InputError
from crossfold.imports import Key
from crossfold.runs.records import RunSummary
from crossfold.spec.options import DataOptions

# Whoever predicts has no `data:` section to change, so these replace the fixes that offer its keys.
_FIXES_WITHOUT_OPTIONS: dict[Key, str] = {
    ("data", "decimal"): "Write the numbers as in 1250 or 1.25.",
    ("data", "date_format"): "Write the dates as in 2021-12-31.",
    ("data", "types"): "Correct the cell, or empty it.",
    ("data", "missing"): "Correct the cell, or empty it.",
    ("data", "sheet"): "Save the sheet to predict as a file of its own.",
    ("data", "encoding"): "Save the file as UTF-8, or in the encoding of the training file.",
}
_OTHER_FIX = "Correct the file, or save it with the layout of the training file."


PARTITION_ROWS = 10_000
SMALL_INPUT_ROWS = 50_000
"""As many as this are predicted sooner than dask-ml is imported."""


def predict_file(
    model: Any, summary: RunSummary, path: str, probabilities: bool
) -> Iterator[pd.DataFrame]:
    """Every row of the file, in order and a part at a time."""
    best, data = summary.best, summary.info.data
    assert best is not None
    assert data is not None
    if probabilities and not hasattr(model, "predict_proba"):
        raise InputError(
            f"The winner, {best['model']}, gives no probabilities.",
            fix="Predict without them, or search only classifiers that do.",
        )
    options, dtypes = DataOptions(**data["options"]), data["dtypes"]
    ids, left_out = data["ids"], {*data["unused"], *_unread_columns(model)}
    # The model never reads these, so they may be absent and are kept as written.
    features = {name: dtype for name, dtype in dtypes.items() if name not in left_out}
    options = options.model_copy(update={"drop": (*options.drop, *left_out)})
    predictor = _BatchPredictor(model, list(features), ids, data["held_as"], probabilities)
    spelling = Spelling(**data["spelling"]) if data["spelling"] else None
    batches = read_batches(path, options, features, spelling)
    try:
        yield from _predict_partitions(predictor, batches)
    except InputError as error:
        if error.section == "data":
            error.fix, error.section = _FIXES_WITHOUT_OPTIONS.get(error.key, _OTHER_FIX), None
        raise


def _unread_columns(model: Any) -> set[str]:
    """The columns that the model's first step drops, if it picks the others by name."""
    while isinstance(model, Pipeline):
        model = model.steps[0][1]
    if not isinstance(model, ColumnTransformer) or not hasattr(model, "feature_names_in_"):
        return set()
    picks = (np.ravel(columns) for _, step, columns in model.transformers_ if step != "drop")
    read = {column for columns in picks for column in columns.tolist()}
    names = set(model.feature_names_in_)
    return names - read if read <= names else set()


def predict_frame(
    model: Any, summary: RunSummary, frame: pd.DataFrame, probabilities: bool
) -> pd.DataFrame:
    """By way of a file, so that its columns are matched and converted by the same rules."""
    with TemporaryDirectory() as folder:
        path = str(Path(folder, "rows.parquet"))
        named = frame.rename(columns=lambda name: f"column_{name}" if type(name) is int else name)
        try:
            named.to_parquet(path, index=False)
        except (ArrowException, ValueError) as error:
            raise InputError(f"The DataFrame cannot be read as a table: {error}") from None
        try:
            parts = list(predict_file(model, summary, path, probabilities))
        except InputError as error:
            error.source = error.source and "The DataFrame"
            raise
    return pd.concat(parts).set_axis(frame.index)


@dataclass(frozen=True)
class _BatchPredictor:
    """Predicts a batch of rows, and puts their ids beside the predictions."""

    model: Any
    features: list[str]
    ids: list[str]
    held_as: str
    probabilities: bool

    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        names = ColumnFinder(list(rows.columns))
        columns = {found: rows[found] for name in self.ids if (found := names.get(name))}
        filled = rows.loc[rows.notna().any(axis=1), self.features]
        try:
            answers = pd.DataFrame(self._answers(filled), filled.index)
        except Exception as error:
            raise CrossfoldError(
                f"The model cannot predict rows {rows.index[0]:,} to {rows.index[-1]:,} (counted "
                f"from 0). {type(error).__name__}: {error}"
            ) from error
        if len(filled) < len(rows):  # As objects, or the gaps would make 1.0 of the label 1.
            answers = answers.astype({"prediction": object}).reindex(rows.index)
        return pd.DataFrame((columns or {"row": rows.index}) | dict(answers), index=rows.index)

    def _as_in_training(self, X: pd.DataFrame) -> Any:
        if self.held_as == "sparse":
            return csr_matrix(X.to_numpy())  # To XGBoost an absent cell is not a zero.
        return X.to_numpy() if self.held_as == "array" else X

    def _answers(self, rows: pd.DataFrame) -> dict[str, Any]:
        names = [f"probability_{c}" for c in self.model.classes_] if self.probabilities else []
        if rows.empty:
            return {name: np.empty(0) for name in ("prediction", *names)}
        X = self._as_in_training(rows)
        answers = {"prediction": np.ravel(self.model.predict(X))}
        if self.probabilities:
            answers.update(zip(names, self.model.predict_proba(X).T, strict=True))
        return answers

    def __dask_tokenize__(self) -> int:
        return id(self)  # Or Dask would pickle the whole model to name each graph.


def _predict_partitions(model: Any, batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """`model.predict` turns a frame into a frame. The results come in the order of the input."""
    partitions = (
        batch.iloc[start : start + PARTITION_ROWS]
        for batch in batches
        for start in range(0, len(batch), PARTITION_ROWS)
    )
    done, meta = 0, None
    for partition in partitions:
        if done >= SMALL_INPUT_ROWS:
            yield from _on_all_cores(model, chain([partition], partitions), meta)
            return
        yield (result := model.predict(partition))
        done, meta = done + len(result), result.iloc[:0]


def _on_all_cores(
    model: Any, partitions: Iterator[pd.DataFrame], meta: pd.DataFrame
) -> Iterator[pd.DataFrame]:
    import dask
    import dask.dataframe as dd
    from dask.delayed import delayed
    from dask_ml.wrappers import ParallelPostFit

    parallel, cores = ParallelPostFit(model, predict_meta=meta), joblib.cpu_count()
    # OpenMP's limit belongs to each thread, and that of BLAS to the process.
    pool = ThreadPoolExecutor(cores, initializer=threadpool_limits, initargs=(1, "openmp"))
    with pool, threadpool_limits(1, "blas"):
        while window := list(islice(partitions, 2 * cores)):
            with dask.config.set({"dataframe.convert-string": False}):
                parts = [delayed(partition, traverse=False) for partition in window]
                frame = dd.from_delayed(parts, meta=window[0].iloc[:0], verify_meta=False)
                result = parallel.predict(frame).compute(scheduler="threads", pool=pool)
            yield result
