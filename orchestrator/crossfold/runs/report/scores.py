"""The candidates' scores: as a ranking, against each parameter, and against fit time."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossfold.runs.records import (
    CandidateSummary,
    RunSummary,
)
from crossfold.runs.report.charts import Axis, Chart, Floats, HeatMap, Layer, Plane
from crossfold.runs.summary.wording import score_text, value_text

MOST_ROWS = 500
MOST_OTHER_METRICS = 5
_MOST_CHARTS = 24
_MOST_LEVELS = 10
_BINS = 6
_MOST_FOLD_MARKS = 25


def ranking_rows(run: RunSummary) -> list[dict[str, Any]]:
    """The first candidates, with their folds' scores as places on one scale from 0 to 100."""
    shown, others = run.candidates[:MOST_ROWS], run.metrics[1 : 1 + MOST_OTHER_METRICS]
    folds = [_finite(each["scores"][run.metric]) for each in shown]
    axis = _score_axis("", np.concatenate([[], *folds])) if any(map(len, folds)) else None
    rows = []
    for each, scores in zip(shown, folds, strict=True):
        ranked = each["rank"] is not None
        means = [np.array(each["scores"][name], float).mean() for name in others]
        row = {**each, "others": [float(m) if np.isfinite(m) else None for m in means]}
        if axis and len(scores):
            marks = np.linspace(0, len(scores) - 1, min(len(scores), _MOST_FOLD_MARKS))
            row["marks"] = (100 * axis.share(np.sort(scores)[marks.astype(int)])).round(1).tolist()
            row["centre"] = round(100 * float(axis.share(each["mean"])), 1) if ranked else None
            row["range"] = f"{score_text(scores.min())} to {score_text(scores.max())}"
        rows.append(row if ranked else row | {"mean": None, "std": None})
    return rows


@dataclass(frozen=True)
class _Parameter:
    """The values of one parameter, sorted into a few levels."""

    name: str
    labels: list[str]
    levels: NDArray[np.intp]
    """Each candidate's position in `labels`, or -1."""
    numbers: Floats | None
    """Each candidate's value, where there are too many to list."""
    is_ordered: bool


def parameter_charts(run: RunSummary) -> list[Chart | HeatMap]:
    return list(islice(_parameter_charts(run), _MOST_CHARTS))


def time_chart(run: RunSummary) -> Chart | None:
    timed = [each for each in _ranked(run) if each["fit_time"]]
    if len(timed) < 2:
        return None
    seconds, means = (np.array([each[key] for each in timed]) for key in ("fit_time", "mean"))
    x = Axis.around("seconds to fit one fold", seconds, may_be_log=True)
    plane = Plane(x, _score_axis(run.metric, means))
    models = np.array([each["model"] for each in timed], object)
    names = list(dict.fromkeys(models))
    layers = [
        plane.dots(f"c{at}", seconds[models == name], means[models == name], name)
        for at, name in enumerate(names[:6])
    ]
    if (rest := np.array([model not in names[:6] for model in models])).any():
        layers.append(plane.dots("c6", seconds[rest], means[rest], "others"))
    layers.append(plane.dots("best", seconds[:1], means[:1], "best"))
    caption = "Higher and further left is better." + _cut_off(plane, means)
    return Chart("Score against fit time", plane, layers, caption)


def _parameter_charts(run: RunSummary) -> Iterator[Chart | HeatMap]:
    ranked, by_model = _ranked(run), defaultdict(list)
    for each in ranked:
        by_model[each["model"]].append(each)
    if len(by_model) > 1:
        models = _parameter("model", [each["model"] for each in ranked])
        yield _against("All models", models, _means(ranked), run.metric, has_best=True)
    for at, (model, own) in enumerate(by_model.items()):
        means = _means(own)
        names = dict.fromkeys(name for each in own for name in each["params"])
        found = (_parameter(n, [each["params"].get(n, "(unset)") for each in own]) for n in names)
        varied = [parameter for parameter in found if len(parameter.labels) > 1]
        varied.sort(key=lambda parameter: -np.ptp(_best_of_levels(parameter, means)))
        for parameter in varied[:8]:
            yield _against(model, parameter, means, run.metric, has_best=not at)
        if len(varied) > 1:
            yield _heat_map(model, varied[0], varied[1], means)


