"""The named ways to split, and which of them suit a data set."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from inspect import Parameter, signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection as sk

from crossfold.data.dataset import Dataset
from crossfold.errors import InputError, suggest
from crossfold.spec.options import SchemeOptions
from crossfold.text import seconds


@dataclass(frozen=True)
class HoldOut:
    """`train_test_split` as a splitter."""

    test_size: float | None = None
    train_size: float | None = None
    shuffle: bool = True
    stratify: bool = False
    random_state: int | None = None

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[Any]:
        options = {**vars(self), "stratify": y if self.stratify else None}
        yield sk.train_test_split(np.arange(len(y)), **options)


class StratifiedWholeGroups(sk.StratifiedKFold):  # type: ignore[misc]
    """Stratifies the groups by their rarest class. It is quick, and even if groups are many."""

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[Any]:
        order = np.argsort(np.bincount(y)[y], kind="stable")
        names, first = np.unique(groups[order], return_index=True)
        for _, test in super().split(names, y[order[first]]):
            held = np.isin(groups, names[test])
            yield np.flatnonzero(~held), np.flatnonzero(held)


# Kind -> its splitter, and its name in a sentence. Those with no splitter leave one label out.
KINDS: dict[str, tuple[Any, str]] = {
    "holdout": (HoldOut, "hold-out"),
    "kfold": (sk.KFold, "{n}-fold"),
    "stratified-kfold": (sk.StratifiedKFold, "stratified {n}-fold"),
    "repeated-kfold": (sk.RepeatedKFold, "{n}-fold, repeated {repeats} times"),
    "repeated-stratified-kfold": (
        sk.RepeatedStratifiedKFold,
        "stratified {n}-fold, repeated {repeats} times",
    ),
    "shuffle-split": (sk.ShuffleSplit, "{n} random splits"),
    "stratified-shuffle-split": (sk.StratifiedShuffleSplit, "{n} stratified random splits"),
    "leave-one-out": (None, "leave-one-out, {n} folds"),
    "group-kfold": (sk.GroupKFold, "{n}-fold by group"),
    "stratified-group-kfold": (sk.StratifiedGroupKFold, "stratified {n}-fold by group"),
    "group-shuffle-split": (sk.GroupShuffleSplit, "{n} random splits by group"),
    "leave-one-group-out": (None, "leave-one-group-out, {n} folds"),
    "time-series": (sk.TimeSeriesSplit, "{n} time-series splits"),
    "predefined": (None, "{n} predefined folds"),
}
_ALWAYS_SHUFFLE = (
    sk.RepeatedKFold,
    sk.RepeatedStratifiedKFold,
    sk.ShuffleSplit,
    sk.StratifiedShuffleSplit,
    sk.GroupShuffleSplit,
)
_MANY_GROUPS = 1_000
_PLENTY_OF_GROUPS = 5_000
_LEAST_COUNTS = {"n_splits": 1, "n_repeats": 1, "gap": 0, "max_train_size": 1, "random_state": 0}


@dataclass(frozen=True)
class Scheme:
    """A way to split, with its splitter set up."""

    key: str
    """The entry of the spec that chose it: `cv` or `nested`."""
    kind: str
    splitter: Any
    time_gap: str | None = None
    """A duration that parts the training rows from the validation rows, such as `5d`."""

    @property
    def is_custom(self) -> bool:
        return self.kind not in KINDS

    @property
    def by_group(self) -> bool:
        return not self.is_custom and "group" in self.kind

    @property
    def shuffles(self) -> bool:
        told_to = getattr(self.splitter, "shuffle", False) is True
        return told_to or isinstance(self.splitter, _ALWAYS_SHUFFLE)

    def describe(self, n_folds: int) -> str:
        if self.is_custom:
            return f"{n_folds} folds from {self.kind}"
        splitter = self.splitter
        repeats = getattr(splitter, "n_repeats", 1)
        parts = [KINDS[self.kind][1].format(n=n_folds // repeats, repeats=repeats)]
        if getattr(splitter, "stratify", False):
            parts[0] = f"stratified {parts[0]}"
        if hasattr(splitter, "shuffle") and self.kind != "time-series":
            parts.append("shuffled" if splitter.shuffle else "unshuffled")
        if self.kind == "time-series":
            window = splitter.max_train_size
            parts.append(f"sliding window of {window} rows" if window else "expanding window")
            if gap := self.time_gap or splitter.gap:
                parts.append(f"gap of {gap}")
        return ", ".join(parts)


def choose_schemes(
    cv: SchemeOptions | None, nested: SchemeOptions | None, data: Dataset, seed: int
) -> tuple[Scheme, Scheme | None]:
    """The inner and the outer scheme. Where one is time-series, the other must keep order too."""
    if nested is None:
        return choose_scheme(cv, data, "cv", seed), None
    levels = {"cv": cv or SchemeOptions(), "nested": nested}
    ordered = next((key for key, level in levels.items() if level.kind == "time-series"), None)
    schemes = []
    for key, level in levels.items():
        follows = {"kind": "time-series"} if ordered and not (level.kind or level.column) else {}
        schemes.append(scheme := choose_scheme(level.model_copy(update=follows), data, key, seed))
        if ordered and scheme.shuffles:
            raise InputError(
                f"{scheme.kind} shuffles the rows, so it would train on the future, which "
                f"time-series in {ordered} is there to prevent.",
                (key, "kind"),
                fix=f"{_in_order(scheme)}.",
                section=key,
            )
    return schemes[0], schemes[1]


def for_many_groups(scheme: Scheme, data: Dataset) -> Scheme:
    """`StratifiedGroupKFold` takes a second for every few thousand groups."""
    splitter = scheme.splitter
    if (
        not isinstance(splitter, sk.StratifiedGroupKFold)
        or pd.Series(data.groups).nunique() < _MANY_GROUPS
    ):
        return scheme
    quick = StratifiedWholeGroups(
        splitter.n_splits, shuffle=True, random_state=splitter.random_state
    )
    return replace(scheme, splitter=quick)


def _in_order(scheme: Scheme) -> str:
    """The ways to stop a scheme from shuffling. Unshuffled, a plain k-fold is no better."""
    helps = (scheme.by_group or scheme.kind == "holdout") and hasattr(scheme.splitter, "shuffle")
    return "Use time-series" + (f", or set `shuffle: false` under {scheme.key}" if helps else "")


def choose_scheme(options: SchemeOptions | None, data: Dataset, key: str, seed: int) -> Scheme:
    options = options or SchemeOptions()
    kind = options.kind or ("predefined" if options.column else _default_kind(data))
    if kind not in KINDS and ":" not in kind:
        raise InputError(f"There is no scheme {kind!r}.", (key, "kind"), fix=suggest(kind, KINDS))
    if kind == "predefined" and (options.column is None or data.fold_labels is None):
        problem = "A predefined split needs `column`, which holds each row's fold."
        raise InputError(problem, (key,), section=key)
    if kind != "predefined" and options.column is not None:
        problem = f"{kind} takes no column."
        raise InputError(problem, (key, "column"), fix="Remove it, or use kind: predefined.")
    arguments = options.arguments
    time_gap = _take_time_gap(arguments, data, key) if kind == "time-series" else None
    scheme = Scheme(key, kind, _build_splitter(kind, arguments, data, key, seed), time_gap)
    _check_suits(scheme, data, chosen=options.kind is not None)
    return scheme


def _take_time_gap(arguments: dict[str, Any], data: Dataset, key: str) -> str | None:
    """Removes a gap that is a duration, since scikit-learn's splitter counts only rows."""
    if not isinstance(gap := _unquoted(arguments.get("gap")), str):
        return None
    try:
        seconds(gap)
    except InputError:
        problem = f"gap must be a number of rows, or a duration such as 5d or 12h, not {gap!r}."
        raise InputError(problem, (key, "gap")) from None
    if data.time is None or data.time.dtype.kind != "M":
        fix = "Name a column of dates in data.time (--time), or give the gap in rows."
        raise InputError(f"A gap of {gap} needs dates.", (key, "gap"), fix=fix)
    return str(arguments.pop("gap"))


