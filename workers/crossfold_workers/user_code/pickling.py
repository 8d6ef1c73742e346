"""What plain pickling leaves out, refuses or spoils: caches, locks, logs, and classes by value."""

import gc
import io
import pickle
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache, reduce, wraps
from typing import Any

CACHED = type(cache(len))
_LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}

Call = tuple[tuple[Any, ...], dict[str, Any], Any]
"""Arguments, keywords and the result."""


def reduce_resource(value: Any) -> tuple[Any, ...] | None:
    """How to make the like of a lock, a thread's variables or a file that is only written."""
    if type(value) in _LOCKS:
        return _LOCKS[type(value)], ()
    if isinstance(value, threading.local):
        return _thread_variables, (type(value), dict(vars(value)))
    if type(value) in (io.TextIOWrapper, io.BufferedWriter, io.FileIO):
        name, mode = getattr(value, "name", None), getattr(value, "mode", "r")
        if isinstance(name, str) and not name.startswith("<") and not {"r", "+"} & set(mode):
            return _appending, (name, mode, getattr(value, "encoding", None))
    return None


def cached_calls(function: Any) -> list[Call]:
    """What a `functools` cache holds. Only the garbage collector is shown that."""
    if not (size := function.cache_info().currsize):
        return []
    parameters, held = function.cache_parameters(), gc.get_referents(function)
    table = next(part for part in held if type(part) is dict) if not parameters["maxsize"] else {}
    if parameters["maxsize"]:  # After the cache's type come each entry's key, result and type.
        table = dict(zip(held[1 : 3 * size : 3], held[2 : 3 * size : 3], strict=True))
        if table.keys() != held[3 * size + 1].keys():
            raise TypeError("This Python lays out its caches in an unknown way.")
    before_keywords = [part for part in held if type(part) is object][-1]
    calls = []
    for key, result in table.items():
        # Arguments, then a marker and the keywords, then the types of both if it is typed.
        parts, typed = key if type(key) is tuple else (key,), parameters["typed"]
        at = next((i for i, part in enumerate(parts) if part is before_keywords), None)
        at = len(parts) // (1 + typed) if at is None else at
        named = parts[at + 1 :][: 2 * max(0, (len(parts) - at * (1 + typed) - 1) // (2 + typed))]
        calls.append((parts[:at], dict(zip(named[::2], named[1::2], strict=True)), result))
    return calls


def cached(function: Any, parameters: Mapping[str, Any], calls: Sequence[Call]) -> Any:
    """The function behind a cache that already holds these calls."""
    known: list[Any] = []

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return known[0] if known else function(*arguments, **keywords)

    wrapper: Callable[..., Any] = lru_cache(**parameters)(call)
    for arguments, keywords, result in calls:
        known[:] = [result]
        wrapper(*arguments, **keywords)
    known.clear()
    vars(wrapper)["__wrapped__"] = function
    return wrapper


def _thread_variables(kind: type[threading.local], variables: Mapping[str, Any]) -> Any:
    made = kind.__new__(kind)
    vars(made).update(variables)
    return made


def _appending(name: str, mode: str, encoding: str | None) -> Any:
    # Unbuffered, or by the line, as a fit process ends without closing its files.
    text = "b" not in mode
    return open(name, "a" if text else "ab", int(text), encoding)  # noqa: PTH123


class _Unpickler(pickle.Unpickler):
    """Leaves the classes that this process has defined as they are.

    cloudpickle would replace their methods with copies, whose globals no longer follow the module.
    """

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if module.startswith("cloudpickle") and name == "_class_setstate":
            return lambda kind, state: kind if is_at_its_name(kind) else found(kind, state)
        return found


def is_at_its_name(definition: object) -> bool:
    """Whether its module and name lead to this very object."""
    module = sys.modules.get(getattr(definition, "__module__", ""))
    parts = getattr(definition, "__qualname__", "").split(".")
    found: object = reduce(lambda at, part: getattr(at, part, None), parts, module)
    return found is definition


def loads(pickled: bytes) -> Any:
    return _Unpickler(io.BytesIO(pickled)).load()
