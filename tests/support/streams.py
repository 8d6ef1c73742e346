"""Streamed specs, and their reference: plain scikit-learn's `partial_fit` loop."""

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

FEATURES = list("abcde")
SGD = {
    "estimator": "sklearn.linear_model.SGDClassifier",
    "params": {"loss": "log_loss"},
    "grid": {"alpha": [0.1]},
}
MODELS = {"sgd": {"steps": {"scale": "sklearn.preprocessing.StandardScaler", "model": SGD}}}


def spec_for(table, folder, data=(), **entries):
    path = folder / "table"
    path.mkdir(exist_ok=True)
    for number, start in ((2, 0), (10, 300)):
        table[start : start + 300].to_parquet(path / f"part-{number}.parquet", row_group_size=150)
    (path / "_SUCCESS").touch()
    given = {"path": str(path), "stream": True, "target": "label", "features": FEATURES}
    return {"data": given | dict(data), "models": MODELS, **entries}


def scaled_sgd(**params):
    model = SGDClassifier(loss="log_loss", random_state=0, **params)
    return Pipeline([("scale", StandardScaler()), ("model", model)])


def looped(estimator, X, y, rows, size, weights=None):
    """Each step in turn learns from those of `rows` that lie in each stretch of `size`."""
    fitted, y = clone(estimator), np.asarray(y)
    steps = [step for _, step in getattr(fitted, "steps", [("", fitted)])]
    for depth, step in enumerate(steps):
        for number in np.unique(rows // size):
            part = rows[rows // size == number]
            block = getattr(X, "iloc", X)[part]
            for earlier in steps[:depth]:
                block = earlier.transform(block)
            extra = {"classes": np.unique(y)} if is_classifier(step) else {}
            if weights is not None and step is steps[-1]:
                extra["sample_weight"] = weights[part]
            getattr(step, "partial_fit", step.fit)(block, y[part], **extra)
    return fitted


def looped_scores(estimator, X, y, splits, size, metric, weights=None):
    return [
        get_scorer(metric)(
            looped(estimator, X, y, train, size, weights),
            getattr(X, "iloc", X)[test],
            np.asarray(y)[test],
            sample_weight=None if weights is None else weights[test],
        )
        for train, test in splits
    ]


def split_scores(search, candidate, metric="score"):
    results = search.cv_results_
    return [results[f"split{fold}_test_{metric}"][candidate] for fold in range(search.n_splits_)]
