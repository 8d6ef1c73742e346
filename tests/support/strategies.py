"""Runs specs in this process, for the tests of strategies."""

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

import crossfold

TREES = {
    "tree": {
        "estimator": "sklearn.tree.DecisionTreeClassifier",
        "grid": {"max_depth": [1, 2, 4, 6], "min_samples_leaf": [1, 20, 150]},
    }
}


def write_table(folder, rows=900, weights=None):
    X, y = make_classification(rows, 6, n_informative=4, weights=weights, random_state=0)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y, site=np.arange(rows) % 45)
    table.to_parquet(path := folder / "table.parquet")
    return {"path": str(path), "target": "y"}


def search(folder, kind, run=None, **entries):
    """The summary. The data is `write_table`'s and the models are `TREES`, unless given."""
    spec = {"search": kind, "models": TREES, **entries}
    spec["data"] = entries.get("data") or write_table(folder)
    return crossfold.run(spec, **{"out": folder / "runs", "n_jobs": 1, **(run or {})}).summary


def outcome(summary):
    """All that must not depend on timing."""
    candidates = [{**each, "fit_time": None} for each in summary["candidates"]]
    return candidates, summary["estimate"], summary.get("nested"), summary["pairs"]["total"]


def having(summary, status):
    return [each for each in summary["candidates"] if each["status"] == status]
