"""The registry of shortcuts. Where several apply to an estimator, earlier ones wrap later ones."""

from crossfold_workers.shortcuts import models, transformers
from crossfold_workers.shortcuts.protocol import Shortcut, applies_to

REGISTRY: list[Shortcut] = [*models.SHORTCUTS, *transformers.SHORTCUTS]


def register_shortcut(shortcut: Shortcut) -> None:
    """Use `shortcut` in later searches, in place of any other of its name.

    Parameters
    ----------
    shortcut : Shortcut
        An object with a `name`, the import paths of its `classes`, and the methods `varies` and
        `fit`. docs/shortcuts.md gives the contract.

    Examples
    --------
    >>> import crossfold
    >>> import numpy as np
    >>> from sklearn.dummy import DummyRegressor
    >>> class Quantiles:
    ...     name, classes = "quantiles", ("sklearn.dummy.DummyRegressor",)
    ...
    ...     def varies(self, estimator):
    ...         return ["quantile"] if estimator.strategy == "quantile" else None
    ...
    ...     def fit(self, estimators, split):
    ...         values = np.quantile(split.y, [each.quantile for each in estimators])
    ...         for position, value in enumerate(values):
    ...             constant = DummyRegressor(strategy="constant", constant=value)
    ...             yield position, constant.fit(split.X, split.y)
    >>> crossfold.register_shortcut(Quantiles())
    >>> model, grid = DummyRegressor(strategy="quantile"), {"quantile": [0.2, 0.5, 0.8]}
    >>> search = crossfold.GridSearchCV(model, grid, scoring="r2", cv=2, n_jobs=1)
    >>> search.fit(np.zeros((8, 1)), np.arange(8.0)).savings()
    {'quantiles': {'pairs': 6, 'fits': 2}}
    """
    REGISTRY[:] = [shortcut, *(other for other in REGISTRY if other.name != shortcut.name)]


def shortcuts_for(cls: type) -> list[Shortcut]:
    return [shortcut for shortcut in REGISTRY if applies_to(shortcut, cls)]
