"""The phrases that the terminal, the report and notebooks share."""

import math
from collections.abc import Mapping
from typing import Any

from crossfold.text import duration_text

Facts = Mapping[str, Any]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def score_text(score: float | None) -> str:
    if score is None or not math.isfinite(score):
        return "-"
    return f"{score:.4f}" if 0.001 <= abs(score) < 100 or not score else f"{score:.5g}"


def spread_text(candidate: Facts) -> str:
    """To the decimals of its mean, so that a spread of next to nothing does not fill a column."""
    decimals = 0.001 <= abs(candidate["mean"] or 0) < 100 and (candidate["std"] or math.inf) < 0.001
    return f"{candidate['std']:.4f}" if decimals else score_text(candidate["std"])


def value_text(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def params_text(params: Facts) -> str:
    return ", ".join(f"{name}={value_text(value)}" for name, value in params.items())


def describe_candidate(model: str, params: Facts) -> str:
    return f"{model} ({params_text(params)})" if params else model


def describe_data(run: Facts) -> str:
    data = run["data"]
    size = f"{count(data['rows'], 'row')}, {count(data['features'], 'feature')}"
    task = f"{data['task']} of {data['target']}, ranked by {run['metrics'][0]}"
    return f"{data['name']} ({size}): {task}; {run['scheme']}."


def describe_pairs(run: Facts) -> str:
    pairs = run["pairs"]
    parts = [f"{pairs[kind]:,} {kind}" for kind in ("computed", "reused", "failed") if pairs[kind]]
    took = f" in {duration_text(run['seconds'])}" if "seconds" in run else ""
    return f"{pairs['total']:,}: {', '.join(parts) or 'none done'}{took}"


def describe_failure(failure: Facts) -> str:
    """Whom it struck, without its cause."""
    what = f" on {failure['metric']}" if failure["metric"] else ""
    example = describe_candidate(failure["model"], failure["params"])
    return f"{count(failure['pairs'], 'pair')}{what}, such as {example}"


def describe_side(side: Facts) -> str:
    """The training or the test rows of a fold, without their classes."""
    parts = [count(side["rows"], "row")]
    if "groups" in side:
        parts.append(count(side["groups"], "group"))
    if "time" in side:
        parts.append("{} to {}".format(*side["time"]))
    return ", ".join(parts)


def folds_so_far(run: Facts) -> str:
    """Empty unless the ranking is by a part of the folds."""
    if run["status"] == "complete" or run["best"]["folds"] >= run["n_folds"]:
        return ""
    return f" on {run['best']['folds']} of {run['n_folds']} folds"


def doubt_of_winner(run: Facts) -> str:
    """Empty unless the estimate's interval reaches down to the baseline."""
    low = run["estimate"] and run["estimate"]["low"]
    baseline = run["baseline"] and run["baseline"][run["metric"]]
    is_doubtful = low is not None and baseline is not None and low <= baseline
    return "The winner is not clearly better than ignoring the features." if is_doubtful else ""


def describe_dropped(run: Facts) -> str:
    dropped = sum(each["status"] == "dropped" for each in run["candidates"])
    return f"{dropped:,} fell behind, and did not get every fold." * bool(dropped)


def real_savings(savings: Facts) -> dict[str, Any]:
    return {kind: counts for kind, counts in savings.items() if counts["pairs"] > counts["fits"]}
