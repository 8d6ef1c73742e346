"""Compares Crossfold with scikit-learn and dask-ml: `python benchmarks/run.py --help`."""

import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from math import isnan
from pathlib import Path
from statistics import geometric_mean

import click

from comparison import TOLERANCE, Comparison, compare
from markdown import Table
from searches import HEADLINE, SEARCHES, UNSHARED
from searches.data import Data
from tools import HERE, OURS, PEERS, RACE, REFERENCE, TOOLS

GROUPS = {"public": HEADLINE, "unshared": UNSHARED}


@click.command(epilog=f"SEARCH is `public`, `unshared`, or one of: {', '.join(SEARCHES)}.")
@click.argument("names", nargs=-1, type=click.Choice([*GROUPS, *SEARCHES]), metavar="[SEARCH]...")
@click.option(
    "--data",
    "folder",
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder of the public data files that docs/performance.md lists.",
)
@click.option(
    "--scale", default=1.0, type=click.FloatRange(0, min_open=True), help="Multiplies the rows."
)
@click.option("--repeat", default=1, type=click.IntRange(1), help="Report the median of N runs.")
@click.option("--tools", default=",".join(TOOLS), show_default=True, help="Separated by commas.")
def main(names: Sequence[str], folder: Path, scale: float, repeat: int, tools: str) -> None:
    """Time each tool on each search (default: all) as a whole process, and print a table.

    A ratio "vs" a peer is the peer's time over ours. Memory is our peak over scikit-learn's. Regret
    is how far the race's winner lies below the best, in standard errors. Exits with 1 if Crossfold
    or scikit-learn fails, or a fold score of ours differs from scikit-learn's by over 1e-9.
    """
    asked = [click.Choice(TOOLS)(tool.strip()) for tool in tools.split(",")]
    chosen = [tool for tool in TOOLS if tool in asked]
    wanted = [name for each in names or GROUPS for name in GROUPS.get(each, [each])]
    # All are read first, so that a missing file is found before anything is timed.
    searches = {name: SEARCHES[name](Data(folder, scale)) for name in wanted}
    if set(chosen) - set(PEERS) and subprocess.run([sys.executable, HERE / "warm.py"]).returncode:
        raise click.ClickException("Crossfold failed while Numba's cache was being filled.")
    headings = ["search", *chosen, *ratios(Comparison({}), chosen), "regret", "score difference"]
    table = Table(headings, len("geometric mean of 16"))
    results: dict[str, Comparison] = {}
    for name in list(searches):
        result = results[name] = compare(searches.pop(name), chosen, repeat)
        times = [time_cell(result, tool) for tool in chosen]
        speeds = [cell(ratio, "{:.2f}x") for ratio in ratios(result, chosen).values()]
        checks = [cell(result.regret(), "{:.2f}"), difference_cell(result)]
        table.print_row([name, *times, *speeds, *checks])
    if headline := [result for name, result in results.items() if name in HEADLINE]:
        table.print_row(mean_row(headline, chosen))
    found = [(name, *problem) for name, result in results.items() for problem in problems(result)]
    for name, tool, message in found:
        click.echo(f"\n{name}: {tool} {message}", err=True)
    sys.exit(int(any(tool in (REFERENCE, *OURS, RACE) for _, tool, _ in found)))


def ratios(result: Comparison, tools: Sequence[str]) -> Mapping[str, float]:
    """By their headings."""
    found = {}
    for tool in tools:
        if tool in OURS:
            found[f"{tool} vs fastest peer"] = result.fastest() / result.seconds(tool)
        if tool not in PEERS:
            found[f"{tool} vs scikit-learn"] = result.seconds(REFERENCE) / result.seconds(tool)
            found[f"{tool} memory"] = result.peak_bytes(tool) / result.peak_bytes(REFERENCE)
    return found


def mean_row(results: Sequence[Comparison], tools: Sequence[str]) -> list[str]:
    """A mean that leaves out searches says how many it covers."""
    means = []
    for column in zip(*(ratios(result, tools).values() for result in results), strict=True):
        known = [ratio for ratio in column if not isnan(ratio)]
        count = "" if len(known) == len(column) else f" (of {len(known)})"
        means.append(f"{geometric_mean(known):.2f}x{count}" if known else "-")
    regrets = [regret for result in results if not isnan(regret := result.regret())]
    within = f"{sum(regret <= 1 for regret in regrets)} of {len(regrets)} <= 1" if regrets else "-"
    return [f"geometric mean of {len(results)}", *[""] * len(tools), *means, within, ""]


def time_cell(result: Comparison, tool: str) -> str:
    if tool not in result.runs:
        return "-"
    if result.failure(tool):
        return "failed"
    if result.difference(tool) > TOLERANCE:
        return f"{result.seconds(tool):.1f} s, other scores"
    if result.finished(tool):
        return f"{result.seconds(tool):.1f} s"
    return f"> {min(run.seconds for run in result.runs[tool]):.1f} s"


def cell(value: float, form: str) -> str:
    return "-" if isnan(value) else form.format(value)


def difference_cell(result: Comparison) -> str:
    differences = [value for value in map(result.difference, (*OURS, RACE)) if not isnan(value)]
    return f"{max(differences):.1g}" if differences else "-"


def problems(result: Comparison) -> Iterator[tuple[str, str]]:
    for tool in result.runs:
        if run := result.failure(tool):
            last_lines = "\n".join(run.stderr.strip().splitlines()[-4:])
            yield tool, f"failed with exit code {run.exit_code}:\n{last_lines}"
        elif (difference := result.difference(tool)) > TOLERANCE:
            yield tool, f"has a fold score that differs from scikit-learn's by {difference:.1g}."


if __name__ == "__main__":
    main()
