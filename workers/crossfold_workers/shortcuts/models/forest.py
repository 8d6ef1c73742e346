"""Random forests and extra trees: each distinct tree is grown once and predicts once."""

import threading
from collections.abc import Collection, Iterator, Sequence
from copy import deepcopy
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_sample_weight

from crossfold_workers import spare_cores
from crossfold_workers.shortcuts.cache import KEPT_BYTES
from crossfold_workers.shortcuts.models import tree_growth
from crossfold_workers.shortcuts.models.tree_growth import Grown, Growth
from crossfold_workers.shortcuts.models.tree_rules import NO_SPLIT, Bootstrap, Limits
from crossfold_workers.shortcuts.protocol import Declined, Products, Split

TRIAL_TREES = 8
"""Limits that share none of this many trees are left to a fit of their own."""


class ForestSize:
    """Every `n_estimators` of a forest, and limits that never bind, from shared trees."""

    name = "forest size"
    checked_once = reads_only = True
    classes = (
        "sklearn.ensemble.RandomForestClassifier",
        "sklearn.ensemble.RandomForestRegressor",
        "sklearn.ensemble.ExtraTreesClassifier",
        "sklearn.ensemble.ExtraTreesRegressor",
    )
    always_shares = ("n_estimators",)
    fit_params = ("sample_weight",)

    def varies(self, estimator: Any) -> Collection[str] | None:
        tree_growth.check_growth(estimator)
        if callable(estimator.oob_score):
            raise Declined("oob_score is a function")
        if estimator.oob_score and not estimator.bootstrap:
            return None
        return ("n_estimators", "max_depth", "min_samples_split", "max_features")

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        data = tree_growth.tree_input(estimators[0], split)
        if estimators[0].oob_score and len(data.classes) > 1:
            raise Declined("oob_score is set, and there are several outputs")
        limits = [Limits.of(estimator, data.X.shape) for estimator in estimators]
        loosest = max(limits, key=Limits.looseness)
        pilot = clone(estimators[0])
        pilot.set_params(n_estimators=1, min_samples_split=NO_SPLIT, oob_score=False)
        pilot.fit(split.X, split.y, **split.fit_params)

        growth = Growth(pilot[0], data, split, max(e.n_estimators for e in estimators))
        slots = _slots(pilot, estimators[0].random_state, data.y, growth)
        trial = list(islice(slots, min(TRIAL_TREES, *(e.n_estimators for e in estimators))))
        tried = list(spare_cores.in_order(lambda slot: slot.tree(loosest), trial))
        sharing = {wanted for wanted in limits if any(tree.serves(wanted) for tree in tried)}
        members: dict[tuple[Limits, int], list[int]] = {}
        for i, wanted in enumerate(limits):
            if wanted in sharing:
                members.setdefault((wanted, estimators[i].n_estimators), []).append(i)
        forests = _averages(chain(trial, slots), members, estimators[0].oob_score)
        nbytes = len(members) * sum(values.nbytes for values in tried[0].values)
        # Fit time is divided by size only if it is all spent before the first result.
        for key, values in list(forests) if nbytes < KEPT_BYTES // 4 else forests:
            predictor = tree_growth.leaf_predictor(estimators[0], values, data, split)
            yield from ((i, predictor) for i in members[key])


class _Draws(threading.local):
    """Draws each tree's rows and random numbers from its seed. Each thread has its own.

    `pilot` is the forest with one leaf, whose plain fit has checked the input and weighed the rows.
    """

    def __init__(self, pilot: Any, y: Any) -> None:
        self._pilot, self._y = pilot, y
        self._rng = np.random.RandomState()
        self._bootstrap = Bootstrap(pilot) if pilot.bootstrap else None

    def generator(self, seed: int) -> Any:
        self._rng.seed(seed)
        return self._rng

    def weights(self, seed: int) -> Any:
        if not self._bootstrap:
            return self._pilot._sample_weight
        weights = self._bootstrap.counts(seed)
        if self._pilot.class_weight == "balanced_subsample":
            rows = np.arange(len(self._y)).repeat(weights)
            return weights * compute_sample_weight("balanced", self._y, indices=rows)
        return weights


class _Slot:
    """One place in the forest: its seed and rows, and the trees grown from them."""

    def __init__(self, growth: Growth, draws: _Draws, seed: int) -> None:
        self._growth, self._draws, self._seed = growth, draws, seed
        self.weights: Any = None
        """Drawn for its first tree, by the thread that grows it."""
        self._grown: list[Grown] = []

    def tree(self, limits: Limits) -> Grown:
        grown = next((grown for grown in self._grown if grown.serves(limits)), None)
        if grown is None:
            if not self._grown:
                self.weights = self._draws.weights(self._seed)
            grown = self._growth.tree(limits, self.weights, self._draws.generator(self._seed))
            self._grown.append(grown)
        return grown


def _slots(pilot: Any, random_state: Any, y: Any, growth: Growth) -> Iterator[_Slot]:
    """The places of a forest, seeded as scikit-learn seeds them."""
    seeds, draws = check_random_state(deepcopy(random_state)), _Draws(pilot, y)
    while True:
        yield _Slot(growth, draws, seeds.randint(np.iinfo(np.int32).max))


def _grow(
    sizes: dict[Limits, int], place: tuple[int, _Slot]
) -> tuple[int, Any, dict[Limits, list[Any]]]:
    """A place's number, its rows' weights, and its leaf values in each forest that reaches it."""
    number, slot = place
    trees = {limits: slot.tree(limits).values for limits, size in sizes.items() if number <= size}
    return number, slot.weights, trees


def _averages(
    slots: Iterator[_Slot], forests: Collection[tuple[Limits, int]], out_of_bag: bool
) -> Iterator[tuple[tuple[Limits, int], list[Any]]]:
    """The mean leaf values of each forest, given by its limits and size. No tree is kept.

    They are added in the order of the trees, as floats added in another would round differently.
    """
    order = sorted(forests, key=lambda forest: (forest[0].looseness(), forest[1]), reverse=True)
    largest: dict[Limits, int] = {}
    for limits, size in order:
        largest.setdefault(limits, size)
    sums: dict[Limits, list[Any]] = {}
    in_every_bag = np.array(out_of_bag)
    numbered = enumerate(islice(slots, max(largest.values())), start=1)
    for size, weights, trees in spare_cores.in_order(partial(_grow, largest), numbered):
        if in_every_bag.any():
            in_every_bag = in_every_bag & (weights > 0)
        for limits, values in trees.items():
            sums[limits] = values if size == 1 else list(map(np.add, sums[limits], values))
            # The plain fit warns of rows that have no out-of-bag score.
            if (limits, size) in forests and not in_every_bag.any():
                yield (limits, size), [total / size for total in sums[limits]]
