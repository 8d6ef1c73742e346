"""The candidates' scores: as a ranking, against each parameter, and against fit time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossfold.runs.records import CandidateSummary, RunSummary
from crossfold.runs.report.charts import MOST_DOTS, Axis, Chart, HeatMap, Layer, Plane, sample
from crossfold.runs.summary.effects import MOST_LEVELS, Comparison, Floats, Parameter
from crossfold.runs.summary.wording import describe_candidate, score_and_remark, score_format

MOST_OTHER_METRICS = 5
_MOST_ROWS = 500
_MOST_CHARTS = 24
_MOST_COLOURS = 6
_MOST_FOLD_MARKS = 25
_MOST_SPREADS = 100


@dataclass(frozen=True)
class RankingRow:
    """A candidate in the report's table, with its scores as places on a scale from 0 to 100."""

    candidate: CandidateSummary
    marks: list[float]
    centre: float | None
    range: str
    others: list[float]
    """Its mean in each further metric."""


def ranking_rows(run: RunSummary) -> list[RankingRow]:
    shown, others = run.candidates[:_MOST_ROWS], run.metrics[1 : 1 + MOST_OTHER_METRICS]
    folds = [np.sort(_finite(each["scores"][run.metric])) for each in shown]
    axis, form = _score_axis("", np.concatenate([[], *folds])), score_format(run)
    return [
        RankingRow(
            each,
            (100 * axis.share(scores[sample(len(scores), _MOST_FOLD_MARKS)])).round(1).tolist(),
            round(100 * float(axis.share(each["mean"])), 1) if each["rank"] else None,
            f"{form(scores[0])} to {form(scores[-1])}" if len(scores) else "",
            [float(np.array(each["scores"][name], float).mean()) for name in others],
        )
        for each, scores in zip(shown, folds, strict=True)
    ]


