import numpy as np
import pytest
from sklearn.datasets import load_iris

import crossfold


@pytest.fixture(scope="session")
def markup():
    """Text that would run a script and fetch from the page's own server, were it not escaped."""
    return "\"'></td></title><img src=fetched onerror=window.injected=1>"


@pytest.fixture(scope="session")
def flowers(tmp_path_factory, markup):
    """A run with failures, and with awkward text wherever a user can put it."""
    folder = tmp_path_factory.mktemp("flowers")
    X, y = load_iris(return_X_y=True, as_frame=True)
    labels = np.array(["ヒオウギアヤメ" * 6, markup, "=1+1"])
    X.assign(**{markup: labels[y]}).to_parquet(folder / "あやめ.parquet")
    grid = {"max_depth": [1, 2, None], "criterion": ["gini", "entropy", markup]}
    spec = {
        "data": {"path": str(folder / "あやめ.parquet"), "target": markup},
        "test": {"size": 0.2},
        "cv": 3,
        "scoring": ["roc_auc_ovr", "accuracy"],
        "models": {markup: {"estimator": "DecisionTreeClassifier", "grid": grid}},
    }
    return crossfold.run(spec, out=folder, n_jobs=1)


@pytest.fixture(scope="session")
def cautions():
    safeguard = {"kind": "groups", "column": "bed", "reason": "Folds are by bed.", "undo": "--cv x"}
    return {"safeguards": [safeguard], "doubts": ["The column <b> gives the target away."]}
