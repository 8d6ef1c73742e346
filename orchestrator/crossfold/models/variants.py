"""Expands a model as written into estimators with a grid each.

Alternatives for a step, estimators as grid values and lists of grids all become variants. What is
left in a variant's grid are plain values, so each estimator can be checked and prepared by itself.
"""

import re
from ast import literal_eval
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from inspect import Parameter
from itertools import product
from math import isfinite, prod
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from crossfold.errors import InputError
from crossfold.imports import Key
from crossfold.models import estimators
from crossfold.spec.dimensions import Choice, Dimension, Range, check_variants, read_dimension
from crossfold.spec.schema import EstimatorSpec, validate

_ESTIMATOR_SLOT = re.compile(r"(^|_)(estimator|classifier|regressor|transformer)$")
_NAMED_LISTS = ("steps", "estimators", "transformers", "transformer_list")
_KEYWORDS = ("passthrough", "drop")


@dataclass(frozen=True)
class Variant:
    """One estimator among those that a model as written stands for, with its own grid."""

    value: Any
    """The estimator or, while one is being put together, the value of one of its parameters."""
    shown: Mapping[str, Any] = field(default_factory=dict)
    """The choices that set it apart from the other variants."""
    dimensions: Mapping[str, Dimension] = field(default_factory=dict)


def expand(spec: EstimatorSpec, key: Key, exhaustive: bool) -> list[Variant]:
    if spec.estimator == "passthrough":
        return [Variant("passthrough")]
    if not spec.estimator and not spec.steps:
        raise InputError("This entry needs an `estimator`, or `steps`.", key)
    variants: list[Variant] = []
    for at, grid in enumerate(spec.grid or [{}]):
        variants += _Expansion(spec, key, exhaustive).variants(grid, (*key, "grid", at))
        check_variants(len(variants), key)
    return variants


