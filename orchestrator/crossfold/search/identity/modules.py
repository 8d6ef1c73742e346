"""The texts of the user's own modules."""

import ast
import hashlib
import importlib.metadata
import importlib.util
import pkgutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from crossfold.imports import user_file
from crossfold_workers.user_code.content import PLAIN, code_within, digest
from crossfold_workers.user_code.modules import Source
from crossfold_workers.versions import version_of


class Modules:
    """The modules met so far. The text of each is read once."""

    def __init__(self) -> None:
        self.sources: dict[str, Source] = {}
        self._others: set[str] = set()
        self._imports: dict[str, set[str]] = {}
        self._compiled: dict[str, CodeType] = {}
        self._syntax: dict[str, str] = {}

    def is_own(self, module: str) -> bool:
        """Whether the module is the user's. If so, its text is now in `sources`."""
        if module not in self.sources and module not in self._others:
            if path := user_file(module):
                self._read(module, path)
            else:
                self._others.add(module)
        return module in self.sources

    def compiled(self, module: str) -> CodeType | None:
        return self._compiled.get(module)

    def package_of(self, module: str) -> str:
        is_package = Path(self.sources[module].path).name == "__init__.py"
        return module if is_package else module.rpartition(".")[0]

    def meaning(self, module: str) -> str:
        """A library's version, or a hash of a text and all that it imports, without comments."""
        names = sorted(self.closure(module))
        return digest(*(f"{name} {self._syntax.get(name) or version_of(name)}" for name in names))

    def text(self, module: str) -> str:
        """The hash that a saved model records of a user's module and all that it imports."""
        parts = [self._text_alone(name) for name in sorted(self.closure(module))]
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def library_name(self, module: str, value: Any) -> str | None:
        """The object as `library:name`, if the module took it from a library."""
        if type(value) not in PLAIN and not isinstance(value, type | FunctionType | ModuleType):
            for origin, _, name in (
                found.rpartition(".") for found in sorted(self._imports[module])
            ):
                scope = getattr(sys.modules.get(origin), "__dict__", {})
                if scope.get(name) is value and origin != "__main__" and not self.is_own(origin):
                    return f"{origin}:{name}"
        return None

    def _text_alone(self, module: str) -> str:
        if module not in self.sources:
            return f"{module} {version_of(module)}"
        edited = " edited since its import" if self._is_outdated(module) else ""
        return f"{module} {hashlib.sha256(self.sources[module].code).hexdigest()}{edited}"

    def _is_outdated(self, module: str) -> bool:
        """Whether it has functions or methods in memory that are no longer in its text."""
        if module not in sys.modules or not (compiled := self._compiled.get(module)):
            return False
        members = list(vars(sys.modules[module]).values())
        members += [m for kind in members if isinstance(kind, type) for m in vars(kind).values()]
        current = set(code_within(compiled))
        loaded = (member.__code__ for member in members if type(member) is FunctionType)
        return any(c.co_filename == compiled.co_filename and c not in current for c in loaded)

    def closure(self, module: str) -> set[str]:
        """The module, and all the modules and libraries that it leads to by imports."""
        found, waiting = set(), [module]
        while waiting:
            name = waiting.pop()
            package = name.partition(".")[0]
            if name not in found and self.is_own(name):
                found.add(name)
                waiting += self._imports[name]
            elif package not in self.sources and not self.is_own(package):
                found.add(package)
        return found

    def _read(self, module: str, path: Path) -> None:
        code = path.read_bytes() if path.exists() else b""
        self.sources[module] = Source(str(path), code)
        self._imports[module] = {module.rpartition(".")[0]} - {""}
        self._syntax[module] = digest(repr(code))
        with (
            suppress(SyntaxError, ValueError, ImportError),
            warnings.catch_warnings(action="ignore"),
        ):
            tree = ast.parse(code)
            self._syntax[module] = digest(ast.dump(tree))
            self._compiled[module] = compile(tree, str(path), "exec", dont_inherit=True)
            self._imports[module].update(_imported_names(tree, self.package_of(module)))


def importable_texts() -> str:
    """A hash of the user's modules and packages, imported or not, but for the running script."""
    names = {found.name for found in pkgutil.iter_modules()} | sys.modules.keys()
    script = Path(getattr(sys.modules["__main__"], "__file__", "")).resolve()
    texts = []
    for path in filter(None, (user_file(name) for name in names if "." not in name)):
        for file in path.parent.rglob("*.py") if path.name == "__init__.py" else [path]:
            if file.resolve() != script:
                with suppress(OSError):
                    texts.append(digest(file.name, repr(file.read_bytes())))
    return digest(*sorted(texts))


def _imported_names(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield origin
            yield from (f"{origin}.{alias.name}" for alias in node.names)
