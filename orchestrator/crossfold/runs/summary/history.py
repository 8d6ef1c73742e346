"""The runs of an output folder, and how the winner changed from one to the next."""

from pathlib import Path
from typing import Any

from crossfold.errors import CrossfoldError
from crossfold.runs.store.folders import find_run, published_run, runs_in
from crossfold.runs.summary.ranking import FORMAT
from crossfold.runs.summary.reading import read_summary


def read_history(path: Path) -> dict[str, Any]:
    """Oldest first. `path` is an output folder, or one of its runs."""
    out = find_run(path).parent
    runs = [_entry(folder, folder == published_run(out)) for folder in runs_in(out)]
    before: dict[tuple[str, str], dict[str, Any]] = {}
    for run in runs:
        if run["status"] == "complete" and run["best"]:
            # A folder's name is its search's, then a hash.
            series = (Path(run["run_dir"]).name.rpartition("-")[0], run["metric"])
            if series in before:
                run["change"] = _change(before[series], run)
            before[series] = run
    return {"format": FORMAT, "runs": runs}


def _entry(folder: Path, latest: bool) -> dict[str, Any]:
    try:
        summary = read_summary(folder)
    except CrossfoldError as error:
        summary = {"status": "unreadable", "error": str(error)}
    return {
        "run_dir": str(folder),
        **{key: summary.get(key) for key in ("started", "status", "error", "metric", "best")},
        "rows": summary.get("data", {}).get("rows"),
        "change": None,
        "latest": latest,
    }


def _change(before: dict[str, Any], run: dict[str, Any]) -> dict[str, Any]:
    old, new = before["best"], run["best"]
    return {
        "since": before["run_dir"],
        "mean": new["mean"] - old["mean"],
        "new_winner": any(new[key] != old[key] for key in ("model", "params")),
    }
