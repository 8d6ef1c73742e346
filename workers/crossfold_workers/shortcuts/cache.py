"""The one cache of a fit process, and keys for its entries."""

from collections import OrderedDict
from collections.abc import Hashable
from hashlib import sha256
from time import perf_counter
from typing import Any

import cloudpickle
from sklearn.base import BaseEstimator

KEPT_BYTES = 256 * 2**20
LARGEST_BUDGET = 2**30
LARGE_BYTES = 16 * 2**20


class Cache:
    """Keeps up to `KEPT_BYTES` of values, and forgets the least recently used first.

    A shared fit may use the whole `budget` while it lasts, after calling `make_room`.
    """

    def __init__(self, budget: int = KEPT_BYTES) -> None:
        self.budget = min(budget, LARGEST_BUDGET)
        self.size = 0
        self._limit = min(budget, KEPT_BYTES)
        self._entries: OrderedDict[Hashable, tuple[Any, int, float]] = OrderedDict()
        self._missed: dict[Hashable, float] = {}
        self.seconds_saved = 0.0
        """Grows with each hit by what the value took: the time from its miss to its `put`."""

    def get(self, key: Hashable) -> Any:
        """The value under `key`, or None."""
        if key not in self._entries:
            self._missed[key] = self._clock()
            return None
        self.seconds_saved += self._entries[key][2]
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: Hashable, value: Any, nbytes: int) -> None:
        now = self._clock()
        seconds = now - self._missed.pop(key, now)
        self.size -= self._entries.pop(key, (None, 0))[1]
        if self.has_room(nbytes):
            self._shrink_to(self._limit - nbytes)
            self._entries[key] = (value, nbytes, seconds)
            self.size += nbytes

    def forget_large(self, kind: str) -> None:
        """Drop the large values whose keys start with `kind`, before the next one is made."""
        for key, (_, nbytes, _) in list(self._entries.items()):
            if nbytes > LARGE_BYTES and isinstance(key, tuple) and key[0] == kind:
                self.size -= self._entries.pop(key)[1]

    def clear(self) -> None:
        self._entries.clear()
        self._missed.clear()
        self.size = 0

    def _clock(self) -> float:
        return perf_counter() + self.seconds_saved

    def has_room(self, nbytes: int, beside: int = 0) -> bool:
        """Whether a value of this size could be kept while `beside` bytes are in use."""
        return nbytes <= min(self._limit, self.budget - beside)

    def make_room(self, nbytes: int) -> None:
        self._shrink_to(self.budget - nbytes)

    def _shrink_to(self, nbytes: int) -> None:
        while self._entries and self.size > nbytes:
            self.size -= self._entries.popitem(last=False)[1][1]


def signature(value: Any) -> Hashable:
    """Equal only for values that behave alike. Unlike `joblib.hash`, it tells lambdas apart."""
    # Containers are walked, because a pickle also records which of their items are one object.
    kind: Any = type(value)
    if isinstance(value, BaseEstimator):
        return kind, signature(sorted(vars(value).items()))
    if kind is dict:
        return kind, *map(signature, value.items())
    if kind in (list, tuple):
        return kind, *map(signature, value)
    if value is None or kind in (str, int, float, bool):
        return repr(value)
    return sha256(cloudpickle.dumps(value)).digest()
