"""Lines up the partitions of X with those of the columns that go with it."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from dask.base import is_dask_collection
from dask.delayed import Delayed, delayed
from dask.optimization import cull

from crossfold.cluster.streaming.scheduler import StreamScheduler
from crossfold.errors import InputError

Partition = tuple[Any, dict[str, Any]]
"""X, and the columns by name, each still to be computed."""


def partitions(X: Any, columns: Mapping[str, Any], site: StreamScheduler) -> list[Partition]:
    features = blocks(X)
    cut = {name: _like(X, features, name, column, site) for name, column in columns.items()}
    return [(block, {name: cut[name][at] for name in cut}) for at, block in enumerate(features)]


def blocks(collection: Any) -> list[Any]:
    """Whole rows. Each has only its own tasks, or every window would cost as much as all."""
    if hasattr(type(collection), "chunks"):
        collection = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    # Optimising merges the partitions of a narrow frame, so y's would no longer be X's.
    found = collection.to_delayed(optimize_graph=False)
    found = found.ravel().tolist() if isinstance(found, np.ndarray) else found
    graph = dict(found[0].dask)
    return [Delayed(block.key, cull(graph, [block.key])[0]) for block in found]


def _like(X: Any, features: list[Any], name: str, column: Any, site: StreamScheduler) -> list[Any]:
    lazy, lengths = is_dask_collection(column), _known_lengths(X)
    if lazy and not _known_lengths(column):
        if len(found := blocks(column)) != len(features):
            raise InputError(
                f"X has {len(features)} partitions and {name} has {len(found)}. Partition them "
                "alike."
            )
        return found
    lengths = lengths or tuple(site.results([block.shape[0] for block in features]))
    if sum(lengths) != len(column):
        raise InputError(f"X has {sum(lengths):,} rows and {name} has {len(column):,}.")
    if lazy:
        return blocks(column.rechunk({0: lengths}))
    values = np.asarray(column)
    return [delayed(values[start:end]) for start, end in pairwise(np.cumsum([0, *lengths]))]


def _known_lengths(collection: Any) -> tuple[int, ...]:
    is_known = hasattr(type(collection), "chunks") and not np.isnan(collection.shape[0])
    return tuple(collection.chunks[0]) if is_known else ()
