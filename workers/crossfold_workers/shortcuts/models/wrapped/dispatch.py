"""Offers the fits that a wrapper asks for to shortcuts, as a search offers those of its steps."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.base import clone

from crossfold_workers.shortcuts.cache import signature
from crossfold_workers.shortcuts.protocol import Declined, Products, Shortcut, Split, applies_to


def accepting(estimator: Any, shortcuts: Sequence[Shortcut]) -> list[tuple[Shortcut, set[str]]]:
    """The shortcuts that accept an estimator, each with the parameters that it lets vary."""
    found = []
    for shortcut in (each for each in shortcuts if applies_to(each, type(estimator))):
        with suppress(Declined):
            if (varied := shortcut.varies(estimator)) is not None:
                found.append((shortcut, set(varied)))
    return found


def common_part(estimator: Any, shortcuts: Sequence[Shortcut]) -> Any:
    """What estimators must agree on to share a fit by these shortcuts."""
    accepted = accepting(estimator, shortcuts)
    varied = {name for _, names in accepted for name in names}
    # LightGBM keeps a private copy of its parameters.
    fixed = {k: v for k, v in sorted(vars(estimator).items()) if k not in varied and k[0] != "_"}
    return type(estimator), [shortcut.name for shortcut, _ in accepted], fixed


def fit_once(estimators: Sequence[Any], split: Split, shortcuts: Sequence[Shortcut]) -> Products:
    """What one shared fit gives for those like the first estimator, or else its plain fit."""
    usable = [
        shortcut
        for shortcut, _ in accepting(estimators[0], shortcuts)
        if split.fit_params.keys() <= set(getattr(shortcut, "fit_params", ()))
    ]
    for level, shortcut in enumerate(usable):
        parts = [signature(common_part(each, usable[level:])) for each in estimators]
        alike = [i for i, part in enumerate(parts) if part == parts[0]]
        group, served = [estimators[i] for i in alike], False
        rest = partial(_fit_all, group, split, usable[level + 1 :])
        with suppress(Declined):
            for position, product in shortcut.fit(group, replace(split, fit=rest)):
                served = True
                yield alike[position], product
        if served:
            return
    yield 0, clone(estimators[0]).fit(split.X, split.y, **split.fit_params)


def _fit_all(
    estimators: Sequence[Any], split: Split, shortcuts: Sequence[Shortcut], wanted: Sequence[int]
) -> Products:
    left = list(wanted)
    while asked := tuple(left):
        for position, product in fit_once([estimators[i] for i in asked], split, shortcuts):
            left.remove(asked[position])
            yield asked[position], product
