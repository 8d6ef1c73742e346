"""Outcomes as scikit-learn reports them: result tables, warnings, errors and verbose lines."""

import pickle
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import FitFailedWarning

from crossfold.credentials import redact
from crossfold.errors import CrossfoldError
from crossfold.models.candidates import Candidate
from crossfold.search.statistics.score_table import ScoreTable
from crossfold_workers.messages import Failure, Outcome
from crossfold_workers.notices import category_named

Floats = NDArray[np.float64]


def metric_names(outcomes: Sequence[Outcome], declared: Sequence[str]) -> list[str]:
    """A lone scorer, named "", may have returned a dict of scores."""
    if list(declared) != [""]:
        return list(declared)
    return next((list(outcome.scores) for outcome in outcomes if outcome.scores), [""])


def score_columns(
    outcomes: Sequence[Outcome], names: Sequence[str], train: bool, error_score: float | str
) -> dict[str, Floats]:
    """`test_NAME`, and perhaps `train_NAME`, with a value for each outcome."""
    columns = {}
    for name in names:
        for side in ("test", "train") if train else ("test",):
            scores = ((o.scores if side == "test" else o.train_scores or {}) for o in outcomes)
            values = [score.get(name, error_score) for score in scores]
            columns[f"{side}_{name or 'score'}"] = np.array(values, dtype=float)
    return columns


def time_columns(outcomes: Sequence[Outcome]) -> dict[str, Floats]:
    return {
        "fit_time": np.array([outcome.fit_time for outcome in outcomes]),
        "score_time": np.array([outcome.score_time for outcome in outcomes]),
    }


def cv_results(
    params: list[dict[str, Any]], times: Mapping[str, Floats], scores: Mapping[str, Floats]
) -> dict[str, Any]:
    """From columns that have each candidate's folds in turn."""
    results: dict[str, Any] = {}
    for name, column in times.items():
        results |= _moments(name, column.reshape(len(params), -1))
    for name in dict.fromkeys(name for candidate in params for name in candidate):
        results[f"param_{name}"] = _parameter_column(name, params)
    results["params"] = params
    for name, column in scores.items():
        table = column.reshape(len(params), -1)
        results |= {f"split{fold}_{name}": table[:, fold] for fold in range(table.shape[1])}
        results |= _moments(name, table)
        side, ranked = name.partition("_")[0], ScoreTable(table, sklearn_rule=True)
        warn_if_not_finite(side, ranked)
        if side == "test":
            results[f"rank_{name}"] = ranked.ranks()
    return results


def warn_if_not_finite(side: str, table: ScoreTable) -> None:
    if not np.isfinite(means := table.means).all():
        warnings.warn(f"One or more of the {side} scores are non-finite: {means}", stacklevel=4)


def _moments(name: str, table: Floats) -> dict[str, Floats]:
    with np.errstate(invalid="ignore"):
        return {f"mean_{name}": table.mean(axis=1), f"std_{name}": table.std(axis=1)}


def _parameter_column(name: str, params: Sequence[Mapping[str, Any]]) -> Any:
    values = {row: candidate[name] for row, candidate in enumerate(params) if name in candidate}
    dtype = np.dtype(object)
    with suppress(ValueError):  # Sequences of different lengths.
        together = np.array(list(values.values()))
        if together.ndim == 1 and together.dtype.kind != "U":
            dtype = together.dtype
    column = np.ma.masked_array(np.empty(len(params), dtype), mask=True)
    for row, value in values.items():
        column[row] = value
    return column


def raise_if_fatal(outcome: Outcome, error_score: float | str) -> None:
    for failure in outcome.failures:
        if failure.misuse or error_score == "raise":
            raise _exception(failure, outcome)


def report_failures(outcomes: Sequence[Outcome], error_score: float | str) -> None:
    """Warn once for each cause, or raise if no fit worked."""
    for name, message in dict.fromkeys(n for outcome in outcomes for n in outcome.notices):
        warnings.warn(message, category_named(name) or UserWarning, stacklevel=3)
    failures = [failure for outcome in outcomes for failure in outcome.failures]
    for details in {f.cause: f.details for f in failures if f.metric is not None}.values():
        warnings.warn(
            "Scoring failed. The score on this train-test partition for these parameters will be "
            f"set to {error_score}. Details: \n{details}",
            stacklevel=3,
        )
    failed_fits = [failure for failure in failures if failure.metric is None]
    if not failed_fits:
        return
    # Callers match on scikit-learn's wording, so its key phrases stay.
    example = {failure.cause: failure.details or failure.cause for failure in failed_fits}
    causes = "".join(
        f"\n{'-' * 80}\n{count} fits failed with the following error:\n{example[cause]}"
        for cause, count in Counter(failure.cause for failure in failed_fits).items()
    )
    advice = f"To debug, set error_score='raise'. Here are more details about the failures:{causes}"
    if len(failed_fits) == len(outcomes):
        raise ValueError(
            f"\nAll the {len(outcomes)} fits failed.\n"
            f"Most likely your model is misconfigured.\n{advice}"
        )
    warnings.warn(
        f"\n{len(failed_fits)} fits failed out of a total of {len(outcomes)}.\nThe score on these "
        f"train-test partitions for these parameters will be set to {error_score}.\n{advice}",
        FitFailedWarning,
        stacklevel=3,
    )


def _exception(failure: Failure, outcome: Outcome) -> BaseException:
    error: BaseException = (TimeoutError if outcome.status == "timeout" else CrossfoldError)(
        failure.cause
    )
    with suppress(Exception):  # Not every exception survives pickling.
        error = pickle.loads(failure.exception or b"")
    if failure.details:
        error.__cause__ = CrossfoldError(f"In the fit on fold {outcome.fold}:\n{failure.details}")
    return error


def print_outcome(verbose: int, n_folds: int, candidate: Candidate, outcome: Outcome) -> None:
    if verbose < 2:
        return
    place = f" {outcome.fold + 1}/{n_folds}" if outcome.fold < n_folds else " on part of the rows"
    fold = place if verbose > 2 else ""
    params = ", ".join(f"{name}={value}" for name, value in sorted(candidate.params.items()))
    params = redact(params)
    scores = _scores(outcome) if verbose > 2 else ""
    seconds = outcome.fit_time + outcome.score_time
    print(f"[CV{fold}] END {params};{scores} total time={seconds:6.1f}s")


def _scores(outcome: Outcome) -> str:
    if outcome.status != "ok":
        return f" {outcome.status}"
    text = ""
    for name, score in sorted(outcome.scores.items()):
        train = (outcome.train_scores or {}).get(name)
        sides = f"({'' if train is None else f'train={train:.3f}, '}test={score:.3f})"
        text += (
            f" {name}: {sides}" if name else f", score={f'{score:.3f}' if train is None else sides}"
        )
    return text
