"""Makes an estimator as written ready for the data: encoded, wrapped where needed, and seeded."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from crossfold.data.dataset import Dataset
from crossfold.errors import InputError
from crossfold.imports import Key
from crossfold.models.candidates import Model
from crossfold.models.columns import ColumnKinds, Steps, encoding_for
from crossfold.models.estimators import library_of, parameters_of, set_seeds
from crossfold.models.variants import Variant
from crossfold.spec.schema import ModelSpec
from crossfold_workers.pipelines import is_pipeline, is_resampler, leaves, walk
from crossfold_workers.wrappers import (
    STOPPING_PARAMETERS,
    EarlyStopping,
    EncodedLabels,
    Resampler,
    ResamplingPipeline,
)


@dataclass(frozen=True)
class AssembledModel:
    """A model that is ready to fit, and notes on what was added to it."""

    model: Model
    real_names: Mapping[str, str]
    """A dimension's name as written -> its name in the assembled estimator."""
    notes: tuple[str, ...]


def assemble(
    name: str,
    written: ModelSpec,
    variant: Variant,
    dataset: Dataset,
    columns: ColumnKinds,
    seed: int,
) -> AssembledModel:
    key = ("models", name)
    original = dict(leaves(variant.value))
    _check_steps(list(original.values()), dataset, key)
    final_prefix, final = next(reversed(original.items()))
    steps = _flat_steps(variant.value)
    notes: tuple[str, ...] = ()
    if steps is not None:
        steps, notes = _encoded(steps, written, columns, key)
    searched = {name.removeprefix(final_prefix) for name in variant.dimensions}
    stops = _stops_early(final, searched)
    estimator = variant.value if steps is None else _wrapped(steps, dataset, stops)
    set_seeds(estimator, seed)
    real_names = _real_names(variant, estimator, key)
    arguments = _arguments(estimator, list(original.values()), dataset, key)
    model = Model(name, estimator, arguments, written.threads, written.resources)
    return AssembledModel(model, real_names, notes)


def _check_steps(steps: list[Any], dataset: Dataset, key: Key) -> None:
    if not steps or not all(hasattr(steps[-1], method) for method in ("fit", "predict")):
        last = type(steps[-1]).__name__ if steps else "passthrough"
        raise InputError(f"A model must end in an estimator that predicts, not in {last}.", key)
    *transformers, final = steps
    for step in transformers:
        if not hasattr(step, "transform") and not is_resampler(step):
            raise InputError(
                f"{type(step).__name__} has no transform or fit_resample, so it can only be the "
                "last step.",
                key,
            )
    wrong = "regressor" if dataset.task == "classification" else "classifier"
    if hasattr(final, "get_params") and _type_of(final) == wrong:
        other = "regression" if dataset.task == "classification" else "classification"
        raise InputError(
            f"{type(final).__name__} is a {wrong}, and {dataset.target} is read as a target for "
            f"{dataset.task}.",
            key,
            fix=f"Use another estimator, or set `task: {other}` under data.",
            section="data",
        )


def _type_of(estimator: Any) -> str | None:
    try:
        return get_tags(estimator).estimator_type  # type: ignore[no-any-return]
    except AttributeError:
        return None


def _flat_steps(estimator: Any) -> Steps | None:
    """The steps of nested pipelines in one list, or None for a subclass of Pipeline."""
    if is_pipeline(estimator) and not _is_plain_pipeline(estimator):
        return None
    return [(".".join(at) or "model", step) for at, step in walk(estimator, _is_plain_pipeline)]


def _is_plain_pipeline(estimator: Any) -> bool:
    is_known = is_pipeline(estimator) and library_of(estimator) in ("sklearn", "imblearn")
    return is_known or type(estimator) is ResamplingPipeline


def _is_own_resampler(step: Any) -> bool:
    return is_resampler(step) and library_of(step) != "imblearn"


