"""Ranks candidates by their scores. Every winner and every rank comes from here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """One metric's scores, with a row for each candidate. Of equals, the first row is best."""

    scores: NDArray[np.float64]
    """A column for each fold, or a single one of pooled scores. NaN where there is no score."""
    sklearn_rule: bool = False
    """Rank as scikit-learn does: infinite scores count, a mean of NaN comes last, and there is
    always a winner. Otherwise only a candidate whose scores are all finite can win."""

    @cached_property
    def means(self) -> NDArray[np.float64]:
        """For a candidate that lacks a score: minus infinity, or NaN by scikit-learn's rule."""
        scores = self.scores
        if not self.sklearn_rule:
            scores = np.where(np.isfinite(scores), scores, -np.inf)
        with np.errstate(invalid="ignore"):
            return np.asarray(scores.mean(axis=1))

    def order(self, first: int | None = None) -> NDArray[np.intp]:
        """The rows, best first. `first` is a winner that was chosen by some other rule."""
        order = np.argsort(-self.means, kind="stable")
        return order if first is None else np.append(first, order[order != first])

    def ranks(self, first: int | None = None) -> NDArray[np.int32]:
        """Each row's place in `order`, from 1. Equal means share a rank."""
        order = self.order(first)
        means, places = self.means[order], np.arange(1, len(order) + 1, dtype=np.int32)
        places[1:][(means[1:] == means[:-1]) | (np.isnan(means[1:]) & np.isnan(means[:-1]))] = 0
        ranks = np.empty_like(places)
        ranks[order] = np.maximum.accumulate(places)
        return ranks

    def best(self, failed: NDArray[np.bool_] | None = None) -> int | None:
        """The winner's row, or None if no candidate can win.

        Those flagged as `failed` have a stand-in for some score, and lose to any with a mean.
        """
        failed = np.zeros(len(self.means), bool) if failed is None else failed
        best = int(np.lexsort((self.ranks(), failed, np.isnan(self.means)))[0])
        return best if self.sklearn_rule or np.isfinite(self.means[best]) else None
