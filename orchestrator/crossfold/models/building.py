"""Builds the search that a spec describes for a data set, from its own or the default models."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from crossfold.data.dataset import Dataset
from crossfold.errors import InputError, suggest
from crossfold.models.assembly import assemble
from crossfold.models.columns import ColumnKinds, constant_columns, listed, sort_columns
from crossfold.models.defaults import default_models
from crossfold.models.estimators import find_object, parameters_of
from crossfold.models.space import Grid, SearchSpace
from crossfold.models.variants import expand
from crossfold.spec.dimensions import check_size
from crossfold.spec.schema import ModelSpec, Spec
from crossfold_workers.job import Fold


def build_search(spec: Spec, dataset: Dataset, folds: Sequence[Fold] = ()) -> SearchSpace:
    selection = select_models(spec, dataset, folds)
    grids: dict[str, list[Grid]] = {}
    treated: dict[str, dict[str, None]] = {}
    for name, written in selection.models.items():
        grids[name] = []
        for variant in expand(written, ("models", name), exhaustive=not spec.search.draws):
            made = assemble(name, written, variant, dataset, selection.columns, spec.seed)
            grids[name].append(Grid(made.model, variant.dimensions, made.real_names, variant.shown))
            for note in made.notes:
                treated.setdefault(note, {})[name] = None
    constants = selection.columns.left_out
    notes = [f"Left out as constant: {listed(constants)}."] if constants else []
    for note, names in treated.items():
        notes.append(
            f"{note}." if len(names) == len(grids) else f"{note} (for {listed([*names])})."
        )
    space = SearchSpace(grids, spec.search, spec.seed, tuple(notes), dataset.left_out_ids)
    check_size(space.size, 1)
    _check_simplest(spec.simplest, grids)
    return space


def _check_simplest(order: Sequence[str], grids: Mapping[str, Sequence[Grid]]) -> None:
    names = [name for own in grids.values() for g in own for name in [*g.dimensions, *g.fixed]]
    valid = dict.fromkeys(["model", *names, *(name.rpartition("__")[2] for name in names)])
    for at, entry in enumerate(order):
        if (name := entry.removeprefix("-")) not in valid:
            hint = suggest(name, valid)
            raise InputError(f"No model searches over {name!r}.", ("simplest", at), fix=hint)


@dataclass(frozen=True)
class SelectedModels:
    """The models to search, and the columns that they read."""

    models: Mapping[str, ModelSpec]
    columns: ColumnKinds


def select_models(spec: Spec, dataset: Dataset, folds: Sequence[Fold] = ()) -> SelectedModels:
    has_chosen = bool(spec.models) or spec.data.features is not None
    columns = sort_columns(dataset.X, [] if has_chosen else constant_columns(dataset.X), folds)
    columns = replace(columns, by_name=bool(columns.left_out) or dataset.is_narrowed)
    defaults, suitable = default_models(dataset, columns, spec.scoring)
    models = {
        name: _completed(name, spec, defaults) for name in spec.only or spec.models or suitable
    }
    for name in spec.grid:
        models = _with_entry(models, name, spec.grid)
    return SelectedModels(models, columns)


def _completed(name: str, spec: Spec, defaults: Mapping[str, ModelSpec]) -> ModelSpec:
    """The model with its estimator, which by default is the one that its own name stands for."""
    written = spec.models.get(name, ModelSpec())
    if written.estimator or written.steps:
        return written
    if default := defaults.get(name):
        changes = {field: getattr(written, field) for field in written.model_fields_set}
        settled = {*written.params, *map(_successor, written.params)}
        grids = [{k: v for k, v in g.items() if k not in settled} for g in default.grid]
        params = default.params | written.params
        return default.model_copy(update={"grid": tuple(grids), **changes, "params": params})
    if name in spec.models:
        try:
            find_object(name, ("models", name), defaults)
        except InputError as error:
            error.problem = f"The model {name!r} needs an `estimator`, or `steps`. {error.problem}"
            raise
    else:
        find_object(name, ("only",), [*spec.models, *defaults])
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
    """The name that replaces `name`: scikit-learn 1.10 has alpha for logistic regression's C."""
    return re.sub(r"(^|__)C$", r"\1alpha", name)


def _parameters(label: str, model: ModelSpec) -> dict[str, Any]:
    """The parameters that all of the model's alternatives have, with their values in the first."""
    variants = expand(model, ("models", label), exhaustive=False)
    first, *others = (parameters_of(variant.value) for variant in variants)
    shared = {name: first[name] for name in first if all(name in other for other in others)}
    written = [*model.params, *(model.grid or [{}])[0]]
    return shared | {name: None for name in written if name not in first}
