"""The keys of a spec."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from crossfold.cluster.options import ClusterOptions
from crossfold.data.options import DataOptions
from crossfold.folds.options import SchemeOptions, TestOptions


def _as_names(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _by_name(models: Any) -> Any:
    """`models: [forest, SVC]` is short for a mapping with these keys and nothing under them."""
    names = _as_names(models)
    if isinstance(names, list | tuple) and all(isinstance(name, str) for name in names):
        return {name: {} for name in names}
    if isinstance(models, Mapping):
        return {name: {} if model is None else model for name, model in models.items()}
    return models


Names = Annotated[tuple[str, ...], BeforeValidator(_as_names)]


class _Section(BaseModel):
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

    estimator: str | None = None
    steps: dict[str, Annotated[tuple["EstimatorSpec", ...], BeforeValidator(_as_list)]] = {}
    params: dict[str, Any] = {}
    grid: Annotated[tuple[dict[str, Any], ...], BeforeValidator(_as_list)] = ()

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
    encode: bool | None = None
    """Whether columns are encoded for the model. None decides by its first step."""
    scale: bool = False
    """Whether numeric columns are standardised."""
    threads: int | None = Field(default=None, ge=1)
    """For each fit."""
    resources: dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = {}
    """The Dask resources that each fit holds, such as a GPU."""


class SearchOptions(_Section):
    kind: Literal["grid", "random", "race", "halving", "tpe"] = "grid"
    n_iter: int | None = Field(default=None, ge=1)
    resource: str = "rows"
    """What halving gives less of at first: `rows`, or the name of a parameter."""
    batch: int = Field(default=8, ge=1)
    """How many candidates TPE proposes at a time."""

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
    data: DataOptions
    test: TestOptions | None = None
    cv: SchemeOptions | None = None
    nested: SchemeOptions | None = None
    scoring: Names = ()
    """The first one ranks. Empty means inferred from the task."""
    positive: str | bool | int | float | None = None
    seed: int = Field(default=0, ge=0, lt=2**32)
    search: SearchOptions = SearchOptions()
    select: Literal["best", "one-standard-error"] = "best"
    simplest: Names = ()
    """Parameters by which lower is simpler (higher, after a "-"), or `model` for their order."""
    models: Annotated[dict[str, ModelSpec], BeforeValidator(_by_name)] = {}
    """Empty means the default families."""
    only: Names = ()
    """The models to search, as --model names them."""
    grid: dict[str, Any] = {}
    """Values for every model that has the parameter, as --param gives them."""
    cluster: ClusterOptions | None = None
