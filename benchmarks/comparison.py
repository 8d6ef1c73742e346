"""Runs the tools in turn on one search, and compares their times, memory and scores."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf, isnan, nan, sqrt
from pathlib import Path
from statistics import fmean, median, stdev
from tempfile import TemporaryDirectory
from typing import Any

from processes import Run, measure
from searches.definition import Search
from tools import PEERS, RACE, REFERENCE, can_run, command, prepare

TOLERANCE = 1e-9


@dataclass(frozen=True)
class Comparison:
    """Each tool's runs. A figure that needs a run that did not finish is NaN."""

    runs: Mapping[str, Sequence[Run]]

    def finished(self, tool: str) -> list[Run]:
        return [run for run in self.runs.get(tool, ()) if run.exit_code == 0]

    def failure(self, tool: str) -> Run | None:
        runs = self.runs.get(tool, ())
        return next((run for run in runs if run.exit_code and not run.stopped), None)

    def seconds(self, tool: str) -> float:
        runs = self.finished(tool)
        return median(run.seconds for run in runs) if runs else nan

    def fastest(self, peers: Sequence[str] = PEERS) -> float:
        """The time of the fastest that neither failed nor gave other scores."""
        sound = [p for p in peers if not (self.failure(p) or self.difference(p) > TOLERANCE)]
        return min((self.seconds(peer) for peer in sound if self.finished(peer)), default=nan)

    def peak_bytes(self, tool: str) -> float:
        return max((run.peak_bytes for run in self.finished(tool)), default=nan)

    def difference(self, tool: str) -> float:
        """The largest difference of a fold score from scikit-learn's."""
        pairs = self._beside_reference(tool)
        return max((largest_difference(*pair, tool == RACE) for pair in pairs), default=nan)

    def regret(self) -> float:
        """That of the race's winner, by scikit-learn's scores on the first metric."""
        regrets = (
            regret(race["best"]["params"], [_first_metric(c) for c in reference["candidates"]])
            for race, reference in self._beside_reference(RACE)
        )
        return max(regrets, default=nan)

    def _beside_reference(self, tool: str) -> list[tuple[Any, Any]]:
        return [
            (json.loads(run.stdout), json.loads(reference.stdout))
            for run in self.finished(tool)
            for reference in self.finished(REFERENCE)[:1]
        ]


def compare(search: Search, tools: Sequence[str], repeat: int) -> Comparison:
    runs: dict[str, list[Run]] = {tool: [] for tool in tools if can_run(tool, search)}
    comparison = Comparison(runs)
    with TemporaryDirectory(prefix="crossfold-benchmark-") as path:
        folder = Path(path)
        prepare(search, folder)
        for tool in [*runs] * repeat:
            if comparison.failure(tool):
                continue
            # scikit-learn always finishes, since its scores are the reference.
            rivals = comparison.fastest([peer for peer in PEERS if peer != tool])
            limit = rivals if tool in PEERS and tool != REFERENCE and rivals > 0 else inf
            runs[tool].append(measure(command(tool, folder), folder, limit))
    return comparison


def regret(chosen: dict[str, Any], grid: Sequence[Any]) -> float:
    """How far the chosen mean is below the best of (params, scores), in its standard errors."""
    best = max((scores for _, scores in grid if not isnan(fmean(scores))), key=fmean)
    gap = fmean(best) - fmean(next(scores for params, scores in grid if params == chosen))
    error = stdev(best) / sqrt(len(best))
    return gap / error if error else inf if gap else 0.0


def largest_difference(summary: Any, reference: Any, may_skip: bool) -> float:
    """Infinite if only one has a score, unless `summary` may skip pairs as a race does."""
    actual, expected = _scores(summary), _scores(reference)
    if not (actual.keys() <= expected.keys() if may_skip else actual.keys() == expected.keys()):
        return inf
    return max((abs(score - expected[key]) for key, score in actual.items()), default=inf)


def _scores(summary: Any) -> dict[tuple[str, str, int], float]:
    return {
        (json.dumps(candidate["params"], sort_keys=True), metric, fold): score
        for candidate in summary["candidates"]
        for metric, scores in candidate["scores"].items()
        for fold, score in enumerate(scores)
        if score is not None and not isnan(score)
    }


def _first_metric(candidate: Any) -> tuple[Any, list[float]]:
    return candidate["params"], next(iter(candidate["scores"].values()))
