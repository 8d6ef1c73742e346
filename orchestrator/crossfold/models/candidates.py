"""What a search chooses among."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from crossfold.credentials import HIDDEN, is_credential, is_pairs, redact

_DEEPEST = 8
_LARGEST_ARRAY = 100


@dataclass(frozen=True, eq=False)
class Model:
    """A named estimator that is ready to fit, with what each of its fits needs."""

    name: str
    estimator: Any
    arguments: Mapping[str, str] = field(default_factory=dict)
    """Keyword of `estimator.fit` -> the entry of `Job.metadata` that it receives."""
    threads: int | None = None
    """What one fit should have. None takes what is left when the cores are shared out."""
    resources: Mapping[str, float] = field(default_factory=dict)
    """Dask resources that one fit holds, such as a GPU."""


@dataclass(frozen=True, eq=False, slots=True)
class Candidate:
    """A model with one choice of its parameters."""

    model: Model
    params: Mapping[str, Any]
    """For `set_params` on a clone of the model's estimator."""
    written: Mapping[str, Any]
    """The same choice as the user wrote it."""

    @property
    def shown(self) -> dict[str, Any]:
        """`written` as it is stored and displayed."""
        return shown_parameters(self.written)


def shown_parameters(params: Mapping[Any, Any], depth: int = 0) -> dict[str, Any]:
    """Any values as ones that JSON can hold, without their credentials."""
    shown = {}
    for name, value in params.items():
        text = name if type(name) is str and name.isidentifier() else str(_shown(name, depth))
        shown[text] = HIDDEN if is_credential(name, value) else _shown(value, depth)
    return shown


def _shown(value: Any, depth: int) -> Any:
    if value is None or type(value) in (bool, int):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else str(value)
    if type(value) is str:
        return redact(value.encode(errors="backslashreplace").decode())
    if depth < _DEEPEST:
        is_numpy = isinstance(value, np.generic | np.ndarray)
        if is_numpy and value.size <= _LARGEST_ARRAY and value.dtype.kind not in "mM":
            return _shown(value.tolist(), depth + 1)
        if isinstance(value, Mapping):
            return shown_parameters(value, depth + 1)
        if is_pairs(value):
            value = [(name, HIDDEN if is_credential(name, text) else text) for name, text in value]
        if isinstance(value, list | tuple):
            return [_shown(item, depth + 1) for item in value]
    try:
        return _shown(str.__str__(repr(value)), depth)
    except Exception:  # `__repr__` is the user's code.
        return f"<{type(value).__name__}>"
