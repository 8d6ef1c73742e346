"""Which candidates must stay in a race, by paired comparison on the folds seen so far.

Testing each against the leader would keep every near-equal. But one of them is enough, so this
plays out the remaining folds many times, and keeps as many leaders as it takes to hold a winner.
"""

from collections.abc import Sequence
from contextlib import suppress
from math import inf, sqrt
from typing import Any

import numpy as np

from crossfold.models.candidates import Candidate
from crossfold.search.engine.results import Results
from crossfold.search.statistics.contributions import NoPredictions, ScoredRows, contributions
from crossfold.search.strategies.base import SearchState
from crossfold.search.strategies.scoring import FoldScoring
from crossfold_workers.scoring.formulas import FORMULAS
from crossfold_workers.scoring.predictions import Array, Kept

CONFIDENCE = 0.95
NEGLIGIBLE = 0.25
"""In standard errors of the leader's final score: a win by less is not worth waiting for."""

_ALWAYS_ONE_IN = 10
"""A cheap guard against luck in the training rows, which a first fold cannot show."""
_RISK_EACH = 0.025
_DRAWS = 400
_FEWEST_UNITS = 3
_MOST_UNITS = 256


def contenders(
    state: SearchState, results: Results, candidates: Sequence[Candidate], seen: Sequence[int]
) -> tuple[list[Candidate], list[Candidate]]:
    """Those that stay, and those that are behind, each best first. None may have failed."""
    table = state.scoring.table(results, candidates, seen)
    if not (candidates and np.isfinite(table.scores).all()):
        return list(candidates), []
    order = table.order()
    ranked = [candidates[at] for at in order]
    behind = _behind(state, results, ranked, table.scores[order], seen)
    return [ranked[at] for at in np.flatnonzero(~behind)], [
        ranked[at] for at in np.flatnonzero(behind)
    ]


def _behind(
    state: SearchState, results: Results, ranked: list[Candidate], table: Array, seen: Sequence[int]
) -> Array:
    scoring = state.scoring
    parts, mass, grain = _parts(scoring, results, ranked, table, seen)
    if len(mass) < _FEWEST_UNITS:
        return np.zeros(len(ranked), bool)
    share = len(seen) / len(state.folds)
    gaps = table - table[0]
    # Only the folds still to come can change a gap.
    endings = _errors(gaps, parts - parts[0], mass, grain, scoring.seed)
    endings *= sqrt(1 - share)
    endings += gaps.mean(axis=1, keepdims=True)
    final_error = sqrt((_deviations(parts[0], mass) ** 2).sum() * share)
    if state.slack:  # Any that ends near the best may be the simplest.
        return np.asarray((endings >= -state.slack * final_error).mean(axis=1) < _RISK_EACH)
    good_enough = endings >= endings.max(axis=0) - NEGLIGIBLE * final_error
    needed = np.quantile(good_enough.argmax(axis=0), CONFIDENCE, method="higher") + 1
    return np.arange(len(ranked)) >= max(needed, len(ranked) // _ALWAYS_ONE_IN)


def _errors(gaps: Array, parts: Array, mass: Array, grain: float, seed: int) -> Array:
    """Candidates by draws: how far chance may have moved each gap to the leader.

    The draws share the units, so candidates that err on the same rows move together.
    """
    rng, deviations = np.random.default_rng(seed), _deviations(parts, mass)
    own = np.full(len(gaps), grain**2 / 2)
    if gaps.shape[1] > 1:  # Rows cannot show how a model varies with its training set.
        between_folds = gaps.var(axis=1, ddof=1) / gaps.shape[1]
        own += np.maximum(between_folds - (deviations**2).sum(axis=1), 0)
    errors = deviations @ rng.standard_normal((len(mass), _DRAWS))
    errors += rng.normal(0, np.sqrt(own)[:, None], errors.shape)
    # Few units give a poor idea of the spread, so the tails are Student's.
    errors /= np.sqrt(rng.chisquare(len(mass) - 1, _DRAWS) / (len(mass) - 1))
    errors -= errors[0]
    return np.asarray(errors)


def _parts(
    scoring: FoldScoring,
    results: Results,
    ranked: list[Candidate],
    table: Array,
    seen: Sequence[int],
) -> tuple[Array, Array, float]:
    """What each unit adds to each mean, the units' weights, and what one row could change.

    Units are rows or whole blocks where predictions allow it, and else the folds.
    """

    def load(at: int) -> list[Kept | None]:
        return results.predictions(ranked[at], seen)

    if scoring.has_predictions:
        with suppress(NoPredictions):
            rows, everyone = _scored_rows(scoring, seen), np.arange(len(ranked))
            batches = contributions(
                table, everyone, load, rows, scoring.metric, scoring.targets.classes
            )
            return np.vstack(list(batches)), rows.shares().mean(axis=0), _grain(scoring, rows.y)
    n_folds = table.shape[1]
    return table / n_folds, np.full(n_folds, 1 / n_folds), 0.0


def _scored_rows(scoring: FoldScoring, seen: Sequence[int]) -> ScoredRows:
    tests = [scoring.folds[fold].test for fold in seen]
    rows, weights = np.concatenate(tests), scoring.weights
    _, codes = np.unique(
        rows if scoring.targets.blocks is None else scoring.targets.blocks[rows],
        return_inverse=True,
    )
    bundles = np.random.default_rng(scoring.seed).permutation(codes.max() + 1) % _MOST_UNITS
    return ScoredRows(
        scoring.targets.y[rows],
        np.ones(len(rows)) if weights is None else weights[rows],
        bundles[codes],
        np.cumsum([0, *([len(rows)] if scoring.is_pooled(seen) else map(len, tests))]),
    )


def _deviations(parts: Array, mass: Array) -> Any:
    """Their squares add up to the variance of the parts' sum, over fresh draws of the units."""
    return (parts - parts.sum(axis=-1, keepdims=True) * mass) * sqrt(len(mass) / (len(mass) - 1))


def _grain(scoring: FoldScoring, y: Array) -> float:
    """Models that agree on a few rows may still differ on the next, most of all in a rare class."""
    formula = FORMULAS.get(scoring.metric.formula or "")
    if scoring.targets.classes is None or (formula and formula.bounds[0] == -inf):
        return 0.0
    if scoring.metric.formula == "accuracy":
        return 1 / len(y)
    counts = np.unique_counts(y).counts
    return 1.0 if len(counts) == 1 else float(1 / (counts.min() * len(counts)))