def _default_kind(data: Dataset) -> str:
    if data.time is not None:
        return "time-series"
    kind = "kfold" if data.groups is None else "group-kfold"
    stratifies = data.task == "classification" and not _balances_by_chance(data)
    return f"stratified-{kind}" if stratifies else kind


def _balances_by_chance(data: Dataset) -> bool:
    """Whether there are so many groups that stratifying takes long and gains next to nothing."""
    if data.groups is None or len(data) < _PLENTY_OF_GROUPS:
        return False
    groups_of_class = pd.Series(data.groups).groupby(data.y).nunique()
    return bool(groups_of_class.min() >= _PLENTY_OF_GROUPS)


def _build_splitter(kind: str, given: dict[str, Any], data: Dataset, key: str, seed: int) -> Any:
    factory = KINDS[kind][0] if kind in KINDS else _import_splitter(kind, key)
    if not callable(factory):
        _check_names(kind, given, {}, key)
        return factory
    accepted = signature(factory).parameters
    _check_names(kind, given, accepted, key)
    arguments = dict(given)
    if kind in KINDS:
        arguments = {name: _unquoted(value) for name, value in given.items()}
        _check_values(kind, arguments, key)
        if "shuffle" in accepted:
            arguments.setdefault("shuffle", True)
        if kind == "holdout":
            arguments.setdefault("stratify", data.task == "classification" and arguments["shuffle"])
    shuffles = "shuffle" not in accepted or arguments.get("shuffle", accepted["shuffle"].default)
    if "random_state" in accepted and shuffles and arguments.get("random_state") is None:
        arguments["random_state"] = seed
    try:
        return factory(**arguments)
    except Exception as error:
        raise InputError(f"Cannot set up {kind}: {error}", (key,)) from error


