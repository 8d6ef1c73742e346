"""Private copies. Any estimator, scorer or shortcut may write to its input, so none gets data
that other candidates use. Marking data read-only would not do: compiled code can ignore the mark.
"""

import copy
import pickle
import weakref
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray

_IMMUTABLE = {str, bytes, int, float, bool, type(None), np.str_, np.int64, np.float64}
_SMALLEST_BUFFER = 2**17
_MOST_BUFFER_BYTES = 2**27


class BufferPool:
    """Memory for copies, used again once nothing refers to it.

    Filling fresh memory takes a page fault for each page, which costs more than the copy itself.
    """

    def __init__(self) -> None:
        self._buffers: list[tuple[memoryview, weakref.ref[NDArray[np.uint8]]]] = []

    def take(self, size: int) -> NDArray[np.uint8]:
        """Bytes that nobody else holds."""
        if not _SMALLEST_BUFFER <= size <= _MOST_BUFFER_BYTES:
            return np.empty(size, np.uint8)
        for at, (memory, user) in enumerate(self._buffers):
            if user() is None and size <= len(memory) <= 2 * size:
                del self._buffers[at]
                break
        else:
            memory = np.empty(size + size // 64, np.uint8).data  # Folds differ by a few rows.
        # Every view of these bytes keeps this array alive, since its own base is no array.
        taken = np.frombuffer(memory, np.uint8, size)
        self._buffers.append((memory, weakref.ref(taken)))
        while sum(len(memory) for memory, _ in self._buffers[:-1]) > _MOST_BUFFER_BYTES - size:
            del self._buffers[0]
        return taken

    def copy(self, buffer: pickle.PickleBuffer) -> NDArray[np.uint8]:
        taken = self.take(buffer.raw().nbytes)
        taken[:] = np.frombuffer(buffer.raw(), np.uint8)
        return taken


def private_copy(data: Any, pool: BufferPool | None = None) -> Any:
    """A deep copy in the same memory layout, since layout decides how sums are rounded."""
    if pool and is_plain_array(data) and data.nbytes >= _SMALLEST_BUFFER and data.flags.forc:
        private = np.ndarray(data.shape, data.dtype, pool.take(data.nbytes), strides=data.strides)
        private[...] = data
        return private
    if isinstance(data, np.ndarray) and (not data.dtype.hasobject or _immutable(data.flat)):
        return data.copy(order="K")
    if type(data) is list:
        return list(data) if _immutable(data) else list(map(private_copy, data))
    if type(data) is dict and _immutable(data.values()):
        return dict(data)
    if hasattr(data, "iloc") and (data.ndim > 1 or getattr(data, "dtype", None) == "O"):
        # A frame's own copy changes the layout, and shares the objects in its cells.
        buffers: list[pickle.PickleBuffer] = []
        frame = cloudpickle.dumps(data, protocol=5, buffer_callback=buffers.append)
        return pickle.loads(frame, buffers=map((pool or BufferPool()).copy, buffers))
    return copy.deepcopy(data)


class PrivateCopies:
    """The copies for one fit. Data that is asked for twice gives the same copy."""

    def __init__(self, pool: BufferPool | None = None) -> None:
        self._pool = pool
        self._made: dict[int, tuple[Any, Any]] = {}

    def of(self, data: Any) -> Any:
        if id(data) not in self._made:
            self._made[id(data)] = (data, private_copy(data, self._pool))
        return self._made[id(data)][1]

    def of_params(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Only data is copied. A callback, say, stays the caller's own object."""
        return {name: self.of(v) if _is_data(v) else v for name, v in params.items()}

    def changed(self) -> bool:
        return not all(_same(*pair) for pair in self._made.values())


def is_plain_array(data: Any) -> bool:
    """Whether it is a NumPy array whose bytes are all that there is to it."""
    return type(data) is np.ndarray and not data.dtype.hasobject


def _immutable(values: Iterable[Any]) -> bool:
    return _IMMUTABLE.issuperset(map(type, values))


def _is_data(value: Any) -> bool:
    if type(value) in (list, tuple):
        return len(value) > 0 and (_immutable(value) or all(map(_is_data, value)))
    return hasattr(value, "shape")


def _same(original: Any, private: Any) -> bool:
    with suppress(Exception):  # Not everything can be compared by value.
        if _equal(original, private):
            return True
    with suppress(Exception):
        return bool(cloudpickle.dumps(private_copy(original)) == cloudpickle.dumps(private))
    return False


def _equal(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray):
        if a.dtype.hasobject:
            return bool(a.tolist() == b.tolist())
        return np.array_equal(a, b) or np.array_equal(a, b, equal_nan=True)
    if hasattr(a, "tocsr"):
        parts = ("data", "indices", "indptr") if hasattr(a, "indptr") else ()
        alike = parts and all(_equal(getattr(a, part), getattr(b, part)) for part in parts)
        # Estimators sort the indices in place, which changes no value.
        return bool(alike or not (a != b).nnz)
    return bool(a.equals(b) if hasattr(a, "equals") else a == b)
