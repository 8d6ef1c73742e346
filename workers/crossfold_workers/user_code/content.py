"""Describes any object by its content, alike in every process.

Pickles, `joblib.hash` and Dask's `tokenize` will not do: they name a class without its code, or
differ between processes for sets, lambdas and anything defined in a script.
"""

import dis
import hashlib
import inspect
import sys
import uuid
from collections.abc import Callable, Iterator
from enum import EnumType
from functools import cached_property
from types import CellType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import IO, Any

import cloudpickle
import numpy as np

from crossfold_workers.user_code.pickling import (
    CACHED,
    cached_calls,
    is_at_its_name,
    reduce_resource,
)

PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes})

_READS_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_CLASS_BOOKKEEPING = frozenset(
    {"__dict__", "__weakref__", "__doc__", "__slotnames__", "__firstlineno__", "_abc_impl"}
    | {"__annotate_func__", "__annotations_cache__"}  # Python 3.14 evaluates annotations lazily.
)


def digest(*parts: str) -> str:
    text = "\0".join(parts).encode(errors="surrogatepass")
    return hashlib.sha256(text).hexdigest()[:24]


class Describer:
    """Hashes objects, up to where they refer to a variable of a module or importable class."""

    def __init__(self, is_own: Callable[[str], bool]) -> None:
        """`is_own` tells the name of a user's module from a library's."""
        self.unreadable: set[str] = set()
        """What was met and has no content to compare, such as a connection."""
        self._is_own = is_own
        self._definitions: dict[int, tuple[Any, str]] = {}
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

    def _beyond(self, definition: Any) -> str:
        """For subclasses: what a module, function or importable class refers to."""
        return ""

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
            return [value.__name__, self._beyond(value)]
        module, name = value.__module__, value.__qualname__
        if importable(value) and not self._is_own(module):
            return [module, name, self._beyond(value)]
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if importable(value):
            shape = (type(value), value.__bases__, enum_values(value))
            return [module, name, shape, self._beyond(value)]
        members = {k: v for k, v in vars(value).items() if k not in _CLASS_BOOKKEEPING}
        return [name, value.__bases__, members] if module != "builtins" else [name]

    def _function_parts(self, function: FunctionType) -> list[Any]:
        if registry := dispatched(function):  # Its cache holds weak references.
            return ["singledispatch", registry, self._beyond(function)]
        scope: Any = home_of(function)
        if not scope:  # It travels with its globals.
            steps = (s for code in code_within(function.__code__) for s in dis.Bytecode(code))
            names = {step.argval for step in steps if step.opname in _READS_GLOBAL}
            used = {n: function.__globals__[n] for n in sorted(names & function.__globals__.keys())}
            scope = {n: v.__name__ if isinstance(v, ModuleType) else v for n, v in used.items()}
        state = (function.__defaults__, function.__kwdefaults__, function.__closure__)
        return [function.__code__, state, vars(function), scope, self._beyond(function)]

    def _object_parts(self, value: Any) -> list[Any]:
        try:
            module = getattr(value, "__module__", None) or type(value).__module__
            reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
            reduced = reduce_resource(value) or (
                reducer(value) if reducer else value.__reduce_ex__(4)
            )
            own = isinstance(reduced, str) and (module == "__main__" or self._is_own(module))
            calls = cached_calls(value) if own and type(value) is CACHED else []
        except Exception:
            self.unreadable.add(f"a {type(value).__module__}.{type(value).__qualname__}")
            return [uuid.uuid4().hex]  # It is equal to nothing.
        if isinstance(reduced, str):
            wrapped = getattr(value, "__wrapped__", None) if own else None
            return [
                module,
                reduced,
                wrapped,
                *sorted(map(self.describe, calls)),
                self._beyond(value),
            ]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]


class NotingPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles as usual, and notes the modules, classes and functions that it meets."""

    def __init__(self, file: IO[bytes], buffer_callback: Any = None) -> None:
        super().__init__(file, protocol=5, buffer_callback=buffer_callback)
        self.definitions: list[Any] = []

    def reducer_override(self, value: Any) -> Any:
        if issubclass(type(value), type | FunctionType | ModuleType):
            self.definitions.append(value)
        return super().reducer_override(value)


def importable(definition: Any) -> bool:
    """Whether another process can import it, so that a pickle only names it."""
    return is_at_its_name(definition) and getattr(definition, "__module__", "") != "__main__"


def home_of(function: FunctionType) -> str | None:
    """The imported module whose variables are its globals. A script is none."""
    name = function.__globals__.get("__name__", "__main__")
    imported = getattr(sys.modules.get(name), "__dict__", None) is function.__globals__
    return name if imported and name != "__main__" else None


def dispatched(function: FunctionType) -> dict[type, Any]:
    """Its implementations, if `functools.singledispatch` made it."""
    return dict(vars(function).get("registry", {})) if home_of(function) == "functools" else {}


def enum_values(kind: type) -> dict[str, Any]:
    members: Any = kind.__members__ if isinstance(kind, EnumType) else {}
    return {name: member.value for name, member in members.items()}


def code_within(code: CodeType) -> Iterator[CodeType]:
    """Itself, then that of the functions and classes that it defines."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_within(constant)


def _code_parts(value: Any) -> list[Any] | None:
    if isinstance(value, CodeType):
        names = (value.co_names, value.co_varnames, value.co_freevars)
        arguments = (value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount)
        kind = value.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
        return [
            value.co_code,
            value.co_exceptiontable,
            value.co_consts,
            repr((names, arguments, kind)),
        ]
    if isinstance(value, staticmethod | classmethod):
        return [type(value), value.__func__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return [value.func]
    if type(value).__module__ == "numba.core.registry":  # Its pickle holds a random number.
        return [type(value), value.py_func, value.targetoptions]
    if isinstance(value, CellType):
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
