"""Rows of coloured stretches: the folds over the data, and the tasks over time."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from crossfold.runs.report.charts import SIDE, Axis, Chart, Layer, Plane

_MOST_CLASSES = 6


def fold_rows(folds: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Each fold with its strip as stretches, and the shares of the same few classes."""
    overall = folds[0]["train"].get("classes", {}) if folds else {}
    commonest = set(sorted(overall, key=overall.__getitem__, reverse=True)[:_MOST_CLASSES])
    labels = [label for label in overall if label in commonest]

    def shares(side: Mapping[str, Any]) -> list[tuple[str, float]]:
        named = [(label, side["classes"][label]) for label in labels]
        rest = ("others", 1 - sum(share for _, share in named))
        return named + [rest] * (len(labels) < len(overall))

    return [
        {
            **fold,
            "stretches": [(role, len(list(cells))) for role, cells in groupby(fold["strip"])],
            "shares": {side: shares(fold[side]) for side in ("train", "test")},
        }
        for fold in folds
    ]


def timeline_chart(timeline: Mapping[str, Any] | None, attempt: int) -> Chart | None:
    if not timeline:
        return None
    lanes, slots = timeline["lanes"], timeline["slots"]
    x = Axis("seconds", 0, max(lane[-1][1] for lane in lanes) or 1)
    height, paths = SIDE / len(lanes), {"task": "", "task light": ""}
    for at, lane in enumerate(lanes):
        for start, end, busy in lane:
            left, right = SIDE * x.share([start, end])
            width = max(right - left - 1, 1)
            box = f"M{left:.1f} {(at + 0.15) * height:.0f}h{width:.1f}v{0.7 * height:.0f}"
            paths["task" if 2 * busy >= end - start else "task light"] += f"{box}h-{width:.1f}z"
    caption = "A row for each worker slot"
    caption += f" ({len(lanes)} of {slots:,} are drawn)" * (slots > len(lanes))
    caption += (
        ", and a bar for each task or stretch of short tasks, from its start to its last report."
    )
    if timeline["attempt"] != attempt:
        caption += " This is from an earlier start of the run."
    layers = [Layer(style, path) for style, path in paths.items()]
    return Chart("Timeline", Plane(x, Axis.of_categories("", [""] * len(lanes))), layers, caption)
