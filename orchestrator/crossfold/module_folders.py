"""Where the user's own modules are, also in a process that uses several folders in turn."""

import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

_ALWAYS_LIBRARIES = {"crossfold", "crossfold_workers", "sklearn", *sys.stdlib_module_names}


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
    """From now on its modules win over the user's others of the same name, but over no library."""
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
    """Imports nothing, where `find_spec` would run the packages above a module."""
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
