"""The user's code in a streamed fit, which runs in a worker's own process.

It goes by value, since that process serves others too and its modules may not be replaced.
"""

import io
import os
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import cloudpickle

from crossfold_workers.messages import Mismatch
from crossfold_workers.user_code.content import NotingPickler, importable
from crossfold_workers.user_code.pickling import CACHED, cached, cached_calls, reduce_resource
from crossfold_workers.user_code.variables import VariableDescriber

_checked: set[tuple[int, bytes]] = set()


class ValuePickler(NotingPickler):
    """A pickler that also sends locks, logs, and the user's cached functions by value."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CACHED) and (
            not importable(value) or value.__module__ in cloudpickle.list_registry_pickle_by_value()
        ):
            return cached, (value.__wrapped__, value.cache_parameters(), cached_calls(value))
        return reduce_resource(value) or super().reducer_override(value)


def dumps(value: Any) -> bytes:
    ValuePickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


@dataclass(frozen=True)
class ImportedVariables:
    """What an import inside a function takes from the worker's own copy of a user's module."""

    hashes: Mapping[str, str]
    """The driver's, by address."""
    own_modules: frozenset[str]
    key: bytes = field(default_factory=lambda: os.urandom(12))

    def __post_init__(self) -> None:
        _checked.add((os.getpid(), self.key))  # The driver has its own variables.

    def check(self) -> None:
        """Once in each process, as the fits may then change them."""
        if (os.getpid(), self.key) in _checked:
            return
        for address, expected in self.hashes.items():
            describer = VariableDescriber(self.own_modules.__contains__)
            module, _, path = address.partition(":")
            try:
                value = pkgutil.resolve_name(module)
            except ImportError:  # A fit that does import it fails, and says so.
                continue
            for part in path.split("."):
                value = getattr(value, "__dict__", {}).get(part)
            if describer.content(value) != expected and not describer.unreadable:
                raise Mismatch(
                    f"A worker has another {module}.{path} than this process, and a function of "
                    "the streamed search imports it. Move that import to the top of its file."
                )
        _checked.add((os.getpid(), self.key))
