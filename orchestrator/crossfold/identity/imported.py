"""How a module in memory may differ from its text: in its variables, or by a later edit."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes})


def settings_of(module: ModuleType) -> dict[str, Any]:
    """Its public variables that hold plain data. Private ones tend to be caches and flags."""
    found = {}
    for name, value in vars(module).items():
        with suppress(RecursionError):
            if not name.startswith("_") and _is_data(value):
                found[name] = value
    return found


def outdated_code(module: ModuleType, compiled: CodeType) -> list[CodeType]:
    """Its functions and methods that are no longer in its text."""
    members = list(vars(module).values())
    members += [m for owner in members if isinstance(owner, type) for m in vars(owner).values()]
    current = set(code_within(compiled))
    loaded = (member.__code__ for member in members if type(member) is FunctionType)
    return [c for c in loaded if c.co_filename == compiled.co_filename and c not in current]


def code_within(code: CodeType) -> Iterator[CodeType]:
    """Itself, then that of the functions and classes that it defines."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_within(constant)


def _is_data(value: Any) -> bool:
    kind = type(value)
    if kind in (list, tuple, set, frozenset):
        return all(map(_is_data, value))
    if kind is dict:
        return all(map(_is_data, value.items()))
    if kind is np.ndarray:
        return not value.dtype.hasobject
    return kind in PLAIN or issubclass(kind, np.number | np.bool | PurePath)
