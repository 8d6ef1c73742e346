"""Turn a data set and the spec's `cv`, `nested` and `test` into folds."""

import math
import warnings
from dataclasses import dataclass
from typing import Literal, TypedDict

import numpy as np
from sklearn.model_selection import GroupShuffleSplit, train_test_split

from crossfold.data.checks import check_learnable
from crossfold.data.dataset import Dataset
from crossfold.data.folds.cutting import RowCodes, check_fold_count, cut_folds, encode
from crossfold.data.folds.schemes import Scheme, choose_schemes, for_many_groups
from crossfold.errors import InputError
from crossfold.spec.options import SchemeOptions, TestOptions
from crossfold_workers.job import Fold, Indices

SafeguardKind = Literal["groups", "time", "copies", "left-out"]


class Safeguard(TypedDict):
    """One safe choice that was made because the data would otherwise leak."""

    kind: SafeguardKind
    column: str | None
    """None for copies."""
    reason: str
    """What was found and what was done, in sentences for the user."""
    undo: str
    """The option that reverses it."""


@dataclass(frozen=True)
class OuterFold:
    """An outer fold of a nested search, and the folds that are cut from its training rows."""

    fold: Fold
    inner: list[Fold]


@dataclass(frozen=True)
class Splits:
    """A data set cut into its final test set and its folds."""

    train: Dataset
    """All but the final test set, in time order if there is a time. Folds are positions in it."""
    test: Dataset | None
    folds: list[Fold]
    outer: list[OuterFold]
    description: str
    blocks: Indices | None
    """Each row's group or stretch of time. Rows of one block are resampled together."""
    single_rows: bool
    """Whether every fold scores just one row."""
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    safeguards: tuple[Safeguard, ...] = ()
    doubts: tuple[str, ...] = ()
    """Leaks that were found and that the user's own choices leave in."""


def make_splits(
    dataset: Dataset,
    *,
    cv: SchemeOptions | None,
    nested: SchemeOptions | None,
    test: TestOptions | None,
    test_data: Dataset | None,
    seed: int,
    found_groups: bool = False,
) -> Splits:
    """With `found_groups`, the groups are a safeguard's, so no splitter has been promised."""
    check_learnable(dataset)
    scheme, outer_scheme = choose_schemes(cv, nested, dataset, seed)
    if found_groups:
        scheme = for_many_groups(scheme, dataset)
        outer_scheme = outer_scheme and for_many_groups(outer_scheme, dataset)
    if test_data is not None:
        _check_test_labels(dataset, test_data)
    if cv and nested and cv.column and nested.column not in (None, cv.column):
        raise InputError("cv and nested must name the same column.", ("nested", "column"))
    if dataset.time is not None:
        dataset = dataset.take(np.argsort(encode(dataset.time), kind="stable"))
    rows, notes = RowCodes.of(dataset), []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", "The least populated class")  # `find_hazards` names it.
        if test is not None and test.size is not None:
            like = outer_scheme if outer_scheme and outer_scheme.kind == "time-series" else scheme
            kept, held, how = _cut_test_set(rows, like, test.size, seed)
            rows, test_data = RowCodes.of(dataset.take(kept)), dataset.take(held)
            notes.append(f"The final test set has {len(held):,} rows ({how}).")
        folds = cut_folds(scheme, rows, rows.originals)
        outer = _nest(outer_scheme, scheme, rows, len(folds)) if outer_scheme else []
    messages = [str(warning.message) for warning in caught]
    messages += _find_leaks(scheme, rows, folds)
    description = scheme.describe(len(folds))
    if outer_scheme:
        messages += _find_leaks(outer_scheme, rows, [each.fold for each in outer])
        description += f", nested in {outer_scheme.describe(len(outer))}"
    if n_copies := len(rows.y) - len(rows.originals):
        notes.append(f"{n_copies:,} augmented rows train with their originals and are not scored.")
    return Splits(
        train=rows.data,
        test=_without_copies(test_data),
        folds=folds,
        outer=outer,
        description=description,
        blocks=_blocks(scheme, rows),
        single_rows=all(len(fold.test) == 1 for fold in folds),
        notes=tuple(notes),
        warnings=tuple(dict.fromkeys(messages)),
    )


