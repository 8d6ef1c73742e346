"""Configures one estimator, and works out what the planner needs to know about it."""

import copy
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from numbers import Integral
from typing import Any

from numpy.random import Generator, RandomState
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags

from crossfold.search.identity.fingerprint import Fingerprint
from crossfold_workers.fitting.batch import Link
from crossfold_workers.fitting.declines import decline_of
from crossfold_workers.fitting.plain import configure
from crossfold_workers.messages import Decline
from crossfold_workers.shortcuts import shortcuts_for
from crossfold_workers.shortcuts.protocol import Shortcut
from crossfold_workers.user_code.content import PLAIN, digest

# These keep their parameters as plain attributes, and know `n_jobs=-1`.
_KNOWN_LIBRARIES = {"builtins", "numpy", "sklearn", "imblearn", "skrub", "xgboost", "lightgbm"}


@dataclass(frozen=True, slots=True)
class Configured:
    """An estimator with its parameters set, its hash, and the shortcuts that accept it."""

    estimator: Any
    origin: tuple[Any, Mapping[str, Any]] | None
    key: str
    links: tuple[Link, ...]
    declines: tuple[Decline, ...]
    size: float
    pairwise: bool


class StepMaker:
    """Configures estimators. Grids repeat a few objects, so each combination is made once."""

    def __init__(self, fingerprint: Fingerprint) -> None:
        self._fingerprint = fingerprint
        self._made: dict[tuple[Any, ...], Configured] = {}
        self._clones: dict[int, tuple[Any, Any]] = {}
        self._names: dict[int, list[str]] = {}
        self._shortcuts_for: Callable[[type], list[Shortcut]] = cache(shortcuts_for)
        self._valid: set[tuple[type, str, str]] = set()

    def __call__(self, estimator: Any, params: Mapping[str, Any]) -> Configured:
        base = self._clone(estimator)
        params = {
            name: -1 if _fixes_jobs(base, name, value) else self._clone(value)
            for name, value in params.items()
        }
        identity = (id(base), *params, *map(id, params.values()))
        if identity not in self._made:
            self._made[identity] = self._configure(base, params)
        return self._made[identity]

    def _clone(self, value: Any) -> Any:
        # Holding the original keeps its id from being reused.
        if id(value) not in self._clones:
            self._clones[id(value)] = (value, _within_cores(clone(value, safe=False), value))
        return self._clones[id(value)][1]

    def _configure(self, base: Any, params: Mapping[str, Any]) -> Configured:
        if self._takes_attributes(base, params):
            estimator = copy.copy(base)
            vars(estimator).update(params)
            shallow = {name: getattr(estimator, name) for name in self._names[id(base)]}
            origin = None
        else:
            estimator, origin = configure(base, params), (base, params)
            shallow = _params(estimator, deep=False)
        plain = origin is None and all(type(value) in PLAIN for value in shallow.values())
        return Configured(
            estimator,
            origin,
            # Somebody else's class may leave a parameter out of its pickled state.
            self._fingerprint(estimator, not plain and _params(estimator)),
            *self._links(estimator, shallow),
            _size(shallow),
            hasattr(estimator, "__sklearn_tags__") and _pairwise(estimator),
        )

    def _takes_attributes(self, base: Any, params: Mapping[str, Any]) -> bool:
        """Whether setting attributes on a copy is all that `clone` and `set_params` would do."""
        kind = type(base)
        stock = getattr(kind, "set_params", None) is BaseEstimator.set_params
        if not (stock and kind.get_params is BaseEstimator.get_params and _known(kind)):
            return False
        if id(base) not in self._names:
            self._names[id(base)] = list(base.get_params(deep=False))
        return all(name in self._names[id(base)] for name in params)

    def _links(
        self, estimator: Any, shallow: Mapping[str, Any]
    ) -> tuple[tuple[Link, ...], tuple[Decline, ...]]:
        shortcuts = self._shortcuts_for(type(estimator))
        if not shortcuts:
            return (), ()
        if _draws_when_cloned(estimator):
            reason = "the model draws a new seed from its random_state whenever it is cloned"
            return (), tuple(Decline(shortcut.name, reason) for shortcut in shortcuts)
        described = {name: self._fingerprint.describe(value) for name, value in shallow.items()}
        if not self._is_valid(estimator, described):
            return (), ()
        # Such as the setting of `set_output`. LightGBM keeps a copy of its parameters.
        hidden = {k: v for k, v in vars(estimator).items() if k.startswith("_sk")}
        common = self._fingerprint(type(estimator), hidden)
        links, declines = [], []
        for shortcut in reversed(shortcuts):
            try:
                varied = shortcut.varies(estimator)
            except Exception as error:
                declines.append(decline_of(shortcut.name, error))
                continue
            if varied is not None:
                self._fingerprint(type(shortcut))  # A user's shortcut is code to ship.
                if in_common := getattr(shortcut, "in_common", None):
                    common = self._fingerprint(common, in_common(estimator))
                core = _without(described, getattr(shortcut, "always_shares", varied))
                described = _without(described, varied)
                keys = (digest(shortcut.name, common, repr(kept)) for kept in (described, core))
                links.append(Link(shortcut, *keys))
        return tuple(reversed(links)), tuple(declines)

    def _is_valid(self, estimator: Any, described: Mapping[str, str]) -> bool:
        """Whether the parameters are valid. A bad one must fail in a plain fit of its own."""
        values = {(type(estimator), *item) for item in described.items()}
        if not values <= self._valid and hasattr(estimator, "_parameter_constraints"):
            try:
                estimator._validate_params()
            except Exception:
                return False
            self._valid |= values
        return True


def _without(params: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    return {name: value for name, value in params.items() if name not in names}


def _pairwise(estimator: Any) -> bool:
    with suppress(AttributeError):  # A mixin without `BaseEstimator`, as steps may be.
        return bool(get_tags(estimator).input_tags.pairwise)
    return False


def _known(definition: Any) -> bool:
    return str(getattr(definition, "__module__", "")).partition(".")[0] in _KNOWN_LIBRARIES


def _size(shallow: Mapping[str, Any]) -> float:
    size = shallow.get("n_estimators") or ("max_bins" in shallow and shallow.get("max_iter"))
    size = size or getattr(shallow.get("estimator"), "n_estimators", None)
    return float(size) if isinstance(size, Integral) and int(size) > 0 else 1.0


def _draws_when_cloned(estimator: Any) -> bool:
    """Whether reading its parameters takes a new seed from a generator, as XGBoost's does."""
    return any(
        _params(estimator, deep=False).get(name, value) is not value
        if isinstance(value, RandomState | Generator)
        else isinstance(value, BaseEstimator) and _draws_when_cloned(value)
        for name, value in vars(estimator).items()
    )


def _params(value: Any, deep: bool = True) -> dict[str, Any]:
    is_estimator = hasattr(value, "get_params") and not isinstance(value, type)
    return value.get_params(deep=deep) if is_estimator else {}


def _fixes_jobs(estimator: Any, name: str, value: Any) -> bool:
    """Whether it is an `n_jobs` above 1. That becomes -1: a fit process's share of the cores."""
    several = name.endswith("n_jobs") and isinstance(value, int) and value > 1
    return several and _known(type(estimator))


def _within_cores(cloned: Any, original: Any) -> Any:
    # What is frozen is the user's own object, not a clone.
    theirs = {id(part) for part in (original, *_params(original).values())}
    for part in (cloned, *_params(cloned).values()):
        if id(part) not in theirs and _fixes_jobs(part, "n_jobs", getattr(part, "n_jobs", None)):
            part.set_params(n_jobs=-1)
    return cloned
