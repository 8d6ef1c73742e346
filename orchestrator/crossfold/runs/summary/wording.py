"""The phrases that the terminal, the report and notebooks share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from crossfold.runs.records import (
    CandidateSummary,
    DataInfo,
    FailureSummary,
    Params,
    RunInfo,
    RunSummary,
)
from crossfold.text import duration_text
from crossfold_workers.messages import Saving

if TYPE_CHECKING:
    from crossfold.data.folds.overview import SideOverview
    from crossfold.data.folds.splits import Safeguard

_ZERO_BY_CHANCE = ("r2", "d2_", "explained_variance", "matthews", "adjusted_")
"""Metrics for which a tiny score means nothing, and not that the target's unit is large."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@dataclass(frozen=True)
class NumberFormat:
    """One way to write numbers that are to be compared."""

    decimals: int | None = 4
    """None for powers of ten."""

    @classmethod
    def around(cls, size: float, digits: int = 4) -> Self:
        """The format in which a number of this size has so many digits."""
        if size and not 1e-7 <= abs(size) < 1e12:
            return cls(None)
        return cls(max(digits - 1 - math.floor(math.log10(abs(size) or 1)), 0))

    @classmethod
    def of_metric(cls, metric: str, best: float | None) -> Self:
        """The format of a metric's scores, given the best of them."""
        size = abs(best) if best and math.isfinite(best) else 1
        if size < 100 and (size >= 0.01 or metric.startswith(_ZERO_BY_CHANCE)):
            return cls()
        return cls.around(size, 5)

    def __call__(self, number: float | None) -> str:
        if number is None or not math.isfinite(number):
            return "-"
        # The score of a candidate that diverged would fill a line.
        if self.decimals is None or abs(number) >= 1e15:
            return f"{number:z.3e}"
        return f"{number:z,.{self.decimals}f}"


def score_format(run: RunSummary, metric: str | None = None) -> NumberFormat:
    """The format of all of a run's scores in one metric, by default the one that ranks."""
    if metric and metric != run.metric:
        scores = run.candidates[0]["scores"][metric] if run.candidates else []
        return NumberFormat.of_metric(metric, next(filter(None, scores), None))
    form = NumberFormat.of_metric(run.metric, run.best["mean"] if run.best else None)
    if run.estimate and form.decimals is not None:
        for finer in map(NumberFormat, range(form.decimals, form.decimals + 3)):
            if finer(run.estimate["low"]) != finer(run.estimate["high"]):
                return finer
    return form


def score_and_remark(
    candidate: CandidateSummary, metric: str, form: NumberFormat
) -> tuple[str, str]:
    """Its mean and spread; if it has no rank, any partial mean, and why."""
    if candidate["rank"] is not None:
        return form(candidate["mean"]), form(candidate["std"])
    status, scores = candidate["status"], candidate["scores"][metric]
    known = [score for score in scores if score is not None and math.isfinite(score)]
    if status in ("dropped", "pending") and known:
        return form(sum(known) / len(known)), f"{status}, {len(known)} of {len(scores)} folds"
    return status, ""


def interval_text(run: RunSummary, pattern: str = "{} to {}") -> str:
    """Empty unless the estimate has an interval whose ends can be told apart."""
    if not run.estimate:
        return ""
    low, high = map(score_format(run), (run.estimate["low"], run.estimate["high"]))
    return pattern.format(low, high) if low != high else ""


def value_text(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def params_text(params: Params) -> str:
    return ", ".join(f"{name}={value_text(value)}" for name, value in params.items())


def describe_candidate(model: str, params: Params) -> str:
    return f"{model} ({params_text(params)})" if params else model


def describe_data(data: DataInfo | None, metric: str, scheme: str | None) -> str:
    """Empty if nothing is known of the data."""
    if data is None:
        return ""
    size = f"{count(data['rows'], 'row')}, {count(data['features'], 'feature')}"
    task = f"{data['task']} of {data['target']}, ranked by {metric}"
    return f"{data['name']} ({size}): {task}; {scheme}."


def describe_run(info: RunInfo) -> str:
    return describe_data(info.data, next(iter(info.metrics), ""), info.scheme)


def cautions(safeguards: Sequence["Safeguard"], doubts: Sequence[str]) -> list[tuple[str, str]]:
    """What must be read before any score, as labels and sentences."""
    taken = [("Safeguard", f"{each['reason']} To undo: {each['undo']}") for each in safeguards]
    return [("Doubt", doubt) for doubt in doubts] + taken


def describe_pairs(run: RunSummary) -> str:
    pairs = run.pairs
    parts = [f"{pairs[kind]:,} {kind}" for kind in ("computed", "reused", "failed") if pairs[kind]]
    took = f" in {duration_text(run.seconds)}" if run.has_ended else ""
    return f"{pairs['total']:,}: {', '.join(parts) or 'none done'}{took}"


def describe_failure(failure: FailureSummary) -> str:
    """Whom it struck, without its cause."""
    what = f" on {failure['metric']}" if failure["metric"] else ""
    example = describe_candidate(failure["model"], failure["params"])
    return f"{count(failure['pairs'], 'pair')}{what}, such as {example}"


def describe_side(side: "SideOverview") -> str:
    """The training or the validation rows of a fold, without their classes."""
    parts = [count(side["rows"], "row")]
    if "groups" in side:
        parts.append(count(side["groups"], "group"))
    if "time" in side:
        parts.append("{} to {}".format(*side["time"]))
    return ", ".join(parts)


def folds_so_far(run: RunSummary) -> str:
    """Empty unless the ranking is by a part of the folds."""
    if run.status == "complete" or not run.best or run.best["folds"] >= run.info.n_folds:
        return ""
    return f" on {run.best['folds']} of {run.info.n_folds} folds"


def against_baseline(run: RunSummary, called: str = "the baseline") -> tuple[str, bool]:
    """Whether the winner beats the baseline, in a sentence, and whether that is a worry."""
    baseline = run.baseline[run.metric] if run.baseline else None
    if not run.best or baseline is None or math.isnan(baseline):
        return "", False
    if (run.estimate["value"] if run.estimate else run.best["mean"]) <= baseline:
        return "The winner does no better than ignoring the features.", True
    if not run.estimate:
        return f"The winner's mean is above {called}, though luck is not ruled out.", False
    if run.estimate["low"] <= baseline:
        return "The winner is not clearly better than ignoring the features.", True
    return f"The winner clearly beats {called}.", False


def describe_selection(run: RunSummary) -> str:
    """Empty unless the one-standard-error rule chose the winner."""
    if run.status != "complete" or run.info.select != "one-standard-error":
        return ""
    highest = max(each["mean"] for each in run.candidates[:2] if each["rank"])
    return (
        "The one-standard-error rule chose it: it is the simplest candidate within one standard "
        f"error of the highest mean, {score_format(run)(highest)}."
    )


def describe_dropped(run: RunSummary) -> str:
    dropped = sum(each["status"] == "dropped" for each in run.candidates)
    text = f"{dropped:,} fell behind, and did not get every fold, so their means do not compare."
    return text if dropped else ""


def real_savings(savings: Mapping[str, Saving]) -> dict[str, Saving]:
    return {kind: counts for kind, counts in savings.items() if counts["pairs"] > counts["fits"]}