def _parameter(name: str, values: Sequence[Any]) -> _Parameter:
    """`values` are in order of rank, so of too many categories the best are kept."""
    texts = list(map(value_text, values))
    distinct = dict(zip(texts, values, strict=True))
    numeric = sorted((t for t in distinct if _is_number(distinct[t])), key=distinct.__getitem__)
    others = [text for text in distinct if not _is_number(distinct[text])][:_MOST_LEVELS]
    n_levels = len(numeric) if len(numeric) <= _MOST_LEVELS else _BINS
    parts = np.array_split(np.array(numeric), n_levels or 1)
    groups = [part.tolist() for part in parts if len(part)] + [[text] for text in others]
    level = {text: at for at, group in enumerate(groups) for text in group}
    is_continuous = len(numeric) > _MOST_LEVELS and not others
    return _Parameter(
        name,
        [g[0] if len(g) == 1 else f"{float(g[0]):.3g} to {float(g[-1]):.3g}" for g in groups],
        np.array([level.get(text, -1) for text in texts]),
        np.array(values, float) if is_continuous else None,
        is_ordered=len(numeric) > 1 and others in ([], ["None"]),
    )


def _against(
    title: str, parameter: _Parameter, means: Floats, metric: str, has_best: bool
) -> Chart:
    y, layers = _score_axis(metric, means), list[Layer]()
    if parameter.numbers is not None:
        plane = Plane(Axis.around(parameter.name, parameter.numbers, may_be_log=True), y)
        x = parameter.numbers
    else:
        plane = Plane(Axis.of_categories(parameter.name, parameter.labels), y)
        if parameter.is_ordered:
            tops = _best_of_levels(parameter, means)
            layers.append(plane.line("trend", np.arange(len(tops)), tops))
        listed = parameter.levels >= 0
        x, means = parameter.levels[listed].astype(float), means[listed]
        if len(x) > 10 * len(parameter.labels):
            x[1:] += np.random.default_rng(0).uniform(-0.25, 0.25, len(x) - 1)
    layers.append(plane.dots("c0", x, means))
    if has_best:
        layers.append(plane.dots("best", x[:1], means[:1]))
    caption = f"The best {_MOST_LEVELS} values." if (parameter.levels < 0).any() else ""
    return Chart(title, plane, layers, caption + _cut_off(plane, means))


def _heat_map(title: str, down: _Parameter, across: _Parameter, means: Floats) -> HeatMap:
    if len(across.labels) > len(down.labels):
        down, across = across, down
    best = np.full((len(down.labels) + 1, len(across.labels) + 1), -np.inf)
    np.maximum.at(best, (down.levels, across.levels), means)
    best = best[:-1, :-1]  # Level -1 went to the spare row and column.
    shades = _score_axis("", _finite(best)).share(best).round(2)
    cells = [
        [(score_text(score), shade) for score, shade in zip(*row, strict=True)]
        for row in zip(best.tolist(), shades.tolist(), strict=True)
    ]
    caption = "The best mean score with each two values."
    return HeatMap(title, down.name, across.name, down.labels, across.labels, cells, caption)


def _best_of_levels(parameter: _Parameter, means: Floats) -> Floats:
    best = np.full(len(parameter.labels) + 1, -np.inf)
    np.maximum.at(best, parameter.levels, means)
    return best[:-1]


def _score_axis(metric: str, scores: Floats) -> Axis:
    """One diverged candidate must not flatten all the others."""
    best, middle = scores.max(), np.sort(scores)[len(scores) // 2]
    floor = best - max(20 * (best - middle), abs(best))
    return Axis.around(metric or "score", scores[scores >= floor])


def _cut_off(plane: Plane, means: Floats) -> str:
    below = int((means < plane.y.low).sum())
    return f" {below:,} far lower, drawn on the bottom edge." if below else ""


def _ranked(run: RunSummary) -> list[CandidateSummary]:
    return [each for each in run.candidates if each["rank"] is not None]


def _means(candidates: Sequence[CandidateSummary]) -> Floats:
    return np.array([each["mean"] for each in candidates], float)


def _finite(values: Any) -> Floats:
    numbers = np.array(values, float)
    return np.extract(np.isfinite(numbers), numbers)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
