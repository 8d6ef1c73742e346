"""The `data:` section of a spec."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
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


Columns = Annotated[tuple[Column, ...], BeforeValidator(_listed)]


class DataOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
    keeps_empty_rows: ClassVar[bool] = False

    path: str
    target: Column | None = None
    features: Columns | None = None
    drop: Columns = ()
    groups: Column | None = None
    time: Column | None = None
    weights: Column | None = None
    id: Column | None = None
    augmented_from: Column | None = None
    task: Literal["classification", "regression"] | None = None
    stream: bool = False
    """Whether Parquet is read a row group at a time, and never held whole."""

    # These settle what a file leaves open.
    separator: (
        Annotated[str, Field(min_length=1, max_length=1), BeforeValidator(_unescaped)] | None
    ) = None
    quote: Annotated[str, Field(max_length=1)] | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    header: bool | None = None
    skip_rows: NonNegativeInt | tuple[PositiveInt, ...] | None = None
    """How many lines to skip at the top, or a list of line numbers from 1."""
    sheet: str | int | None = None
    missing: Annotated[tuple[str | int | float, ...], BeforeValidator(_listed)] = ()
    date_format: Annotated[str, AfterValidator(_date_format)] | None = None
    types: dict[Column, ColumnType] = {}


class OptionsToPredict(DataOptions):
    """Each row gets a row of output, so that the two files line up."""

    keeps_empty_rows: ClassVar[bool] = True
