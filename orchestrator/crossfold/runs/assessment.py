"""What to expect of a problem's winner, and what to compare it with. None of it needs a spec."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from crossfold.cluster.backend import Backend
from crossfold.models.candidates import Candidate
from crossfold.runs.problem import Problem, Solution
from crossfold.runs.records import Best, EstimateSummary, NestedScores, RunInfo, RunSummary
from crossfold.runs.summary.ranking import CandidateOutcomes, summarise
from crossfold.search.engine.engine import Engine
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold.search.statistics.correction import within_bounds
from crossfold.search.statistics.intervals import Estimate, Withheld, margin_of_mean, tied_with_best
from crossfold.search.strategies.exhaustive import exhaustive
from crossfold.search.strategies.race import folds_by_round
from crossfold_workers.job import Metric
from crossfold_workers.messages import Outcome

_MOST_BASELINE_FOLDS = 500


@dataclass(frozen=True)
class Assessment:
    """The figures by which to judge a winner. All are missing until there is one."""

    estimate: EstimateSummary | None = None
    nested: NestedScores | None = None
    baseline: Mapping[str, float] | None = None
    warnings: Sequence[str] = ()


def assess(solution: Solution) -> Assessment:
    """For a ranked solution that has a winner."""
    nested = _nested_scores(solution) if solution.problem.nested else None
    found, baseline = estimate(solution), baseline_scores(solution.problem)
    if isinstance(found, Withheld):
        warning = f"There is no corrected estimate. {found.reason}"
        return Assessment(None, nested, baseline, [warning])
    figures = EstimateSummary(
        value=found.value, low=found.low, high=found.high, method=found.method
    )
    return Assessment(figures, nested, baseline)


def summarise_solution(
    solution: Solution,
    info: RunInfo,
    folder: Path,
    assessment: Assessment,
    provisional: bool = False,
) -> RunSummary:
    """With `provisional`, a search that cannot rank any candidate yet still names a best."""
    problem, state, results = solution.problem, solution.state, solution.results

    def outcomes(c: Candidate, folds: range, dropped: bool = False) -> CandidateOutcomes:
        return CandidateOutcomes(c.model.name, c.shown, results.outcomes(c, folds), dropped)

    own, every = set(state.candidates), range(len(problem.job.folds))
    further, tied = every[len(problem.folds) :], None
    if solution.tables:
        tied = tied_with_best(solution.table.scores, [problem.job.folds[f] for f in problem.folds])
    summary = summarise(
        folder,
        info,
        [outcomes(c, problem.folds, c in state.dropped) for c in state.candidates],
        {name: table.scores for name, table in solution.tables.items()},
        solution.winner,
        tied,
        [outcomes(c, further if c in own else every) for c in results.keys],
    )
    best, warnings = summary.best, [*summary.warnings, *assessment.warnings]
    if provisional and not best and (found := state.best_so_far(results)):
        leader, mean = found
        best = Best(model=leader.model.name, params=leader.shown, mean=mean, std=None, folds=0)
        warnings.append(
            "No candidate can be ranked yet. The best so far is by reduced fits, or by a "
            "part of the rows."
        )
    return replace(
        summary,
        best=best,
        estimate=assessment.estimate,
        nested=assessment.nested,
        baseline=assessment.baseline,
        warnings=warnings,
    )


def estimate(solution: Solution) -> Estimate | Withheld:
    """The score to expect of a ranked solution's winner on new data."""
    problem, state, table = solution.problem, solution.state, solution.table
    if problem.nested:
        return _of_outer_folds(solution)
    if reason := problem.strategy.no_estimate:
        return Withheld(f"{reason} {_remedy(problem)}")
    if state.dropped:
        found = _of_favourites(solution)
    else:
        found = problem.source.resample(
            state.scoring,
            table.scores,
            lambda at: solution.results.predictions(state.candidates[at], state.folds),
            state.folds,
        )
    # The correction is for the highest mean, and a simpler winner may lie below it.
    if (
        isinstance(found, Estimate)
        and (excess := found.value - float(table.scores[solution.winner].mean())) > 1e-12
    ):
        return Estimate(found.value - excess, found.low - excess, found.high - excess, found.method)
    return found


def _remedy(problem: Problem) -> str:
    if problem.source.test is None:
        return "Add `nested` or `test` to get one."
    return "The score on the test set needs no correction."


