"""Loads the compiled loops into a process once they would save more time than that takes.

No process sees the whole search. Each one counts the time that it has given to trees which the
loops could have grown, and adds the trees in front of it. The trees are the same either way.
"""

import importlib
import math
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from crossfold_workers.shortcuts.models.ranked.grower import Grower, RankedFold
from crossfold_workers.shortcuts.models.tree_rules import Limits
from crossfold_workers.untimed import untimed

SETTING = "CROSSFOLD_COMPILED_TREES"
"""The environment variable. `always` and `never` overrule the estimates of time."""
LOAD_SECONDS = 0.5
COMPILE_SECONDS = 8.0
KEPT_COMPILE_SECONDS = 3.0
"""The share of compiling that falls to this search, if later ones will find the result."""
MANY_LEVELS = 2**18
"""With more distinct values than this, ranks do not make random splits sooner."""

_forgone = 0.0
_loaded = False


def tree_seconds(X: Any, limits: Limits, overhead: bool = True) -> float:
    """Roughly what the loops save on one tree, with or without scikit-learn's Python around it."""
    n_rows, n_columns = X.shape
    visits = n_rows * min(limits.features, n_columns) * min(limits.depth, math.log2(n_rows))
    return float(4e-4 * overhead + visits * (4e-9 if sparse.issparse(X) else 16e-9))


def ranking_seconds(X: Any) -> float:
    return float(5e-4 + (3e-7 * X.nnz if sparse.issparse(X) else 2e-8 * X.size + 6e-5 * X.shape[1]))


def is_worth(saved: float, cost: float) -> bool:
    return {"always": True, "never": False}.get(os.environ.get(SETTING, ""), saved >= cost)


def gains(fold: RankedFold, tree: Any) -> bool:
    return tree.splitter == "best" or is_worth(MANY_LEVELS, len(fold.columns.levels))


def may_pay(seconds: float) -> bool:
    """Whether loading could pay for trees ahead that save this much. Imports nothing."""
    return is_worth(_forgone + seconds, 0 if _loaded else LOAD_SECONDS)


def load(seconds: float) -> Any:
    """The compiled loops, or None if they do not pay yet or cannot run here."""
    global _loaded
    if not may_pay(seconds) or not (_loaded or is_worth(_forgone + seconds, _price())):
        return None
    _loaded = _has_numba()
    return _ready() if _loaded else None


def forgo(seconds: float) -> None:
    """Note trees that are left to scikit-learn only because the loops did not pay."""
    global _forgone
    _forgone += seconds


def _module() -> Any:
    return importlib.import_module(f"{__package__}.compiled")


@cache
@untimed()
def _has_numba() -> bool:
    try:
        _module()
    except Exception:  # Such as a NumPy that is too new for it.
        return False
    return True


def _price() -> float:
    if not _has_numba():
        return math.inf
    folder = _module().grow.stats.cache_path
    if folder is None:
        return COMPILE_SECONDS
    return LOAD_SECONDS if any(Path(folder).glob("compiled.grow-*.nbi")) else KEPT_COMPILE_SECONDS


@cache
@untimed()
def _ready() -> Any:
    """The module once it has grown a tree, so that no fit meets a full disk or a damaged cache."""
    X = np.eye(2, dtype=np.float32)
    try:
        grower = Grower(_module(), RankedFold.of(X, X[:, :1], 2, [X]), DecisionTreeClassifier())
        grower.grow(Limits(math.inf, 2, 2, 1), None, 0)
        grower.answers()
    except Exception:
        if os.environ.get(SETTING) == "always":
            raise
        return None
    return _module()
