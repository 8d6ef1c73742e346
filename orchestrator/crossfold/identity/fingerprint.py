"""Hashes estimators, scorers and data by content.

Pickles, `joblib.hash` and Dask's `tokenize` will not do: they name a class without its code, or
differ between processes for sets, lambdas and anything defined in a script.
"""

import dis
import hashlib
import sys
import uuid
from collections.abc import Iterator
from functools import cached_property, reduce
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from crossfold.identity.code import Code
from crossfold.identity.imported import PLAIN, code_within

_CLASS_BOOKKEEPING = frozenset(
    {"__dict__", "__weakref__", "__doc__", "__slotnames__", "__firstlineno__", "_abc_impl"}
    | {"__annotate_func__", "__annotations_cache__"}  # Python 3.14 evaluates annotations lazily.
)


def digest(*parts: str) -> str:
    text = "\0".join(parts).encode(errors="surrogatepass")
    return hashlib.sha256(text).hexdigest()[:24]


class Fingerprint:
    def __init__(self) -> None:
        self.code = Code()
        self._definitions: dict[int, tuple[Any, str]] = {}
        self._modules: dict[str, str] = {}
        self._open: dict[int, int] = {}
        self._outermost_cycle = sys.maxsize

    def __call__(self, *values: Any) -> str:
        return digest(*map(self.describe, values))

    def describe(self, value: Any) -> str:
        """A short text that is equal for equal values."""
        if type(value) in PLAIN:
            return repr(value)
        if id(value) in self._definitions:
            return self._definitions[id(value)][1]
        if id(value) in self._open:
            self._outermost_cycle = min(self._outermost_cycle, self._open[id(value)])
            return f"<cycle {len(self._open) - self._open[id(value)]}>"
        self._open[id(value)] = depth = len(self._open)
        before, self._outermost_cycle = self._outermost_cycle, sys.maxsize
        try:
            description = self(*self._parts(value))
        finally:
            del self._open[id(value)]
        # One that points back to something around it leaves that out, so it only holds here.
        if isinstance(value, type | FunctionType | ModuleType) and self._outermost_cycle >= depth:
            self._definitions[id(value)] = (value, description)
        self._outermost_cycle = min(before, self._outermost_cycle)
        return description

    def _module(self, name: str) -> str:
        if name not in self._modules:
            self._modules[name] = self.code.identify(name)
            self._modules[name] += self(*self.code.state(name))
        return self._modules[name]

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind in (list, tuple):
            return [kind.__name__, *value]
        if kind in (dict, MappingProxyType):
            return ["dict", *value.keys(), *value.values()]
        if kind in (set, frozenset):
            return ["set", *sorted(map(self.describe, value))]
        if kind in (np.ndarray, np.memmap):
            return _array_parts(value)
        if isinstance(value, type | FunctionType | ModuleType):
            return self._definition_parts(value)
        return _code_parts(value) or _pandas_parts(value) or self._object_parts(value)

    def _definition_parts(self, value: Any) -> list[Any]:
        if isinstance(value, ModuleType):
            return [value.__name__, self._module(value.__name__)]
        module, name = value.__module__, value.__qualname__
        if _importable(value, module, name):
            return [module, name, self._module(module)]
        if isinstance(value, type):
            members = {k: v for k, v in vars(value).items() if k not in _CLASS_BOOKKEEPING}
            return [name, value.__bases__, members] if module != "builtins" else [name]
        names = {name for code in code_within(value.__code__) for name in code.co_names}
        used = {name: value.__globals__[name] for name in sorted(names & value.__globals__.keys())}
        imported = [self._module(name) for name in _imports(value.__code__)]
        defaults = (value.__defaults__, value.__kwdefaults__)
        return [value.__code__, defaults, value.__closure__, vars(value), used, imported]

    def _object_parts(self, value: Any) -> list[Any]:
        try:
            reduced = value.__reduce_ex__(4)
        except Exception:
            return [uuid.uuid4().hex]  # What cannot be read is equal to nothing.
        if isinstance(reduced, str):
            module = getattr(value, "__module__", None) or type(value).__module__
            wrapped = getattr(value, "__wrapped__", None) if module == "__main__" else None
            return [module, reduced, self._module(module), wrapped]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _importable(value: Any, module: str, name: str) -> bool:
    found = reduce(
        lambda at, part: getattr(at, part, None), name.split("."), sys.modules.get(module)
    )
    return module != "__main__" and found is value


def _imports(function: CodeType) -> Iterator[str]:
    """What a function imports when it runs. A name taken from a package may be a module too."""
    module = ""
    for step in (step for code in code_within(function) for step in dis.get_instructions(code)):
        if step.opname == "IMPORT_NAME" and (module := step.argval):
            yield module
        elif step.opname == "IMPORT_FROM" and module:
            yield f"{module}.{step.argval}"


def _code_parts(value: Any) -> list[Any] | None:
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    if isinstance(value, staticmethod | classmethod):
        return [type(value), value.__func__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return [value.func]
    if type(value).__name__ == "cell":
        try:
            return [value.cell_contents]
        except ValueError:
            return ["empty cell"]
    return None


def _array_parts(array: Any) -> list[Any]:
    if array.dtype.hasobject:
        return ["objects", array.shape, *array.ravel().tolist()]
    flat = np.ascontiguousarray(array.T if array.flags.f_contiguous else array).reshape(-1)
    content = hashlib.sha256(flat.view(np.uint8).data).hexdigest()
    return [str(array.dtype), array.shape, array.flags.f_contiguous, content]


def _pandas_parts(value: Any) -> list[Any] | None:
    """By column, since a frame's pickle shows how it happened to be built."""
    if not (pandas := sys.modules.get("pandas")):
        return None
    if type(value) is pandas.DataFrame:
        return [value.index, *(part for name, c in value.items() for part in (name, *_cells(c)))]
    if type(value) is pandas.Series:
        return [value.name, value.index, *_cells(value)]
    return [list(value.names), *_cells(value)] if isinstance(value, pandas.Index) else None


def _cells(column: Any) -> list[Any]:
    if isinstance(column.dtype, np.dtype):
        return [column.to_numpy()]
    codes, values = column.factorize()
    return [column.dtype, codes, values.tolist()]
