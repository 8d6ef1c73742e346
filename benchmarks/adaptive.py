"""Time and regret of adaptive searches: `python benchmarks/adaptive.py --help`."""

import json
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean
from tempfile import TemporaryDirectory
from typing import Any

import click

import generated
from adaptive_cases import CASES
from adaptive_script import ADAPTIVE, DATA
from comparison import regret
from markdown import Table
from processes import measure
from searches.data import FEWEST_ROWS
from tools import HERE, PEERS, REFERENCE

GRID = "library"
SCRIPTS = ("adaptive_script.py", "adaptive_cases.py", "script.py")


@dataclass(frozen=True)
class Trial:
    search: str
    tool: str
    seconds: float
    regret: float
    """How far the winner's exhaustive mean is below the best, in the best's standard errors."""


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(CASES)), metavar="[SEARCH]...")
@click.option("--seeds", default=3, type=click.IntRange(1), help="Each cuts other folds.")
@click.option(
    "--scale", default=1.0, type=click.FloatRange(0, min_open=True), help="Multiplies the rows."
)
@click.option(
    "--peer",
    "peers",
    multiple=True,
    default=[REFERENCE],
    type=click.Choice(PEERS),
    show_default=True,
    help="Exhaustive peers, timed for the first seed only. The fastest counts.",
)
@click.option(
    "--tool", "tools", multiple=True, default=list(ADAPTIVE), type=click.Choice(list(ADAPTIVE))
)
def main(
    names: Sequence[str], seeds: int, scale: float, peers: Sequence[str], tools: Sequence[str]
) -> None:
    """Run each tool on each search (default: all) as a whole process, and print two tables.

    A cell of the first has the mean time and the largest regret, in standard errors. `library` is
    Crossfold's exhaustive grid, whose scores give the regrets.
    """
    columns = [*peers, GRID, *tools]
    table = Table(["search", *(tool.rjust(15) for tool in columns)], max(map(len, CASES)))
    trials: list[Trial] = []
    for name in names or CASES:
        trials += run_search(name, seeds, scale, peers, tools)
        table.print_row([name, *(cell(of(trials, tool, name)) for tool in columns)])
    print()
    print_totals(trials, peers, [GRID, *tools])


def run_search(
    name: str, seeds: int, scale: float, peers: Sequence[str], tools: Sequence[str]
) -> Iterator[Trial]:
    case = CASES[name]
    with TemporaryDirectory() as temporary:
        folder, rows = Path(temporary), max(round(case.rows * scale), FEWEST_ROWS)
        getattr(generated, case.data)(rows).to_parquet(folder / DATA)
        for script in SCRIPTS:
            shutil.copy(HERE / script, folder)
        for seed in range(seeds):
            order = [GRID, *tools, *(() if seed else peers)]
            runs = {tool: run_tool(tool, name, seed, folder) for tool in order}
            for tool, (seconds, found) in runs.items():
                yield Trial(name, tool, seconds, regret(found["best"], runs[GRID][1]["grid"]))


def run_tool(tool: str, name: str, seed: int, folder: Path) -> tuple[float, Any]:
    run = measure([sys.executable, SCRIPTS[0], tool, name, str(seed)], folder)
    if run.exit_code:
        raise click.ClickException(f"{tool} failed on {name}:\n{run.stderr[-2000:]}")
    return run.seconds, json.loads(run.stdout)


def of(trials: Sequence[Trial], tool: str, search: str | None = None) -> list[Trial]:
    return [t for t in trials if t.tool == tool and search in (None, t.search)]


def cell(trials: Sequence[Trial]) -> str:
    return f"{fmean(t.seconds for t in trials):.1f} s, {max(t.regret for t in trials):.2f}"


def print_totals(trials: Sequence[Trial], peers: Sequence[str], tools: Sequence[str]) -> None:
    def seconds(tool: str, search: str) -> float:
        return fmean(trial.seconds for trial in of(trials, tool, search))

    def speed_up(tool: str, rivals: Sequence[str]) -> str:
        searches = {trial.search for trial in trials}
        ratios = (min(seconds(r, name) for r in rivals) / seconds(tool, name) for name in searches)
        return f"{geometric_mean(ratios):.2f}x"

    headings = ["tool", "vs our grid", "vs exhaustive peer", "within one error", "mean regret"]
    table = Table(headings, max(map(len, tools)))
    for tool in tools:
        regrets = [trial.regret for trial in of(trials, tool)]
        within = f"{sum(value <= 1 for value in regrets)} of {len(regrets)}"
        speeds = (speed_up(tool, [GRID]), speed_up(tool, peers))
        table.print_row([tool, *speeds, within, f"{fmean(regrets):.2f}"])


if __name__ == "__main__":
    main()
