"""A history of runs as people read it."""

from collections.abc import Iterator
from pathlib import Path

from crossfold.cli.layout import Line, table
from crossfold.runs.summary.wording import Facts, describe_candidate, score_text

_HEADER = ("", "started", "run", "status", "rows", "score (change), winner")


def history(facts: Facts) -> Iterator[Line]:
    runs = facts["runs"]
    yield from table([_HEADER, *map(_row, runs)], ["bold", *[""] * len(runs)])
    if any(run["latest"] for run in runs):
        yield Line("* is `latest`: the last complete run that passed its gate", "dim")


def _row(run: Facts) -> list[str]:
    return [
        "*" if run["latest"] else "",
        (run["started"] or "")[:16].replace("T", " "),
        Path(run["run_dir"]).name,
        run["status"],
        f"{run['rows']:,}" if run["rows"] else "",
        _result(run) if run["best"] else run["error"] or "",
    ]


def _result(run: Facts) -> str:
    best, change = run["best"], run["change"]
    score = f"{run['metric']} {score_text(best['mean'])}"
    if change:
        score += f" ({'+' * (change['mean'] >= 0)}{score_text(change['mean'])})"
    new = "new: " if change and change["new_winner"] else ""
    return f"{score}, {new}{describe_candidate(best['model'], best['params'])}"
