"""Settles which models a spec searches: its own or the default families, narrowed by options."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from crossfold.data.dataset import Dataset
from crossfold.errors import InputError, suggest
from crossfold.spec.columns import AN_ID, Columns, sort_columns, uninformative
from crossfold.spec.defaults import default_families
from crossfold.spec.estimators import parameters_of
from crossfold.spec.names import find_object
from crossfold.spec.schema import ModelSpec, Spec
from crossfold.spec.variants import expand


@dataclass(frozen=True)
class Selection:
    models: Mapping[str, ModelSpec]
    columns: Columns
    left_out: Mapping[str, list[str]]
    """A reason -> the columns left out for it."""

    @property
    def ids(self) -> list[str]:
        return self.left_out.get(AN_ID, [])


def select_models(spec: Spec, dataset: Dataset) -> Selection:
    has_chosen = bool(spec.models) or spec.data.features is not None
    reasons = {} if has_chosen else uninformative(dataset.X)
    columns = sort_columns(dataset.X, reasons)
    families, suitable = default_families(dataset, columns, spec.scoring)
    models = {
        name: _completed(name, spec, families) for name in spec.only or spec.models or suitable
    }
    for name in spec.grid:
        models = _with_entry(models, name, spec.grid)
    left_out: dict[str, list[str]] = {}
    for column, reason in reasons.items():
        left_out.setdefault(reason, []).append(column)
    return Selection(models, columns, left_out)


def _completed(name: str, spec: Spec, families: Mapping[str, ModelSpec]) -> ModelSpec:
    """A model that names no estimator takes it from its own name: a family's or a class's."""
    written = spec.models.get(name, ModelSpec())
    if written.estimator or written.steps:
        return written
    if family := families.get(name):
        changes = {field: getattr(written, field) for field in written.model_fields_set}
        settled = {*written.params, *map(_successor, written.params)}
        grids = [{k: v for k, v in g.items() if k not in settled} for g in family.grid]
        params = family.params | written.params
        return family.model_copy(update={"grid": tuple(grids), **changes, "params": params})
    if name in spec.models:
        try:
            find_object(name, ("models", name), families)
        except InputError as error:
            error.problem = f"The model {name!r} needs an `estimator`, or `steps`. {error.problem}"
            raise
    else:
        find_object(name, ("only",), [*spec.models, *families])
    return written.model_copy(update={"estimator": name})


def _with_entry(
    models: Mapping[str, ModelSpec], name: str, entries: Mapping[str, Any]
) -> dict[str, ModelSpec]:
    narrowed = {}
    known: list[str] = []
    for label, model in models.items():
        names = _parameters(label, model)
        known += names
        # Of several steps with the parameter, the last is the one that people mean.
        found = [name] if name in names else [n for n in names if n.endswith(f"__{name}")]
        if found:
            full, grids = found[-1], model.grid or ({},)
            if str(names[full]) == "deprecated" and _successor(name) not in entries:
                grids = tuple({k: v for k, v in g.items() if k != _successor(full)} for g in grids)
            grids = tuple({**grid, full: entries[name]} for grid in grids)
            narrowed[label] = model.model_copy(update={"grid": grids})
    if not narrowed:
        hint = suggest(name, [*(full.rpartition("__")[2] for full in known), *known])
        raise InputError(
            f"No model ({', '.join(models)}) has a parameter {name!r}.", ("grid", name), fix=hint
        )
    return {**models, **narrowed}


def _successor(name: str) -> str:
    """scikit-learn 1.10 replaces logistic regression's C with alpha, and refuses the pair."""
    return re.sub(r"(^|__)C$", r"\1alpha", name)


def _parameters(label: str, model: ModelSpec) -> dict[str, Any]:
    """Those that all of the model's alternatives have, with their values in the first."""
    variants = expand(model, ("models", label), exhaustive=False)
    first, *others = (parameters_of(variant.value) for variant in variants)
    shared = {name: first[name] for name in first if all(name in other for other in others)}
    written = [*model.params, *(model.grid or [{}])[0]]
    return shared | {name: None for name in written if name not in first}
