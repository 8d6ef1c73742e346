"""What is kept of a fold's predictions, and how it is read back."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from crossfold_workers.job import Metric
from crossfold_workers.scoring.formulas import FORMULAS, METHODS
from crossfold_workers.scoring.formulas import Array as Array
from crossfold_workers.scoring.predictor import Predictor, recorded, without_model

Kept = Mapping[str, Array]
"""Method of the model -> its answer for the test rows.

`predict` holds numbers, or positions in the classes. `predict_proba` and `decision_function`
have a column for each class, or one dimension for the last of two classes.
"""

_CONTINUOUS = ("decision_function", "predict_proba")


@dataclass(frozen=True, eq=False)
class KeepPredictions:
    """Keeps a model's predictions for the test rows, as compact arrays."""

    classes: Array | None
    """Sorted, as by `np.unique`. None for regression."""
    metrics: Sequence[Metric]
    pooled: bool = False
    """Whether all metrics will be scored from what is kept, so that all need their response."""
    curve: bool = False
    """Whether two classes get a response for a ROC curve, even if no metric needs one."""

    @cached_property
    def _wanted(self) -> list[tuple[str, ...]]:
        is_binary = self.classes is not None and len(self.classes) == 2
        served = self.metrics if is_binary or self.pooled else self.metrics[:1]
        wanted = [response_methods(metric) for metric in served]
        return [_CONTINUOUS[::-1]] if self.curve and is_binary and not any(wanted) else wanted

    def __call__(self, model: Predictor, X: Any) -> dict[str, Array]:
        methods = {"predict"}
        if self.classes is not None:
            for wanted in self._wanted:
                methods.add(next((name for name in wanted if hasattr(model, name)), "predict"))
        kept = {}
        for method in sorted(methods):
            # Scoring has reported any failure that matters; the rest only costs this array.
            with suppress(Exception):
                kept[method] = self._compact(model, method, np.asarray(getattr(model, method)(X)))
        return kept

    def _compact(self, model: Predictor, method: str, answer: Array) -> Array:
        classes = self.classes
        if classes is None:
            return np.array(answer.reshape(len(answer)), dtype=np.float64)
        if method == "predict":
            codes = class_codes(classes, answer.reshape(len(answer)))
            return codes.astype(np.min_scalar_type(len(classes) - 1))
        columns = class_codes(classes, np.asarray(model.classes_))
        if answer.ndim == 1:
            answer = np.column_stack([-answer, answer])
        absent = 0 if method == "predict_proba" else np.nan
        dtype = np.result_type(answer, np.float32)
        aligned = np.full((len(answer), len(classes)), absent, dtype)
        aligned[:, columns] = answer
        return aligned[:, 1].copy() if len(classes) == 2 else aligned


def class_codes(classes: Array, labels: Array) -> Array:
    codes = np.minimum(classes.searchsorted(labels), len(classes) - 1)
    if not np.array_equal(classes[codes], labels):
        raise ValueError("Some labels are not among the classes.")
    return np.asarray(codes)


def for_each_class(method: str, response: Array) -> Array:
    """A kept response with a column for each class, also where there are two."""
    if response.ndim == 2:
        return response
    return np.column_stack([1 - response if method == "predict_proba" else -response, response])


def replay(kept: Kept, classes: Array | None) -> Predictor:
    """A stand-in for the model that made the kept predictions."""
    answers = dict(kept)
    if "predict" in kept and classes is not None:
        answers["predict"] = classes[kept["predict"]]
    if "predict_proba" in kept:
        answers["predict_proba"] = for_each_class("predict_proba", kept["predict_proba"])
    return recorded(answers, classes)


def prediction_columns(kept: Kept, classes: Array | None) -> dict[str, Array]:
    """Kept arrays as named columns, with the original labels."""
    columns = {}
    if "predict" in kept:
        columns["prediction"] = kept["predict"] if classes is None else classes[kept["predict"]]
    for method, prefix in (("predict_proba", "probability"), ("decision_function", "decision")):
        if method in kept and classes is not None:
            names = (f"{prefix}_{label}" for label in classes)
            columns.update(zip(names, for_each_class(method, kept[method]).T, strict=True))
    return columns


class Answer(NamedTuple):
    """What one method of a model gave, and the model's classes."""

    predictions: Any
    classes: Any


@dataclass(frozen=True)
class KeepAnswer:
    """Keeps what one method of the model gives, as it is: an array, a list or a sparse matrix."""

    method: str
    storable: bool
    """A store takes only arrays of numbers, so for it the answer becomes the bytes of JSON."""

    def __call__(self, model: Predictor, X: Any) -> Any:
        predictions = getattr(model, self.method)(X)
        classes = None if self.method == "predict" else getattr(model, "classes_", None)
        if not self.storable:
            return Answer(predictions, classes)
        text = json.dumps([predictions, classes], default=_describe_array)
        return {"json": np.frombuffer(text.encode(), np.uint8)}

    def read(self, kept: Any) -> Answer:
        if not self.storable:
            return Answer(*kept)
        return Answer(*json.loads(kept["json"].tobytes(), object_hook=_rebuild_array))


def _describe_array(array: Any) -> Any:
    if isinstance(array, np.generic):
        return array.item()
    if sparse.issparse(array):
        cells = array.tocoo()
        parts = [cells.data, [cells.row, cells.col]]
        return {"sparse": type(array).__name__, "parts": parts, "shape": array.shape}
    return {"dtype": np.asarray(array).dtype.str, "values": np.asarray(array).tolist()}


def _rebuild_array(described: dict[str, Any]) -> Any:
    if "sparse" not in described:
        return np.array(described["values"], described["dtype"])
    cells = sparse.coo_array(tuple(described["parts"]), shape=tuple(described["shape"]))
    return getattr(sparse, described["sparse"])(cells)


class _Asked(Exception):
    """Raised with the name of the method that a scorer has called."""


def _announce(method: str, X: Any) -> None:
    raise _Asked(method)


def response_methods(metric: Metric) -> tuple[str, ...]:
    """The continuous responses that a metric can use, the preferred one first."""
    if metric.formula in FORMULAS:
        return tuple(m for m in METHODS[FORMULAS[metric.formula].reads] if m in _CONTINUOUS)
    if metric.scorer is None or metric.inspects_model:
        return ()
    # A scorer has no public attribute for this, so see what it asks a model for.
    asked: list[str] = []
    with suppress(AttributeError):
        for _ in _CONTINUOUS:
            try:
                metric.scorer(without_model({*_CONTINUOUS} - {*asked}, _announce), None, None)
            except _Asked as question:
                asked.append(str(question))
    return tuple(asked)