def _of_favourites(solution: Solution) -> Estimate | Withheld:
    """Score each fold by the candidate that led before its rows were seen.

    Resampling only the survivors would miss the luck that let them survive.
    """
    problem, state, results = solution.problem, solution.state, solution.results
    scoring, favourites = state.scoring, state.favourites
    seen, fresh = np.zeros(problem.source.n_rows, bool), []
    for round_folds in folds_by_round(scoring, state.folds):
        fresh += [
            f for f in round_folds if f in favourites and not seen[scoring.folds[f].test].any()
        ]
        seen[np.concatenate([scoring.folds[fold].test for fold in round_folds])] = True
    if not fresh or scoring.is_pooled(fresh):
        return Withheld(
            "Candidates were dropped, and that can only be allowed for with folds that share no "
            f"rows and have a score each. {_remedy(problem)}"
        )
    scores = np.hstack([scoring.table(results, [favourites[f]], [f]).scores for f in fresh])
    kept = [results.predictions(favourites[fold], [fold])[0] for fold in fresh]
    found = problem.source.resample(scoring, scores, lambda _: kept, fresh)
    if isinstance(found, Withheld):
        return found
    return replace(found, method="each round's leader on rows not yet seen, 95% interval")


def _of_outer_folds(solution: Solution) -> Estimate | Withheld:
    """The interval allows for overlapping training sets, as Nadeau and Bengio's test does."""
    problem = solution.problem
    scores = _outer_scores(solution, problem.metric)
    if not np.isfinite(scores).all():
        return Withheld("Some outer folds have no score.")
    if len(scores) < 2:
        return Withheld("One outer score gives no interval. It is under `nested`.")
    folds = [problem.job.folds[fold] for fold in _outer_folds(problem)]
    mean, margin = float(np.mean(scores)), float(margin_of_mean(np.array(scores), folds))
    found = Estimate(mean, mean - margin, mean + margin, "nested cross-validation, 95% interval")
    scored = np.concatenate([fold.test for fold in folds])
    return within_bounds(found, problem.metric, len(np.unique(scored)))


def _outer_scores(solution: Solution, metric: Metric) -> list[float]:
    """Each inner winner's score on its outer fold, or the one score of them all pooled."""
    problem, results, outer = solution.problem, solution.results, _outer_folds(solution.problem)
    if len(solution.inner_winners) < len(outer):
        return [math.nan] * len(outer)
    pairs = zip((solution.inner_winners[inner] for inner in problem.nested), outer, strict=True)
    if (scoring := problem.scoring(metric)).is_pooled(outer):
        return [scoring.pool([results.predictions(c, [fold])[0] for c, fold in pairs], outer)]
    return [results.scores([c], [fold], metric.name).item() for c, fold in pairs]


def _outer_folds(problem: Problem) -> list[int]:
    return [inner.outer for inner in problem.nested if inner.outer is not None]


def _nested_scores(solution: Solution) -> NestedScores:
    problem = solution.problem
    scores = {metric.name: _outer_scores(solution, metric) for metric in problem.job.metrics}
    chosen = map(solution.inner_winners.get, problem.nested)
    return {
        "mean": float(np.mean(scores[problem.metric.name])),
        "scores": scores,
        "winners": [
            {"model": c.model.name, "params": dict(c.shown)} if c else None for c in chosen
        ],
    }


def baseline_scores(problem: Problem) -> dict[str, float]:
    """The mean scores of a model that ignores the features. Too quick to send to workers."""
    job, dummy = problem.source.baseline(problem.job)
    job = replace(job, keep=job.keep if any(metric.pooled for metric in job.metrics) else None)
    folds = problem.folds[:: -(-len(problem.folds) // _MOST_BASELINE_FOLDS)]
    with Engine(job, Fingerprint(), Backend(this_process=True).connect) as engine:
        results = engine.run(exhaustive([dummy], folds))
    return {
        metric.name: float(problem.scoring(metric).table(results, [dummy], folds).scores.mean())
        for metric in job.metrics
    }


def score_on_test_set(problem: Problem, refit: Outcome) -> tuple[dict[str, float], list[str]]:
    """The scores, and a warning for each that is missing."""
    metrics = problem.job.metrics
    scores, failures = problem.source.test_scores(metrics, refit)
    warnings = [f"No {failure.metric} on the test set: {failure.cause}" for failure in failures]
    return {metric.name: scores.get(metric.name, np.nan) for metric in metrics}, warnings
