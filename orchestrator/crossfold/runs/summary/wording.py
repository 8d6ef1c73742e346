"""The phrases that the terminal, the report and notebooks share."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from crossfold.runs.records import (
    CandidateSummary,
    DataInfo,
    FailureSummary,
    Params,
    RunInfo,
    RunSummary,
    Saving,
)
from crossfold.text import duration_text

if TYPE_CHECKING:
    from crossfold.data.folds.overview import SideOverview
    from crossfold.data.folds.safeguard import Safeguard


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def score_text(score: float | None) -> str:
    if score is None or not math.isfinite(score):
        return "-"
    return f"{score:.4f}" if 0.001 <= abs(score) < 100 or not score else f"{score:.5g}"


def spread_text(candidate: CandidateSummary) -> str:
    """To the decimals of its mean, so that a spread of next to nothing does not fill a column."""
    decimals = 0.001 <= abs(candidate["mean"] or 0) < 100 and (candidate["std"] or math.inf) < 0.001
    return f"{candidate['std']:.4f}" if decimals else score_text(candidate["std"])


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
    """The training or the test rows of a fold, without their classes."""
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


def doubt_of_winner(run: RunSummary) -> str:
    """Empty unless the estimate's interval reaches down to the baseline."""
    low = run.estimate["low"] if run.estimate else None
    baseline = run.baseline[run.metric] if run.baseline else None
    is_doubtful = low is not None and baseline is not None and low <= baseline
    return "The winner is not clearly better than ignoring the features." if is_doubtful else ""


def describe_dropped(run: RunSummary) -> str:
    dropped = sum(each["status"] == "dropped" for each in run.candidates)
    return f"{dropped:,} fell behind, and did not get every fold." * bool(dropped)


def real_savings(savings: Mapping[str, Saving]) -> dict[str, Saving]:
    return {kind: counts for kind, counts in savings.items() if counts["pairs"] > counts["fits"]}
