"""Sorts a table's columns by what a model needs done to them, and makes the steps that do it.

The target is never looked at. The steps are made of scikit-learn, skrub and pandas alone, so that a
saved model needs no other library.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types
from scipy.sparse import issparse
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
)
from sklearn.utils import get_tags

from crossfold.errors import InputError
from crossfold.imports import Key
from crossfold.models.estimators import library_of, parameters_of
from crossfold.spec.schema import ModelSpec
from crossfold_workers.job import Fold
from crossfold_workers.pipelines import is_resampler, leaves

_FEW_CATEGORIES = 40
_ROWS_PER_CATEGORY = 20
_ROWS_EXAMINED = 1000

Steps = list[tuple[str, Any]]

_MAX_ONE_HOT = 100
_TREES = ("DecisionTree", "ExtraTree", "RandomForest", "GradientBoosting", "XGB", "LGBM")
_ENCODERS = ("ColumnTransformer", "FunctionTransformer", "SMOTEN")
_NUMERIC_LIBRARIES = ("sklearn", "imblearn")
_REFUSED_IN_NAMES = {"xgboost": re.compile(r"[\[\]<]"), "lightgbm": re.compile(r'[\[\]{}":,]')}


@dataclass(frozen=True)
class ColumnKinds:
    """A table's columns by kind. An array or sparse matrix has only `width` and `has_gaps`."""

    width: int
    has_gaps: bool
    """Among the numbers."""
    has_scarce: bool = False
    """Whether a column of numbers or dates may have no value in some training fold."""
    is_table: bool = True
    is_sparse: bool = False
    numbers: tuple[str, ...] = ()
    with_gaps: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    by_name: bool = False
    """Whether a model must pick its columns by name, as it may be given others."""

    @property
    def all_numeric(self) -> bool:
        return not (self.categories or self.texts or self.dates)

    @property
    def lone_text(self) -> str | None:
        return self.texts[0] if self.width == 1 and self.texts else None


def sort_columns(X: Any, left_out: Collection[str] = (), folds: Sequence[Fold] = ()) -> ColumnKinds:
    if not isinstance(X, pd.DataFrame):
        values = X.data if issparse(X) else X
        has_gaps = values.dtype.kind == "f" and bool(np.isnan(values).any())
        scarce = has_gaps and not issparse(X) and _has_scarce(np.isnan(X), folds)
        return ColumnKinds(X.shape[1], has_gaps, scarce, is_table=False, is_sparse=issparse(X))
    kinds: dict[str, list[str]] = {}
    for name, dtype in X.dtypes.items():
        if name not in left_out:
            kinds.setdefault(_kind(X, name, dtype), []).append(name)
    gaps = (is_gap := X.isna()).any()
    gappy = [name for kind in ("numbers", "dates") for name in kinds.get(kind, []) if gaps[name]]
    scarce = bool(gappy) and _has_scarce(is_gap[gappy].to_numpy(bool), folds)
    with_gaps = tuple(name for name in kinds.get("numbers", []) if gaps[name])
    found: dict[str, Any] = {kind: tuple(names) for kind, names in kinds.items()}
    width = X.shape[1] - len(left_out)
    return ColumnKinds(
        width, bool(with_gaps), scarce, with_gaps=with_gaps, left_out=tuple(left_out), **found
    )