class ScoreCharts:
    """The charts of a run's candidates. All draw the same sample, so each is named just once."""

    def __init__(self, run: RunSummary) -> None:
        self._metric, self._form = run.metric, score_format(run)
        self.compared = Comparison.of(run.candidates, run.metric)
        self._by_model = self.compared.by_model()
        share = max(MOST_DOTS // (len(self._by_model) or 1), 1)
        self._drawn = np.zeros(len(self.compared.places), bool)
        for own in self._by_model.values():
            self._drawn[own.places[sample(len(own.places), share)]] = True
        drawn = np.flatnonzero(self._drawn).tolist()
        self._names = {at: self._name(self.compared.candidates[at]) for at in drawn}
        self.is_sampled = not self._drawn.all()
        self.without_score = sum(each["status"] == "dropped" for each in run.candidates) - sum(
            each["status"] == "dropped" for each in self.compared.candidates
        )
        """How many were dropped before any full fit."""

    def against_parameters(self) -> list[Chart | HeatMap]:
        return list(islice(self._against_parameters(), _MOST_CHARTS))

    def against_time(self) -> Chart | None:
        compared = self.compared
        seconds = np.array([each["fit_time"] or 0 for each in compared.candidates], float)
        if (timed := seconds > 0).sum() < 2:
            return None
        x = Axis.around("seconds to fit one fold", seconds[timed], may_be_log=True)
        colour = np.zeros(len(seconds), int)
        for at, own in enumerate(self._by_model.values()):
            colour[own.places] = min(at, _MOST_COLOURS)
        labels = [*islice(self._by_model, _MOST_COLOURS), "others"]
        series = [(f"c{at}", label, colour == at) for at, label in enumerate(labels)]
        plane, layers, remark = self._dots(compared, x, seconds, timed, series)
        caption = "Higher and further left is better." + remark
        return Chart("Score against fit time", plane, layers, caption)

    def _against_parameters(self) -> Iterator[Chart | HeatMap]:
        if len(self._by_model) > 1:
            yield self._against("All models", self.compared, self.compared.models())
        for model, own in self._by_model.items():
            varied = own.parameters()
            for parameter in varied[:8]:
                yield self._against(model, own, parameter)
            if len(varied) > 1:
                yield self._heat_map(model, own, varied[0], varied[1])

    def _against(self, title: str, compared: Comparison, parameter: Parameter) -> Chart:
        if parameter.numbers is None:
            axis, x = Axis.of_categories(parameter.name, parameter.labels), _side_by_side(parameter)
        else:
            x = parameter.numbers
            axis = Axis.around(parameter.name, x, may_be_log=True)
        listed = parameter.levels >= 0
        plane, layers, remark = self._dots(compared, axis, x, listed, [("c0", "", listed)])
        if parameter.is_ordered and parameter.numbers is None:
            layers.insert(0, plane.line("trend", np.arange(len(parameter.tops)), parameter.tops))
        caption = "" if listed.all() else f"The best {MOST_LEVELS} values."
        return Chart(title, plane, layers, caption + remark)

    def _dots(
        self,
        compared: Comparison,
        axis: Axis,
        x: Floats,
        placed: NDArray[np.bool_],
        series: list[tuple[str, str, NDArray[np.bool_]]],
    ) -> tuple[Plane, list[Layer], str]:
        """`placed` tells who has an `x`. Each of `series` has its style, label and members."""
        candidates, means, ranked = compared.candidates, compared.means, compared.is_ranked
        drawn = placed & self._drawn[compared.places]
        with_spread = np.flatnonzero(drawn & ranked)[:_MOST_SPREADS]
        spreads = np.nan_to_num(np.array([candidates[at]["std"] for at in with_spread], float))
        low, high = means[with_spread] - spreads, means[with_spread] + spreads
        plane = Plane(axis, _score_axis(self._metric, means[placed], low, high))
        groups = [
            ("partial", "on some folds only", ~ranked),
            *((style, label, members & ranked) for style, label, members in series),
            ("best", "best", compared.places == 0),
        ]
        layers = [plane.bars("deviation", x[with_spread], low, high)]
        for style, label, members in groups:
            if len(own := np.flatnonzero(members & drawn)):
                names = [self._names[at] for at in compared.places[own].tolist()]
                layers.append(plane.dots(style, x[own], means[own], names, label))
        below = int((means[placed] < plane.y.low).sum())
        return plane, layers, f" {below:,} far lower, drawn on the bottom edge." * bool(below)

    def _heat_map(
        self, title: str, compared: Comparison, down: Parameter, across: Parameter
    ) -> HeatMap:
        if len(across.labels) > len(down.labels):
            down, across = across, down

        def tops(means: Floats) -> Floats:
            best = np.full((len(down.labels) + 1, len(across.labels) + 1), -np.inf)
            np.maximum.at(best, (down.levels, across.levels), means)
            return best[:-1, :-1]  # Level -1 went to the spare row and column.

        best = tops(compared.means)
        partial = best > tops(np.where(compared.is_ranked, compared.means, -np.inf))
        shades = _score_axis("", _finite(best)).share(best).round(2)
        cells = [
            [(self._form(top) + "*" * star, shade) for top, star, shade in zip(*row, strict=True)]
            for row in zip(best.tolist(), partial.tolist(), shades.tolist(), strict=True)
        ]
        caption = "The best mean score with each two values."
        caption += " * is from some folds only." * bool(partial.any())
        return HeatMap(title, down.name, across.name, down.labels, across.labels, cells, caption)

    def _name(self, candidate: CandidateSummary) -> str:
        score, remark = score_and_remark(candidate, self._metric, self._form)
        figures = f"{score} ± {remark}, rank {candidate['rank']}"
        name = describe_candidate(candidate["model"], candidate["params"])
        return f"{name}: {figures if candidate['rank'] else f'{score} ({remark})'}"


def _side_by_side(parameter: Parameter) -> Floats:
    """A place for each candidate near its level's, with the best of each level in the middle."""
    x = parameter.levels.astype(float)
    for level in range(len(parameter.labels)):
        steps = np.arange(np.count_nonzero(own := parameter.levels == level))
        x[own] += (steps + 1) // 2 * (-1) ** steps * min(0.14, 0.5 / len(steps))
    return x


def _score_axis(metric: str, scores: Floats, *also: Floats) -> Axis:
    """One diverged candidate must not flatten all the others."""
    if not len(scores):
        return Axis(metric, 0, 1)
    best, middle = scores.max(), np.sort(scores)[len(scores) // 2]
    reach = max(20 * (best - middle), abs(best))
    shown = np.concatenate([scores, *also])
    return Axis.around(metric or "score", shown[np.abs(shown - best) <= reach])


def _finite(values: ArrayLike) -> Floats:
    numbers = np.array(values, float)
    return np.extract(np.isfinite(numbers), numbers)
