"""Finds the estimators of a group that differ only in given parameters."""

import pickle
from collections.abc import Collection, Sequence
from typing import Any


def twins(estimators: Sequence[Any], apart_from: Collection[str]) -> list[list[int]]:
    """The positions of `estimators`, in sets that agree on all other parameters."""
    found: dict[tuple[tuple[str, bytes], ...], list[int]] = {}
    for i, estimator in enumerate(estimators):
        settings = vars(estimator)
        names = sorted(n for n in settings if n not in apart_from and not n.startswith("_"))
        found.setdefault(tuple((n, pickle.dumps(settings[n])) for n in names), []).append(i)
    return list(found.values())
