"""Loads a pickle that may have come back to the process whose classes it holds by value."""

import io
import pickle
import sys
from functools import reduce
from typing import Any


class _Unpickler(pickle.Unpickler):
    """Leaves the classes that this process has defined as they are.

    cloudpickle would replace their methods with copies, whose globals no longer follow the module.
    """

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if module.startswith("cloudpickle") and name == "_class_setstate":
            return lambda kind, state: kind if _defined_here(kind) else found(kind, state)
        return found


def _defined_here(kind: type) -> bool:
    module, parts = sys.modules.get(kind.__module__), kind.__qualname__.split(".")
    found: object = reduce(lambda at, part: getattr(at, part, None), parts, module)
    return found is kind


def loads(pickled: bytes) -> Any:
    return _Unpickler(io.BytesIO(pickled)).load()
