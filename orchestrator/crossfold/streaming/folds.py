"""Folds from counts alone. Each partition deals out its own rows whenever it is read."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from dask.delayed import delayed
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold
from sklearn.utils import check_random_state

from crossfold.errors import InputError
from crossfold.identity.fingerprint import digest
from crossfold.streaming.partitions import Partition
from crossfold.streaming.site import Site
from crossfold.streaming.stream import Stream
from crossfold_workers.job import Fold
from crossfold_workers.streaming import BUCKETS, MOST_CLASSES, Array, Count, Deal, count

SPLITTERS = (KFold, StratifiedKFold, GroupKFold)


@dataclass(frozen=True)
class Survey:
    counts: Sequence[Count]
    classes: Counter[Any] | None
    buckets: Counter[int]

    @property
    def rows(self) -> int:
        return sum(each.rows for each in self.counts)


def survey(partitions: Sequence[Partition], classify: bool, site: Site) -> Survey:
    counts, classes, buckets = [], Counter[Any](), Counter[int]()
    for found in site.results([delayed(count)(classify, *each) for each in partitions]):
        classes.update(found.classes)
        buckets.update(found.buckets)
        classify = classify and found.classes is not None and len(classes) <= MOST_CLASSES
        counts.append(replace(found, classes=found.classes if classify else None, buckets=None))
    return Survey(counts, classes if classify else None, buckets)


def make_stream(
    partitions: Sequence[Partition], found: Survey, splitter: Any, source: str = ""
) -> Stream:
    """`source` identifies whatever of the partitions the survey did not read."""
    n_folds = splitter.n_splits
    seed = check_random_state(splitter.random_state).randint(2**31) if splitter.shuffle else None
    by_group = type(splitter) is GroupKFold
    if (units := len(found.buckets) if by_group else found.rows) < n_folds:
        kind = "groups" if by_group else "rows"
        raise InputError(f"{n_folds} folds need as many {kind}, and there are {units}.", ("cv",))
    if by_group:
        table = _balance(found.buckets, n_folds, seed)
        deals = [Deal(number, by_bucket=table) for number in range(len(partitions))]
    else:
        stratify = type(splitter) is StratifiedKFold
        strata = [each.classes or {} if stratify else {None: each.rows} for each in found.counts]
        deals = list(_deal(strata, n_folds, seed))
    parts = [delayed(deal.apply)(*each) for deal, each in zip(deals, partitions, strict=True)]
    classes = None if found.classes is None else np.array(sorted(found.classes))
    how = repr((type(splitter).__name__, n_folds, seed, source))
    identity = digest(how, *(each.content for each in found.counts))
    return Stream(parts, found.rows, n_folds, classes, identity)


def job_folds(n_folds: int) -> list[Fold]:
    """In terms of the folds' numbers, not of rows. The last has no test rows, for the refit."""
    numbers = np.arange(n_folds)
    return [Fold.of(numbers != fold, numbers == fold, n_folds) for fold in range(n_folds + 1)]


def _deal(strata: Sequence[Mapping[Any, int]], n_folds: int, seed: int | None) -> Iterator[Deal]:
    """Line the rows up by class and count them off in turn: that gives scikit-learn's sizes."""

    def counted_off(start: int, length: int) -> Array:
        return length // n_folds + ((np.arange(n_folds) - start) % n_folds < length % n_folds)

    totals = Counter[Any]()
    for sizes in strata:
        totals.update(sizes)
    places = dict(zip(totals, np.cumsum([0, *totals.values()]).tolist(), strict=False))
    edges = {c: at + np.cumsum([0, *counted_off(at, totals[c])]) for c, at in places.items()}
    for number, sizes in enumerate(strata):
        quotas = {}
        for label, size in sizes.items():
            at, places[label] = places[label], places[label] + size
            in_order = np.diff(edges[label].clip(at, at + size))
            quotas[label] = in_order if seed is None else counted_off(at, size)
        yield Deal(number, quotas, seed)


def _balance(buckets: Counter[int], n_folds: int, seed: int | None) -> Array:
    """Each bucket goes to the emptiest fold: the largest first, or in random order."""
    order = sorted(buckets, key=lambda bucket: (-buckets[bucket], bucket))
    if seed is not None:
        np.random.default_rng(seed).shuffle(order)
    table, sizes = np.zeros(BUCKETS, np.min_scalar_type(n_folds)), np.zeros(n_folds)
    for bucket in order:
        table[bucket] = fold = sizes.argmin()
        sizes[fold] += buckets[bucket]
    return table
