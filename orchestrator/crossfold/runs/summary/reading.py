"""The summary of a run on disk, finished or not."""

import json
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from crossfold.errors import CrossfoldError
from crossfold.runs.store.database import Store
from crossfold.runs.store.folders import STORE, SUMMARY
from crossfold.runs.summary.ranking import Row, summarise
from crossfold_workers.messages import Outcome


def written_summary(folder: Path, attempt: int) -> dict[str, Any] | None:
    """None unless that attempt got as far as writing one."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        written: dict[str, Any] = json.loads((folder / SUMMARY).read_bytes())
        if written["attempt"] == attempt:
            return written | {"run_dir": str(folder)}
    return None


def read_summary(folder: Path) -> dict[str, Any]:
    """As the run wrote it at its end, or else from its store as it stands."""
    with closing(Store(folder / STORE)) as store:
        outline = store.fact("outline")
        if outline is None:
            raise CrossfoldError(f"The run in {folder} has not stored anything yet.")
        if written := written_summary(folder, outline["attempt"]):
            return written
        candidates = store.candidates()
        outcomes: dict[str, dict[int, Outcome]] = defaultdict(dict)
        for entry in store.entries([candidate.key for candidate in candidates]):
            outcomes[entry.outcome.candidate][entry.outcome.fold] = entry.outcome
    folds = range(outline["n_folds"])
    rows = [
        Row(c.model, c.params, [outcomes[c.key].get(fold) for fold in folds]) for c in candidates
    ]
    aside = [
        Row(c.model, c.params, [o for fold, o in outcomes[c.key].items() if fold not in folds])
        for c in candidates
    ]
    summary = summarise(folder, outline, rows, aside=aside)
    # A search from Python stores its pairs and writes no summary.
    is_done = summary["pairs"]["computed"] == summary["pairs"]["total"]
    is_choosing = summary["best"] and outline.get("choice", True) is None
    if "data" not in outline and is_done and not is_choosing:
        summary["status"] = "complete"
    return summary