def _check_test_labels(train: Dataset, test: Dataset) -> None:
    if train.task == "classification" and set(train.y.tolist()).isdisjoint(test.y.tolist()):
        raise InputError(
            f"The test file has none of the training labels: {np.unique(test.y)[:5].tolist()} "
            f"against {np.unique(train.y)[:5].tolist()}.",
            ("test", "path"),
            fix="Spell them alike in both files.",
        )


def _follows_time(scheme: Scheme, rows: RowCodes) -> bool:
    return scheme.kind == "time-series" or (rows.time is not None and not scheme.by_group)


def _cut_test_set(
    rows: RowCodes, scheme: Scheme, size: float, seed: int
) -> tuple[Indices, Indices, str]:
    originals = rows.originals
    try:
        held, how = _choose_test_rows(rows, scheme, size, seed)
    except ValueError as error:
        message = f"Cannot cut a test set of size {size} from {len(originals):,} rows: {error}"
        raise InputError(message, ("test", "size")) from error
    return np.flatnonzero(~np.isin(rows.origin, held)), np.sort(held), how


def _choose_test_rows(
    rows: RowCodes, scheme: Scheme, size: float, seed: int
) -> tuple[Indices, str]:
    originals = rows.originals
    n_test = math.ceil(size * len(originals)) if size < 1 else int(size)
    if n_test >= len(originals):
        raise ValueError("no rows would be left to train on. Give a share, such as 0.2.")
    if _follows_time(scheme, rows):
        time = originals if rows.time is None else rows.time[originals]
        if time[-n_test] == time[0]:
            raise ValueError("there are too few distinct times to leave any to train on.")
        return originals[time >= time[-n_test]], "the latest"
    if rows.groups is not None:
        share = size if size < 1 else size / len(originals)
        splitter = GroupShuffleSplit(1, test_size=share, random_state=seed)
        _, held = next(splitter.split(originals, groups=rows.groups[originals]))
        return originals[held], "whole groups"
    if rows.data.task == "classification":
        y = rows.y[originals]
        counts = np.unique_counts(y).counts
        if counts.min() > 1 and len(counts) <= min(n_test, len(y) - n_test):
            _, held = train_test_split(originals, test_size=size, stratify=y, random_state=seed)
            return held, "stratified"
    return train_test_split(originals, test_size=size, random_state=seed)[1], "drawn at random"


def _without_copies(data: Dataset | None) -> Dataset | None:
    if data is None or data.augmented_from is None:
        return data
    return data.take(RowCodes.of(data).originals)


def _nest(outer: Scheme, inner: Scheme, rows: RowCodes, n_inner: int) -> list[OuterFold]:
    folds = cut_folds(outer, rows, rows.originals)
    check_fold_count(len(folds) * n_inner, len(rows.y), outer.key)
    nested = []
    for fold in folds:
        train = fold.train
        nested.append(OuterFold(fold, cut_folds(inner, rows, train[rows.origin[train] == train])))
    return nested


def _find_leaks(scheme: Scheme, rows: RowCodes, folds: list[Fold]) -> list[str]:
    """Raise where the folds defeat `data.groups`; warn of leaks that the spec has asked for."""
    found = []
    if rows.groups is not None and not scheme.by_group and _splits_a_group(rows.groups, folds):
        if scheme.kind != "time-series":
            raise InputError(
                f"{scheme.kind} puts rows of one group on both sides of a split.",
                (scheme.key, "kind"),
                fix="Use a group scheme, such as group-kfold, or remove data.groups.",
                section="data",
            )
        found.append(
            "The folds follow time, not groups: the score is for later rows of known groups."
        )
    time = None if rows.time is None else rows.time[rows.origin]
    if time is not None and any(time[f.train].max() > time[f.test].min() for f in folds):
        found.append(f"{scheme.kind} trains on later rows than it scores. time-series does not.")
    return found


def _splits_a_group(groups: Indices, folds: list[Fold]) -> bool:
    return any(np.isin(groups[fold.test], groups[fold.train]).any() for fold in folds)


def _blocks(scheme: Scheme, rows: RowCodes) -> Indices | None:
    if not _follows_time(scheme, rows):
        return rows.groups
    n_rows = len(rows.y)
    starts = np.arange(n_rows) if rows.time is None else np.searchsorted(rows.time, rows.time)
    # Longer blocks hold more of the dependence, but leave fewer to resample.
    return encode(starts // math.isqrt(n_rows))
