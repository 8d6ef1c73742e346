"""A simulation of the public searches on many cores: `python benchmarks/simulation.py --help`."""

import heapq
import json
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import geometric_mean

import click
import numpy as np

from crossfold.cluster.backend import Backend
from crossfold.runs.attempts import Attempt, RunOptions
from crossfold.runs.problem import Problem
from crossfold.search.identity.fingerprint import Fingerprint
from crossfold_workers.fitting.batch import Recipe
from crossfold_workers.messages import Outcome
from crossfold_workers.spare_cores import useful_threads
from fit_times import Fit, FitTimes, problem_of, recipes_of, record
from markdown import Table
from searches import HEADLINE, SEARCHES
from searches.data import Data
from simulated_runner import SimulatedRunner, Work

TIMES = Path(__file__).with_name("fit_times.json")
SLOTS = (2, 16, 64, 256)
LATENCY = 0.01
"""Seconds from submitting a Dask task to its start. scikit-learn's jobs are charged none."""


class Replay:
    """The recorded times of one fold, as the cost of any task on any fold."""

    def __init__(self, problem: Problem, times: FitTimes) -> None:
        self._problem, self._times, self._recipes = problem, times, recipes_of(problem)
        self._positions = {recipe.key: at for at, recipe in enumerate(self._recipes)}
        self._fits = {at: fit for fit in times.fits for at in fit.candidates}

    def step_seconds(self, recipe: Recipe, depth: int) -> float:
        return self._times.steps[self._positions[recipe.key]][depth]

    def last_fit(self, waiting: Sequence[Recipe], fold: int) -> list[Work]:
        if fold not in self._problem.folds:
            return [self._refit(waiting[0], fold)]
        fit = self._fits[self._positions[waiting[0].key]]
        asked = {self._positions[recipe.key] for recipe in waiting}
        served = [at for at in fit.candidates if at in asked]
        # What is shared comes before the first outcome. A part of a family repeats it.
        part = self._size(served) / self._size(fit.candidates)
        own = dict(zip(fit.candidates, [0.0, *fit.seconds[1:]], strict=True))
        trees, shared = min(fit.tree_seconds, fit.seconds[0]) * part, fit.seconds[0] * part
        works = [Work(trees, threads=_threads(trees, fit.trees * part)), Work(shared - trees)]
        for at in served:
            key, scores = self._recipes[at].key, {self._problem.metric.name: self._times.scores[at]}
            alone, share = shared + own[at], shared / len(served) + own[at]
            outcome = Outcome(key, fold, "ok", scores, fit_time=alone, fit_share=share)
            works.append(Work(own[at], outcome))
        return works

    def _size(self, candidates: Sequence[int]) -> float:
        return max(self._recipes[at].steps[-1].size for at in candidates)

    def _refit(self, recipe: Recipe, fold: int) -> Work:
        seconds, trees = self._times.refit, self._times.refit_trees
        return Work(seconds, Outcome(recipe.key, fold, "ok"), _threads(seconds, trees))


def _threads(seconds: float, trees: float) -> int:
    return max(min(useful_threads(seconds / trees), int(trees)), 1) if trees else 1


@dataclass(frozen=True)
class _Simulated(Backend):
    """A machine whose runner is simulated."""

    runner: SimulatedRunner | None = None

    def connect(self, *_: object) -> nullcontext:
        return nullcontext(self.runner)


def crossfold_seconds(problem: Problem, times: FitTimes, slots: int) -> tuple[float, float]:
    """Until the last fold ends, and until the refit does, by the real planner and dispatcher."""
    replay = Replay(problem, times)
    runner = SimulatedRunner(slots, replay.last_fit, replay.step_seconds, LATENCY)
    options = RunOptions(backend=_Simulated(runner=runner))
    problem = replace(problem, refit="caller" if times.refit else None)
    attempt = Attempt(problem, options, Fingerprint(), None, lambda progress, state: None)
    with attempt.engine:
        attempt.search()
        folds = runner.now
        if attempt.early_refit(problem.candidates[int(np.argmax(times.scores))]):
            return folds, runner.now
    return folds, folds + times.refit / min(_threads(times.refit, times.refit_trees), slots)


def scikit_learn_seconds(times: FitTimes, folds: int, slots: int) -> float:
    """Each candidate's folds in turn go to the first free slot. Then comes the refit."""
    free_at = [0.0] * slots
    for seconds in np.repeat(times.plain, folds):
        heapq.heapreplace(free_at, free_at[0] + seconds)
    return max(free_at) + times.plain_refit


@click.command(epilog=f"SEARCH is one of: {', '.join(SEARCHES)}.")
@click.argument("names", nargs=-1, type=click.Choice(list(SEARCHES)), metavar="[SEARCH]...")
@click.option(
    "--data",
    "folder",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder of the public data files that docs/performance.md lists.",
)
@click.option("--record", "again", is_flag=True, help=f"First time one fold anew in {TIMES.name}.")
def main(names: Sequence[str], folder: Path, again: bool) -> None:
    """Replay recorded fit times of each search (default: the public ones) on 2 to 256 slots.

    Each cell has scikit-learn's seconds, Crossfold's, and their ratio. `refit` is the part of
    Crossfold's on 64 slots that comes after the last fold. Start-up is left out on both sides.
    """
    print("A SIMULATION: no cell below was timed.\n")
    headings = ["search", *(f"{slots} slots".rjust(22) for slots in SLOTS), "refit"]
    table, leads = Table(headings, len("geometric mean")), []
    for name in names or HEADLINE:
        search = SEARCHES[name](Data(folder, 1))
        if again:
            _save(name, record(search))
        problem, times = problem_of(search), _load(name)
        if len(times.plain) != len(problem.candidates):
            raise click.ClickException(f"{name} has changed since it was timed. Add --record.")
        theirs = [scikit_learn_seconds(times, search.cv, slots) for slots in SLOTS]
        folds, ours = zip(*(crossfold_seconds(problem, times, n) for n in SLOTS), strict=True)
        leads.append(np.divide(theirs, ours))
        cells = (f"{a:.2f} / {b:.2f} = {a / b:.2f}x" for a, b in zip(theirs, ours, strict=True))
        table.print_row([name, *cells, f"{1 - folds[2] / ours[2]:.0%}"])
    means = (f"{geometric_mean(column):.2f}x" for column in np.transpose(leads))
    table.print_row(["geometric mean", *means, ""])


def _recorded() -> dict[str, dict]:
    return json.loads(TIMES.read_text()) if TIMES.exists() else {}


def _load(name: str) -> FitTimes:
    if not (found := _recorded().get(name)):
        raise click.ClickException(f"{TIMES} has no times of {name}. Add --record.")
    return FitTimes(**found | {"fits": [Fit(**fit) for fit in found["fits"]]})


def _save(name: str, times: FitTimes) -> None:
    """One line for each search."""
    rounded = json.loads(json.dumps(asdict(times)), parse_float=lambda text: round(float(text), 5))
    searches = sorted((_recorded() | {name: rounded}).items())
    lines = (f'"{key}":{json.dumps(each, separators=(",", ":"))}' for key, each in searches)
    TIMES.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
