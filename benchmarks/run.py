"""Compares Crossfold with scikit-learn and dask-ml: `python benchmarks/run.py --help`."""

import sys
from collections.abc import Iterator, Sequence
from math import isnan
from statistics import geometric_mean

import click

from comparison import TOLERANCE, Comparison, compare
from markdown import Table
from searches import HEADLINE, NAMES
from tools import OURS, REFERENCE, TOOLS

RATIOS = ("vs fastest peer", "vs scikit-learn", "memory")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES), metavar="[SEARCH]...")
@click.option(
    "--scale", default=1.0, type=click.FloatRange(0, min_open=True), help="Multiplies the rows."
)
@click.option("--repeat", default=1, type=click.IntRange(1), help="Report the median of N runs.")
@click.option("--tools", default=",".join(TOOLS), show_default=True, help="Separated by commas.")
def main(names: Sequence[str], scale: float, repeat: int, tools: str) -> None:
    """Time each tool on each search (default: all) as a whole process, and print a table.

    A ratio "vs" a peer is the peer's time over ours. Memory is our peak over scikit-learn's.
    Exits with 1 if Crossfold fails, or a fold score differs from scikit-learn's by over 1e-9.
    """
    asked = [click.Choice(TOOLS)(tool.strip()) for tool in tools.split(",")]
    chosen = [tool for tool in TOOLS if tool in asked]
    ours = [tool for tool in OURS if tool in asked]
    headings = [f"{tool} {ratio}" for ratio in RATIOS for tool in ours]
    table = Table(["search", *chosen, *headings, "score difference"], max(map(len, NAMES)))
    results: dict[str, Comparison] = {}
    for name in names or NAMES:
        result = results[name] = compare(name, chosen, scale, repeat)
        times = [time_cell(result, tool) for tool in chosen]
        cells = [*times, *map(ratio_cell, ratios(result, ours)), difference_cell(result, ours)]
        table.print_row([name, *cells])
    if rows := [ratios(result, ours) for name, result in results.items() if name in HEADLINE]:
        means = [ratio_cell(geometric_mean(column)) for column in zip(*rows, strict=True)]
        table.print_row([f"geometric mean of {len(rows)}", *[""] * len(chosen), *means, ""])
    found = [(name, *problem) for name, result in results.items() for problem in problems(result)]
    for name, tool, message in found:
        click.echo(f"\n{name}: {tool} {message}", err=True)
    sys.exit(int(any(tool in OURS for _, tool, _ in found)))


def ratios(result: Comparison, ours: Sequence[str]) -> list[float]:
    """In the order of `RATIOS`."""
    return [
        *(result.fastest_peer() / result.seconds(tool) for tool in ours),
        *(result.seconds(REFERENCE) / result.seconds(tool) for tool in ours),
        *(result.peak_bytes(tool) / result.peak_bytes(REFERENCE) for tool in ours),
    ]


def time_cell(result: Comparison, tool: str) -> str:
    if result.failure(tool):
        return "failed"
    if result.finished(tool):
        return f"{result.seconds(tool):.1f} s"
    return f"> {min(run.seconds for run in result.runs[tool]):.1f} s"


def ratio_cell(ratio: float) -> str:
    return "-" if isnan(ratio) else f"{ratio:.2f}x"


def difference_cell(result: Comparison, ours: Sequence[str]) -> str:
    differences = [value for value in map(result.difference, ours) if not isnan(value)]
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
