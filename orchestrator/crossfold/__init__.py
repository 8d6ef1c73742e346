"""Cross-validated hyperparameter search on Dask, with scikit-learn's scores."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crossfold.api.racing import RacingSearchCV as RacingSearchCV
    from crossfold.api.runs import Run as Run
    from crossfold.api.runs import load as load
    from crossfold.api.runs import run as run
    from crossfold.api.searches import GridSearchCV as GridSearchCV
    from crossfold.api.searches import RandomizedSearchCV as RandomizedSearchCV
    from crossfold.api.validation import cross_val_predict as cross_val_predict
    from crossfold.api.validation import cross_val_score as cross_val_score
    from crossfold.api.validation import cross_validate as cross_validate
    from crossfold_workers.shortcuts import register_shortcut as register_shortcut
    from crossfold_workers.shortcuts.protocol import Declined as Declined

# Imported on first use, so that `crossfold --help` needs neither Dask nor scikit-learn.
_EXPORTS = {
    "crossfold.api.searches": ("GridSearchCV", "RandomizedSearchCV"),
    "crossfold.api.racing": ("RacingSearchCV",),
    "crossfold.api.validation": ("cross_validate", "cross_val_score", "cross_val_predict"),
    "crossfold.api.runs": ("Run", "load", "run"),
    "crossfold_workers.shortcuts": ("register_shortcut",),
    "crossfold_workers.shortcuts.protocol": ("Declined",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'crossfold' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
