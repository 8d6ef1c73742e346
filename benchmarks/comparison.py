"""Runs the tools in turn on one search, and compares their times, memory and scores."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf, nan
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from processes import Run, measure
from tools import PEERS, REFERENCE, command, prepare

PATIENCE = 1.2
"""A peer is stopped once it has taken this multiple of the fastest peer so far."""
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

    def fastest_peer(self) -> float:
        return min((self.seconds(peer) for peer in PEERS if self.finished(peer)), default=nan)

    def peak_bytes(self, tool: str) -> float:
        return max((run.peak_bytes for run in self.finished(tool)), default=nan)

    def difference(self, tool: str) -> float:
        """The largest difference of a fold score from scikit-learn's."""
        references = self.finished(REFERENCE)[:1]
        pairs = [(run, reference) for run in self.finished(tool) for reference in references]
        return max((largest_difference(a.stdout, b.stdout) for a, b in pairs), default=nan)


def compare(name: str, tools: Sequence[str], scale: float, repeat: int) -> Comparison:
    runs: dict[str, list[Run]] = {tool: [] for tool in tools}
    comparison = Comparison(runs)
    with TemporaryDirectory(prefix="crossfold-benchmark-") as path:
        folder = Path(path)
        prepare(name, scale, folder)
        for tool in [*tools] * repeat:
            if comparison.failure(tool):
                continue
            # scikit-learn always finishes, since its scores are the reference.
            may_stop = tool in PEERS and tool != REFERENCE and comparison.fastest_peer() > 0
            limit = PATIENCE * comparison.fastest_peer() if may_stop else inf
            runs[tool].append(measure(command(tool, name, folder), folder, limit))
    return comparison


def largest_difference(summary: str, reference: str) -> float:
    """Infinite if either JSON summary lacks a score, or has NaN for one."""
    actual, expected = _scores(summary), _scores(reference)
    if actual.keys() != expected.keys():
        return inf
    differences = np.array([actual[key] - expected[key] for key in expected])
    return inf if np.isnan(differences).any() else float(np.abs(differences).max())


def _scores(summary: str) -> dict[tuple[str, str, int], float]:
    return {
        (json.dumps(candidate["params"], sort_keys=True), metric, fold): (
            nan if score is None else score
        )
        for candidate in json.loads(summary)["candidates"]
        for metric, scores in candidate["scores"].items()
        for fold, score in enumerate(scores)
    }