def _has_scarce(is_gap: NDArray[np.bool_], folds: Sequence[Fold]) -> bool:
    """Whether a column is mostly empty in a training fold, of which halving fits only a part."""
    samples = (is_gap[fold.train[:: 1 + len(fold.train) // _ROWS_EXAMINED]] for fold in folds)
    return any((2 * gaps.sum(axis=0) > len(gaps)).any() for gaps in chain([is_gap], samples))


def _kind(X: pd.DataFrame, name: str, dtype: Any) -> str:
    if types.is_bool_dtype(dtype):
        return "categories" if X[name].hasnans else "flags"
    if types.is_numeric_dtype(dtype):
        return "numbers"
    if types.is_datetime64_any_dtype(dtype):
        return "dates"
    column = X[name].dropna()
    distinct = column.nunique()
    is_text = distinct > max(_FEW_CATEGORIES, len(column) / _ROWS_PER_CATEGORY)
    return "texts" if is_text and types.is_string_dtype(column) else "categories"


def constant_columns(X: Any) -> list[str]:
    """Those with one value, unless all are so."""
    if not isinstance(X, pd.DataFrame):
        return []
    names = [str(name) for name, column in X.items() if column.nunique(dropna=False) == 1]
    return names if len(names) < X.shape[1] else []


@dataclass(frozen=True)
class EncodingSteps:
    """The steps that go in front of a model, and notes that say what they do."""

    steps: Steps
    notes: Sequence[str] = ()


def encoding_for(
    steps: Sequence[Any], model: ModelSpec, columns: ColumnKinds, key: Key
) -> EncodingSteps:
    """What goes in front of `steps`, which are the model's from the first that reads columns."""
    if model.encode is False:
        return EncodingSteps([])
    if model.encode is None and not model.scale:
        if _reads_text(steps[0]):
            return _lone_text(steps[0], columns, key)
        if _handles_columns(steps):
            return EncodingSteps([])
    survives = _survives_gaps(steps)
    # Histogram boosting takes gaps, but fails on a column that has no value in a training fold.
    is_histogram = "HistGradientBoosting" in type(steps[-1]).__name__
    mark = survives and is_histogram and columns.has_scarce and not any(map(_is_imputer, steps))
    impute = mark or not survives
    is_ready = columns.all_numeric and not columns.by_name and not (impute and columns.has_gaps)
    if is_ready and not (model.scale or model.encode or _refuses_names(steps, columns)):
        return EncodingSteps([])
    if columns.is_table:
        is_tree = len(steps) == 1 and any(name in type(steps[0]).__name__ for name in _TREES)
        return _table_encoding(columns, impute, mark, model.scale, is_tree)
    numbers = _numbers(impute, mark, model.scale, columns.is_sparse)
    notes = ["Gaps are filled with each column's median"] if impute and columns.has_gaps else []
    return EncodingSteps([(f"encode_{name}", step) for name, step in numbers.steps], notes)


def _refuses_names(steps: Sequence[Any], columns: ColumnKinds) -> bool:
    """Whether the step that gets the table would fail on a column's name. Encoding drops names."""
    first = next(step for step in steps if not is_resampler(step))
    libraries = set(map(library_of, [first, *parameters_of(first).values()]))
    patterns = (_REFUSED_IN_NAMES[name] for name in libraries & _REFUSED_IN_NAMES.keys())
    return any(p.search(str(n)) for p in patterns for n in (*columns.numbers, *columns.flags))


def _reads_text(step: Any) -> bool:
    return type(step).__module__ == "sklearn.feature_extraction.text" and hasattr(step, "analyzer")


def _is_imputer(step: Any) -> bool:
    return type(step).__name__.endswith("Imputer")


def _handles_columns(steps: Sequence[Any]) -> bool:
    first, name = steps[0], type(steps[0]).__name__
    if _is_imputer(first) and len(steps) > 1:
        takes_text = getattr(first, "strategy", None) in ("most_frequent", "constant")
        return takes_text and _handles_columns(steps[1:])
    if name in _ENCODERS or name.endswith("Encoder"):
        return True
    if getattr(first, "categorical_features", None) not in (None, "from_dtype"):
        return True
    for parts in ("transformer_list", "estimators"):
        if isinstance(named := getattr(first, parts, None), list):
            return any(_handles_inside(part[1]) for part in named)
    for part in ("estimator", "regressor"):
        if isinstance(inner := getattr(first, part, None), Pipeline):
            return _handles_inside(inner)
    # Only its author knows what the user's own transformer expects.
    return len(steps) > 1 and library_of(first) not in _NUMERIC_LIBRARIES


def _handles_inside(part: Any) -> bool:
    steps = [step for _, step in leaves(part)]
    return bool(steps) and _handles_columns(steps)


def _survives_gaps(steps: Sequence[Any]) -> bool:
    for step in steps:
        if _is_imputer(step):
            return True
        try:
            if not get_tags(step).input_tags.allow_nan:
                return False
        except AttributeError:  # A class that declares nothing.
            return False
    return True


def _lone_text(reader: Any, columns: ColumnKinds, key: Key) -> EncodingSteps:
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer

    names = [*columns.texts, *columns.categories]
    if columns.width != 1 or not names:
        raise InputError(
            f"{type(reader).__name__} reads one column of text, and the data has {columns.width} "
            f"columns, {len(names)} of them text.",
            key,
            fix="Name it in `features` under data, or begin with a ColumnTransformer.",
            section="data",
        )
    fill = SimpleImputer(strategy="constant", fill_value="", keep_empty_features=True)
    pick = ColumnTransformer([("text", fill, names)])
    return EncodingSteps([("encode", pick), ("encode_flat", FunctionTransformer(np.ravel))])


def _table_encoding(
    columns: ColumnKinds, impute: bool, mark: bool, scale: bool, is_tree: bool
) -> EncodingSteps:
    from sklearn.compose import ColumnTransformer

    parts: list[tuple[str, Any, Any]] = []
    if columns.numbers:
        parts.append(("numbers", _numbers(impute, mark, scale), list(columns.numbers)))
    if names := [*columns.flags, *columns.categories]:
        parts.append(("categories", _categories(is_tree), names))
    if columns.dates or columns.texts:
        from skrub import DatetimeEncoder, StringEncoder

        for at, name in enumerate(columns.dates):
            # For callers whose dates are still text. A guess could swap the day and the month.
            parse = FunctionTransformer(
                pd.to_datetime,
                feature_names_out="one-to-one",
                kw_args={"format": "ISO8601", "utc": True},
            )
            steps = [("parse", parse), ("parts", DatetimeEncoder(add_weekday=True))]
            # Seconds since 1970 would swamp every other column.
            steps += _numbers(impute, mark, scale or not is_tree).steps
            parts.append((f"date{at}", Pipeline(steps), name))
        parts += [(f"text{at}", StringEncoder(), name) for at, name in enumerate(columns.texts)]
    treated = {
        "Gaps are filled with the median in": columns.with_gaps if impute else (),
        "Numbered as categories:" if is_tree else "One-hot encoded:": columns.categories,
        "Split into year, month, day, hour and weekday:": columns.dates,
        "Encoded as text, by character n-grams:": columns.texts,
    }
    notes = [f"{how} {listed(names)}" for how, names in treated.items() if names]
    return EncodingSteps([("encode", ColumnTransformer(parts, sparse_threshold=0))], notes)


def _numbers(impute: bool, mark: bool, scale: bool, is_sparse: bool = False) -> Pipeline:
    """With `mark`, added columns say where the gaps were."""
    from sklearn.impute import SimpleImputer

    fill = SimpleImputer(strategy="median", keep_empty_features=True, add_indicator=mark)
    steps = [fill] if impute else []
    if scale:
        steps.append(MaxAbsScaler() if is_sparse else StandardScaler())
    # Unlike "passthrough", this gives plain floats whatever the columns' types.
    return make_pipeline(*steps or [StandardScaler(with_mean=False, with_std=False)])


def _categories(is_tree: bool) -> Any:
    if is_tree:
        return OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1
        )
    return OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=_MAX_ONE_HOT, sparse_output=False
    )


def listed(names: Sequence[str], most: int = 10) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more
