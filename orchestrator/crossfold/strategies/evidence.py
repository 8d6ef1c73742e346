"""Which candidates could still beat the leader, by a paired test on the folds seen so far."""

from collections.abc import Sequence
from contextlib import suppress
from math import inf, sqrt
from typing import Any

import numpy as np
from scipy.special import stdtrit

from crossfold.engine.candidates import Candidate
from crossfold.engine.results import Results
from crossfold.estimates.contributions import NoPredictions, ScoredRows, contributions
from crossfold.strategies.contest import Contest
from crossfold.strategies.scoreboard import Scoreboard
from crossfold_workers.formulas import FORMULAS
from crossfold_workers.predictions import Array

CONFIDENCE = 0.975
NEGLIGIBLE = 0.25
"""In standard errors of the leader's final score: a win by less is not worth waiting for."""

_FEWEST_UNITS = 3
_MOST_UNITS = 256


def contenders(
    contest: Contest, results: Results, candidates: Sequence[Candidate], seen: Sequence[int]
) -> tuple[list[Candidate], list[Candidate]]:
    """Those that stay, and those that are behind, each best first. None may have failed."""
    table = contest.board.table(results, candidates, seen)
    if not (len(table) and np.isfinite(table).all()):
        return list(candidates), []
    order = np.argsort(-table.mean(axis=1), kind="stable")
    ranked = [candidates[at] for at in order]
    behind = _behind(contest, results, ranked, table[order], seen)
    behind[0] = False
    return [ranked[at] for at in np.flatnonzero(~behind)], [
        ranked[at] for at in np.flatnonzero(behind)
    ]


def _behind(
    contest: Contest, results: Results, ranked: list[Candidate], table: Array, seen: Sequence[int]
) -> Array:
    board = contest.board
    parts, mass, grain = _parts(board, results, ranked, table, seen)
    if len(mass) < _FEWEST_UNITS:
        return np.zeros(len(ranked), bool)
    gaps, share = table - table[0], len(seen) / len(contest.folds)
    variance = _variance(parts - parts[0], mass) + grain**2
    if gaps.shape[1] > 1:  # Rows cannot show how a model varies with its training set.
        variance = np.maximum(variance, gaps.var(axis=1, ddof=1) / gaps.shape[1])
    # Only the folds still to come can change the final gap.
    reach = stdtrit(len(mass) - 1, CONFIDENCE) * np.sqrt(variance * (1 - share))
    final_error = sqrt(_variance(parts[0], mass) * share)
    needed = -contest.slack if contest.slack else NEGLIGIBLE
    return np.asarray(gaps.mean(axis=1) + reach < needed * final_error)


def _parts(
    board: Scoreboard, results: Results, ranked: list[Candidate], table: Array, seen: Sequence[int]
) -> tuple[Array, Array, float]:
    """What each unit adds to each mean, the units' weights, and what one row could change.

    Units are rows or whole blocks where predictions allow it, and else the folds.
    """

    def load(at: int) -> list[Any]:
        return results.predictions(ranked[at], seen)

    if board.has_predictions:
        with suppress(NoPredictions):
            rows, everyone = _scored_rows(board, seen), np.arange(len(ranked))
            batches = contributions(table, everyone, load, rows, board.metric, board.classes)
            return np.vstack(list(batches)), rows.shares().mean(axis=0), _grain(board, rows.y)
    n_folds = table.shape[1]
    return table / n_folds, np.full(n_folds, 1 / n_folds), 0.0


def _scored_rows(board: Scoreboard, seen: Sequence[int]) -> ScoredRows:
    tests = [board.folds[fold].test for fold in seen]
    rows, weights = np.concatenate(tests), board.scoring_weights
    _, codes = np.unique(rows if board.blocks is None else board.blocks[rows], return_inverse=True)
    bundles = np.random.default_rng(board.seed).permutation(codes.max() + 1) % _MOST_UNITS
    return ScoredRows(
        board.y[rows],
        np.ones(len(rows)) if weights is None else weights[rows],
        bundles[codes],
        np.cumsum([0, *([len(rows)] if board.is_pooled(seen) else map(len, tests))]),
    )


def _variance(parts: Array, mass: Array) -> Any:
    """Of the sum of the parts, over fresh draws of the units."""
    deviations = parts - parts.sum(axis=-1, keepdims=True) * mass
    return (deviations**2).sum(axis=-1) * len(mass) / (len(mass) - 1)


def _grain(board: Scoreboard, y: Array) -> float:
    """Models that agree on a few rows may still differ on the next, most of all in a rare class."""
    formula = FORMULAS.get(board.metric.formula or "")
    if board.classes is None or (formula and formula.bounds[0] == -inf):
        return 0.0
    if board.metric.formula == "accuracy":
        return 1 / len(y)
    counts = np.unique_counts(y).counts
    return 1.0 if len(counts) == 1 else float(1 / (counts.min() * len(counts)))
