"""Summarises the outcomes so far: candidates by rank, and failures and warnings by cause."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crossfold.runs.records import (
    Best,
    CandidateStatus,
    CandidateSummary,
    FailureSummary,
    Params,
    RunInfo,
    RunSummary,
)
from crossfold.search.statistics.score_table import ScoreTable
from crossfold_workers.messages import Outcome

Scores = NDArray[np.float64]

_NUMBER = re.compile(r"0x[0-9a-f]+|\d[\d.]*(?:e[+-]?\d+)?")


@dataclass(frozen=True, slots=True)
class CandidateOutcomes:
    """One candidate, with the outcomes of its pairs."""

    model: str
    params: Params
    outcomes: Sequence[Outcome | None]
    """One for each fold."""
    dropped: bool = False


def summarise(
    folder: Path,
    info: RunInfo,
    rows: Sequence[CandidateOutcomes],
    tables: Mapping[str, Scores] = {},
    winner: int | None = None,
    tied: NDArray[np.bool_] | None = None,
    aside: Sequence[CandidateOutcomes] = (),
) -> RunSummary:
    """The summary of an incomplete run. A finished one also has its own `tables` and `winner`.

    `aside` has the pairs of rungs and inner searches, which are counted and not ranked.
    """
    if choice := info.choice:
        hidden = info.standing["hidden"] if info.standing else []
        winner = choice["position"] - sum(at < choice["position"] for at in hidden)
    if standing := info.standing:
        aside = [*aside, *(rows[at] for at in standing["hidden"])]
        rows = _as_they_stand(rows, set(standing["hidden"]), set(standing["dropped"]))
    done_aside = Counter(outcome.status for outcome in _outcomes(aside))
    done = Counter(outcome.status for outcome in _outcomes(rows)) + done_aside
    metrics = info.metrics or next((list(o.scores) for o in _outcomes(rows) if o.scores), [""])
    metrics = sorted(metrics, key=lambda name: name != info.ranked_by)
    tables = tables or {name: _table(rows, name, info.n_folds) for name in metrics}
    table = tables[metrics[0]]
    statuses = [_status(row, metrics[0], scores) for row, scores in zip(rows, table, strict=True)]
    compared = _comparable(table, statuses)
    means, spreads = compared.mean(axis=1), compared.std(axis=1)
    if choice and math.isnan(means[winner]):  # A search from Python may choose one that failed.
        means[winner], spreads[winner] = choice["mean"], choice["std"]
    ranks = _ranks(means, winner)
    unranked = [at for at in range(len(rows)) if at not in ranks]
    # After the ranked come those with most scores, and among them the best.
    known = np.isfinite(table)
    progress, totals = known.sum(axis=1), np.where(known, table, 0).sum(axis=1)
    order = [*ranks, *sorted(unranked, key=lambda at: (-progress[at], -totals[at]))]
    scores = {name: each.tolist() for name, each in tables.items()}
    candidates: list[CandidateSummary] = [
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
        for at in order
    ]
    failures = _failures_by_cause([*rows, *aside])
    places = {_kind(failure["cause"]): place for place, failure in enumerate(failures)}
    for at, candidate in zip(order, candidates, strict=True) if failures else ():
        if candidate["rank"] is None:
            faults = (outcome.fault(metrics[0]) for outcome in _outcomes([rows[at]]))
            if (kind := _kind(next(filter(None, faults), ""))) in places:
                candidate["failure"] = places[kind]
    spared = sum(not outcome for row in rows if row.dropped for outcome in row.outcomes)
    best = None
    if ranks:
        top = candidates[0]
        best = Best(
            model=top["model"],
            params=top["params"],
            mean=top["mean"],
            std=top["std"],
            folds=compared.shape[1],
        )
    return RunSummary(
        info=info,
        status="incomplete",
        run_dir=str(folder),
        metrics=metrics,
        best=best,
        pairs={
            "total": info.n_candidates * info.n_folds - spared + done_aside.total(),
            "computed": done.total(),
            "reused": 0,
            "failed": done.total() - done["ok"],
        },
        warnings=[*info.warnings, *_warnings_by_cause(_outcomes(rows))],
        failures=failures,
        candidates=candidates,
    )


def _outcomes(rows: Sequence[CandidateOutcomes]) -> Iterator[Outcome]:
    return (outcome for row in rows for outcome in row.outcomes if outcome)


def _as_they_stand(
    rows: Sequence[CandidateOutcomes], hidden: set[int], dropped: set[int]
) -> list[CandidateOutcomes]:
    return [replace(row, dropped=at in dropped) for at, row in enumerate(rows) if at not in hidden]


def _table(rows: Sequence[CandidateOutcomes], metric: str, n_folds: int) -> Scores:
    flat = [o.scores.get(metric, math.nan) if o else math.nan for r in rows for o in r.outcomes]
    return np.array(flat, dtype=float).reshape(len(rows), n_folds)


def _status(row: CandidateOutcomes, metric: str, scores: Scores) -> CandidateStatus:
    for outcome in row.outcomes:
        if outcome and outcome.fault(metric):
            return "error" if outcome.status == "ok" else outcome.status
    if not all(row.outcomes):
        return "dropped" if row.dropped else "pending"
    if len(scores) == len(row.outcomes) or math.isfinite(scores[0]):
        return "ok" if math.isfinite(scores[0]) else "pending"
    return "error"  # Its pooled predictions could not be scored.


def _comparable(table: Scores, statuses: Sequence[str]) -> Scores:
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


def _ranks(means: Scores, winner: int | None) -> dict[int, int]:
    """Position -> rank, best first. Equal means share a rank."""
    table = ScoreTable(means[:, None], sklearn_rule=True)
    ranks, order = table.ranks(winner).tolist(), table.order(winner).tolist()
    return {at: ranks[at] for at in order if at == winner or not math.isnan(means[at])}


def _mean_fit_time(row: CandidateOutcomes) -> float | None:
    times = [outcome.fit_time for outcome in row.outcomes if outcome]
    return sum(times) / len(times) if times else None


def _failures_by_cause(rows: Iterable[CandidateOutcomes]) -> list[FailureSummary]:
    """The commonest first, so that each cause is told once."""
    found: dict[str, FailureSummary] = {}
    for row in rows:
        for outcome in filter(None, row.outcomes):
            for kind, failure in {_kind(f.cause): f for f in outcome.failures}.items():
                example: FailureSummary = {
                    "cause": failure.cause,
                    "pairs": 0,
                    "status": outcome.status,
                    "metric": failure.metric,
                    "model": row.model,
                    "params": dict(row.params),
                    "details": failure.details,
                }
                found.setdefault(kind, example)["pairs"] += 1
    return sorted(found.values(), key=lambda failure: -failure["pairs"])


def _warnings_by_cause(outcomes: Iterable[Outcome]) -> list[str]:
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for outcome in outcomes:
        if outcome.notices:
            texts = (f"{name.rpartition('.')[2]}: {message}" for name, message in outcome.notices)
            kinds = {_kind(text): text for text in texts}
            counts.update(kinds.keys())
            examples.update({kind: text for kind, text in kinds.items() if kind not in examples})
    return [
        f"{_first_paragraph(examples[kind])} ({count:,} pair{'s' * (count > 1)})"
        for kind, count in counts.most_common()
    ]


def _kind(message: str) -> str:
    """Messages that differ only in their numbers have one cause."""
    return _NUMBER.sub("#", message)


def _first_paragraph(message: str) -> str:
    return " ".join(message.strip().partition("\n\n")[0].split())
