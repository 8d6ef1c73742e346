"""Gives a fit process the user's modules as the driver has them, wherever it runs.

A module is imported from the text that the driver read, for whatever else importing it does. Each
variable that the search reaches is then compared with the driver's, and replaced if it differs.
"""

import io
import linecache
import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import decode_source, spec_from_file_location
from types import ModuleType
from typing import Any, NamedTuple

from crossfold_workers.user_code.variables import Variable, VariableDescriber, members_of


class Source(NamedTuple):
    """The text of a user's module."""

    path: str
    """On the driver. For a package, that of its `__init__.py`."""
    code: bytes


UserCode = Mapping[str, Source | Variable]
"""Texts by the module's name, and variables by their address."""


class ShippedModules(SourceLoader):
    """Imports the user's modules, and sets their variables."""

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._sources: dict[str, Source] = {}
        self._pending: dict[str, Variable] = {}
        self._import_errors: dict[str, BaseException] = {}
        self._driver_has: set[str] = set()
        sys.meta_path.insert(0, self)

    def add(self, code: UserCode) -> None:
        for name, part in code.items():
            if name in self._known:
                continue
            self._known.add(name)
            if isinstance(part, Variable):
                self._pending[name] = part
                self._driver_has.add(name.partition(":")[0])
                continue
            self._sources[name] = path, text = part
            sys.modules.pop(name, None)  # A forked process may have inherited an older one.
            with suppress(SyntaxError, UnicodeError):
                linecache.cache[path] = len(text), None, decode_source(text).splitlines(True), path
        for address in list(self._pending):  # All first, as one may change another's variables.
            import_module(address.partition(":")[0])
        for address in list(self._pending):
            self._settle(address)

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname not in self._sources:
            return None
        return spec_from_file_location(fullname, self._sources[fullname].path, loader=self)

    def exec_module(self, module: ModuleType) -> None:
        try:
            super().exec_module(module)
        except (Exception, SystemExit) as error:
            if module.__name__ not in self._driver_has:
                raise
            # The text may be half edited, or read a file that only the driver has.
            self._import_errors[module.__name__] = error
        # The modules that import this one may build something from its settings.
        for address, variable in list(self._pending.items()):
            owner, _, name = address.partition(":")
            if owner == module.__name__ and variable.standalone and "." not in name:
                self._set(module, name, variable)

    def get_filename(self, fullname: str) -> str:
        return self._sources[fullname].path

    def get_data(self, path: str) -> bytes:
        for source in self._sources.values():
            if source.path == path:
                return source.code
        with open(path, "rb") as file:  # noqa: PTH123
            return file.read()

    def _find(self, address: str) -> Any:
        """What is at the address, once it and the classes around it are the driver's."""
        module, _, path = address.partition(":")
        found, parts = import_module(module), path.split(".")
        for depth, part in enumerate(filter(None, parts), 1):
            self._settle(f"{module}:{'.'.join(parts[:depth])}")
            found = getattr(found, part)
        return found

    def _settle(self, address: str) -> None:
        if not (variable := self._pending.pop(address, None)):
            return
        module, _, path = address.partition(":")
        outer, _, name = path.rpartition(".")
        owner = self._find(f"{module}:{outer}")
        self._set(owner, name, variable)
        if variable.content and name not in vars(owner):
            error = self._import_errors.get(module)
            raise error or ImportError(
                f"{address} cannot be pickled, and importing does not set it"
            )
        if variable.members is not None:
            for member in members_of(kind := getattr(owner, name)).keys() - variable.members:
                delattr(kind, member)

    def _set(self, owner: Any, name: str, variable: Variable) -> None:
        if name in vars(owner):
            if variable.content is None:
                delattr(owner, name)
                return
            # An equal one stays, as other objects may refer to it.
            describer = VariableDescriber(self._sources.__contains__)
            if describer.content(vars(owner)[name]) == variable.content:
                return
        if variable.pickled:
            setattr(owner, name, _VariableUnpickler(variable.pickled, self._find).load())


class _VariableUnpickler(pickle.Unpickler):
    """Loads a variable whose pickle names others by their address."""

    def __init__(self, pickled: bytes, find: Callable[[str], Any]) -> None:
        super().__init__(io.BytesIO(pickled))
        self._find = find

    def persistent_load(self, address: str) -> Any:
        return self._find(address)
