"""Grows one tree at a time by the compiled loops, where that is proved to give scikit-learn's."""

import platform
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from crossfold_workers.shortcuts.models.ranked import layout
from crossfold_workers.shortcuts.models.ranked.columns import Columns, rank
from crossfold_workers.shortcuts.models.tree_rules import Limits

CRITERIA = {
    "gini": layout.GINI,
    "entropy": layout.ENTROPY,
    "log_loss": layout.ENTROPY,
    "squared_error": layout.SQUARED_ERROR,
}
LARGEST_INT = 2**31 - 1
EXACT = 2**52
"""Floats add whole numbers without rounding up to twice this."""
MOST_SUMS = 2**25
"""Rows times classes. A column may need as many sums."""


def is_proved_for(tree: Any) -> bool:
    """Whether the loops know every setting of this tree or forest."""
    return (
        # Elsewhere, compilers fuse a product with a sum in scikit-learn, which rounds differently.
        platform.machine().lower() in ("x86_64", "amd64")
        and isinstance(tree.criterion, str)
        and tree.criterion in CRITERIA
        and tree.max_leaf_nodes is None
        and tree.monotonic_cst is None
        and getattr(tree, "categorical_features", None) is None
        and not tree.ccp_alpha
    )


def is_proved_on(tables: list[Any], y: Any, n_classes: int) -> bool:
    """Whether the loops can take these float32 tables, and `y` with its column per output."""
    return (
        y.shape[1] == 1
        and 1 < len(y) < LARGEST_INT
        and len(y) * n_classes <= MOST_SUMS
        and _is_whole(y, np.sqrt(EXACT))
        and all(map(_is_plain, tables))
    )


def are_whole(weights: Any) -> bool:
    return weights is None or weights.dtype == np.int64 or _is_whole(weights, EXACT)


def _is_whole(values: Any, limit: float) -> bool:
    if values.dtype.kind not in "biuf":
        return False
    values = values.astype(np.float64)
    return bool(np.abs(values).max() <= limit and (values == values.round()).all())


def _is_plain(X: Any) -> bool:
    if not sparse.issparse(X):
        return bool(np.isfinite(X).all())
    # scikit-learn refuses wider indices, and does not add up entries that are given twice.
    narrow = X.indices.dtype == X.indptr.dtype == np.intc
    return bool(narrow and X.sorted_indices().has_canonical_format and np.isfinite(X.data).all())


@dataclass(frozen=True)
class RankedFold:
    """Training rows, and the tables of rows to predict, in ranks."""

    columns: Columns
    targets: Any
    n_classes: int
    """0 for regression."""
    queries: list[Columns]
    query_sizes: list[int]

    @classmethod
    def of(cls, X: Any, y: Any, n_classes: int, queries: list[Any]) -> Self:
        sizes = [query.shape[0] for query in queries]
        return cls(rank(X), y[:, 0].astype(np.int64), n_classes, list(map(rank, queries)), sizes)

    def with_targets(self, y: Any, n_classes: int) -> Self:
        return replace(self, targets=y[:, 0].astype(np.int64), n_classes=n_classes)

    @property
    def nbytes(self) -> int:
        return int(sum(part.nbytes for part in (self.columns, self.targets, *self.queries)))


class Grower:
    """Grows trees with the settings of `tree` on one fold. Each takes the place of the last."""

    def __init__(self, loops: Any, fold: RankedFold, tree: Any) -> None:
        self._loops, self._fold, self._tree = loops, fold, tree
        n_rows, index = len(fold.targets), fold.columns.index
        width = fold.n_classes + 1 if fold.n_classes > 2 else 2
        self._criterion = CRITERIA[tree.criterion]
        self._bag = layout.Bag.of(fold.targets, len(index))
        self._squares = np.square(fold.targets, dtype=np.float64)
        self._rows = layout.Rows.of(max([n_rows, *fold.query_sizes]))
        self._bins = layout.Bins.of(int(index["n_levels"].max()), width)
        self._out = layout.Nodes.of(n_rows, max(fold.n_classes, 1), width)
        self._count = 0

    def grow(self, limits: Limits, weights: Any, rng: Any) -> Limits | None:
        """Grow a tree, and give the tightest limits that would grow it too.

        None, with nothing drawn from `rng`, if sums with these weights might not be exact.
        """
        total = self._weigh(weights)
        if not total:
            return None
        if self._criterion == layout.ENTROPY:
            self._bins = self._bins.with_logarithms(total)
        rules = layout.Rules(
            self._criterion,
            self._tree.splitter == "random",
            int(min(limits.depth, LARGEST_INT)),
            min(limits.rows, LARGEST_INT),
            min(limits.features, LARGEST_INT),
            min(limits.leaf_rows, LARGEST_INT),
            float(self._tree.min_weight_fraction_leaf * np.float64(total)),
            float(self._tree.min_impurity_decrease),
        )
        state = int(check_random_state(rng).randint(0, LARGEST_INT))
        self._count, depth, rows = self._loops.grow(
            rules, state, self._fold.columns, self._bag, self._rows, self._bins, self._out
        )
        return Limits(depth, rows, limits.features, limits.leaf_rows)

    def _weigh(self, weights: Any) -> int:
        """Put the weights in the bag. Gives their total, or 0 if they are not fit for it."""
        if not are_whole(weights):
            return 0
        whole = self._bag.weights
        whole[:] = 1 if weights is None else weights
        total = whole.sum(dtype=np.float64)
        # Entropy keeps a table up to the total weight.
        if whole.min() < 0 or total > min(max(2**22, 4 * len(whole)), LARGEST_INT):
            return 0
        return int(total) if self._fold.n_classes or whole @ self._squares <= EXACT else 0

    def answers(self) -> list[Any]:
        """Per query, the last tree's leaf values by row, output and class."""
        fold, results = self._fold, []
        for columns, size in zip(fold.queries, fold.query_sizes, strict=True):
            values = np.empty((size, self._out.values.shape[1]))
            self._loops.descend(self._out, self._count, columns, self._rows, values)
            results.append(values[:, None])
        return results

    def as_tree(self, leaf: Any) -> Any:
        """The last tree as scikit-learn's `Tree`, given one of a single leaf for the same data."""
        kind, arguments, state = leaf.__reduce__()
        grown = self._out.nodes[: self._count]
        nodes = np.zeros(len(grown), state["nodes"].dtype)
        splits = grown["left_child"] != layout.LEAF
        for name in nodes.dtype.names or ():
            if name in grown.dtype.names:
                nodes[name] = grown[name]
            # scikit-learn has marks for what a leaf lacks.
            if name in ("feature", "threshold", "split_kind"):
                nodes[name][~splits] = state["nodes"][name][0]
        sizes = nodes["n_node_samples"]
        larger_left = sizes[nodes["left_child"]] > sizes[nodes["right_child"]]
        nodes["missing_go_to_left"] = splits & larger_left
        values, depth = self._out.values[: self._count, None], int(grown["depth"].max())
        tree = kind(*arguments)  # One that has nodes makes no room for more.
        tree.__setstate__(
            {"max_depth": depth, "node_count": len(nodes), "nodes": nodes, "values": values}
        )
        return tree
