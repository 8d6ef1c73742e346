"""Validates plain values against a pydantic model, and words the first problem for the user."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from crossfold.errors import InputError, suggest
from crossfold.spec.imports import Key

Section = TypeVar("Section", bound=BaseModel)

_SCIKIT_LEARN_KEYS = {"param_grid": "grid", "param_distributions": "grid", "random_state": "seed"}


def validate(section: type[Section], written: Any, key: Key = ()) -> Section:
    try:
        return section.model_validate(written)
    except ValidationError as error:
        # A misspelt key also makes the right one missing, so it is the one to report.
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    where = (*key, *_path(written, problem["loc"]))
    cause = problem.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        raise InputError(str(cause), cause.key if len(cause.key) > len(where) else where)
    raise InputError(_describe(problem, section, ".".join(map(str, where)) or "The spec"), where)


def _describe(problem: ErrorDetails, section: type[BaseModel], where: str) -> str:
    value, location = problem["input"], problem["loc"]
    match problem["type"]:
        case "extra_forbidden" | "invalid_key":
            return _describe_unknown(str(location[-1]), _section_at(section, location[:-1]))
        case "missing":
            return f"{where} needs the key {location[-1]!r}."
        case "literal_error":
            valid = problem["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            return f"{where} cannot be {value!r}. {suggest(value, valid)}"
        case "value_error":
            return f"{where}: {str(problem['ctx']['error']).rstrip('.')}."
        case "model_type" | "dict_type":
            return f"{where} must hold `key: value` entries, not {value!r:.80}."
        case "tuple_type":
            return f"{where} must be a list, not {value!r:.80}."
    return f"{where}: {problem['msg']}, not {value!r:.80}."


def _describe_unknown(name: str, section: type[BaseModel]) -> str:
    if ":" in name:
        return f"Unknown key {name!r}. Put a space after the colon."
    hint = suggest(_SCIKIT_LEARN_KEYS.get(name, name), section.model_fields)
    if {"params", "grid"} <= section.model_fields.keys() and not hint.endswith("?"):
        hint += " An estimator's own parameters go under params or grid."
    return f"Unknown key {name!r}. {hint}"


def _path(written: Any, location: Key) -> Iterator[str | int]:
    """`location` without the parts that pydantic adds for unions and implied lists."""
    for part in location:
        in_list = isinstance(written, list | tuple) and isinstance(part, int)
        if in_list or (isinstance(written, Mapping) and part in written):
            written = written[part]
            yield part


def _section_at(section: type[BaseModel], location: Key) -> type[BaseModel]:
    parts = (part for part in location if isinstance(part, str))
    for part in parts:
        if field := section.model_fields.get(part):
            section = next(_sections_in(field.annotation), section)
            if part in ("models", "steps"):
                next(parts, None)  # The user's own name for it.
    return section


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)
