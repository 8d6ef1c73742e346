"""Splits a spec's data so that it cannot leak, and words the leaks that the user leaves in."""

import json
import re
import shlex
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crossfold.data.checks import check_learnable
from crossfold.data.dataset import Dataset
from crossfold.data.folds.doubts import copies_in_test_file, doubts_about
from crossfold.data.folds.leaks import Leak, find_leaks
from crossfold.data.folds.splits import Safeguard, Splits, make_splits
from crossfold.errors import InputError
from crossfold.spec.schema import Spec

InUse = Callable[[Collection[str]], Collection[str]]
"""Of some columns, those that the user's own pipelines need."""

_OPTIONS_OF_ANY_KIND = {"n_splits", "gap"}
_DONE = {
    "groups": "so each group stays on one side of every split",
    "time": "so the folds train on the past and score on the future",
    "copies": "so copies stay on one side of every split",
    "left-out": "so it is left out",
}


def guarded_splits(data: Dataset, spec: Spec, test_data: Dataset | None, in_use: InUse) -> Splits:
    check_learnable(data)
    if has_chosen_folds(spec):
        splits = _split(data, spec, test_data)
        leaks = find_leaks(splits.train, splits.folds)
        taken, gone = _decide(data, [leak for leak in leaks if leak.values is None], in_use)
    else:
        leaks = find_leaks(data)
        taken, gone = _decide(data, leaks, in_use)
        splits = _split_by(
            next((e for e in taken if e.values is not None), None), data, spec, test_data
        )
        moved = np.searchsorted(data.rows, splits.train.rows)
        leaks = [e if e.values is None else replace(e, values=e.values[moved]) for e in leaks]
        leaks = [leak for leak in leaks if leak.kind not in ("time", "groups")]
    ids = tuple(leak.column for leak in taken if leak.is_id and leak.column)
    train = replace(splits.train.without(gone), left_out_ids=ids, dropped=None)
    test = None if splits.test is None else splits.test.without(gone)
    folds = [*splits.folds, *(outer.fold for outer in splits.outer)]
    doubts = doubts_about([leak for leak in leaks if leak.holds_without(gone)], train, folds)
    if test is not None and test_data is not None:
        doubts += copies_in_test_file(train, test)
    safeguards = tuple(_safeguard(leak, data) for leak in taken)
    return replace(splits, train=train, test=test, safeguards=safeguards, doubts=tuple(doubts))


def has_chosen_folds(spec: Spec) -> bool:
    schemes = [scheme for scheme in (spec.cv, spec.nested) if scheme]
    named = any(s.kind or s.column or s.arguments.keys() - _OPTIONS_OF_ANY_KIND for s in schemes)
    return named or spec.data.groups is not None or spec.data.time is not None


def _decide(data: Dataset, leaks: Sequence[Leak], in_use: InUse) -> tuple[list[Leak], list[str]]:
    """The leaks that get a safeguard, and the features that go. Some feature always stays."""
    # Folds by a feature keep copies together too, as copies share its value.
    of_rows = [leak for leak in leaks if leak.values is not None][:1]
    of_columns = [leak for leak in leaks if leak.values is None]
    named = {leak.column for leak in leaks if leak.column}
    free = named - data.vouched
    free -= set(in_use(free)) if free else set()
    ids = [leak for leak in of_columns if leak.is_id]
    steering = [leak for leak in of_rows if leak.column in data.feature_names()] if free else []
    gone: list[str] = []
    for kind in (ids, [leak for leak in of_columns if not leak.is_id], steering):
        names = [leak.column for leak in kind if leak.column and leak.column in free]
        if len(gone) + len(names) < data.X.shape[1]:
            gone += names
    return [*of_rows, *(leak for leak in of_columns if leak.column in gone)], gone


def _split_by(leak: Leak | None, data: Dataset, spec: Spec, test: Dataset | None) -> Splits:
    if leak is None:
        return _split(data, spec, test)
    role = "time" if leak.kind == "time" else "groups"
    steering: dict[str, Any] = {role: leak.values}
    data = replace(data, **steering)
    for table in () if test is None else (test.X, test.dropped):
        if test is not None and leak.column in getattr(table, "columns", ()):
            steering = {role: table[leak.column].to_numpy()}
            test = test if table[leak.column].hasnans else replace(test, **steering)
    try:
        return _split(data, spec, test, found_groups=role == "groups")
    except InputError as error:
        safeguard = _safeguard(leak, data)
        error.fix = f"{error.fix} {safeguard['reason']} To undo: {safeguard['undo']}".strip()
        raise


def _split(data: Dataset, spec: Spec, test: Dataset | None, found_groups: bool = False) -> Splits:
    return make_splits(
        data,
        cv=spec.cv,
        nested=spec.nested,
        test=spec.test,
        test_data=test,
        seed=spec.seed,
        found_groups=found_groups,
    )


def _safeguard(leak: Leak, data: Dataset) -> Safeguard:
    if leak.kind == "left-out":
        is_plain = re.fullmatch(r"(?!(?i:true|false|null)$)[A-Za-z_]\w*", str(leak.column))
        written = leak.column if is_plain else json.dumps([leak.column], ensure_ascii=False)
        undo = f"--set {shlex.quote(f'data.keep={written}')}"
    else:
        undo = "--cv stratified-kfold" if data.task == "classification" else "--cv kfold"
    reason = f"{leak.finding}, {_DONE[leak.kind]}."
    return {"kind": leak.kind, "column": leak.column, "reason": reason, "undo": undo}
