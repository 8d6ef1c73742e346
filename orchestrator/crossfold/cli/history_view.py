"""A history of runs as people read it."""

from collections.abc import Iterator
from pathlib import Path

from crossfold.cli.layout import Line, table
from crossfold.summary.wording import Facts, describe_candidate, score_text

_HEADER = ("", "started", "run", "status", "rows", "score", "change", "winner")


def history(facts: Facts) -> Iterator[Line]:
    runs = facts["runs"]
    yield from table([_HEADER, *map(_row, runs)], ["bold", *[""] * len(runs)])
    if any(run["latest"] for run in runs):
        yield Line("* is `latest`: the last complete run that passed its gate", "dim")


def _row(run: Facts) -> list[str]:
    best, change = run["best"], run["change"]
    winner = describe_candidate(best["model"], best["params"]) if best else run["error"] or ""
    return [
        "*" if run["latest"] else "",
        (run["started"] or "")[:16].replace("T", " "),
        Path(run["run_dir"]).name,
        run["status"],
        f"{run['rows']:,}" if run["rows"] else "",
        f"{run['metric']} {score_text(best['mean'])}" if best else "",
        "+" * (change["mean"] >= 0) + score_text(change["mean"]) if change else "",
        f"new: {winner}" if change and change["new_winner"] else winner,
    ]
