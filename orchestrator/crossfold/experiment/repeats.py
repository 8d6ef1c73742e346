"""A run that is asked for again, with nothing left to do, answers from its summary."""

import json
from collections.abc import Mapping
from typing import Any

from crossfold.experiment.outputs import write_summary_json
from crossfold.store.folders import MODEL, REPORT, RESULTS
from crossfold.store.keeper import RunKeeper
from crossfold.summary.reading import written_summary


def reissued_summary(
    keeper: RunKeeper, outline: Mapping[str, Any], seconds: float
) -> dict[str, Any] | None:
    """None if anything differs, is missing, or might be tried again."""
    folder, started = keeper.folder, {"started": outline["started"]}
    stored = (keeper.store.fact("outline") or {}) | started
    if stored | json.loads(json.dumps(outline)) != stored:
        return None
    if not all((folder / name).exists() for name in (MODEL, REPORT, RESULTS)):
        return None
    summary = written_summary(folder, stored["attempt"])
    if not summary or summary["status"] != "complete":
        return None
    if summary["pairs"]["failed"] or summary["failures"]:
        return None
    keeper.store.set_facts(outline=stored)
    summary["pairs"] |= {"computed": 0, "reused": summary["pairs"]["total"]}
    summary |= {"tasks": 0, "savings": {}, "seconds": seconds, **started}
    write_summary_json(folder, summary)
    return summary
