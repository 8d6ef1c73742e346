"""The `cv`, `nested` and `test` entries of a spec."""

from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator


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
