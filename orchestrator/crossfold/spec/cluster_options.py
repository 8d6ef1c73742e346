"""The keys of a spec's `cluster` section."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, field_validator, model_validator


class Size(BaseModel):
    """The least and the most workers."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    min: PositiveInt = 1
    max: PositiveInt

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min is {self.min}, which is above the max of {self.max}")
        return self


class ClusterOptions(BaseModel):
    """A Dask cluster class, its size and its arguments."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: str = Field(description="The import path of a Dask cluster class.")
    workers: Size
    params: dict[str, Any] = {}
    encrypt: bool = True

    @field_validator("workers", mode="before", json_schema_input_type=Size | PositiveInt)
    @classmethod
    def _fixed(cls, written: Any) -> Any:
        if type(written) is int:
            return {"min": written, "max": written}
        if isinstance(written, dict | Size):
            return written
        raise ValueError(f"Write a number, or a range such as {{min: 1, max: 20}}, not {written!r}")
