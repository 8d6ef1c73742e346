"""A search as a user's script runs it: `python script.py TOOL`, in a folder from `tools.prepare`.

Prints the winner and the fold scores in the shape of `crossfold run --json`.
"""

import json
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

MODEL, ROWS, CALL = "model.pickle", "rows.pickle", "call.pickle"


@contextmanager
def searches_of(tool: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The tool's module, and the options that use every core. No tool pays another's imports."""
    if tool == "scikit-learn":
        yield import_module("sklearn.model_selection"), {"n_jobs": -1}
    elif tool in ("library", "race"):
        yield import_module("crossfold"), {}
    elif tool == "dask-ml-threads":
        yield import_module("dask_ml.model_selection"), {"scheduler": "threading"}
    else:
        from dask_ml import model_selection
        from distributed import Client, LocalCluster

        # HTTP servers start even with the dashboard off, so they need a loopback address too.
        cluster = LocalCluster(
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        )
        with cluster, Client(cluster):
            yield model_selection, {}


def load(name: str) -> Any:
    with Path(name).open("rb") as file:
        return pickle.load(file)


def estimator() -> Any:
    """The factory that the spec names."""
    return load(MODEL)


def run(tool: str, module: Any, options: dict[str, Any]) -> dict[str, Any]:
    call, model, rows = load(CALL), estimator(), load(ROWS)
    grid, metrics = call["grid"], call["metrics"]
    options = options | call["options"]
    if grid is None and hasattr(module, "cross_val_score"):
        scores = module.cross_val_score(model, *rows, **options)
        return {"candidates": [{"params": {}, "scores": {metrics[0]: list(scores)}}]}
    if grid is None:  # dask-ml's nearest equivalent.
        search = module.GridSearchCV(model, {}, refit=False, **options)
    elif tool == "race":
        search = module.RacingSearchCV(model, call["listed"], **options)
    elif call["draws"]:
        search = module.RandomizedSearchCV(model, grid, **call["draws"], **options)
    else:
        search = module.GridSearchCV(model, grid, **options)
    results = search.fit(*rows).cv_results_
    columns = {metric: metric if len(metrics) > 1 else "score" for metric in metrics}
    candidates = [
        {
            "params": params,
            "scores": {
                metric: [results[f"split{n}_test_{column}"][row] for n in range(options["cv"])]
                for metric, column in columns.items()
            },
        }
        for row, params in enumerate(results["params"])
    ]
    return {"best": {"params": search.best_params_ if grid else {}}, "candidates": candidates}


if __name__ == "__main__":
    with searches_of(sys.argv[1]) as found:
        print(json.dumps(run(sys.argv[1], *found), default=float))
