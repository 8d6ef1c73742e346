"""A variable of a user's module or class as it travels: a hash, and a pickle by value."""

import io
import os
import pkgutil
import sys
import types
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import EnumType
from functools import singledispatch
from importlib import import_module
from types import CellType, CodeType, FunctionType
from typing import Any, Generic, NamedTuple, TypeVar

import cloudpickle

from crossfold_workers.user_code.content import (
    Describer,
    dispatched,
    enum_values,
    home_of,
    importable,
)
from crossfold_workers.user_code.pickling import CACHED, cached, cached_calls, reduce_resource

_PROCESS_STATE = (
    *("os:environ", "sys:stdin", "sys:stdout", "sys:stderr"),
    *("random:_inst", "numpy.random.mtrand:_rand"),
)
_FUNCTION_STATE = (
    *("__defaults__", "__kwdefaults__", "__dict__"),
    *("__name__", "__qualname__", "__module__", "__doc__"),
)


class Variable(NamedTuple):
    """What the driver has under an address such as `config:LIMIT` or `models:Mine.fit`."""

    content: str | None
    """Its hash, or None if the driver has no such variable."""
    pickled: bytes | None = None
    """None if it cannot be pickled."""
    standalone: bool = True
    """Whether it can be loaded without any of the user's code."""
    members: frozenset[str] | None = None
    """For a class, the names of its variables."""


def address_of(definition: Any) -> str:
    return f"{definition.__module__}:{definition.__qualname__}"


def members_of(kind: type) -> dict[str, Any]:
    """The methods and attributes of a class, without what Python derives from them."""
    values = enum_values(kind)

    def derived(name: str, member: Any) -> bool:
        if isinstance(member, types.MemberDescriptorType | types.GetSetDescriptorType):
            return True
        if name.startswith("__") and name.endswith("__"):
            method = isinstance(member, FunctionType | classmethod | staticmethod | property)
            return name.startswith("__annotate") or not (method or name == "__dataclass_fields__")
        if isinstance(kind, EnumType) and name.startswith("_") and name.endswith("_"):
            return name != "_missing_"
        return name == "_abc_impl" or name in values

    return {name: member for name, member in vars(kind).items() if not derived(name, member)}


def _process_state() -> dict[int, str]:
    """Objects of which each process has its own, so that they are named and never copied."""
    return {id(pkgutil.resolve_name(name)): name for name in reversed(_PROCESS_STATE)}


class VariableDescriber(Describer):
    """Hashes a variable alone, and notes the modules, functions and classes that it holds."""

    def __init__(self, is_own: Callable[[str], bool]) -> None:
        super().__init__(is_own)
        self.met: list[Any] = []
        self._process_state = _process_state()

    def content(self, value: Any) -> str:
        try:
            return self(value)
        except Exception:  # Such as a chain of objects that is too long to follow.
            self.unreadable.add(f"a {type(value).__qualname__}")
            return os.urandom(12).hex()

    def _beyond(self, definition: Any) -> str:
        self.met.append(definition)
        return ""

    def _object_parts(self, value: Any) -> list[Any]:
        name = self._process_state.get(id(value))
        return [name] if name else super()._object_parts(value)


class _VariablePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles what is defined at one address by value, and names what is defined at others."""

    def __init__(self, file: io.BytesIO, address: str, is_own: Callable[[str], bool]) -> None:
        super().__init__(file, protocol=5)
        self._address, self._is_own = address, is_own
        self._process_state = _process_state()
        module = address.partition(":")[0]
        # Markers such as `MISSING = object()` mean nothing as copies.
        markers = {n: v for n, v in vars(sys.modules[module]).items() if type(v) is object}
        self._markers = {id(v): f"{module}:{n}" for n, v in reversed(markers.items())}

    def persistent_id(self, value: Any) -> str | None:
        address = self._markers.get(id(value))
        if self._is_own_definition(value):
            address = address_of(value)
        return None if address == self._address else address

    def reducer_override(self, value: Any) -> Any:
        if name := self._process_state.get(id(value)):
            return pkgutil.resolve_name, (name,)
        if resource := reduce_resource(value):
            return resource
        if self._is_own_definition(value) and isinstance(value, type):
            names = (value.__module__, value.__qualname__)
            return _class, (*names, type(value), value.__bases__, enum_values(value))
        if self._is_own_definition(value) and isinstance(value, CACHED):
            return cached, (value.__wrapped__, value.cache_parameters(), cached_calls(value))
        if isinstance(value, FunctionType) and (registry := dispatched(value)):
            return _dispatcher, (registry,)
        home = isinstance(value, FunctionType) and home_of(value)
        if home and (self._is_own_definition(value) or not importable(value)):
            state = {name: getattr(value, name) for name in _FUNCTION_STATE}
            return _function, (value.__code__, home), (state, value.__closure__), None, None, _fill
        return super().reducer_override(value)

    def _is_own_definition(self, value: Any) -> bool:
        definition = issubclass(type(value), type | FunctionType | CACHED)
        return definition and importable(value) and self._is_own(value.__module__)


def pickle_variable(address: str, value: Any, is_own: Callable[[str], bool]) -> bytes:
    file = io.BytesIO()
    _VariablePickler(file, address, is_own).dump(value)
    return file.getvalue()


def _function(code: CodeType, home: str) -> FunctionType:
    cells = tuple(CellType() for _ in code.co_freevars)
    return FunctionType(code, vars(import_module(home)), closure=cells)


def _fill(function: FunctionType, state: tuple[Mapping[str, Any], Any]) -> None:
    attributes, closure = state
    for name, value in attributes.items():
        setattr(function, name, value)
    for cell, sent in zip(function.__closure__ or (), closure or (), strict=True):
        with suppress(ValueError):  # The cell is empty.
            cell.cell_contents = sent.cell_contents


def _dispatcher(registry: Mapping[type, Any]) -> Any:
    function = singledispatch(registry[object])
    for kind, implementation in registry.items():
        function.register(kind, implementation)
    return function


def _class(
    module: str, qualname: str, meta: type, bases: tuple[Any, ...], values: Mapping[str, Any]
) -> type:
    """An empty class. Its methods and attributes are variables of their own."""
    generic = Generic[TypeVar("T")]  # type: ignore[index]
    bases = tuple(generic if base is Generic else base for base in bases)
    body = {"__module__": module, "__qualname__": qualname, **values}

    def fill(namespace: dict[str, Any]) -> None:
        for name, value in body.items():
            namespace[name] = value

    return types.new_class(qualname.rpartition(".")[2], bases, {"metaclass": meta}, fill)
