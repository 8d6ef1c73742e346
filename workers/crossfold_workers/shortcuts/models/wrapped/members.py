"""Stand-ins for the members of a wrapper, and the predictions that candidates share."""

import zlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial, wraps
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import Tags, get_tags

from crossfold_workers.copies import private_copy
from crossfold_workers.scoring.predictor import PREDICTION_METHODS, Predictor
from crossfold_workers.seeding import generator_states
from crossfold_workers.shortcuts.cache import signature
from crossfold_workers.shortcuts.models.wrapped.dispatch import fit_once
from crossfold_workers.shortcuts.protocol import Shortcut, Split

Answers = dict[Hashable, Any]
"""Of one fitted member: its `classes_`, and its predictions by method and rows."""


class Place:
    """One place in a wrapper, with the estimators that the candidates put there."""

    def __init__(
        self, name: str, members: Sequence[Any], split: Split, shortcuts: Sequence[Shortcut]
    ) -> None:
        self.split, self.shortcuts, self._name = split, shortcuts, name
        self.members = {signature(member): member for member in members}
        self.served: set[Hashable] = set()
        """The signatures of the members for which some fit has been made or found."""
        self.pending: dict[StandIn, None] = {}
        self.seed = 0
        """For members that have none. Each fit's draws must not depend on the fits before it."""
        self._answers: dict[Hashable, Answers] = {}

    @contextmanager
    def seeded(self, data: Hashable) -> Iterator[None]:
        state = np.random.get_state(legacy=False)
        np.random.seed(zlib.crc32(f"{self.seed} {self._name} {data}".encode()))
        try:
            yield
        finally:
            np.random.set_state(state)

    def identify(self, X: Any) -> Hashable:
        """Wrappers mostly pass on the fold's own objects, which need no hash."""
        known = [self.split.X, *self.split.queries]
        return next((str(i) for i, rows in enumerate(known) if rows is X), None) or signature(X)

    def find(self, member: Hashable, data: str) -> Answers | None:
        key = ("member", self._name, member, data)
        if key not in self._answers and (kept := self.split.cache.get(key)) is not None:
            self._answers[key] = kept
            self.served.add(member)
        return self._answers.get(key)

    def keep(self, member: Hashable, data: str, answers: Answers, nbytes: int | None) -> None:
        """With `nbytes`, also for later calls of the shortcut."""
        key = ("member", self._name, member, data)
        self._answers[key] = answers
        self.served.add(member)
        if nbytes:
            self.split.cache.put(key, answers, nbytes)


class StandIn:
    """Takes a member's place in a wrapper.

    Its fit is put off until the first prediction, since a shortcut must know the rows to predict,
    and a wrapper that calibrates or stacks asks about rows of its own.
    """

    def __init__(self, member: Any, place: Place) -> None:
        self._member, self._place = member, place
        self._data: tuple[Any, Any, Mapping[str, Any]] | None = None
        self._answers: Answers | None = None
        self._plain: Any = None
        self._data_key: tuple[Hashable, ...] = ()

    def __sklearn_clone__(self) -> "StandIn":
        return StandIn(self._member, self._place)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._member)

    def __sklearn_is_fitted__(self) -> bool:
        return self._data is not None

    def set_params(self, **params: Any) -> Self:
        self._member = clone(self._member).set_params(**params)
        return self

    def __getattr__(self, name: str) -> Any:
        if name == "classes_" and self._data and is_classifier(self._member):
            return self._classes(self._data[1])
        if name == "n_features_in_" and self._data:  # Stacking needs it to name its output.
            return np.shape(self._data[0])[1]
        if name.startswith("_") or name.endswith("_"):
            raise AttributeError(name)
        attribute = getattr(self._member, name)
        # Wrappers read the signature of `fit`, and the names of the other methods.
        if name == "fit":
            return wraps(attribute)(partial(self._put_off))
        if name in PREDICTION_METHODS:
            return wraps(attribute)(partial(self._predict, name))
        return attribute

    def _put_off(self, X: Any, y: Any, **params: Any) -> Self:
        self._data, self._place.pending[self] = (X, y, params), None
        self._data_key = self._place.identify(X), signature((y, params))
        return self

    def _classes(self, y: Any) -> Any:
        if self._answers is None and np.ndim(y) == 1:
            return np.unique(y)
        return self.settle()["classes_"]

    def _predict(self, method: str, X: Any) -> Any:
        answers, key = self.settle(X), (method, self._place.identify(X))
        if key not in answers:
            if self._plain is None:
                assert self._data
                with self._place.seeded(self._data_key):
                    self._plain = clone(self._member).fit(*self._data[:2], **self._data[2])
            answers[key] = getattr(self._plain, method)(X)
        return private_copy(answers[key])

    def settle(self, *asked: Any) -> Answers:
        """Make the fit now, unless a candidate before this one has made it."""
        if self._answers is None:
            place, own, split = self._place, signature(self._member), self._split(asked)
            while (answers := place.find(own, split.key)) is None:
                others = (k for k in place.members if k != own and place.find(k, split.key) is None)
                waiting = {own: self._member} | {key: place.members[key] for key in others}
                with place.seeded(self._data_key):
                    self._fit_some(list(waiting), list(waiting.values()), split)
            self._answers = answers
            del place.pending[self]
        return self._answers

    def _split(self, asked: Sequence[Any]) -> Split:
        assert self._data
        (X, y, params), place, outer = self._data, self._place, self._place.split
        queries = {place.identify(rows): rows for rows in (*outer.queries, *asked)}
        features = f"{outer.key} {self._data_key[0]!r} {list(queries)}"
        return Split(
            key=f"{features} {self._data_key[1]!r}",
            X=X,
            y=y,
            fit_params=params,
            queries=tuple(queries.values()),
            whole=None,
            cache=outer.cache,
            fit=outer.fit,
            features_key=features,
        )

    def _fit_some(self, keys: Sequence[Hashable], members: Sequence[Any], split: Split) -> None:
        rows = {self._place.identify(query): query for query in split.queries}
        n_rows = sum(np.shape(query)[0] for query in split.queries)
        undrawn = generator_states()
        for position, fitted in fit_once(members, split, self._place.shortcuts):
            answers: Answers = {"classes_": getattr(fitted, "classes_", None)}
            if position == 0 and not isinstance(fitted, Predictor):
                self._plain = fitted
            else:
                answers |= _all_predictions(fitted, rows)
            classes = answers["classes_"]
            width = np.size(split.y) // len(split.y) * (1 if classes is None else len(classes))
            # After random draws, later candidates' scores would depend on which came first.
            nbytes = 1000 + 24 * n_rows * width if generator_states() == undrawn else None
            self._place.keep(keys[position], split.key, answers, nbytes)


def _all_predictions(predictor: Any, rows: Mapping[Hashable, Any]) -> Answers:
    """A predictor lasts only until the next, and what the wrapper will ask is not known yet."""
    answers: Answers = {}
    for method in ("predict", "predict_proba", "decision_function"):
        for key, query in rows.items() if hasattr(predictor, method) else ():
            with suppress(ValueError):  # If the wrapper asks, a plain fit raises it again.
                answers[method, key] = getattr(predictor, method)(query)
    return answers
