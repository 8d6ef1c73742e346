"""A feature's score does not depend on how many features are kept."""

from collections.abc import Collection, Sequence
from typing import Any

from sklearn.base import clone

from crossfold_workers.shortcuts.protocol import Products, Split, Transformed


class OneFeatureScoring:
    """Calls `score_func` once, and lets each selector choose from those scores."""

    name = "one scoring of features"
    classes = (
        "sklearn.feature_selection.SelectKBest",
        "sklearn.feature_selection.SelectPercentile",
    )

    def varies(self, estimator: Any) -> Collection[str] | None:
        return ("k",) if hasattr(estimator, "k") else ("percentile",)

    def fit(self, estimators: Sequence[Any], split: Split) -> Products:
        if len(estimators) < 2:
            return
        score_func = clone(estimators[0]).score_func
        scores: list[Any] = []

        def score_once(X: Any, y: Any) -> Any:
            if not scores:
                scores.append(score_func(X, y))
            return scores[0]

        for position, estimator in enumerate(estimators):
            selector = clone(estimator).set_params(score_func=score_once)
            train = selector.fit_transform(split.X, split.y)
            yield position, Transformed(train, [selector.transform(rows) for rows in split.queries])
