"""Tells the user's own modules from libraries, and finds all the code that one of them needs."""

import ast
import hashlib
import importlib.metadata
import importlib.util
import inspect
import pickle
import site
import sys
import sysconfig
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType
from typing import Any

from crossfold.identity.imported import code_within, outdated_code, settings_of
from crossfold_workers.processes.user_modules import Source

_ALWAYS_LIBRARIES = {"crossfold", "crossfold_workers", "sklearn", *sys.stdlib_module_names}


class Code:
    """The code met so far."""

    def __init__(self) -> None:
        self.sources: dict[str, Source] = {}
        self.libraries: set[str] = set()
        self._identities: dict[str, str] = {}
        self._imports: dict[str, set[str]] = {}
        self._compiled: dict[str, CodeType] = {}

    def identify(self, module: str) -> str:
        """A library's version, or a hash of a user's module and of everything that it imports."""
        if module not in self._identities:
            if self._read(module):
                parts = [self._alone(name) for name in sorted(self._closure(module))]
                self._identities[module] = hashlib.sha256(repr(parts).encode()).hexdigest()
            else:
                self.libraries.add(module)
                self._identities[module] = self._alone(module)
        return self._identities[module]

    def state(self, module: str) -> list[Any]:
        """What the text leaves out: the variables that its functions use, and outdated code."""
        if not self._read(module):
            return []
        names = sorted(self._closure(module) & self._compiled.keys())
        within = (code for name in names for code in code_within(self._compiled[name]))
        used = {n for code in within if code.co_flags & inspect.CO_NEWLOCALS for n in code.co_names}
        state: list[Any] = []
        for name in names:
            settings = self.sources[name].settings
            state += [(name, n, pickle.loads(settings[n])) for n in sorted(used & settings.keys())]
            if name in sys.modules:
                state += outdated_code(sys.modules[name], self._compiled[name])
        return state

    def _alone(self, module: str) -> str:
        if module in self.sources:
            return f"{module} {hashlib.sha256(self.sources[module].code).hexdigest()}"
        package = module.partition(".")[0]
        return f"{package} {version_of(package)}"

    def _closure(self, module: str) -> set[str]:
        found, waiting = set(), [module]
        while waiting:
            name = waiting.pop()
            package = name.partition(".")[0]
            if name not in found and self._read(name):
                found.add(name)
                waiting += self._imports[name]
            elif package not in self.sources and not self._read(package):
                found.add(package)
        return found

    def _read(self, module: str) -> bool:
        """Whether it is the user's. If so, its text is now in `sources`."""
        if module not in self.sources and (path := _user_file(module)):
            code = path.read_bytes() if path.exists() else b""
            settings = settings_of(sys.modules[module]) if module in sys.modules else {}
            pickled = {name: pickle.dumps(value) for name, value in settings.items()}
            self.sources[module] = Source(str(path), code, pickled)
            with suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
                self._compiled[module] = compile(code, str(path), "exec", dont_inherit=True)
            parent = module.rpartition(".")[0]
            package = module if path.name == "__init__.py" else parent
            self._imports[module] = {parent, *_imported_names(code, package)} - {""}
        return module in self.sources


def version_of(package: str) -> str:
    if package in sys.stdlib_module_names or package == "__main__":
        return ""
    if version := getattr(sys.modules.get(package), "__version__", None):
        return str(version)
    return _installed_version(package)


@cache
def _installed_version(package: str) -> str:
    if package.startswith("crossfold"):
        return importlib.metadata.version("crossfold")
    with suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(package)
    names = _distributions().get(package, [])
    return " ".join(importlib.metadata.version(name) for name in names)


_distributions = cache(importlib.metadata.packages_distributions)


def _imported_names(code: bytes, package: str) -> Iterator[str]:
    with suppress(SyntaxError, ImportError):
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                origin = importlib.util.resolve_name(
                    "." * node.level + (node.module or ""), package
                )
                yield origin
                yield from (f"{origin}.{alias.name}" for alias in node.names)


def _user_file(module: str) -> Path | None:
    package = module.partition(".")[0]
    if package in _ALWAYS_LIBRARIES or package == "__main__":
        return None
    # Looking for a submodule imports its package, so rule out libraries first.
    if package != module and _in_library(_location(_spec(package))):
        return None
    path = _location(_spec(module))
    return path if path and path.suffix == ".py" and not _in_library(path) else None


def _spec(module: str) -> ModuleSpec | None:
    with suppress(Exception):  # It imports the parent, which is the user's to get right.
        return importlib.util.find_spec(module)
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
