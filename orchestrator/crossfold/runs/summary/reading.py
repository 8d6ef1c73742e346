"""Reads the summary of a run on disk, finished or not, and the history of an output folder."""

from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from crossfold.errors import CrossfoldError
from crossfold.runs.records import FORMAT, Best, History, HistoryEntry, RunSummary
from crossfold.runs.store.database import Database
from crossfold.runs.store.folders import STORE, find_run, published_run, runs_in, written_summary
from crossfold.runs.summary.ranking import CandidateOutcomes, summarise
from crossfold_workers.messages import Outcome


def read_summary(folder: Path) -> RunSummary:
    """The summary that the run wrote at its end, or else one of its store as it stands."""
    with closing(Database(folder / STORE)) as database:
        if (info := database.info()) is None:
            raise CrossfoldError(f"The run in {folder} has not stored anything yet.")
        if (written := written_summary(folder)) and written.info.attempt == info.attempt:
            return written
        candidates = database.candidates()
        outcomes: dict[str, dict[int, Outcome]] = defaultdict(dict)
        for entry in database.entries([candidate.key for candidate in candidates]):
            outcomes[entry.outcome.candidate][entry.outcome.fold] = entry.outcome
    folds = range(info.n_folds)
    rows = [
        CandidateOutcomes(c.model, c.params, [outcomes[c.key].get(fold) for fold in folds])
        for c in candidates
    ]
    aside = [
        CandidateOutcomes(
            c.model, c.params, [o for fold, o in outcomes[c.key].items() if fold not in folds]
        )
        for c in candidates
    ]
    summary = summarise(folder, info, rows, aside=aside)
    # A search from Python stores its pairs and writes no summary.
    is_done = summary.pairs["computed"] == summary.pairs["total"]
    is_choosing = summary.best and info.awaits_choice and not info.choice
    if info.kind == "python" and is_done and not is_choosing:
        return replace(summary, status="complete")
    return summary


def read_history(path: Path) -> History:
    """The runs of an output folder, given that or one of them, and how their winners changed."""
    out = find_run(path).parent
    runs = [_history_entry(folder, folder == published_run(out)) for folder in runs_in(out)]
    before: dict[tuple[str, str | None], tuple[str, Best]] = {}
    for run in runs:
        if run["status"] == "complete" and (new := run["best"]):
            # A folder's name is its search's, then a hash.
            series = (Path(run["run_dir"]).name.rpartition("-")[0], run["metric"])
            if series in before:
                since, old = before[series]
                run["change"] = {
                    "since": since,
                    "mean": new["mean"] - old["mean"],
                    "new_winner": (new["model"], new["params"]) != (old["model"], old["params"]),
                }
            before[series] = run["run_dir"], new
    return {"format": FORMAT, "runs": runs}


def _history_entry(folder: Path, latest: bool) -> HistoryEntry:
    run, error = None, None
    try:
        run = read_summary(folder)
    except CrossfoldError as unreadable:
        error = str(unreadable)
    return {
        "run_dir": str(folder),
        "started": run.info.started if run else None,
        "status": run.status if run else "unreadable",
        "error": run.error if run else error,
        "metric": run.metric if run else None,
        "best": run.best if run else None,
        "safeguards": run.info.safeguards if run else (),
        "doubts": run.info.doubts if run else (),
        "rows": run.info.data["rows"] if run and run.info.data else None,
        "change": None,
        "latest": latest,
    }
