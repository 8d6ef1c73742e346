"""A search as a user's script runs it: `python script.py TOOL SEARCH DATA`.

Prints the fold scores in the shape of `crossfold run --json`.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from searches import FOLDS, SEED, TARGET, Search, load


@contextmanager
def grid_search(tool: str) -> Iterator[Any]:
    """The tool's GridSearchCV, on every core. No tool pays for another's imports."""
    if tool == "scikit-learn":
        from sklearn import model_selection

        yield partial(model_selection.GridSearchCV, n_jobs=-1)
    elif tool == "library":
        import crossfold

        yield crossfold.GridSearchCV
    elif tool == "dask-ml-threads":
        from dask_ml.model_selection import GridSearchCV

        yield partial(GridSearchCV, scheduler="threading")
    else:
        from dask_ml.model_selection import GridSearchCV
        from distributed import Client, LocalCluster

        # HTTP servers start even with the dashboard off, so they need a loopback address too.
        cluster = LocalCluster(
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        )
        with cluster, Client(cluster):
            yield GridSearchCV


def read(search: Search, path: str) -> Any:
    if search.rows is None:
        from sklearn import datasets

        return getattr(datasets, f"load_{search.data}")(return_X_y=True)
    import pandas as pd

    table = pd.read_parquet(path)
    return table.drop(columns=TARGET), table[TARGET]


def main(tool: str, name: str, path: str) -> None:
    with grid_search(tool) as search_class:
        from sklearn.model_selection import KFold, StratifiedKFold

        estimator, search = load(name)
        splitter = StratifiedKFold if search.stratified else KFold
        several = len(search.scoring) > 1
        fitted = search_class(
            estimator,
            search.grid,
            cv=splitter(FOLDS, shuffle=True, random_state=SEED),
            scoring=search.scoring if several else search.scoring[0],
            refit=search.scoring[0] if several else True,
        ).fit(*read(search, path))
    results = fitted.cv_results_
    columns = {metric: metric if several else "score" for metric in search.scoring}
    candidates = [
        {
            "params": params,
            "scores": {
                metric: [results[f"split{fold}_test_{column}"][row] for fold in range(FOLDS)]
                for metric, column in columns.items()
            },
        }
        for row, params in enumerate(results["params"])
    ]
    print(json.dumps({"candidates": candidates}, default=float))


if __name__ == "__main__":
    main(*sys.argv[1:])
