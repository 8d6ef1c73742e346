"""Finds the objects that a spec names, and the user's own modules among the libraries."""

import importlib.util
import pkgutil
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from crossfold.errors import InputError, nearest, suggest

Key = tuple[str | int, ...]

_EXTRAS = {
    "dask_jobqueue": "dask-jobqueue",
    "imblearn": "imbalanced-learn",
    "lightgbm": "lightgbm",
    "xgboost": "xgboost",
}
_ALWAYS_LIBRARIES = {"crossfold", "crossfold_workers", "sklearn", *sys.stdlib_module_names}


def import_object(name: str, key: Key) -> Any:
    """The object called `package.module.Object` or `module:object`."""
    module, separator, inside = name.partition(":") if ":" in name else name.rpartition(".")
    parts = [*module.split("."), *inside.split(".")]
    if not separator or not all(part.isidentifier() for part in parts):
        raise InputError(
            f"{name!r} is not an import path.",
            key,
            fix="Write package.module.Class, or module:object for a module beside the spec.",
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
            problem, fix = f"{library} is not installed.", f"Install it with: pip install {library}"
        elif missing and f"{name}.".startswith(f"{missing}."):
            problem, fix = f"There is no module {missing!r}.", _suggest_module(missing)
        else:
            problem, fix = f"Importing {name!r} raised {type(error).__name__}: {error}", ""
        raise InputError(problem, key, fix=fix) from error


def _suggest_module(missing: str) -> str:
    parent = missing.rpartition(".")[0]
    path = getattr(import_module(parent), "__path__", []) if parent else None
    names = [found.name for found in pkgutil.iter_modules(path) if not found.name.startswith("_")]
    if parent:
        hint = suggest(missing.rpartition(".")[2], names) if names else f"{parent} has no modules."
    else:
        hint = suggest(missing, names) if nearest(missing, names) else ""
        hint = f"{hint} Install it, or put it beside the spec."
    return hint.strip()


def _attribute(owner: Any, name: str, key: Key) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError:
        public = getattr(owner, "__all__", None) or [n for n in dir(owner) if n[0] != "_"]
        where = getattr(owner, "__name__", owner)
        raise InputError(f"{where} has no {name!r}.", key, fix=suggest(name, public)) from None
    except ImportError as error:
        # scikit-learn's way to say that an experimental class has to be enabled.
        raise InputError(str(error), key) from error


class _Namesakes:
    """Finds a module in the folder that was last chosen for it, where several folders have one."""

    def __init__(self) -> None:
        self._chosen: dict[str, Path] = {}
        self._set_aside: dict[tuple[str, Path], dict[str, ModuleType]] = {}

    def choose(self, name: str, folder: Path, instead_of: Path) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        loaded = [found for found in sys.modules if found.partition(".")[0] == name]
        self._set_aside[name, instead_of] = {found: sys.modules.pop(found) for found in loaded}
        sys.modules.update(self._set_aside.pop((name, folder), {}))
        self._chosen[name] = folder

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        folder = self._chosen.get(fullname)
        spec = PathFinder.find_spec(fullname, [str(folder)]) if folder else None
        if spec and spec.submodule_search_locations:  # Or a namespace package would span both.
            spec.submodule_search_locations = [str(Path(str(folder), fullname))]
        return spec


_namesakes = _Namesakes()


def import_from(folder: Path) -> None:
    """Lets the folder's modules win over the user's others of the same name, but no library's."""
    # Last, so that a stray file cannot stand in for a library.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
    folder = folder.resolve()
    for name in _modules_in(folder):
        if path := user_file(name):
            other = path.parents[path.name == "__init__.py"].resolve()
            if other != folder:
                _namesakes.choose(name, folder, instead_of=other)


def _modules_in(folder: Path) -> Iterator[str]:
    with suppress(OSError):
        for path in folder.iterdir():
            if path.stem.isidentifier() and _holds_code(path):
                yield path.stem


def _holds_code(path: Path) -> bool:
    return path.suffix == ".py" or (not path.suffix and any(path.glob("*.py")))


def user_file(module: str) -> Path | None:
    """The file of the module, if it is the user's own and no library's."""
    package = str(module).partition(".")[0]
    if package in _ALWAYS_LIBRARIES or package == "__main__" or not module:
        return None
    path = _location(_spec(module))
    return path if path and path.suffix == ".py" and not _in_library(path) else None


def _spec(module: str) -> ModuleSpec | None:
    """The module's spec, found without running the packages above it as `find_spec` would."""
    parent, _, name = module.rpartition(".")
    with suppress(ImportError, ValueError, AttributeError):
        if not parent or module in sys.modules or parent in sys.modules:
            return importlib.util.find_spec(module)
        if (above := _spec(parent)) and (folders := above.submodule_search_locations):
            return PathFinder.find_spec(name, list(folders))
    return None


def _location(spec: ModuleSpec | None) -> Path | None:
    if spec and spec.has_location and spec.origin:
        return Path(spec.origin)
    folders = list(spec.submodule_search_locations or []) if spec else []
    return Path(folders[0], "__init__.py") if folders else None


def _in_library(path: Path | None) -> bool:
    return path is not None and (
        not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
        or any(map(path.is_relative_to, [sysconfig.get_path("stdlib"), *site.getsitepackages()]))
    )
