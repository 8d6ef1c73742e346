"""Searches that can be held up at a known point, and what scikit-learn says that they give."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from sklearn import model_selection
from sklearn.base import clone
from sklearn.datasets import load_iris

from crossfold import GridSearchCV
from support.commands import write_spec
from support.probes import Probe, fits_in
from support.waiting import until

IRIS = load_iris(return_X_y=True)
FOLDS = model_selection.StratifiedKFold(3, shuffle=True, random_state=0)


class GatedSearch:
    """A spec of 24 small pairs, whose fits stall after the first `allowed`.

    By default that is within the first fold, which shares no task with the others. So a second
    process always finds work, however the measured times have fused the pairs.
    """

    values = tuple(range(1, 9))
    pairs = 24

    def __init__(self, folder, allowed=6):
        self.folder, self.log, self.gate = folder, folder / "log", folder / "gate"
        self.out = folder / "crossfold-runs"
        self.gate.write_text(str(allowed))
        model = {
            "estimator": "support.troublemakers:Gated",
            "params": {"log": self.log, "gate": self.gate},
            "grid": {"value": self.values},
        }
        cv = {"kind": "stratified-kfold", "n_splits": 3}
        self.spec = write_spec(folder, cv=cv, models={"gated": model})

    def stalled(self):
        """The ids of the processes that have met the gate."""
        return [int(path.name.partition("-")[2]) for path in self.folder.glob("gate-*")]

    def until_stalled(self, processes=1):
        """Waits until every finished fit is in the store too, and gives their number."""
        until(lambda: len(self.stalled()) >= processes)
        until(lambda: stored(self.out) == self.fits())
        return self.fits()

    def fits(self):
        """On folds, so without the refit."""
        return sum(rows == "100" for _, _, rows, _ in fits_in(self.log))

    def check(self, summary):
        assert summary["status"] == "complete"
        found = {
            c["params"]["value"]: c["scores"][summary["metric"]] for c in summary["candidates"]
        }
        assert found == {v: reference(Probe(v), summary["metric"]) for v in self.values}


def reference(estimator, scoring=None):
    return model_selection.cross_val_score(estimator, *IRIS, cv=FOLDS, scoring=scoring).tolist()


def stored(out):
    for path in Path(out).glob("*/store.sqlite"):
        with closing(sqlite3.connect(path)) as store, suppress(sqlite3.OperationalError):
            return store.execute("SELECT count(*) FROM outcomes").fetchone()[0]
    return 0


def searched(estimator, grid, data=IRIS, **options):
    """The scores of each candidate on each fold."""
    search = GridSearchCV(clone(estimator), grid, **{"cv": FOLDS, "refit": False, **options})
    results = search.fit(*data).cv_results_
    columns = [results[f"split{fold}_test_score"].tolist() for fold in range(search.n_splits_)]
    return [list(scores) for scores in zip(*columns, strict=True)]
