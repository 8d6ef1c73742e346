"""The one cache of a fit process."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

CACHE_BYTES = 256 * 2**20


class Cache:
    """Keeps values within a budget of bytes, and forgets the least recently used first."""

    def __init__(self, budget: int = CACHE_BYTES) -> None:
        self.budget = budget
        self.size = 0
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()

    def get(self, key: Hashable) -> Any:
        """The value under `key`, or None."""
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: Hashable, value: Any, nbytes: int) -> None:
        self.size -= self._entries.pop(key, (None, 0))[1]
        if nbytes <= self.budget:
            self.make_room(nbytes)
            self._entries[key] = (value, nbytes)
            self.size += nbytes

    def make_room(self, nbytes: int) -> None:
        """Forget entries until `nbytes` more would fit."""
        while self._entries and self.size + nbytes > self.budget:
            self.size -= self._entries.popitem(last=False)[1][1]