def _encoded(
    steps: Steps, written: ModelSpec, columns: ColumnKinds, key: Key
) -> tuple[Steps, tuple[str, ...]]:
    """The steps with their encoding, and its notes. Leading own resamplers see the raw table."""
    own = [at for at, (_, step) in enumerate(steps) if _is_own_resampler(step)]
    start = next(at for at, (_, s) in enumerate(steps) if at not in own and any(leaves(s)))
    readers = [leaf for _, step in steps[start:] for _, leaf in leaves(step)]
    encoding = encoding_for(readers, written, columns, key)
    taken = {name for name, _ in steps}
    front = [(_unused(name, taken), step) for name, step in encoding.steps]
    if own and own[-1] > start and columns.is_table:
        for _, step in [*front, *steps[start : own[-1]]]:
            if hasattr(step, "set_output"):  # Keeps the index by which rows are looked up.
                step.set_output(transform="pandas")
    return [*steps[:start], *front, *steps[start:]], tuple(encoding.notes)


def _unused(name: str, taken: Collection[str]) -> str:
    return _unused(f"auto_{name}", taken) if name in taken else name


def _stops_early(final: Any, searched: Collection[str]) -> bool:
    if library_of(final) not in ("xgboost", "lightgbm"):
        return False
    params = final.get_params()
    return any(params.get(name) or name in searched for name in STOPPING_PARAMETERS)


def _wrapped(steps: Steps, dataset: Dataset, stops: bool) -> Any:
    *front, (name, final) = steps
    # LightGBM takes any labels, except in a stopping set.
    if (library_of(final) == "xgboost" or stops) and dataset.task == "classification":
        classes = np.unique(dataset.y)
        if classes.dtype.kind not in "iu" or classes.tolist() != list(range(len(classes))):
            final = EncodedLabels(final)
    if stops:
        # The stopping set is cut before any resampler, so that it holds no copy of a training row.
        cut = next((at for at, (_, s) in enumerate(front) if is_resampler(s)), len(front))
        final = EarlyStopping(_joined([*front[cut:], (name, final)]), dataset.time is not None)
        front = front[:cut]
    return _joined([*front, (name, final)])


def _joined(steps: Steps) -> Any:
    if len(steps) == 1:
        return steps[0][1]
    resamplers = [step for _, step in steps if is_resampler(step)]
    if any(map(_is_own_resampler, resamplers)):
        return ResamplingPipeline([(name, _cloneable(step)) for name, step in steps])
    if resamplers:
        from imblearn.pipeline import Pipeline as ImbalancedPipeline

        return ImbalancedPipeline(steps)
    return Pipeline(steps)


def _cloneable(step: Any) -> Any:
    return Resampler(step) if is_resampler(step) and not hasattr(step, "get_params") else step


def _real_names(variant: Variant, estimator: Any, key: Key) -> dict[str, str]:
    """Each dimension's name in `estimator`. Its steps were not copied, so identity finds them."""
    places = {id(part): f"{name}__" for name, part in parameters_of(estimator).items()}
    places[id(estimator)] = ""
    params = parameters_of(variant.value)
    names = {}
    for name in variant.dimensions:
        owner, _, last = name.rpartition("__")
        place = places.get(id(params[owner] if owner else variant.value))
        if place is None:
            raise InputError(
                f"{name} cannot be searched here.", key, fix="List the alternatives under `steps`."
            )
        names[name] = place + last
    return names


def _arguments(estimator: Any, steps: list[Any], dataset: Dataset, key: Key) -> dict[str, str]:
    prefix, outer_final = list(leaves(estimator))[-1]
    arguments = {}
    if isinstance(outer_final, EarlyStopping) and dataset.groups is not None:
        arguments[f"{prefix}groups"] = "groups"
    if dataset.weights is not None:
        _check_weights(steps, key)
        arguments[f"{prefix}sample_weight"] = "weights"
    return arguments


def _check_weights(steps: list[Any], key: Key) -> None:
    accepted = signature(steps[-1].fit).parameters
    takes_any = any(p.kind is Parameter.VAR_KEYWORD for p in accepted.values())
    if resampler := next(filter(is_resampler, steps), None):
        problem = f"{type(resampler).__name__} changes the rows, and their weights cannot follow"
    elif "sample_weight" not in accepted and not takes_any:
        problem = f"{type(steps[-1]).__name__} cannot be fitted with weights"
    else:
        return
    raise InputError(f"{problem}.", key, fix="Remove it, or `weights` under data.", section="data")
