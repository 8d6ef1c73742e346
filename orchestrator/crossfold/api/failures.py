"""Turns failed pairs and workers' warnings into scikit-learn's errors and warnings."""

import pickle
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from sklearn.exceptions import FitFailedWarning

from crossfold.errors import CrossfoldError
from crossfold_workers.messages import Failure, Outcome
from crossfold_workers.notices import category_named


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