@dataclass(frozen=True)
class _Expansion:
    """Expands one entry of a spec, and the entries inside it, into variants."""

    spec: EstimatorSpec
    key: Key
    exhaustive: bool
    """Whether the search needs every dimension to be finite."""

    def variants(self, grid: Mapping[str, Any], grid_key: Key) -> Iterator[Variant]:
        spec = self.spec
        maker = spec.estimator and estimators.find_object(spec.estimator, (*self.key, "estimator"))
        keys = {name: (*self.key, "params", name) for name in spec.params}
        keys |= {name: (*grid_key, name) for name in grid}
        options = {name: self._step_options(name) for name in spec.steps if name not in grid}
        for name, value in spec.params.items():
            options[name] = self._options(name, self._spelled_out(name, value), keys[name])
        free = {}
        for name, entry in grid.items():
            dimension = self._read(name, entry, keys[name])
            if self._shapes_estimator(maker, name, dimension):
                options[name] = self._alternatives(name, dimension, keys[name])
            else:
                free[name] = dimension
        check_variants(prod(map(len, options.values())), self.key)
        for chosen in product(*options.values()):
            parts = zip(options, chosen, strict=True)
            made = self._make(maker, {name: clone(v.value, safe=False) for name, v in parts}, keys)
            own = {name: self._fitted_to(made, name, d, keys[name]) for name, d in free.items()}
            yield Variant(
                made,
                {name: value for part in chosen for name, value in part.shown.items()},
                {name: d for part in chosen for name, d in part.dimensions.items()} | own,
            )

    def _make(self, maker: Any, values: dict[str, Any], keys: Mapping[str, Key]) -> Any:
        if maker:
            return estimators.construct(maker, values, keys, (*self.key, "estimator"))
        steps = [(name, values.pop(name)) for name in self.spec.steps]
        return estimators.configure(Pipeline(steps), values, keys)

    def _spelled_out(self, name: str, value: Any) -> Any:
        return spelled_out(name, value, is_step=name in self.spec.steps)

    def _read(self, name: str, entry: Any, key: Key) -> Dimension:
        dimension = read_dimension(entry, key)
        if isinstance(dimension, Choice):
            values = [self._spelled_out(name, value) for value in dimension.values]
            return Choice(values, [shown(value) for value in values])
        if self.exhaustive and dimension.size is None:
            raise InputError(
                f"A grid search needs the number of points in the range for {name}.",
                key,
                fix="Add `n: 5`, or sample it with search: {kind: random}, or with n_iter in a "
                "race.",
            )
        return dimension

    def _shapes_estimator(self, maker: Any, name: str, dimension: Dimension) -> bool:
        """Whether the estimator has to be made anew for each value, as set_params will not do."""
        values = dimension.values if isinstance(dimension, Choice) else ()
        if holds_estimator(values) or "passthrough" in values:
            return True
        if isinstance(maker, type) and not hasattr(maker, "set_params"):
            return True
        if argument := callable(maker) and estimators.arguments_of(maker).get(name):
            return not hasattr(maker, "set_params") or argument.default is Parameter.empty
        return name in self.spec.steps

    def _step_options(self, name: str) -> list[Variant]:
        alternatives = self.spec.steps[name]
        options = []
        for at, step in enumerate(alternatives):
            label = {name: shown(step.model_dump(exclude_defaults=True))}
            for variant in expand(step, (*self.key, "steps", name, at), self.exhaustive):
                options.append(_inside(name, variant, label if len(alternatives) > 1 else {}))
        return options

    def _alternatives(self, name: str, dimension: Dimension, key: Key) -> list[Variant]:
        if dimension.size is None:
            raise InputError(
                f"{name} is an argument of your own code, so its values must be listed.",
                key,
                fix="Add `n: 5` to the range.",
            )
        check_variants(dimension.size, key)
        points = range(dimension.size)
        values: Sequence[Any] = (
            [*map(dimension.point, points)] if isinstance(dimension, Range) else dimension.values
        )
        return [
            replace(option, shown={name: shown(value), **option.shown})
            for at, value in enumerate(values)
            for option in self._options(name, value, (*key, at))
        ]

    def _options(self, name: str, value: Any, key: Key) -> list[Variant]:
        if not describes_estimator(value):
            return [Variant(self._build(value, key))]
        nested = expand(validate(EstimatorSpec, value, key), key, self.exhaustive)
        return [_inside(name, variant, {}) for variant in nested]

    def _fitted_to(self, estimator: Any, name: str, dimension: Dimension, key: Key) -> Dimension:
        current = estimators.current_value(estimator, name, key)
        if isinstance(dimension, Range):
            return dimension
        values = [estimators.like(current, self._build(value, key)) for value in dimension.values]
        return Choice(values, dimension.shown)

    def _build(self, value: Any, key: Key) -> Any:
        if describes_estimator(value):
            variant, *others = expand(validate(EstimatorSpec, value, key), key, self.exhaustive)
            if others or variant.dimensions:
                raise InputError(
                    "An estimator inside a list cannot have its own grid.",
                    key,
                    fix="Put its parameters in the outer grid, as name__parameter.",
                )
            return variant.value
        if isinstance(value, Mapping):
            if set(value) == {"import"}:
                return estimators.find_object(str(value["import"]), key)
            return {name: self._build(item, (*key, name)) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(self._build(item, (*key, at)) for at, item in enumerate(value))
        return read_text(value, key) if isinstance(value, str) else value


def _inside(name: str, variant: Variant, label: Mapping[str, Any]) -> Variant:
    return Variant(
        variant.value,
        {**label, **{f"{name}__{inner}": value for inner, value in variant.shown.items()}},
        {f"{name}__{inner}": dimension for inner, dimension in variant.dimensions.items()},
    )


def spelled_out(name: str, value: Any, is_step: bool = False) -> Any:
    """`value`, with each bare name of an estimator or function in it written in the long form."""
    if isinstance(value, list | tuple) and name.rpartition("__")[2] in _NAMED_LISTS:
        return [
            (item[0], spelled_out("", item[1], is_step=True), *item[2:])
            if isinstance(item, list | tuple) and len(item) > 1
            else item
            for item in value
        ]
    if not isinstance(value, str) or value in _KEYWORDS:
        return value
    is_class = value.replace(":", ".").rpartition(".")[2][:1].isupper()
    if name.endswith("func") or (estimators.is_library_name(value) and not is_class):
        return {"import": value}
    if is_step or estimators.is_library_name(value) or (is_class and _ESTIMATOR_SLOT.search(name)):
        return {"estimator": value}
    return value


def describes_estimator(value: Any) -> bool:
    return isinstance(value, Mapping) and ("estimator" in value or "steps" in value)


def holds_estimator(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(holds_estimator, value))
    return describes_estimator(value)


def read_text(text: str, key: Key) -> Any:
    """The text, or the tuple that it spells. Refuses a tuple that YAML split at its comma."""
    if re.fullmatch(r"\([\d\s,.]*,[\d\s,.]*\)", text):
        try:
            return literal_eval(text)
        except SyntaxError:
            return text
    if re.fullmatch(r"\([\d\s.]+", text):
        raise InputError(
            f"YAML has no tuples, and split this one after {text!r}.",
            key,
            fix="Use square brackets, as in [[1, 1], [1, 2]].",
        )
    return text


def shown(value: Any) -> Any:
    """A parameter's value as summaries show it, ready for JSON."""
    if describes_estimator(value):
        name = str(value.get("estimator") or "Pipeline").replace(":", ".").rpartition(".")[2]
        settings = {**(value.get("steps") or {}), **(value.get("params") or {})}
        inside = ", ".join(f"{k}={shown(v)}" for k, v in settings.items())
        return f"{name}({inside})" if inside else name
    if isinstance(value, Mapping):
        if set(value) == {"import"}:
            return value["import"]
        return {str(name): shown(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [shown(item) for item in value]
    is_plain = value is None or isinstance(value, str | int)
    return value if is_plain or (isinstance(value, float) and isfinite(value)) else str(value)
