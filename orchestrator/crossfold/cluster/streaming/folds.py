"""Makes a stream of Dask collections: lines up their partitions, counts them, and assigns folds.

Folds come from counts alone. Each partition assigns its own rows whenever it is read.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from dask.base import is_dask_collection
from dask.delayed import Delayed, delayed
from dask.optimization import cull
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold
from sklearn.utils import check_random_state

from crossfold.cluster.streaming.scheduler import StreamScheduler
from crossfold.cluster.streaming.stream import Stream
from crossfold.errors import InputError
from crossfold_workers.scoring.predictions import Array
from crossfold_workers.streaming.partitions import (
    BUCKETS,
    FEATURES,
    HELD_OUT,
    MOST_CLASSES,
    Count,
    FoldAssignment,
    count,
)
from crossfold_workers.user_code.content import digest

SPLITTERS = (KFold, StratifiedKFold, GroupKFold)

Partition = tuple[Any, dict[str, Any]]
"""X, and the columns by name, each still to be computed."""


def partitions(X: Any, columns: Mapping[str, Any], scheduler: StreamScheduler) -> list[Partition]:
    features = blocks(X)
    cut = {name: _like(X, features, name, column, scheduler) for name, column in columns.items()}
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


def _like(
    X: Any, features: list[Any], name: str, column: Any, scheduler: StreamScheduler
) -> list[Any]:
    lazy, lengths = is_dask_collection(column), _known_lengths(X)
    if lazy and not _known_lengths(column):
        if len(found := blocks(column)) != len(features):
            raise InputError(
                f"X has {len(features)} partitions and {name} has {len(found)}.",
                fix="Partition them alike.",
            )
        return found
    lengths = lengths or tuple(scheduler.results([block.shape[0] for block in features]))
    if sum(lengths) != len(column):
        raise InputError(f"X has {sum(lengths):,} rows and {name} has {len(column):,}.")
    if lazy:
        return blocks(column.rechunk({0: lengths}))
    values = np.asarray(column)
    return [delayed(values[start:end]) for start, end in pairwise(np.cumsum([0, *lengths]))]


def _known_lengths(collection: Any) -> tuple[int, ...]:
    is_known = hasattr(type(collection), "chunks") and not np.isnan(collection.shape[0])
    return tuple(collection.chunks[0]) if is_known else ()


@dataclass(frozen=True)
class PartitionCounts:
    """What one read of all partitions found."""

    counts: Sequence[Count]
    classes: Counter[Any] | None
    buckets: Counter[int]

    @property
    def rows(self) -> int:
        return sum(each.rows for each in self.counts)

    @property
    def content(self) -> str:
        return digest(*(repr(each.content) for each in self.counts))

    def without_features(self) -> "PartitionCounts":
        counts = [
            replace(each, content={k: v for k, v in each.content.items() if k != FEATURES})
            for each in self.counts
        ]
        return replace(self, counts=counts)


def count_partitions(
    partitions: Sequence[Partition], classify: bool, scheduler: StreamScheduler
) -> PartitionCounts:
    counts, classes, buckets = [], Counter[Any](), Counter[int]()
    for found in scheduler.results([delayed(count)(classify, *each) for each in partitions]):
        classes.update(found.classes)
        buckets.update(found.buckets)
        classify = classify and found.classes is not None and len(classes) <= MOST_CLASSES
        counts.append(replace(found, classes=found.classes if classify else None, buckets=None))
    return PartitionCounts(counts, classes if classify else None, buckets)


def make_stream(
    partitions: Sequence[Partition],
    found: PartitionCounts,
    splitter: Any,
    source: str = "",
    test_size: float = 0,
    test_seed: int = 0,
    check_files: Callable[[], None] = lambda: None,
) -> Stream:
    """`source` identifies whatever of the partitions the first read did not read."""
    n_folds, shuffle = splitter.n_splits, splitter.shuffle
    seed = check_random_state(splitter.random_state).randint(2**31) if shuffle else test_seed
    by_group = type(splitter) is GroupKFold
    units, kind = (len(found.buckets), "groups") if by_group else (found.rows, "rows")
    held = math.ceil(test_size * units if test_size < 1 else test_size * units / found.rows)
    if units - held < n_folds:
        left = f"the test set leaves {max(units - held, 0)}" if held else f"there are {units}"
        message = f"{n_folds} folds need as many {kind}, and {left}."
        raise InputError(message, ("test", "size") if held else ("cv",))
    if by_group:
        table = _balance(found.buckets, n_folds, held, seed, shuffle)
        assignments = [
            FoldAssignment(at, each.content, by_bucket=table)
            for at, each in enumerate(found.counts)
        ]
        held = sum(rows for bucket, rows in found.buckets.items() if table[bucket] == HELD_OUT)
    else:
        stratify = type(splitter) is StratifiedKFold
        strata = [each.classes or {} if stratify else {None: each.rows} for each in found.counts]
        quotas = _quotas(strata, n_folds, held, shuffle)
        assignments = [
            FoldAssignment(at, found.counts[at].content, seed, quota, shuffle)
            for at, quota in enumerate(quotas)
        ]
    parts = [
        delayed(assignment.apply)(*each)
        for assignment, each in zip(assignments, partitions, strict=True)
    ]
    classes = None if found.classes is None else np.array(sorted(found.classes))
    how = repr((type(splitter).__name__, n_folds, shuffle, seed, held, source))
    identity = digest(how, found.content)
    stream = Stream(parts, found.rows - held, n_folds, classes, identity, check_files=check_files)
    return replace(stream, test=replace(stream, rows=held)) if held else stream


def held_out(
    partitions: Sequence[Partition],
    found: PartitionCounts,
    source: str,
    check_files: Callable[[], None],
) -> Stream:
    """A final test set from files of its own."""
    parts = [
        delayed(FoldAssignment(at, found.counts[at].content).apply)(*each)
        for at, each in enumerate(partitions)
    ]
    return Stream(
        parts, found.rows, 1, None, digest(source, found.content), check_files=check_files
    )


def _quotas(
    strata: Sequence[Mapping[Any, int]], n_folds: int, n_held: int, shuffle: bool
) -> Iterator[dict[Any, Array]]:
    """Line the rows up by class and count them off in turn: that gives scikit-learn's sizes."""
    totals = Counter[Any]()
    for sizes in strata:
        totals.update(sizes)
    n_rows = totals.total()

    def kept(place: int) -> int:
        """Of the rows before this place in the line. Those held out are evenly spaced."""
        return place - place * n_held // n_rows

    def counted_off(start: int, end: int) -> Array:
        each, left = divmod(end - start, n_folds)
        return each + ((np.arange(n_folds) - start) % n_folds < left)

    places = dict(zip(totals, np.cumsum([0, *totals.values()]).tolist(), strict=False))
    edges = {
        label: kept(at) + np.cumsum([0, *counted_off(kept(at), kept(at + totals[label]))])
        for label, at in places.items()
    }
    for sizes in strata:
        quotas = {}
        for label, size in sizes.items():
            start, end = kept(places[label]), kept(places[label] + size)
            places[label] += size
            shares = counted_off(start, end) if shuffle else np.diff(edges[label].clip(start, end))
            quotas[label] = np.array([size - (end - start), *shares])
        yield quotas


def _balance(buckets: Counter[int], n_folds: int, n_held: int, seed: int, shuffle: bool) -> Array:
    """Each bucket not held out goes to the emptiest fold: the largest first, or in random order."""
    order = np.random.default_rng(seed).permutation(sorted(buckets))[n_held:].tolist()
    if not shuffle:
        order.sort(key=lambda bucket: (-buckets[bucket], bucket))
    table, sizes = np.full(BUCKETS, HELD_OUT, np.int16), np.zeros(n_folds)
    for bucket in order:
        table[bucket] = fold = sizes.argmin()
        sizes[fold] += buckets[bucket]
    return table
