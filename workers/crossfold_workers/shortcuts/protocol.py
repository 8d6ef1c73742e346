"""What a shortcut is, and what it is given."""

import sys
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from crossfold_workers.job import Indices
from crossfold_workers.shortcuts.cache import Cache, signature
from crossfold_workers.versions import proved_on

Products = Iterator[tuple[int, Any]]
"""Pairs of an estimator's position and what fitting it gave: a predictor, or `Transformed`."""


class Declined(Exception):
    """Raised by a shortcut that cannot hold to the contract. Users are shown its message.

    The candidates are then fitted plainly.

    Examples
    --------
    >>> import crossfold
    >>> from sklearn.dummy import DummyRegressor
    >>> def varies(estimator):
    ...     if estimator.strategy != "quantile":
    ...         raise crossfold.Declined("only quantiles share a fit")
    ...     return ["quantile"]
    >>> try:
    ...     varies(DummyRegressor())
    ... except crossfold.Declined as reason:
    ...     print(reason)
    only quantiles share a fit
    """


@dataclass(frozen=True)
class Transformed:
    """What a transformer gives."""

    train: Any
    """As from `fit_transform(split.X, split.y)`."""
    queries: Sequence[Any]
    """As from `transform`, for each of `split.queries`."""


@dataclass(frozen=True)
class WholeData:
    """All rows of the search, for work that serves several folds."""

    X: Any
    y: Any
    train: Indices
    queries: Sequence[Indices]
    n_folds: int


@dataclass(frozen=True)
class Split:
    """One fold's data as it reaches a step. It is a copy, and changing it declines the shortcut."""

    key: str
    """Identifies this fold after the steps so far, for entries of `cache`."""
    X: Any
    y: Any
    fit_params: Mapping[str, Any]
    queries: Sequence[Any]
    """The only inputs that predictors are asked about: test rows, then training rows if scored."""
    whole: WholeData | None
    """None unless the step is the first of its pipeline."""
    cache: Cache
    """Lasts as long as this process works on this search."""
    fit: Callable[[Sequence[int]], Products]
    """Fits the estimators at these positions by the next shortcut that applies, or plainly."""
    end_shared_work: Callable[[], object] = bool
    """The time until this call, or else until the first result, counts for every estimator."""
    features_key: str | None = None
    """Identifies `X` and `queries` alone, where a wrapper fits them with several targets."""


class Shortcut(Protocol):
    """Gets the results of several candidates from one fit.

    Some attributes are optional. `fit_params` names the keywords of an estimator's `fit` that the
    shortcut is proved on; any other declines it.
    `always_shares` names those of `varies` that one fit is sure to
    cover, if the others depend on the data: leftovers that differ only in these stay together.
    `fits_each = True` tells `plan` that only a part of each fit is shared.
    `checked_once = True` spares a comparison of the data for each result after the first, where
    those and their predictions run no code that could write to it.
    `reads_only = True` spares the copies of dense data, where nothing could write to it at all.
    `keeps_score = True` says that its predictors have the estimator's own `score`.
    `in_common(estimator)` gives what must be equal after all within the parameters of `varies`,
    such as some settings of an estimator that is one of them.
    """

    @property
    def name(self) -> str:
        """Shown in plans and summaries."""

    @property
    def classes(self) -> Collection[str]:
        """Import paths of the exact classes it applies to, such as `sklearn.svm.SVC`."""

    def varies(self, estimator: Any) -> Collection[str] | None:
        """The parameters in which estimators may differ from this one and still share its fit.

        None if there is nothing to share. May raise `Declined`. Runs in the driver, without data.
        """

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        """Yield what one shared fit gives, for all of `estimators` or some of them.

        The estimators are unfitted and differ only in `varies`; clone one to fit it. For the last
        step of a pipeline, yield a predictor: any object with the `classes_`, `predict`,
        `predict_proba`, `predict_log_proba` and `decision_function` that the fitted estimator
        would have. It is scored before the next is asked for. For earlier steps, yield
        `Transformed`.

        Estimators left over are offered again, unless nothing was yielded or `Declined` is raised.
        Any other exception is a fault of the shortcut, and leads to plain fits too.
        """


def applies_to(shortcut: Shortcut, cls: type) -> bool:
    # A library that is not imported yet has no instances to match.
    paths = (path.rpartition(".") for path in shortcut.classes)
    return any(getattr(sys.modules.get(module), name, None) is cls for module, _, name in paths)


def require_proof(library: str) -> None:
    """The guard of a shortcut that relies on how a library works inside."""
    if not proved_on(library):
        raise Declined(f"it is not proved on this version of {library}")


def equal_apart_from(estimators: Sequence[Any], parameters: Collection[str]) -> list[list[int]]:
    """The positions of `estimators`, in sets that agree on all other parameters."""
    found: dict[tuple[tuple[str, Hashable], ...], list[int]] = {}
    for i, estimator in enumerate(estimators):
        settings = vars(estimator)
        names = sorted(n for n in settings if n not in parameters and not n.startswith("_"))
        found.setdefault(tuple((n, signature(settings[n])) for n in names), []).append(i)
    return list(found.values())
