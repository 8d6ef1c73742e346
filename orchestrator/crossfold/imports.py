"""Finds the classes and functions that a spec names."""

import pkgutil
from importlib import import_module
from types import ModuleType
from typing import Any

from crossfold.errors import InputError, suggest

Key = tuple[str | int, ...]

_EXTRAS = {
    "dask_jobqueue": "dask-jobqueue",
    "imblearn": "imbalanced-learn",
    "lightgbm": "lightgbm",
    "xgboost": "xgboost",
}


def import_object(name: str, key: Key) -> Any:
    """The object called `package.module.Object` or `module:object`."""
    module, separator, inside = name.partition(":") if ":" in name else name.rpartition(".")
    parts = [*module.split("."), *inside.split(".")]
    if not separator or not all(part.isidentifier() for part in parts):
        raise InputError(
            f"{name!r} is not an import path. Write package.module.Class, or module:object "
            "for a module beside the spec.",
            key,
        )
    found: Any = _import_module(module, key)
    for part in inside.split("."):
        found = _attribute(found, part, key)
    return found


def _import_module(name: str, key: Key) -> ModuleType:
    try:
        return import_module(name)
    except Exception as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if missing in _EXTRAS:
            library = _EXTRAS[missing]
            message = f"{library} is not installed. Install it with: pip install {library}"
        elif missing and f"{name}.".startswith(f"{missing}."):
            message = f"There is no module {missing!r}. {_suggest_module(missing)}"
        else:
            message = f"Importing {name!r} raised {type(error).__name__}: {error}"
        raise InputError(message, key) from error


def _suggest_module(missing: str) -> str:
    parent = missing.rpartition(".")[0]
    path = getattr(import_module(parent), "__path__", []) if parent else None
    names = [found.name for found in pkgutil.iter_modules(path) if not found.name.startswith("_")]
    if parent:
        hint = suggest(missing.rpartition(".")[2], names) if names else f"{parent} has no modules."
    else:
        hint = suggest(missing, names)
        hint = f"{hint if hint.endswith('?') else ''} Install it, or put it beside the spec."
    return hint.strip()


def _attribute(owner: Any, name: str, key: Key) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError:
        public = getattr(owner, "__all__", None) or [n for n in dir(owner) if n[0] != "_"]
        where = getattr(owner, "__name__", owner)
        raise InputError(f"{where} has no {name!r}. {suggest(name, public)}", key) from None
    except ImportError as error:
        # scikit-learn's way to say that an experimental class has to be enabled.
        raise InputError(str(error), key) from error
