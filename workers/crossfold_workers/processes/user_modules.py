"""Imports the user's modules from the text that the driver read, wherever this process runs."""

import linecache
import pickle
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import decode_source, spec_from_file_location
from types import ModuleType
from typing import NamedTuple


class Source(NamedTuple):
    path: str
    """On the driver. For a package, that of its `__init__.py`."""
    code: bytes
    settings: Mapping[str, bytes]
    """Its plain global variables as the driver has them, pickled."""


class ShippedModules(SourceLoader):
    def __init__(self) -> None:
        self._sources: dict[str, Source] = {}
        sys.meta_path.insert(0, self)

    def add(self, sources: Mapping[str, Source]) -> None:
        for name in sources.keys() - self._sources.keys():
            self._sources[name] = path, code, _ = sources[name]
            sys.modules.pop(name, None)  # A forked process may have inherited an older one.
            linecache.cache[path] = (len(code), None, decode_source(code).splitlines(True), path)

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname not in self._sources:
            return None
        return spec_from_file_location(fullname, self._sources[fullname].path, loader=self)

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        for name, pickled in self._sources[module.__name__].settings.items():
            # An unchanged one is left alone, as other objects may refer to it.
            with suppress(Exception):
                if pickle.dumps(getattr(module, name)) == pickled:
                    continue
            setattr(module, name, pickle.loads(pickled))

    def get_filename(self, fullname: str) -> str:
        return self._sources[fullname].path

    def get_data(self, path: str) -> bytes:
        for source in self._sources.values():
            if source.path == path:
                return source.code
        with open(path, "rb") as file:  # noqa: PTH123
            return file.read()
