"""Which columns the user's own pipelines need, so that no safeguard takes them away."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from crossfold.models.estimators import library_of, parameters_of
from crossfold.models.variants import expand
from crossfold.spec.dimensions import Choice
from crossfold.spec.schema import ModelSpec, Spec

_LIBRARIES = ("sklearn", "imblearn", "skrub")
_BY_COLUMN = (
    "categorical_features",
    "categorical_feature",
    "cat_features",
    "feature_types",
    "interaction_constraints",
    "interaction_cst",
    "monotone_constraints",
    "monotonic_cst",
)


def columns_in_use(spec: Spec, columns: Collection[str]) -> set[str]:
    """Those that a model names. All of them if it needs the table as it is, or may do so."""
    models = {name: spec.models.get(name, ModelSpec()) for name in spec.only or spec.models}
    named: set[str] = set()
    for name, model in models.items():
        if not model.estimator and not model.steps:
            if ":" not in name and not model.params:
                continue
            model = model.model_copy(update={"estimator": name}) if ":" in name else model
        for key, value in _parameters(name, model):
            if _hides_its_columns(key.rpartition("__")[2], value):
                return set(columns)
            named.update(item for item in _items(value) if isinstance(item, str))
    return named & set(columns)


def _parameters(name: str, model: ModelSpec) -> Iterator[tuple[str, Any]]:
    """The parameters that can hold columns, with each value that they take."""
    if not model.estimator and not model.steps:
        yield from model.params.items()
        return
    for variant in expand(model, ("models", name), exhaustive=False):
        for key, value in parameters_of(variant.value).items():
            if key.rpartition("__")[2] in ("transformers", "transformer_list"):
                # A part's own name is no column.
                value = [part[2:] for part in value]
            if key.rpartition("__")[2] != "steps":
                yield key, value
        for key, dimension in variant.dimensions.items():
            if isinstance(dimension, Choice):
                yield from ((key, value) for value in dimension.shown)


def _hides_its_columns(name: str, value: Any) -> bool:
    if name == "transformers":
        return any(isinstance(item, int | np.integer | np.bool_ | slice) for item in _items(value))
    if name in _BY_COLUMN:
        return value is not None and not isinstance(value, str)
    if name == "func":
        return value is not None and not isinstance(value, np.ufunc)
    transforms = hasattr(value, "transform") and not hasattr(value, "predict")
    return transforms and library_of(value) not in _LIBRARIES


def _items(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        value = list(value.items())
    if isinstance(value, Collection) and not isinstance(value, str) and np.iterable(value):
        for item in value:
            yield from _items(item)
    else:
        yield value