def _unquoted(value: Any) -> Any:
    """The number that a text such as "3" holds, since no named scheme takes text."""
    if not isinstance(value, str) or not re.fullmatch(r"-?\d*\.?\d+", value):
        return value
    return float(value) if "." in value else int(value)


def _import_splitter(kind: str, key: str) -> Any:
    from crossfold.imports import import_object

    return import_object(kind, (key, "kind"))


def _check_names(
    kind: str, given: Mapping[str, Any], accepted: Mapping[str, Parameter], key: str
) -> None:
    if any(parameter.kind is Parameter.VAR_KEYWORD for parameter in accepted.values()):
        return
    for name in given:
        if name not in accepted:
            advice = suggest(name, [*accepted, "kind", "column"]) if accepted else "Remove it."
            raise InputError(f"{kind} has no option {name!r}.", (key, name), fix=advice)


def _check_values(kind: str, given: Mapping[str, Any], key: str) -> None:
    """Catch what scikit-learn lets through, such as a negative gap, which leaks."""
    least = _LEAST_COUNTS | ({"test_size": 1} if kind == "time-series" else {})
    for name, value in given.items():
        if name in ("shuffle", "stratify") and not isinstance(value, bool):
            raise InputError(f"{name} must be true or false, not {value!r}.", (key, name))
        if value is None and name not in ("n_splits", "n_repeats", "gap"):
            continue
        if name in least and (type(value) is not int or value < least[name]):
            message = f"{name} must be a whole number, {least[name]} or more, not {value!r}."
            raise InputError(message, (key, name))
        if name.endswith("_size") and type(value) not in (int, float):
            message = f"{name} must be a share or a number of rows, not {value!r}."
            raise InputError(message, (key, name))


def _check_suits(scheme: Scheme, data: Dataset, chosen: bool) -> None:
    kind, fix, section = scheme.kind, "", None
    may_keep_groups = scheme.by_group or scheme.is_custom or kind == "predefined"
    stratifies = kind in KINDS and "stratified" in scheme.describe(1)
    if scheme.is_custom and not hasattr(scheme.splitter, "split"):
        problem = "is not a splitter: it needs a method split(X, y, groups)."
    elif scheme.by_group and data.groups is None:
        problem, fix = "needs groups.", "Name their column in data.groups (--groups)."
    elif data.groups is not None and chosen and not may_keep_groups:
        problem = "ignores data.groups, so one group's rows would be both trained on and scored."
        fix = "Use a group scheme, such as group-kfold or group-shuffle-split, or remove groups."
    elif data.time is not None and scheme.shuffles:
        problem = "shuffles the rows, so with data.time it would train on the future."
        fix, section = f"{_in_order(scheme)}, or remove time.", scheme.key
    elif stratifies and data.task == "regression" and data.y.dtype.kind == "f" and any(data.y % 1):
        problem, fix = f"stratifies by class, but {data.target!r} is continuous.", "Use kfold."
    else:
        return
    raise InputError(f"{kind} {problem}", (scheme.key, "kind"), fix=fix, section=section)
