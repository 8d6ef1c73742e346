"""The keys of a spec, and their validation, which words the first problem for the user.

A key's description is its help in the JSON Schema and in `crossfold init`. It is not a docstring,
as pydantic would search the source for those at every start.
"""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from crossfold.errors import InputError, nearest, suggest
from crossfold.imports import Key
from crossfold.spec.options import ClusterOptions, DataOptions, SchemeOptions, TestOptions

Section = TypeVar("Section", bound=BaseModel)

_SCIKIT_LEARN_KEYS = {"param_grid": "grid", "param_distributions": "grid", "random_state": "seed"}


def _as_names(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _by_name(models: Any) -> Any:
    """`models: [forest, SVC]` is short for a mapping with these keys and nothing under them."""
    names = _as_names(models)
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        return {name: {} for name in names}
    if isinstance(models, Mapping):
        return {name: {} if model is None else model for name, model in models.items()}
    return models


NameList = Annotated[
    tuple[str, ...],
    BeforeValidator(_as_names, json_schema_input_type=list[str | float] | str | float),
]


class _Section(BaseModel):
    """A part of a spec that may have a short form, and keys with nothing under them."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _read(cls, written: Any) -> Any:
        written = cls._written_out(written)
        if not isinstance(written, Mapping):
            return written
        # A key with nothing under it is as good as absent.
        return {k: v for k, v in written.items() if v is not None or k not in cls.model_fields}

    @classmethod
    def _written_out(cls, written: Any) -> Any:
        return written


class EstimatorSpec(_Section):
    """An estimator, or a pipeline in which each step has one or more alternatives."""

    estimator: str | None = Field(
        default=None, description="A class such as SVC or sklearn.svm.SVC, or module:object."
    )
    steps: dict[str, Annotated[tuple["EstimatorSpec", ...], BeforeValidator(as_list)]] = Field(
        default={}, description="A pipeline, in order. A list under a step holds its alternatives."
    )
    params: dict[str, Any] = Field(default={}, description="Fixed parameters.")
    grid: Annotated[tuple[dict[str, Any], ...], BeforeValidator(as_list)] = Field(
        default=(),
        description="Searched parameters, each a list or a range such as {log: [0.1, 100], n: 4}.",
    )

    @classmethod
    def _written_out(cls, written: Any) -> Any:
        if written is None or isinstance(written, str):
            return {"estimator": written or "passthrough"}
        return written

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.estimator and self.steps:
            raise ValueError("Give either estimator or steps, and make the estimator the last step")
        for name, alternatives in self.steps.items():
            if "__" in name or name in ("steps", "memory", "verbose", "transform_input"):
                raise ValueError(f"scikit-learn does not allow {name!r} as a step's name")
            if not alternatives:
                raise ValueError(f"The step {name!r} is an empty list. Name an estimator")
        return self


class ModelSpec(EstimatorSpec):
    """A model to search: an estimator or a pipeline, and what its fits need."""

    encode: bool | None = Field(
        default=None,
        description="Whether columns are encoded for the model. By default its first step decides.",
    )
    scale: bool = Field(default=False, description="Whether numeric columns are standardised.")
    threads: int | None = Field(
        default=None, ge=1, description="How many threads each fit may use."
    )
    resources: dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = Field(
        default={}, description="The Dask resources that each fit holds, such as a GPU."
    )


class SearchOptions(_Section):
    """The kind of search, and its settings."""

    kind: Literal["grid", "random", "race", "halving", "tpe"] = "grid"
    n_iter: int | None = Field(default=None, ge=1, description="How many candidates to draw.")
    resource: str = Field(
        default="rows",
        description="What halving gives less of at first: `rows`, or the name of a parameter.",
    )
    batch: int = Field(default=8, ge=1, description="How many candidates TPE proposes at a time.")

    @property
    def draws(self) -> int | None:
        """How many candidates to draw. None takes the whole grid."""
        return self.n_iter or {"random": 10, "tpe": 50}.get(self.kind)

    @classmethod
    def _written_out(cls, written: Any) -> Any:
        return {"kind": written} if isinstance(written, str) else written

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.kind == "grid" and self.n_iter:
            raise ValueError("A grid search tries every candidate. For n_iter, set kind: random")
        for key, kind in (("resource", "halving"), ("batch", "tpe")):
            if self.kind != kind and getattr(self, key) != SearchOptions.model_fields[key].default:
                raise ValueError(
                    f"A {self.kind} search has no {key}. Remove it, or set kind: {kind}"
                )
        return self


class Spec(_Section):
    """A whole search: its data, folds, metrics and models."""

    data: DataOptions = Field(
        description="The file and the roles of its columns. Name a column as `groups` if rows "
        "belong together, or as `time` if order matters."
    )
    test: TestOptions | None = Field(
        default=None,
        description="Rows that are set aside first. Only the winner is scored on them, once.",
    )
    cv: SchemeOptions | None = Field(
        default=None,
        description="How rows are split into folds. With no `cv` there are 5: by time if data has"
        " `time`, by group if it has `groups`, and stratified for classes. Make them "
        "resemble the gap between your data and the rows to predict.",
    )
    nested: SchemeOptions | None = Field(
        default=None, description="Outer folds, within each of which the whole search is repeated."
    )
    scoring: NameList = Field(
        default=(),
        description="Metrics, by scikit-learn's names or as module:object. The first one ranks.",
    )
    positive: str | bool | int | float | None = Field(
        default=None, description="The positive class, for f1, precision and the like."
    )
    seed: int = Field(
        default=0,
        ge=0,
        lt=2**32,
        description="The random_state of every splitter and estimator that has none.",
    )
    search: SearchOptions = Field(
        default=SearchOptions(),
        description="How candidates are tried: grid tries all. Quicker kinds are race, halving, "
        "random and tpe.",
    )
    select: Literal["best", "one-standard-error"] = Field(
        default="best", description="How the winner is picked."
    )
    simplest: NameList = Field(
        default=(),
        description='Parameters by which lower is simpler (higher, after a "-"), or `model` for '
        "their order.",
    )
    models: Annotated[dict[str, ModelSpec], BeforeValidator(_by_name)] = Field(
        default={},
        description="Models by name, or else the default ones. `params` are fixed and `grid` is "
        "searched, over lists or ranges: {log: [0.01, 10], n: 4}. Categories, text, "
        "dates and gaps are encoded inside each fold, and `scale: true` standardises "
        "the numbers there too.",
    )
    only: NameList = Field(default=(), description="The models to search, as --model names them.")
    grid: dict[str, Any] = Field(
        default={},
        description="Values to search in every model that has the parameter, as --param gives "
        "them.",
    )
    cluster: ClusterOptions | None = Field(
        default=None, description="A Dask cluster to start for the run."
    )


def validate(section: type[Section], written: Any, key: Key = ()) -> Section:
    try:
        return section.model_validate(written)
    except ValidationError as error:
        # A misspelt key also makes the right one missing, so it is the one to report.
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    where = (*key, *_path(written, problem["loc"]))
    cause = problem.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        cause.key = max(where, cause.key, key=len)
        raise cause
    raise _explained(problem, section, where)


def _explained(details: ErrorDetails, section: type[BaseModel], key: Key) -> InputError:
    value, location = details["input"], details["loc"]
    where, fix = ".".join(map(str, key)) or "The spec", ""
    match details["type"]:
        case "extra_forbidden" | "invalid_key":
            problem = f"Unknown key {str(location[-1])!r}."
            fix = _fix_for_unknown(str(location[-1]), _section_at(section, location[:-1]))
        case "missing":
            problem = f"{where} needs the key {location[-1]!r}."
        case "literal_error":
            field = _fields_along(section, location)[-1]
            problem = f"{where} cannot be {value!r}."
            fix = suggest(value, (part for part in _parts(field.annotation) if type(part) is str))
        case "value_error":
            problem = f"{where}: {str(details['ctx']['error']).rstrip('.')}."
        case "model_type" | "dict_type":
            problem = f"{where} must hold `key: value` entries, not {value!r:.80}."
        case "tuple_type":
            problem = f"{where} must be a list, not {value!r:.80}."
        case _:
            problem = f"{where}: {details['msg']}, not {value!r:.80}."
    return InputError(problem, key, fix=fix)


def _fix_for_unknown(name: str, section: type[BaseModel]) -> str:
    if ":" in name:
        return "Put a space after the colon."
    name, valid = _SCIKIT_LEARN_KEYS.get(name, name), section.model_fields
    if {"params", "grid"} <= valid.keys() and not nearest(name, valid):
        return f"{suggest(name, valid)} An estimator's own parameters go under params or grid."
    return suggest(name, valid)


def _path(written: Any, location: Key) -> Iterator[str | int]:
    """`location` without the parts that pydantic adds for unions and implied lists."""
    for part in location:
        in_list = isinstance(written, list | tuple) and isinstance(part, int)
        if in_list or (isinstance(written, Mapping) and part in written):
            written = written[part]
            yield part


def _fields_along(section: type[BaseModel], location: Key) -> list[FieldInfo]:
    fields = []
    parts = (part for part in location if isinstance(part, str))
    for part in parts:
        if field := section.model_fields.get(part):
            fields.append(field)
            section = _section_of(field) or section
            if part in ("models", "steps", "types"):
                next(parts, None)  # The user's own name for it.
    return fields


def _section_at(section: type[BaseModel], location: Key) -> type[BaseModel]:
    return [section, *filter(None, map(_section_of, _fields_along(section, location)))][-1]


def _section_of(field: FieldInfo) -> type[BaseModel] | None:
    classes = (part for part in _parts(field.annotation) if isinstance(part, type))
    return next((found for found in classes if issubclass(found, BaseModel)), None)


def _parts(annotation: object) -> Iterator[object]:
    """An annotation, and the types and literal values inside it."""
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)
