"""Cross-validated hyperparameter search on Dask, with scikit-learn's scores."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crossfold.api.searches import GridSearchCV, RandomizedSearchCV
    from crossfold.runs import Run, load, run
    from crossfold_workers.shortcuts import register_shortcut

__all__ = ["GridSearchCV", "RandomizedSearchCV", "Run", "load", "register_shortcut", "run"]

# Imported on first use, so that `crossfold --help` needs neither Dask nor scikit-learn.
_HOMES = {
    "GridSearchCV": "crossfold.api.searches",
    "RandomizedSearchCV": "crossfold.api.searches",
    "Run": "crossfold.runs",
    "load": "crossfold.runs",
    "run": "crossfold.runs",
    "register_shortcut": "crossfold_workers.shortcuts",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'crossfold' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
