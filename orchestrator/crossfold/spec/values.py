"""Parameter values as people write them, and as summaries show them."""

import re
from ast import literal_eval
from collections.abc import Mapping
from math import isfinite
from typing import Any

from crossfold.errors import InputError
from crossfold.spec.imports import Key
from crossfold.spec.names import is_library_name

_ESTIMATOR_SLOT = re.compile(r"(^|_)(estimator|classifier|regressor|transformer)$")
_NAMED_LISTS = ("steps", "estimators", "transformers", "transformer_list")
_KEYWORDS = ("passthrough", "drop")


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
    if name.endswith("func") or (is_library_name(value) and not is_class):
        return {"import": value}
    if is_step or is_library_name(value) or (is_class and _ESTIMATOR_SLOT.search(name)):
        return {"estimator": value}
    return value


def describes_estimator(value: Any) -> bool:
    return isinstance(value, Mapping) and ("estimator" in value or "steps" in value)


def holds_estimator(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(holds_estimator, value))
    return describes_estimator(value)


def read_text(text: str, key: Key) -> Any:
    """YAML reads Python's (1, 2) as text, and inside brackets splits it at the comma."""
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
    """Ready for JSON."""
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
