"""Ranks candidates by their outcomes so far."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossfold.runs.summary.causes import failures_by_cause, warnings_by_cause
from crossfold_workers.messages import Outcome

FORMAT = 1

Table = NDArray[np.float64]

_OUTLINE_ONLY = ("warnings", "n_candidates", "standing", "ranked_by", "choice")


@dataclass(frozen=True, slots=True)
class Row:
    model: str
    params: Mapping[str, Any]
    outcomes: Sequence[Outcome | None]
    """One for each fold."""
    dropped: bool = False


def fault_of(outcome: Outcome, metric: str) -> str | None:
    """Why this pair keeps its candidate from being ranked, if it does."""
    for failure in outcome.failures:
        if failure.metric in (None, metric):
            return failure.cause
    score = outcome.scores.get(metric, 0.0)
    return None if math.isfinite(score) else f"Its {metric} was {score} on a fold."


def summarise(
    folder: Path,
    outline: Mapping[str, Any],
    rows: Sequence[Row],
    tables: Mapping[str, Table] = {},
    winner: int | None = None,
    tied: Any = None,
    aside: Sequence[Row] = (),
) -> dict[str, Any]:
    """The summary of an incomplete run. A finished one also has its own `tables` and `winner`.

    `aside` has the pairs of heats and inner searches, which are counted and not ranked. A search
    from Python puts the metric that it ranks by, and then its `choice`, in the `outline`.
    """
    if choice := outline.get("choice"):
        hidden = outline.get("standing", {}).get("hidden", ())
        winner = choice["position"] - sum(at < choice["position"] for at in hidden)
    if standing := outline.get("standing"):
        aside = [*aside, *(rows[at] for at in standing["hidden"])]
        rows = _as_they_stand(rows, set(standing["hidden"]), set(standing["dropped"]))
    done_aside = Counter(outcome.status for outcome in _outcomes(aside))
    done = Counter(outcome.status for outcome in _outcomes(rows)) + done_aside
    metrics = outline["metrics"] or next(
        (list(o.scores) for o in _outcomes(rows) if o.scores), [""]
    )
    metrics = sorted(metrics, key=lambda name: name != outline.get("ranked_by"))
    tables = tables or {name: _table(rows, name, outline["n_folds"]) for name in metrics}
    table = tables[metrics[0]]
    statuses = [_status(row, metrics[0], scores) for row, scores in zip(rows, table, strict=True)]
    compared = _comparable(table, statuses)
    means, spreads = compared.mean(axis=1), compared.std(axis=1)
    if choice and math.isnan(means[winner]):  # A search from Python may choose one that failed.
        means[winner], spreads[winner] = choice["mean"], choice["std"]
    ranks = _ranks(means, winner)
    unranked = [at for at in range(len(rows)) if at not in ranks]
    scores = {name: each.tolist() for name, each in tables.items()}
    candidates = [
        {
            "rank": ranks.get(at),
            "model": rows[at].model,
            "params": rows[at].params,
            "status": statuses[at],
            "mean": float(means[at]),
            "std": float(spreads[at]),
            "tied": None if tied is None else bool(tied[at]),
            "scores": {name: each[at] for name, each in scores.items()},
            "fit_time": _mean_fit_time(rows[at]),
        }
        for at in [*ranks, *sorted(unranked, key=lambda at: -sum(map(bool, rows[at].outcomes)))]
    ]
    spared = sum(not outcome for row in rows if row.dropped for outcome in row.outcomes)
    best = (
        {key: candidates[0][key] for key in ("model", "params", "mean", "std")} if ranks else None
    )
    return {
        "format": FORMAT,
        "status": "incomplete",
        "run_dir": str(folder),
        "metric": metrics[0],
        "best": best and {**best, "folds": compared.shape[1]},
        "estimate": None,
        "test": None,
        "baseline": None,
        "pairs": {
            "total": outline["n_candidates"] * outline["n_folds"] - spared + done_aside.total(),
            "computed": done.total(),
            "reused": 0,
            "failed": done.total() - done["ok"],
        },
        "warnings": [*outline.get("warnings", ()), *warnings_by_cause(_outcomes(rows))],
        "failures": failures_by_cause((r.model, r.params, r.outcomes) for r in [*rows, *aside]),
        **{key: value for key, value in outline.items() if key not in _OUTLINE_ONLY},
        "metrics": metrics,
        "candidates": candidates,
    }


def _outcomes(rows: Sequence[Row]) -> Iterator[Outcome]:
    return (outcome for row in rows for outcome in row.outcomes if outcome)


def _as_they_stand(rows: Sequence[Row], hidden: set[int], dropped: set[int]) -> list[Row]:
    return [replace(row, dropped=at in dropped) for at, row in enumerate(rows) if at not in hidden]


def _table(rows: Sequence[Row], metric: str, n_folds: int) -> Table:
    flat = [o.scores.get(metric, math.nan) if o else math.nan for r in rows for o in r.outcomes]
    return np.array(flat, dtype=float).reshape(len(rows), n_folds)


def _status(row: Row, metric: str, scores: Table) -> str:
    for outcome in row.outcomes:
        if outcome and fault_of(outcome, metric):
            return "error" if outcome.status == "ok" else outcome.status
    if not all(row.outcomes):
        return "dropped" if row.dropped else "pending"
    if len(scores) == len(row.outcomes) or math.isfinite(scores[0]):
        return "ok" if math.isfinite(scores[0]) else "pending"
    return "error"  # Its pooled predictions could not be scored.


def _comparable(table: Table, statuses: Sequence[str]) -> Table:
    """The folds to rank on: all of them, or as many as the leader has got to.

    Candidates that merely happened to finish first then cannot push a better one aside.
    """
    sound = np.isin(statuses, ("ok", "pending")).reshape(-1, 1)
    table = np.where(sound & np.isfinite(table), table, np.nan)
    scored = ~np.isnan(table)
    if "pending" not in statuses or not scored.any():
        return table
    first, *others = np.argsort(-scored.sum(axis=0), kind="stable").tolist()
    folds, totals = [first], table[:, first]
    for fold in others:
        if scored[np.nanargmax(totals), fold]:
            folds.append(fold)
            totals = totals + table[:, fold]
    return table[:, sorted(folds)]


def _ranks(means: Table, winner: int | None) -> dict[int, int]:
    """Position -> rank, best first. Equal means share a rank."""
    order = [at for at in np.argsort(-means, kind="stable").tolist() if not math.isnan(means[at])]
    if winner is not None:
        order = [winner, *(at for at in order if at != winner)]
    ranks: dict[int, int] = {}
    for place, at in enumerate(order):
        equal = place and means[at] == means[order[place - 1]]
        ranks[at] = ranks[order[place - 1]] if equal else place + 1
    return ranks


def _mean_fit_time(row: Row) -> float | None:
    times = [outcome.fit_time for outcome in row.outcomes if outcome]
    return sum(times) / len(times) if times else None
