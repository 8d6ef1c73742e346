"""The sections of a spec that say what data to read, how to split it and where to run."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

Column = str | int
"""A name in any letter case, or a position from 0; -1 is the last column."""

ColumnType = Literal["number", "text", "date"]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _unescaped(value: Any) -> Any:
    return "\t" if value in ("tab", r"\t") else value


def _date_format(value: str) -> str:
    example = datetime(2001, 2, 3, tzinfo=UTC)
    with suppress(ValueError, re.error):
        if "%" in value and datetime.strptime(example.strftime(value), value):
            return value
    raise ValueError("write the format with strptime's codes, such as '%d/%m/%Y'")


_Cell = str | int | float
_ONE_OR_MANY = BeforeValidator(_listed, json_schema_input_type=list[_Cell] | _Cell)
_Columns = Annotated[tuple[Column, ...], _ONE_OR_MANY]
_Character = Annotated[str, Field(min_length=1, max_length=1)]
_Separator = Annotated[
    _Character,
    BeforeValidator(_unescaped, json_schema_input_type=_Character | Literal["tab", r"\t"]),
]


class DataOptions(BaseModel):
    """The file to search on, the roles of its columns, and how it is written."""

    model_config = ConfigDict(frozen=True, extra="forbid")
    keeps_empty_rows: ClassVar[bool] = False

    path: str
    target: Column | None = Field(
        default=None, description="The column to predict: a name, or a position from 0."
    )
    features: _Columns | None = None
    drop: _Columns = Field(default=(), description="Columns to leave out.")
    keep: _Columns = Field(
        default=(), description="Columns that you vouch for. No safeguard leaves them out."
    )
    groups: Column | None = Field(
        default=None,
        description="Rows with the same value in this column stay on one side of every split.",
    )
    time: Column | None = Field(
        default=None, description="Folds train on the past and score on the future, by this column."
    )
    weights: Column | None = None
    id: Column | None = None
    augmented_from: Column | None = None
    task: Literal["classification", "regression"] | None = None
    stream: bool = Field(
        default=False,
        description="Whether Parquet is read a row group at a time, and never held whole.",
    )

    # These settle what a file leaves open.
    separator: _Separator | None = None
    quote: Annotated[str, Field(max_length=1)] | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    header: bool | None = None
    skip_rows: NonNegativeInt | tuple[PositiveInt, ...] | None = Field(
        default=None,
        description="How many lines to skip at the top, or a list of line numbers from 1.",
    )
    sheet: str | int | None = None
    missing: Annotated[tuple[_Cell, ...], _ONE_OR_MANY] = ()
    date_format: Annotated[str, AfterValidator(_date_format)] | None = None
    types: dict[Column, ColumnType] = {}


class OptionsToPredict(DataOptions):
    """The options for a file to predict. Its empty rows are kept, so that the output lines up."""

    keeps_empty_rows: ClassVar[bool] = True


class SchemeOptions(BaseModel):
    """A way to split. Keys other than `kind` and `column` are the splitter's own."""

    model_config = ConfigDict(frozen=True, extra="allow", coerce_numbers_to_str=True)

    kind: str | None = None
    column: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        if type(value) is int or (isinstance(value, str) and value.isdecimal()):
            return {"n_splits": int(value)}
        return {"kind": value} if isinstance(value, str) else value

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class TestOptions(BaseModel):
    """The final test set: a share or a number of rows to cut off, or a file."""

    __test__: ClassVar[bool] = False  # pytest collects classes by this prefix
    model_config = ConfigDict(frozen=True, extra="forbid")

    size: int | float | None = Field(
        default=None, description="A share of the rows, such as 0.2, or a number of rows."
    )
    path: str | None = None

    @field_validator("size", mode="before")
    @classmethod
    def _check_size(cls, size: Any) -> Any:
        is_share = isinstance(size, float) and 0 < size < 1
        if size is None or is_share or (type(size) is int and size > 0):
            return size
        raise ValueError(f"give a share between 0 and 1 or a number of rows, not {size!r}")

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if (self.size is None) == (self.path is None):
            raise ValueError("give either size, such as 0.2, or the path of a file")
        return self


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
