"""Validates plain values against a pydantic model, and words the first problem for the user."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from crossfold.errors import InputError, nearest, suggest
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
